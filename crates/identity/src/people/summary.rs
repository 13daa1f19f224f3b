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
use portcullis_store::Index;
use std::collections::{HashMap, HashSet};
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
pub(super) struct Bindings {
    pub by_user: HashMap<String, Vec<EffectiveBinding>>,
    pub by_group: HashMap<String, Vec<EffectiveBinding>>,
}

impl Bindings {
    /// The replica reads them with its own rights, so it first checks that the caller could.
    pub async fn read(caller: &Caller) -> Result<Self, Error> {
        for kind in [CLUSTER_ROLE_BINDING, ROLE_BINDING] {
            caller.require(Right::ListBindings(kind)).await?;
        }
        let mut bindings = Self { by_user: HashMap::new(), by_group: HashMap::new() };
        for RoleBinding { name, namespace, role, users, groups } in caller.context.core.cluster.role_bindings().await? {
            let binding = EffectiveBinding { role, namespace, binding: name, ..EffectiveBinding::default() };
            for user in users {
                bindings.by_user.entry(user).or_default().push(binding.clone());
            }
            for group in groups {
                bindings.by_group.entry(group.clone()).or_default().push(EffectiveBinding { group, ..binding.clone() });
            }
        }
        Ok(bindings)
    }

    /// Returns `None` if the caller may not list them.
    pub async fn read_if_allowed(caller: &Caller) -> Result<Option<Self>, Error> {
        match Self::read(caller).await {
            Err(Error::Forbidden(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub fn fill_in(&self, person: &mut Person) {
        let of_group = |group: &String| self.by_group.get(group).into_iter().flatten().cloned();
        let mut found = self.by_user.get(&person.name).cloned().unwrap_or_default();
        found.extend(person.groups.iter().flat_map(of_group));
        for grant in person.grants.iter().filter(|grant| !person.groups.contains(&grant.group)) {
            found.extend(of_group(&grant.group).map(|binding| EffectiveBinding { until: grant.ends_at, ..binding }));
        }
        person.bindings = Some(found);
    }
}
