//! Decides where a password may go, from its name alone. No I/O.

use crate::login_provider::LoginProvider;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The three lists are tried in this order.
pub(super) struct Route<'a> {
    /// Known to have the name. Files come first, since asking them sends the password nowhere.
    pub owners: Vec<&'a LoginProvider>,
    /// Searched for the name. The first that has it decides.
    pub directories: Vec<&'a LoginProvider>,
    /// These can be asked about a name only together with its password.
    pub last_resorts: Vec<&'a LoginProvider>,
}

impl<'a> Route<'a> {
    /// `holders_of` gives the providers that hold an Identity for a name, whether or not they are in force.
    pub fn new(
        providers: &'a [Arc<LoginProvider>],
        typed: &str,
        holders_of: impl Fn(&str) -> BTreeSet<String>,
    ) -> Self {
        let all = || providers.iter().map(Arc::as_ref);
        let is_known = |name: &str| all().any(|provider| provider.lists(name)) || !holders_of(name).is_empty();
        // A capital that a keyboard has added must not send the right password to a stranger.
        let name = if is_known(typed) { typed.to_owned() } else { typed.to_lowercase() };
        let holders = holders_of(&name);

        let is_owner = |provider: &&LoginProvider| match provider.is_local() {
            true => provider.lists(&name) && (provider.is_kubeadmin() || holders.contains(&provider.name)),
            false => holders.contains(&provider.name),
        };
        let mut owners: Vec<_> = all().filter(is_owner).collect();
        let is_settled = owners.iter().any(|owner| owner.source.passwords().is_some());
        if !owners.iter().any(|owner| owner.is_local() && !owner.is_kubeadmin()) {
            owners.extend(all().find(|provider| provider.lists(&name) && !provider.is_kubeadmin()));
        }
        owners.sort_by_cached_key(|owner| (!owner.is_kubeadmin(), !owner.is_local(), owner.fault().is_some()));

        let before_its_file = all().take_while(|provider| !provider.lists(&name));
        let directories = before_its_file.filter(|provider| !is_settled && provider.source.directory().is_some());

        let cannot_be_searched =
            |provider: &&LoginProvider| !provider.is_local() && provider.source.directory().is_none();
        let mut last_resorts: Vec<_> =
            if is_known(&name) { Vec::new() } else { all().filter(cannot_be_searched).collect() };
        last_resorts.sort_by_cached_key(|provider| (provider.source.redirects().is_some(), provider.fault().is_some()));
        Self { owners, directories: directories.collect(), last_resorts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::login_provider::Yields;
    use crate::login_provider::tests::{external, file, line, with_settings};
    use portcullis_api::provider::ProviderSettings;
    use serde_json::json;

    fn providers() -> Vec<Arc<LoginProvider>> {
        let ldap =
            json!({"type": "LDAP", "ldap": {"url": "ldap://127.0.0.1/dc=example", "attributes": {"id": ["dn"]}}});
        let kubeadmin = ProviderSettings::Htpasswd { file: line("kubeadmin", 'A').into() };
        vec![
            external("sso", json!({"type": "OpenID", "openID": {"issuer": "https://127.0.0.1", "clientID": "c"}})),
            external("early", ldap.clone()),
            file("first", &line("alice", 'A')),
            file("second", &[line("alice", 'A'), line("bob", 'A')].concat()),
            external("late", ldap),
            external("basic", json!({"type": "BasicAuth", "basicAuth": {"url": "https://127.0.0.1"}})),
            with_settings("kube:admin", kubeadmin, Yields::Kubeadmin { fingerprint: String::new() }),
        ]
    }

    /// `holders` hold an Identity for the name in lower case.
    fn route(name: &str, holders: &[&str]) -> [String; 3] {
        let providers = providers();
        let holders_of = |asked: &str| {
            holders.iter().filter(|_| asked == name.to_lowercase()).map(|holder| (*holder).to_owned()).collect()
        };
        let Route { owners, directories, last_resorts } = Route::new(&providers, name, holders_of);
        [owners, directories, last_resorts].map(|list| Vec::from_iter(list.iter().map(|it| &*it.name)).join(" "))
    }

    #[test]
    fn a_name_with_an_identity_goes_only_to_those_who_hold_one() {
        assert_eq!(route("jdoe", &["late"]), ["late", "", ""]);
        assert_eq!(route("JDoe", &["sso"]), ["sso", "", ""]);
        assert_eq!(route("alice", &["sso", "second"]), ["second sso", "", ""]);
    }

    #[test]
    fn a_new_name_goes_no_further_than_the_first_file_that_has_it() {
        assert_eq!(route("alice", &[]), ["first", "early", ""]);
        assert_eq!(route("Bob", &[]), ["second", "early", ""]);
        assert_eq!(route("kubeadmin", &[]), ["kube:admin", "", ""]);
    }

    #[test]
    fn a_password_grant_comes_last_and_only_for_a_name_that_nobody_has() {
        assert_eq!(route("stranger", &[]), ["", "early late", "basic sso"]);
        assert_eq!(route("jdoe", &["a provider that is absent"]), ["", "early late", ""]);
        assert_eq!(route("left-the-file", &["first"]), ["", "early late", ""]);
    }
}
