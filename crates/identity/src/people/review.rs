//! Who can do what, for an auditor.

use super::at_members::MemberReports;
use super::summary::{Bindings, describe_all, roles_of_everyone};
use crate::accounts::named::everyone;
use crate::caller::{Caller, Right};
use crate::context::Context;
use crate::error::Error;
use crate::history;
use crate::member;
use crate::refusal::Refusal;
use portcullis_api::clusters::{HUB_GROUP_MEMBERS, HUB_USER_PREFIX};
use portcullis_api::meta::whole_seconds;
use portcullis_api::names;
use portcullis_api::people::{AccessReview, Person, PersonState, ReviewedPerson};
use portcullis_api::user::Group;
use portcullis_api::well_known::{CLUSTER_ADMINS_GROUP, KUBEADMIN_USER};
use portcullis_store::Index;
use std::collections::{BTreeSet, HashSet};

const DEFAULT_DORMANT_SECONDS: i64 = 90 * 24 * 60 * 60;

/// `dormant_after_seconds` is 0 for the default. A hub includes all its members, or the one that `only_member` names.
pub async fn review(caller: &Caller, dormant_after_seconds: i64, only_member: &str) -> Result<AccessReview, Refusal> {
    let context = &caller.context;
    let dormant_after_seconds = if dormant_after_seconds > 0 { dormant_after_seconds } else { DEFAULT_DORMANT_SECONDS };
    let steps = async {
        caller.require(Right::ListPeople).await?;
        let bindings = Bindings::read(caller).await?;
        let reports = MemberReports::read(caller, only_member).await?;
        let people = people_with_roles(context, &*context.store().index()?, &bindings);
        let mut review = AccessReview {
            time: whole_seconds(context.core.clock.now()),
            dormant_after_seconds,
            people: people.into_iter().map(|person| ReviewedPerson { person, ..ReviewedPerson::default() }).collect(),
            everyone: roles_of_everyone(&bindings.by_group).collect(),
            members: Vec::new(),
        };
        reports.add_to(&mut review);
        for ReviewedPerson { person, dormant, orphaned, .. } in &mut review.people {
            *orphaned = person.state == PersonState::NoAccount;
            // Someone who was added yesterday has not had the time to log in.
            let last_seen = person.last_login.or(person.created_at);
            let idle_seconds = last_seen.map(|time| context.now() - time.as_second());
            *dormant = !*orphaned && idle_seconds.is_none_or(|seconds| seconds >= dormant_after_seconds);
        }
        review.people.extend(people_of_hub(context, &bindings)?);
        Ok(review)
    };
    caller.audited(steps).await
}

/// This cluster's own people and workloads, and the names that have rights but no holder, in order of name.
pub(crate) fn people_with_roles(context: &Context, index: &Index, bindings: &Bindings) -> Vec<Person> {
    let known = everyone(index, &context.settings);
    let without_user = without_user(context, index);
    // Whoever is given one of these names would have its rights at once. Kubernetes' own users have a colon.
    let mut unheld: BTreeSet<String> = bindings.by_user.keys().cloned().collect();
    for group in index.all::<Group>() {
        unheld.extend(group.users.iter().cloned());
    }
    let is_held = |name: &String| known.contains_key(name) || without_user.iter().any(|holder| holder.name == *name);
    unheld.retain(|name| !is_held(name) && names::user(name).is_ok());

    let mut people = describe_all(context, index, &Vec::from_iter(known.into_values()));
    for name in unheld {
        let groups = index.groups_of(&name);
        people.push(Person { name, groups, state: PersonState::NoAccount, ..Person::default() });
    }
    people.extend(without_user);
    people.sort_by(|left, right| left.name.cmp(&right.name));
    people.iter_mut().for_each(|person| bindings.fill_in(person));
    people
}

/// At a member, the roles that are bound to the hub's people. Only the hub knows who is in a group, and who is dormant.
fn people_of_hub(context: &Context, bindings: &Bindings) -> Result<Vec<ReviewedPerson>, Error> {
    let index = context.store().index()?;
    let Some(link) = member::link(&index) else { return Ok(Vec::new()) };
    let reviewed = |name: &str, groups| {
        let providers = vec![format!("hub {}", link.hub.url)];
        let mut person = Person { name: name.to_owned(), providers, groups, ..Person::default() };
        bindings.fill_in(&mut person);
        ReviewedPerson { person, ..ReviewedPerson::default() }
    };
    let groups = bindings.by_group.keys().filter(|group| member::is_for_hub(&index, group)).cloned().collect();
    let named = bindings.by_user.keys().filter(|name| name.starts_with(HUB_USER_PREFIX) && *name != HUB_GROUP_MEMBERS);
    Ok([reviewed(HUB_GROUP_MEMBERS, groups)].into_iter().chain(named.map(|name| reviewed(name, Vec::new()))).collect())
}

/// kubeadmin and the workloads.
fn without_user(context: &Context, index: &Index) -> Vec<Person> {
    let holder = |name: &str, provider: String, groups: Vec<String>| Person {
        name: name.to_owned(),
        providers: vec![provider],
        groups,
        ..Person::default()
    };
    let mut holders = Vec::new();
    if context.settings.bundle.kubeadmin.is_some() {
        holders.push(holder(KUBEADMIN_USER, KUBEADMIN_USER.to_owned(), vec![CLUSTER_ADMINS_GROUP.to_owned()]));
    }
    for workload in &context.settings.workloads {
        let provider = format!("workload rule {}", workload.name());
        holders.push(holder(&workload.user, provider, workload.rule.spec.groups.clone()));
    }
    let names: HashSet<&str> = holders.iter().map(|holder| holder.name.as_str()).collect();
    let last_logins = history::last_logins(&context.core, index, &names);
    for holder in &mut holders {
        holder.last_login = last_logins.get(&holder.name).copied();
    }
    holders
}
