//! The fields of `OAuth/cluster`, which `Portcullis/cluster` holds on a cluster without that object.
//!
//! They are kept as JSON and apart from [`PortcullisSpec`], so that they get the same checks in both places, and so that
//! a fault in one provider does not make the whole installation invalid.

use crate::config::{IdentityProvider, OAuthSpec, ProviderType};
use crate::installation::PortcullisSpec;
use crate::{names, unknown_fields};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub const FIELDS: [&str; 3] = ["identityProviders", "tokenConfig", "templates"];
const PROVIDERS: &str = "identityProviders";
const MAPPING_METHODS: [&str; 4] = ["claim", "lookup", "add", "generate"];
/// The fields that a provider of any type has. Each type has one more, for its own settings.
const COMMON_FIELDS: [&str; 3] = ["name", "type", "mappingMethod"];

/// Where Portcullis runs and, on a cluster without `OAuth/cluster`, how people log in.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) struct WholeSpec {
    #[serde(flatten)]
    installation: PortcullisSpec,
    #[serde(flatten)]
    login: OAuthSpec,
}

/// Returns the login settings in the spec of this object, or `None` if it has none of their fields.
pub fn of(object: &Value) -> Option<Value> {
    let spec = object.get("spec")?;
    let field = |name: &str| Some((name.to_owned(), spec.get(name)?.clone()));
    let settings: Map<String, Value> = FIELDS.into_iter().filter_map(field).collect();
    (!settings.is_empty()).then_some(settings.into())
}

/// Replaces the login settings in `spec`, and keeps its other fields.
pub fn replace(spec: &mut Value, settings: &Value) {
    let Some(fields) = spec.as_object_mut() else { return };
    fields.retain(|name, _| !FIELDS.contains(&name.as_str()));
    // A misspelt field is copied too, so that the cluster refuses it and it is not silently lost.
    fields.extend(settings.as_object().cloned().unwrap_or_default());
}

/// Returns the providers as they are written. Here and below, `spec` is that of either object.
pub fn providers(spec: &Value) -> &[Value] {
    spec.get(PROVIDERS).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Returns the one provider that these parsed documents hold.
pub fn only_provider_in(documents: Vec<Value>) -> Result<Value, String> {
    let mut providers = Vec::new();
    for document in documents.into_iter().filter(|document| !document.is_null()) {
        providers.extend(providers_in(document)?);
    }
    match <[Value; 1]>::try_from(providers) {
        Ok([only]) if only.is_object() => Ok(only),
        Ok(_) => Err("it is not a provider in YAML or JSON, with a name and a type".to_owned()),
        Err(found) => Err(format!("it must hold one provider, and holds {}", found.len())),
    }
}

/// People copy a provider by itself, as an item of a list, or with the fields and the object around that list.
fn providers_in(mut document: Value) -> Result<Vec<Value>, String> {
    if let Some(spec) = document.get_mut("spec") {
        document = spec.take();
    }
    if let Some(fields) = document.as_object_mut()
        && let Some(list) = fields.remove(PROVIDERS)
    {
        if let Some(other) = fields.keys().next() {
            return Err(format!("it also has {other:?}, which would not be set; leave only the provider"));
        }
        document = list;
    }
    Ok(match document {
        Value::Array(providers) => providers,
        provider => vec![provider],
    })
}

/// Checks one entry for `identityProviders`, as far as that needs none of the objects that it names. The error names
/// the field, and quotes no value, because someone may have put a secret where its name belongs.
pub fn check_provider(provider: &Value) -> Result<IdentityProvider, String> {
    let fields = provider.as_object().ok_or("a provider must be a mapping with a name and a type")?;
    if let Some(field) = unknown_fields::OAUTH.unknown_in(&json!({"spec": {PROVIDERS: [provider]}})).first() {
        return Err(field.to_string().replacen(&format!("{PROVIDERS}.0."), "", 1));
    }
    let config = IdentityProvider::deserialize(provider).map_err(|_| {
        let field = path_with_wrong_type(provider, &|field| field).join(".");
        format!("{field} has the wrong type of value")
    })?;
    names::colon_free(&config.name).map_err(|rule| format!("name {rule}"))?;
    if !config.mapping_method.is_empty() && !MAPPING_METHODS.contains(&config.mapping_method.as_str()) {
        return Err(format!("mappingMethod must be one of {}", MAPPING_METHODS.join(", ")));
    }
    let section = section_of(config.provider_type()?);
    if fields.get(section).is_none_or(Value::is_null) {
        return Err(format!("its type is {}, but it has no {section}", config.r#type));
    }
    let is_foreign = |name: &str| name != section && !COMMON_FIELDS.contains(&name);
    match fields.iter().find(|(name, value)| is_foreign(name) && !value.is_null()) {
        Some((name, _)) => Err(format!("its type is {}, so {name} would have no effect", config.r#type)),
        None => Ok(config),
    }
}

/// Finds the deepest field that cannot be read even by itself. `enclose` puts a value where `value` is in a provider.
fn path_with_wrong_type(value: &Value, enclose: &dyn Fn(Value) -> Value) -> Vec<String> {
    if IdentityProvider::deserialize(enclose(json!({}))).is_err() {
        return Vec::new();
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let enclose_field = |inner: Value| enclose(json!({name: inner}));
        if IdentityProvider::deserialize(enclose_field(field.clone())).is_err() {
            return [vec![name.clone()], path_with_wrong_type(field, &enclose_field)].concat();
        }
    }
    Vec::new()
}

/// Returns the field that holds the settings of a provider of this type.
pub fn section_of(provider_type: ProviderType) -> &'static str {
    match provider_type {
        ProviderType::Htpasswd => "htpasswd",
        ProviderType::Ldap => "ldap",
        ProviderType::OpenId => "openID",
        ProviderType::GitHub => "github",
        ProviderType::GitLab => "gitlab",
        ProviderType::Google => "google",
        ProviderType::Keystone => "keystone",
        ProviderType::BasicAuth => "basicAuth",
        ProviderType::RequestHeader => "requestHeader",
    }
}

/// What [`add_provider`] did.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Addition {
    Added,
    Replaced,
    /// The list had exactly this provider already.
    Unchanged,
}

/// Checks `provider`, and puts it at the end of the list. With `may_replace`, it takes the place of one that has its
/// name. The other providers stay as they are written, even if they are invalid.
pub fn add_provider(spec: &mut Value, provider: &Value, may_replace: bool) -> Result<Addition, String> {
    let config = check_provider(provider)?;
    let mut list = providers(spec).to_vec();
    let addition = match list.iter_mut().find(|listed| has_name(listed, &config.name)) {
        Some(listed) if check_provider(listed).is_ok_and(|listed| means_the_same(&listed, &config)) => {
            return Ok(Addition::Unchanged);
        }
        Some(listed) if may_replace => {
            provider.clone_into(listed);
            Addition::Replaced
        }
        Some(_) => return Err(format!("there is a provider {:?} already, with other settings", config.name)),
        None => {
            list.push(provider.clone());
            Addition::Added
        }
    };
    set_providers(spec, list)?;
    Ok(addition)
}

/// Takes the provider out of the list, and returns it. A second entry of that name goes too, or it would take over.
pub fn remove_provider(spec: &mut Value, name: &str) -> Result<Value, String> {
    let (named, others): (Vec<_>, Vec<_>) = providers(spec).iter().cloned().partition(|listed| has_name(listed, name));
    let removed = named.into_iter().next().ok_or_else(|| format!("there is no provider {name:?}"))?;
    // An empty list stays, because a missing one could mean that the settings are elsewhere.
    set_providers(spec, others)?;
    Ok(removed)
}

fn has_name(provider: &Value, name: &str) -> bool {
    provider.get("name").is_some_and(|listed| listed == name)
}

/// OpenShift's API server fills in the default mapping method.
fn means_the_same(left: &IdentityProvider, right: &IdentityProvider) -> bool {
    let with_default = |config: &IdentityProvider| match config.mapping_method.as_str() {
        "" => IdentityProvider { mapping_method: "claim".to_owned(), ..config.clone() },
        _ => config.clone(),
    };
    with_default(left) == with_default(right)
}

fn set_providers(spec: &mut Value, list: Vec<Value>) -> Result<(), String> {
    if spec.is_null() {
        *spec = json!({});
    }
    let fields = spec.as_object_mut().ok_or("spec is not a mapping; mend it first")?;
    if fields.get(PROVIDERS).is_some_and(|old| !old.is_array() && !old.is_null()) {
        return Err(format!("spec.{PROVIDERS} is not a list; mend it first"));
    }
    fields.insert(PROVIDERS.to_owned(), list.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::htpasswd_provider;

    #[test]
    fn a_provider_is_refused_by_field_and_no_value_is_quoted() {
        let ldap = |section: Value| json!({"name": "corp", "type": "LDAP", "ldap": section});
        for (provider, fault) in [
            (json!("s3cret"), "a provider must be a mapping with a name and a type"),
            (ldap(json!({"bindDn": "a"})), r#"there is no field "ldap.bindDn""#),
            (ldap(json!({"bindPassword": "s3cret"})), "ldap.bindPassword has the wrong type of value"),
            (ldap(json!({"attributes": {"id": "dn"}})), "ldap.attributes.id has the wrong type of value"),
            (ldap(json!({"url": {"s3cret": 1}})), "ldap.url has the wrong type of value"),
            (ldap(Value::Null), "its type is LDAP, but it has no ldap"),
            (json!({"name": "a:b", "type": "LDAP", "ldap": {}}), "name must not contain ':'"),
            (json!({"name": "a", "type": "LDAP", "ldap": {}, "mappingMethod": "Lookup"}), "mappingMethod must be"),
            (json!({"name": "a", "type": "LDAP", "ldap": {}, "github": {}}), "its type is LDAP, so github would"),
            (json!({"name": "a", "type": "SAML"}), r#"type "SAML" is not supported"#),
        ] {
            let error = check_provider(&provider).unwrap_err();
            assert!(error.starts_with(fault) && !error.contains("s3cret"), "{error}");
        }
    }

    #[test]
    fn one_provider_is_added_replaced_or_removed_and_all_else_stays() {
        let broken = json!({"name": "broken", "tpye": 7});
        let mut spec = json!({"issuer": "a", "identityProviders": [htpasswd_provider("staff"), broken]});
        let before = spec.clone();
        let mut staff = htpasswd_provider("staff");
        staff.as_object_mut().unwrap().remove("mappingMethod");
        assert_eq!(add_provider(&mut spec, &staff, false), Ok(Addition::Unchanged));
        staff["mappingMethod"] = json!("lookup");
        assert!(add_provider(&mut spec, &staff, false).unwrap_err().contains("already"));
        assert!(remove_provider(&mut spec, "guests").unwrap_err().contains("no provider"));
        assert_eq!(spec, before);

        let guests = htpasswd_provider("guests");
        assert_eq!(add_provider(&mut spec, &guests, false), Ok(Addition::Added));
        assert_eq!(add_provider(&mut spec, &staff, true), Ok(Addition::Replaced));
        assert_eq!(spec, json!({"issuer": "a", "identityProviders": [staff, broken, guests]}));

        let mut twice = json!({"identityProviders": [staff, htpasswd_provider("staff")]});
        assert_eq!(remove_provider(&mut twice, "staff"), Ok(staff));
        assert_eq!(twice, json!({"identityProviders": []}));
        assert!(add_provider(&mut json!({"identityProviders": {"name": "a"}}), &guests, true).is_err());
    }

    #[test]
    fn the_fields_are_exactly_those_of_oauth_and_none_is_also_the_installations() {
        let fields_of = |schema: Value| schema["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let mut expected = FIELDS;
        expected.sort_unstable();
        assert_eq!(fields_of(crate::schema::of::<OAuthSpec>()), expected);
        assert!(!fields_of(crate::schema::of::<PortcullisSpec>()).iter().any(|name| FIELDS.contains(&name.as_str())));
    }

    #[test]
    fn replacing_the_settings_leaves_the_other_fields() {
        let mut spec = json!({"issuer": "a", "tokenConfig": {}, "identityProviders": [1]});
        replace(&mut spec, &json!({"identityProviders": []}));
        assert_eq!(spec, json!({"issuer": "a", "identityProviders": []}));
        assert_eq!(of(&json!({"spec": spec})), Some(json!({"identityProviders": []})));
        assert_eq!(of(&json!({"spec": {"issuer": "a"}})), None);
    }
}
