//! Parses OAuth scopes, and decides which of them a client may ask for.

use crate::names;
use crate::oauth::{OAuthClient, ScopeRestriction};

pub const FULL: &str = "user:full";
pub const INFO: &str = "user:info";
pub const CHECK_ACCESS: &str = "user:check-access";
pub const LIST_PROJECTS: &str = "user:list-projects";
pub const LIST_SCOPED_PROJECTS: &str = "user:list-scoped-projects";
pub const USER_SCOPES: [&str; 5] = [CHECK_ACCESS, FULL, INFO, LIST_PROJECTS, LIST_SCOPED_PROJECTS];

pub const OPENID: &str = "openid";
pub const PROFILE: &str = "profile";
pub const EMAIL: &str = "email";
pub const OFFLINE_ACCESS: &str = "offline_access";
/// The scopes of OpenID Connect. They grant nothing in the cluster.
pub const OPENID_SCOPES: [&str; 5] = [OPENID, PROFILE, EMAIL, "groups", OFFLINE_ACCESS];

/// The most scopes that one token may carry.
pub const MAX_SCOPES: usize = 32;
const MAX_SCOPE_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope<'a> {
    Full,
    Info,
    CheckAccess,
    ListProjects,
    ListScopedProjects,
    OpenId(&'a str),
    /// `role:<cluster role>:<namespace or *>`. A final `:!` makes it escalating, so that it also covers resources such
    /// as Secrets.
    Role {
        role: &'a str,
        namespace: &'a str,
        escalating: bool,
    },
}

impl<'a> Scope<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        match text {
            FULL => Some(Self::Full),
            INFO => Some(Self::Info),
            CHECK_ACCESS => Some(Self::CheckAccess),
            LIST_PROJECTS => Some(Self::ListProjects),
            LIST_SCOPED_PROJECTS => Some(Self::ListScopedProjects),
            _ if OPENID_SCOPES.contains(&text) => Some(Self::OpenId(text)),
            _ => Self::parse_role(text),
        }
    }

    fn parse_role(text: &'a str) -> Option<Self> {
        // These are the characters that RFC 6749, section 3.3, allows in a scope.
        let has_valid_characters = text.bytes().all(|byte| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\'));
        if !has_valid_characters || text.len() > MAX_SCOPE_BYTES {
            return None;
        }
        let rest = text.strip_prefix("role:")?;
        let escalating = rest.ends_with(":!");
        let rest = rest.strip_suffix(":!").unwrap_or(rest);
        let (role, namespace) = rest.rsplit_once(':')?;
        let is_valid =
            names::path_segment(role).is_ok() && (namespace == "*" || names::dns_subdomain(namespace).is_ok());
        is_valid.then_some(Self::Role { role, namespace, escalating })
    }
}

/// Parses a `scope` parameter, and drops repeated scopes. If it is empty or has only `offline_access`, `user:full` is
/// added.
pub fn parse_list(parameter: &str) -> Result<Vec<String>, &'static str> {
    let mut scopes: Vec<String> = Vec::new();
    for scope in parameter.split(' ').filter(|scope| !scope.is_empty()) {
        Scope::parse(scope).ok_or("a requested scope is unknown or malformed")?;
        if !scopes.iter().any(|seen| seen == scope) {
            scopes.push(scope.to_owned());
        }
        names::require(scopes.len() <= MAX_SCOPES, "at most 32 scopes may be requested")?;
    }
    if scopes.iter().all(|scope| scope == OFFLINE_ACCESS) {
        scopes.insert(0, FULL.to_owned());
    }
    Ok(scopes)
}

/// Whether a token with these scopes carries less than its user's rights.
pub fn is_restricted(scopes: &[String]) -> bool {
    !includes(scopes, FULL)
}

pub fn includes(scopes: &[String], wanted: &str) -> bool {
    scopes.iter().any(|scope| scope == wanted)
}

/// Returns the scopes that mean something in the cluster. A token that has none of them is not accepted there.
pub fn for_cluster(scopes: &[String]) -> impl Iterator<Item = &String> {
    scopes.iter().filter(|scope| !OPENID_SCOPES.contains(&scope.as_str()))
}

pub fn client_allows(client: &OAuthClient, scopes: &[String]) -> bool {
    let restrictions = &client.scope_restrictions;
    restrictions.is_empty() || scopes.iter().all(|scope| restrictions.iter().any(|rule| allows(rule, scope)))
}

fn allows(restriction: &ScopeRestriction, scope: &str) -> bool {
    let lists = |allowed: &[String], wanted: &str| allowed.iter().any(|item| item == "*" || item == wanted);
    match (&restriction.cluster_role, Scope::parse(scope)) {
        (Some(rule), Some(Scope::Role { role, namespace, escalating })) => {
            lists(&rule.role_names, role)
                && lists(&rule.namespaces, namespace)
                && (rule.allow_escalation || !escalating)
        }
        _ => restriction.literals.iter().any(|literal| literal == scope),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oauth::ClusterRoleRestriction;

    #[test]
    fn role_names_may_hold_colons() {
        assert_eq!(
            Scope::parse("role:system:image-puller:web:!"),
            Some(Scope::Role { role: "system:image-puller", namespace: "web", escalating: true })
        );
    }

    #[test]
    fn malformed_scopes_are_refused() {
        for scope in ["user:", "USER:FULL", "role:view", "role::web", "role:view:", "role:view:!", "role:../x:*"] {
            assert!(parse_list(scope).is_err(), "{scope}");
        }
        let many: Vec<String> = (0..33).map(|n| format!("role:view:n{n}")).collect();
        assert!(parse_list(&many.join(" ")).is_err());
    }

    #[test]
    fn no_scope_means_full_and_repeats_count_once() {
        assert_eq!(parse_list("").unwrap(), ["user:full"]);
        assert_eq!(parse_list("offline_access").unwrap(), ["user:full", "offline_access"]);
        assert_eq!(for_cluster(&parse_list("openid offline_access").unwrap()).count(), 0);
        assert_eq!(parse_list("user:info  user:info").unwrap(), ["user:info"]);
    }

    #[test]
    fn restrictions_bound_every_requested_scope() {
        let roles = ClusterRoleRestriction {
            role_names: vec!["view".into()],
            namespaces: vec!["web".into()],
            allow_escalation: false,
        };
        let scope_restrictions = vec![
            ScopeRestriction { literals: vec![INFO.into()], cluster_role: None },
            ScopeRestriction { literals: vec![], cluster_role: Some(roles) },
        ];
        let client = OAuthClient { scope_restrictions, ..OAuthClient::default() };
        let allowed = |scopes: &str| client_allows(&client, &parse_list(scopes).unwrap());
        assert!(allowed("user:info role:view:web"));
        for refused in ["", "user:info user:full", "role:edit:web", "role:view:*", "role:view:web:!"] {
            assert!(!allowed(refused), "{refused}");
        }
    }

    #[test]
    fn fuzzed_scopes_mean_what_they_spell() {
        let seeds = ["user:info role:view:web", "role:system:image-puller:*:! openid offline_access"];
        portcullis_fuzz::fuzz_text(3000, &seeds, "role:|user:|full|:!|:*|..|a.b", |text| {
            let scopes = parse_list(text)?;
            assert_eq!(parse_list(&scopes.join(" ")).as_ref(), Ok(&scopes));
            let asked: Vec<&str> = text.split(' ').filter(|word| !["", OFFLINE_ACCESS].contains(word)).collect();
            assert_eq!(is_restricted(&scopes), !asked.is_empty() && !asked.contains(&FULL));
            for scope in &scopes {
                assert!(scope.len() <= MAX_SCOPE_BYTES && scope.bytes().all(|byte| byte.is_ascii_graphic()));
                if let Some(Scope::Role { role, namespace, escalating }) = Scope::parse(scope) {
                    assert_eq!(*scope, format!("role:{role}:{namespace}{}", if escalating { ":!" } else { "" }));
                    assert!(!role.contains(['/', '%']) && !["", ".", ".."].contains(&role) && !namespace.is_empty());
                }
            }
            Ok::<_, &str>(scopes.iter().map(|scope| scope.matches(':').count().min(5)).take(4).collect::<Vec<_>>())
        });
    }
}
