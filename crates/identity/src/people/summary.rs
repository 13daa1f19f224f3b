//! Describes a person from the index.

use crate::caller::{Caller, Right};
use crate::cluster::RoleBinding;
use crate::context::Context;
use crate::error::Error;
use crate::groups::{active_grants, groups_in_force, must_have_factor};
use crate::settings::Settings;
use crate::{access, chosen_passwords, factors, history, user_state};
use jiff::Timestamp;
use portcullis_api::kinds::{CLUSTER_ROLE_BINDING, ROLE_BINDING};
use portcullis_api::people::{EffectiveBinding, Person, PersonState};
use portcullis_api::user::User;
use portcullis_api::well_known::{AUTHENTICATED_GROUP, OAUTH_GROUP};
use portcullis_store::Index;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

/// Describes `users` in their order, without their bindings.
pub(super) fn describe_all(context: &Context, index: &Index, users: &[Arc<User>]) -> Vec<Person> {
    let names: HashSet<&str> = users.iter().map(|user| user.metadata.name.as_str()).collect();
    let last_logins = history::last_logins(&context.core, index, &names);
    let describe = |user: &Arc<User>| describe(context, index, user, last_logins.get(&user.metadata.name).copied());
    users.iter().map(describe).collect()
}

fn describe(context: &Context, index: &Index, user: &User, last_login: Option<Timestamp>) -> Person {
    let (settings, now) = (&context.settings, context.now());
    let name = &user.metadata.name;
    let stored = user_state::of(index, user).unwrap_or_default();
    let mfa_required = must_have_factor(index, settings, user, now);
    let state = if stored.suspension.is_some() {
        PersonState::Disabled
    } else if !user.identities.iter().any(|identity| has_account(settings, identity)) {
        PersonState::NoAccount
    } else if chosen_passwords::awaited(&stored, settings).is_some() {
        PersonState::Invited
    } else if mfa_required && stored.factors.is_empty() {
        PersonState::NeedsFactor
    } else {
        PersonState::Active
    };
    let mut providers: Vec<String> =
        user.identities.iter().filter_map(|identity| Some(identity.split_once(':')?.0.to_owned())).collect();
    providers.dedup();
    let grants = active_grants(index, name, &user.metadata.uid, now);
    Person {
        name: name.clone(),
        full_name: user.full_name.clone(),
        providers,
        identities: user.identities.clone(),
        state,
        suspension: stored.suspension.clone(),
        groups: groups_in_force(index, name, &settings.group_providers),
        grants: grants.iter().map(|grant| access::describe(index, settings, grant, now)).collect(),
        factors: stored.factors.iter().map(factors::summarise).collect(),
        recovery_codes: stored.recovery_codes.len(),
        mfa_required,
        has_password: user.identities.iter().any(|identity| settings.history.password_of(identity).is_some()),
        created_at: user.metadata.creation_timestamp,
        // An earlier login under this name was its last holder's.
        last_login: last_login.filter(|time| user.metadata.creation_timestamp.is_some_and(|created| *time >= created)),
        invitation_expires_at: stored.invitation.as_ref().map(|invitation| invitation.expires_at),
        bindings: None,
    }
}

/// Only a password file is known not to have an account without being asked.
fn has_account(settings: &Settings, identity: &str) -> bool {
    settings.provider_of(identity).is_some() && !settings.history.lacks_line(identity)
}

/// The cluster's role bindings, by the users and the groups that they name.
pub(crate) struct Bindings {
    pub by_user: BySubject,
    pub by_group: BySubject,
}

impl Bindings {
    /// The replica reads them with its own rights, so it first checks that the caller could.
    pub async fn read(caller: &Caller) -> Result<Self, Error> {
        for kind in [CLUSTER_ROLE_BINDING, ROLE_BINDING] {
            caller.require(Right::ListBindings(kind)).await?;
        }
        Ok(Self::of(&caller.context.core.cluster.role_bindings().await?))
    }

    pub fn of(listed: &[RoleBinding]) -> Self {
        let mut bindings = Self { by_user: BTreeMap::new(), by_group: BTreeMap::new() };
        for RoleBinding { name, namespace, role, users, groups } in listed.iter().cloned() {
            let binding = EffectiveBinding { role, namespace, binding: name, ..EffectiveBinding::default() };
            for user in users {
                bindings.by_user.entry(user).or_default().push(binding.clone());
            }
            for group in groups {
                bindings.by_group.entry(group.clone()).or_default().push(EffectiveBinding { group, ..binding.clone() });
            }
        }
        bindings
    }

    /// Returns `None` if the caller may not list them.
    pub async fn read_if_allowed(caller: &Caller) -> Result<Option<Self>, Error> {
        match Self::read(caller).await {
            Err(Error::Forbidden(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub fn fill_in(&self, person: &mut Person) {
        person.bindings = Some(roles_of(person, &self.by_user, &self.by_group).collect());
    }
}

pub(super) type BySubject = BTreeMap<String, Vec<EffectiveBinding>>;

/// The roles that are bound to the person's name, to their groups, and to the groups of their grants.
pub(super) fn roles_of<'a>(
    person: &'a Person,
    by_user: &'a BySubject,
    by_group: &'a BySubject,
) -> impl Iterator<Item = EffectiveBinding> {
    let of_group = |group: &String| by_group.get(group).into_iter().flatten().cloned();
    let grants = person.grants.iter().filter(|grant| !person.groups.contains(&grant.group));
    let granted = grants.flat_map(move |grant| {
        of_group(&grant.group).map(|binding| EffectiveBinding { until: grant.ends_at, ..binding })
    });
    let own = by_user.get(&person.name).into_iter().flatten().cloned();
    own.chain(person.groups.iter().flat_map(of_group)).chain(granted)
}

/// The roles of everyone who logs in.
pub(super) fn roles_of_everyone(by_group: &BySubject) -> impl Iterator<Item = EffectiveBinding> {
    [OAUTH_GROUP, AUTHENTICATED_GROUP].into_iter().filter_map(|group| by_group.get(group)).flatten().cloned()
}
