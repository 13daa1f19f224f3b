//! Who can do what, for an auditor.

use super::summary::{Bindings, describe_all};
use crate::accounts::named::everyone;
use crate::caller::{Caller, Right};
use crate::history;
use crate::refusal::Refusal;
use portcullis_api::meta::whole_seconds;
use portcullis_api::names;
use portcullis_api::people::{AccessReview, Person, PersonState, ReviewedPerson};
use portcullis_api::user::Group;
use portcullis_api::well_known::{AUTHENTICATED_GROUP, CLUSTER_ADMINS_GROUP, KUBEADMIN_USER, OAUTH_GROUP};
use std::collections::BTreeSet;

const DEFAULT_DORMANT_SECONDS: i64 = 90 * 24 * 60 * 60;

/// `dormant_after_seconds` is 0 for the default.
pub async fn review(caller: &Caller, dormant_after_seconds: i64) -> Result<AccessReview, Refusal> {
    let context = &caller.context;
    let dormant_after_seconds = if dormant_after_seconds > 0 { dormant_after_seconds } else { DEFAULT_DORMANT_SECONDS };
    let steps = async {
        caller.require(Right::ListPeople).await?;
        let bindings = Bindings::read(caller).await?;
        let index = context.store().index()?;
        let known = everyone(&index, &context.settings);

        // Whoever is given one of these names would have its rights at once. Kubernetes' own users have a colon.
        let mut unheld: BTreeSet<String> = bindings.by_user.keys().cloned().collect();
        unheld.extend(index.all::<Group>().flat_map(|group| group.users.clone()));
        unheld.retain(|name| !known.contains_key(name) && names::user(name).is_ok());

        let mut people = describe_all(context, &index, &Vec::from_iter(known.into_values()));
        for name in unheld {
            let groups = index.groups_of(&name);
            people.push(Person { name, groups, state: PersonState::NoAccount, ..Person::default() });
        }
        if context.settings.bundle.kubeadmin.is_some() {
            let (name, groups) = (KUBEADMIN_USER.to_owned(), vec![CLUSTER_ADMINS_GROUP.to_owned()]);
            let last_login = history::last_logins(&context.core, &index, &[KUBEADMIN_USER].into()).remove(&name);
            people.push(Person { providers: vec![name.clone()], name, groups, last_login, ..Person::default() });
        }
        people.sort_by(|left, right| left.name.cmp(&right.name));

        let judge = |mut person: Person| {
            bindings.fill_in(&mut person);
            let orphaned = person.state == PersonState::NoAccount;
            // Someone who was added yesterday has not had the time to log in.
            let last_seen = person.last_login.or(person.created_at);
            let is_idle = last_seen.is_none_or(|time| context.now() - time.as_second() >= dormant_after_seconds);
            ReviewedPerson { person, dormant: is_idle && !orphaned, orphaned }
        };
        let of_everyone =
            [OAUTH_GROUP, AUTHENTICATED_GROUP].into_iter().filter_map(|group| bindings.by_group.get(group));
        Ok(AccessReview {
            time: whole_seconds(context.core.clock.now()),
            dormant_after_seconds,
            people: people.into_iter().map(judge).collect(),
            everyone: of_everyone.flatten().cloned().collect(),
        })
    };
    caller.audited(steps).await
}
