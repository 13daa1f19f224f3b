//! Validates the objects that Portcullis stores. An error names the field and the rule, but never the value, which may
//! be secret.

use crate::clusters;
use crate::meta::ObjectMeta;
use crate::names::{self, Check, require};
use crate::oauth::{MIN_INACTIVITY_TIMEOUT, OAuthAccessToken, OAuthClient, OAuthClientAuthorization, ScopeRestriction};
use crate::scope::{MAX_SCOPES, Scope};
use crate::user::Identity;
use crate::{Object, Parties, redirect, well_known};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const MAX_FINALIZERS: usize = 100;
const MAX_REPORTED_ERRORS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {rule}")]
pub struct FieldError {
    pub field: String,
    pub rule: &'static str,
}

#[derive(Default)]
struct Errors(Vec<FieldError>);

impl Errors {
    fn check(&mut self, field: &str, check: Check) {
        if let Err(rule) = check
            && self.0.len() < MAX_REPORTED_ERRORS
        {
            self.0.push(FieldError { field: field.to_owned(), rule });
        }
    }

    fn check_each<'a, T: 'a>(
        &mut self,
        field: &str,
        items: impl IntoIterator<Item = &'a T>,
        check: impl Fn(&T) -> Check,
    ) {
        for (position, item) in items.into_iter().enumerate() {
            if let Err(rule) = check(item) {
                self.check(&format!("{field}[{position}]"), Err(rule));
            }
        }
    }
}

/// Returns everything that is wrong with `object`. For an update, `old` is the object that it replaces.
pub fn object(object: &Object, old: Option<&Object>) -> Vec<FieldError> {
    let mut errors = Errors::default();
    check_metadata(&mut errors, object.meta());
    match object {
        Object::User(user) => {
            errors.check("metadata.name", names::user(object.name()));
            errors.check_each("identities", &user.identities, |name| identity_name(name));
        }
        Object::Identity(identity) => check_identity(&mut errors, identity),
        Object::Group(group) => {
            errors.check("metadata.name", names::colon_free(object.name()));
            errors.check_each("users", group.users.iter(), |name| names::user(name));
        }
        Object::OAuthClient(client) => check_client(&mut errors, client),
        Object::OAuthAccessToken(token) => {
            errors.check("metadata.name", names::token(object.name()));
            errors.check("redirectURI", optional_redirect(&token.redirect_uri));
            errors.check("expiresIn", require(token.expires_in >= 0, "must not be negative"));
            errors.check(
                "inactivityTimeoutSeconds",
                require(token.inactivity_timeout_seconds >= 0, "must not be negative"),
            );
        }
        Object::OAuthAuthorizeToken(code) => {
            errors.check("metadata.name", names::token(object.name()));
            errors.check("redirectURI", optional_redirect(&code.redirect_uri));
            errors.check("expiresIn", require(code.expires_in > 0, "must be positive"));
            errors.check("codeChallenge", code_challenge(&code.code_challenge, &code.code_challenge_method));
        }
        Object::OAuthClientAuthorization(consent) => {
            let name = OAuthClientAuthorization::name_for(&consent.user_name, &consent.client_name);
            errors.check("metadata.name", require(object.name() == name, "must be <userName>:<clientName>"));
        }
        Object::RemovedUser(_) => errors.check("metadata.name", names::user(object.name())),
        Object::RetiredPasswords(_) => errors.check("metadata.name", identity_name(object.name())),
        Object::UserState(_) => errors.check("metadata.name", names::user(object.name())),
        Object::AccessGrant(grant) => {
            errors.check("metadata.name", names::colon_free(object.name()));
            errors.check("group", names::colon_free(&grant.group));
        }
        Object::Member(_) | Object::HubLink(_) => errors.check("metadata.name", clusters::check_name(object.name())),
        Object::RecheckRound(_) | Object::History(_) | Object::GroupPart(_) => {
            errors.check("metadata.name", names::colon_free(object.name()))
        }
    }
    if let Some(parties) = object.parties() {
        check_parties(&mut errors, parties);
    }
    if let Some(old) = old {
        check_update(&mut errors, object, old);
    }
    errors.0
}

/// Returns what is valid in `object`, but cannot have the effect that was meant.
pub fn warnings(object: &Object) -> Vec<FieldError> {
    let mut warnings = Errors::default();
    if let Object::OAuthClient(client) = object {
        warnings.check_each("redirectURIs", &client.redirect_uris, |uri| {
            require(redirect::parse(uri).is_ok(), "matches no request, because it is not an absolute URL")
        });
    }
    warnings.0
}

/// Checks a PKCE challenge and its method (RFC 7636). Both may be absent. An absent method alone means `plain`.
pub fn code_challenge(challenge: &str, method: &str) -> Check {
    if challenge.is_empty() && method.is_empty() {
        return Ok(());
    }
    require(matches!(method, "" | "plain" | "S256"), "must use the method plain or S256")?;
    let unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    require(
        (43..=128).contains(&challenge.len()) && challenge.bytes().all(unreserved),
        "must be 43 to 128 letters, digits, '-', '.', '_' or '~'",
    )
}

fn check_metadata(errors: &mut Errors, meta: &ObjectMeta) {
    for (key, value) in &meta.labels {
        errors.check("metadata.labels", names::qualified(key).and(names::label_value(value)));
    }
    for key in meta.annotations.keys() {
        errors.check("metadata.annotations", names::qualified(&key.to_ascii_lowercase()));
    }
    let size: usize = meta.annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    errors.check("metadata.annotations", require(size <= MAX_ANNOTATION_BYTES, "must be at most 256 KiB in all"));
    errors.check("metadata.finalizers", require(meta.finalizers.len() <= MAX_FINALIZERS, "must be at most 100"));
    errors.check_each("metadata.finalizers", &meta.finalizers, |name| names::qualified(name));
    errors.check_each("metadata.ownerReferences", &meta.owner_references, |owner| {
        let fields = [&owner.api_version, &owner.kind, &owner.name, &owner.uid];
        require(fields.iter().all(|field| !field.is_empty()), "must have apiVersion, kind, name and uid")
    });
}

fn identity_name(name: &str) -> Check {
    let (provider, account) = name.split_once(':').ok_or("must be <providerName>:<providerUserName>")?;
    names::colon_free(provider).and(names::user(account))
}

fn check_identity(errors: &mut Errors, identity: &Identity) {
    errors.check("providerName", names::colon_free(&identity.provider_name));
    errors.check("providerUserName", names::user(&identity.provider_user_name));
    let name = Identity::name_for(&identity.provider_name, &identity.provider_user_name);
    errors.check("metadata.name", require(identity.metadata.name == name, "must be <providerName>:<providerUserName>"));
    let user = &identity.user;
    if !user.name.is_empty() {
        errors.check("user.name", names::user(&user.name));
    }
    errors
        .check("user.uid", require(user.name.is_empty() == user.uid.is_empty(), "must be set together with user.name"));
}

fn check_client(errors: &mut Errors, client: &OAuthClient) {
    errors.check("metadata.name", names::dns_subdomain(&client.metadata.name));
    errors.check("grantMethod", require(matches!(&*client.grant_method, "auto" | "prompt"), "must be auto or prompt"));
    errors.check_each("redirectURIs", &client.redirect_uris, |uri| redirect::check_registered(uri));
    errors.check_each("scopeRestrictions", &client.scope_restrictions, scope_restriction);
    let max_age = client.access_token_max_age_seconds.unwrap_or(0);
    errors.check("accessTokenMaxAgeSeconds", require(max_age >= 0, "must not be negative"));
    let timeout = client.inactivity_timeout(0);
    errors.check(
        "accessTokenInactivityTimeoutSeconds",
        require(timeout == 0 || timeout >= MIN_INACTIVITY_TIMEOUT, "must be 0 or at least 300"),
    );
}

fn scope_restriction(restriction: &ScopeRestriction) -> Check {
    let Some(role) = &restriction.cluster_role else {
        return require(!restriction.literals.is_empty(), "must have literals or clusterRole");
    };
    require(restriction.literals.is_empty(), "must not have both literals and clusterRole")?;
    require(!role.role_names.is_empty() && !role.namespaces.is_empty(), "must name roles and namespaces")
}

fn check_parties(errors: &mut Errors, Parties { client, user, user_uid, scopes }: Parties<'_>) {
    errors.check("clientName", names::client(client));
    if user != well_known::KUBEADMIN_USER {
        errors.check("userName", names::user(user));
    }
    errors.check("userUID", require(!user_uid.is_empty(), "must not be empty"));
    errors.check("scopes", require((1..=MAX_SCOPES).contains(&scopes.len()), "must hold 1 to 32 scopes"));
    errors.check_each("scopes", scopes, |scope| require(Scope::parse(scope).is_some(), "must be a known scope"));
}

fn optional_redirect(uri: &str) -> Check {
    if uri.is_empty() { Ok(()) } else { redirect::check_registered(uri) }
}

fn check_update(errors: &mut Errors, new: &Object, old: &Object) {
    let adds_finalizer = new.meta().finalizers.iter().any(|name| !old.meta().finalizers.contains(name));
    errors
        .check("metadata.finalizers", require(old.meta().is_live() || !adds_finalizer, "must not grow after deletion"));
    match (new, old) {
        (Object::OAuthAccessToken(new), Object::OAuthAccessToken(old)) => check_token_update(errors, new, old),
        (Object::OAuthAuthorizeToken(_), _) => {
            let mut with_old_metadata = new.clone();
            *with_old_metadata.meta_mut() = old.meta().clone();
            errors.check("metadata", require(with_old_metadata == *old, "is the only part of a code that may change"));
        }
        (Object::OAuthClientAuthorization(new), Object::OAuthClientAuthorization(old)) => {
            errors.check("userUID", require(new.user_uid == old.user_uid, "must not change"));
        }
        _ => {}
    }
}

fn check_token_update(errors: &mut Errors, new: &OAuthAccessToken, old: &OAuthAccessToken) {
    let old_timeout = old.inactivity_timeout_seconds;
    let new_timeout = new.inactivity_timeout_seconds;
    errors.check(
        "inactivityTimeoutSeconds",
        require(new_timeout == 0 || new_timeout >= old_timeout, "must not fall, except to 0"),
    );
    errors.check("inactivityTimeoutSeconds", require(old_timeout != 0 || new_timeout == 0, "must not rise from 0"));
    // With the two parts that may change put back, the token must equal the old one.
    let reverted =
        OAuthAccessToken { metadata: old.metadata.clone(), inactivity_timeout_seconds: old_timeout, ..new.clone() };
    errors.check(
        "metadata",
        require(reverted == *old, "and inactivityTimeoutSeconds are the only parts that may change"),
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;
    use serde_json::{Value, json};

    fn invalid_fields(kind: Kind, new: Value, old: Option<Value>) -> Vec<String> {
        let decode = |value| Object::decode(kind, value).unwrap();
        object(&decode(new), old.map(decode).as_ref()).into_iter().map(|error| error.field).collect()
    }

    fn token(timeout: i32, scope: &str) -> Value {
        json!({"metadata": {"name": format!("sha256~{}", "a".repeat(43))}, "clientName": "app", "userName": "alice",
            "userUID": "1", "scopes": [scope], "inactivityTimeoutSeconds": timeout})
    }

    #[test]
    fn each_broken_client_field_is_named() {
        let client = json!({"metadata": {"name": "App", "labels": {"a b": "c"}}, "redirectURIs": ["https://a.example", "/cb#"],
            "scopeRestrictions": [{}], "accessTokenMaxAgeSeconds": -1, "accessTokenInactivityTimeoutSeconds": 299});
        assert_eq!(
            invalid_fields(Kind::OAuthClient, client, None).join(" "),
            "metadata.labels metadata.name grantMethod redirectURIs[1] scopeRestrictions[0] \
             accessTokenMaxAgeSeconds accessTokenInactivityTimeoutSeconds"
        );
    }

    #[test]
    fn an_identity_is_named_after_its_provider_and_account() {
        let identity =
            |name| json!({"metadata": {"name": name}, "providerName": "idp", "providerUserName": "b64:YS9i"});
        assert!(invalid_fields(Kind::Identity, identity("idp:b64:YS9i"), None).is_empty());
        assert_eq!(invalid_fields(Kind::Identity, identity("idp:other"), None), ["metadata.name"]);
    }

    #[test]
    fn a_token_may_change_only_by_a_later_or_removed_timeout() {
        let change = |new, old| invalid_fields(Kind::OAuthAccessToken, new, Some(old));
        assert!(change(token(400, "user:info"), token(300, "user:info")).is_empty());
        assert!(change(token(0, "user:info"), token(300, "user:info")).is_empty());
        assert_eq!(change(token(200, "user:info"), token(300, "user:info")), ["inactivityTimeoutSeconds"]);
        assert_eq!(change(token(300, "user:info"), token(0, "user:info")), ["inactivityTimeoutSeconds"]);
        assert_eq!(change(token(0, "user:full"), token(0, "user:info")), ["metadata"]);
    }
}
