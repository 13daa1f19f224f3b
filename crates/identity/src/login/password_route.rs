//! Decides from the name alone which providers may be sent a password, so that none is sent another's.

use crate::accounts::lookup::identities_called;
use crate::provider::LoginProvider;
use crate::settings::Settings;
use portcullis_api::names::encode_account;
use portcullis_api::user::Identity;
use portcullis_store::Index;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The three lists are tried in this order.
#[derive(Clone, Default)]
pub(super) struct PasswordRoute<'a> {
    /// These are known to have the name. Files come first, since asking them sends the password nowhere.
    pub owners: Vec<&'a LoginProvider>,
    /// These are searched for the name, and the first that has it decides.
    pub directories: Vec<&'a LoginProvider>,
    /// These can be asked about a name only together with its password.
    pub last_resorts: Vec<&'a LoginProvider>,
}

impl<'a> PasswordRoute<'a> {
    pub fn new(index: &Index, settings: &'a Settings, typed: &str, chosen: Option<&'a LoginProvider>) -> Self {
        match chosen {
            Some(provider) => Self { owners: vec![provider], ..Self::default() },
            None => Self::by_name(&settings.providers, typed, |name| identity_providers(index, settings, name)),
        }
    }

    /// `identity_providers` gives the providers that have an Identity for a name, whether or not they are in force.
    fn by_name(
        providers: &'a [Arc<LoginProvider>],
        typed: &str,
        identity_providers: impl Fn(&str) -> BTreeSet<String>,
    ) -> Self {
        let all = || providers.iter().map(Arc::as_ref);
        let is_known = |name: &str| all().any(|it| it.has_line_for(name)) || !identity_providers(name).is_empty();
        // A capital that a keyboard has added must not send the right password to a stranger.
        let name = if is_known(typed) { typed.to_owned() } else { typed.to_lowercase() };

        let with_identity = identity_providers(&name);
        let is_owner = |provider: &&LoginProvider| {
            let has_identity = provider.is_kubeadmin() || with_identity.contains(&provider.name);
            has_identity && (!provider.is_htpasswd() || provider.has_line_for(&name))
        };
        let mut owners: Vec<_> = all().filter(is_owner).collect();
        let an_owner_takes_passwords = owners.iter().any(|owner| owner.upstream.passwords().is_some());
        // An account in a file that has not logged in yet has no Identity.
        if !owners.iter().any(|owner| owner.is_htpasswd() && !owner.is_kubeadmin()) {
            owners.extend(all().find(|provider| provider.has_line_for(&name) && !provider.is_kubeadmin()));
        }
        owners.sort_by_cached_key(|owner| (!owner.is_kubeadmin(), !owner.is_htpasswd(), owner.fault().is_some()));

        let mut route = Self { owners, ..Self::default() };
        if !an_owner_takes_passwords {
            let before_its_file = all().take_while(|provider| !provider.has_line_for(&name));
            route.directories.extend(before_its_file.filter(|provider| provider.upstream.directory().is_some()));
        }
        if !is_known(&name) {
            route.last_resorts.extend(all().filter(|it| !it.is_htpasswd() && it.upstream.directory().is_none()));
            route.last_resorts.sort_by_cached_key(|it| (it.upstream.redirects().is_some(), it.fault().is_some()));
        }
        route
    }
}

/// The providers of the Identities that belong to whoever goes by `name`, or that have `name` as their account's ID.
fn identity_providers(index: &Index, settings: &Settings, name: &str) -> BTreeSet<String> {
    let name = encode_account(name);
    let mut identities = identities_called(index, &name);
    let by_id = settings.providers.iter().map(|provider| Identity::name_for(&provider.name, &name));
    identities.extend(by_id.filter(|identity| index.live::<Identity>(identity).is_some()));
    identities.iter().filter_map(|identity| Some(identity.split_once(':')?.0.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::LogsInAs;
    use crate::testing::providers::{FakeProvider, Kind, htpasswd, in_force, line, password_file};

    fn providers() -> Vec<Arc<LoginProvider>> {
        let kubeadmin = LogsInAs::Kubeadmin { fingerprint: String::new() };
        let kubeadmin_file = htpasswd(&line("kubeadmin", "secret"));
        vec![
            in_force("sso", FakeProvider::new(Kind::RedirectsAndPasswords)),
            in_force("early", FakeProvider::new(Kind::Directory)),
            password_file("first", &line("alice", "secret")),
            password_file("second", &[line("alice", "secret"), line("bob", "secret")].concat()),
            in_force("late", FakeProvider::new(Kind::Directory)),
            in_force("basic", FakeProvider::new(Kind::Passwords)),
            Arc::new(LoginProvider::new("kube:admin".to_owned(), kubeadmin_file, kubeadmin, String::new())),
        ]
    }

    /// `holders` have an Identity for the name in lower case.
    fn route(name: &str, holders: &[&str]) -> [String; 3] {
        let providers = providers();
        let holders_of = |asked: &str| {
            holders.iter().filter(|_| asked == name.to_lowercase()).map(|holder| (*holder).to_owned()).collect()
        };
        let PasswordRoute { owners, directories, last_resorts } = PasswordRoute::by_name(&providers, name, holders_of);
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
