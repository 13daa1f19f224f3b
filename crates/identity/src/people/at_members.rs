//! Adds to a hub's access review what its members have reported: their roles for the hub's people, and their own
//! accounts.

use super::summary::{roles_of, roles_of_everyone};
use crate::caller::{Caller, Right};
use crate::error::Error;
use crate::hub;
use portcullis_api::clusters::{Member, MemberState};
use portcullis_api::people::{AccessReview, EffectiveBinding, Person, PersonState, ReviewedMember, ReviewedPerson};
use std::collections::BTreeSet;
use std::sync::Arc;

/// People times members times roles can be more than a replica's memory holds. Each member gets an equal share of this
/// many bytes, so that one cannot crowd out another.
const MAX_BYTES_OF_ROLES: usize = 64 * 1024 * 1024;

pub(super) struct MemberReports(Vec<(Arc<Member>, MemberState)>);

impl MemberReports {
    pub async fn read(caller: &Caller, only_member: &str) -> Result<Self, Error> {
        let is_wanted = |member: &Arc<Member>| only_member.is_empty() || member.metadata.name == only_member;
        let members: Vec<_> = hub::joined_members(&*caller.context.store().index()?).filter(is_wanted).collect();
        if !members.is_empty() || !only_member.is_empty() {
            caller.require(Right::ListClusters).await?;
        }
        if members.is_empty() && !only_member.is_empty() {
            return Err(Error::NotFound("there is no member of that name; see `portcullis cluster list`".to_owned()));
        }
        let states = hub::states_of(&caller.context, &members).await;
        Ok(Self(members.into_iter().zip(states).collect()))
    }

    pub fn add_to(&self, review: &mut AccessReview) {
        self.add_unheld_names(review);
        let share = MAX_BYTES_OF_ROLES / self.0.len().max(1);
        for (member, state) in &self.0 {
            let name = &member.metadata.name;
            let gap = if !add_roles(review, member, share) {
                format!("it has too many roles for one review; run: portcullis access review --member {name}")
            } else if member.report.is_cut {
                "it has more roles and accounts than it can report; review them at the member".to_owned()
            } else if *state != MemberState::Connected {
                "it is not known to be connected, so its roles and accounts may have changed".to_owned()
            } else {
                String::new()
            };
            let reported_at = member.reported_at;
            review.members.push(ReviewedMember { name: name.clone(), state: *state, reported_at, gap });
        }
        for (member, _) in &self.0 {
            for mut person in member.report.people.iter().cloned() {
                person.bindings = Some(person.bindings.into_iter().flatten().map(|role| at(member, role)).collect());
                let cluster = member.metadata.name.clone();
                review.people.push(ReviewedPerson { person, cluster, ..ReviewedPerson::default() });
            }
        }
    }

    /// Whoever is given one of these names at the hub would have a role at a member at once.
    fn add_unheld_names(&self, review: &mut AccessReview) {
        let mut unheld: BTreeSet<&String> =
            self.0.iter().flat_map(|(member, _)| member.report.by_user.keys()).collect();
        for reviewed in &review.people {
            unheld.remove(&reviewed.person.name);
        }
        for name in unheld {
            let person = Person { name: name.clone(), state: PersonState::NoAccount, ..Person::default() };
            review.people.push(ReviewedPerson { person, ..ReviewedPerson::default() });
        }
        review.people.sort_by(|left, right| left.person.name.cmp(&right.person.name));
    }
}

fn at(member: &Member, role: EffectiveBinding) -> EffectiveBinding {
    EffectiveBinding { cluster: member.metadata.name.clone(), ..role }
}

fn bytes_of(binding: &EffectiveBinding) -> usize {
    let EffectiveBinding { role, namespace, binding, group, cluster, until: _ } = binding;
    size_of::<EffectiveBinding>() + [role, namespace, binding, group, cluster].map(String::len).iter().sum::<usize>()
}

/// Returns false if it has stopped at `most` bytes.
fn add_roles(review: &mut AccessReview, member: &Member, most: usize) -> bool {
    let report = &member.report;
    review.everyone.extend(roles_of_everyone(&report.by_group).map(|role| at(member, role)));
    let mut room = most;
    // kubeadmin and the workloads cannot log in at a member, and only people have an Identity or no account at all.
    let works_at_members = |person: &Person| !person.identities.is_empty() || person.providers.is_empty();
    for ReviewedPerson { person, .. } in review.people.iter_mut().filter(|it| works_at_members(&it.person)) {
        let roles: Vec<_> = roles_of(person, &report.by_user, &report.by_group).map(|role| at(member, role)).collect();
        let Some(left) = room.checked_sub(roles.iter().map(bytes_of).sum()) else { return false };
        room = left;
        person.bindings.get_or_insert_default().extend(roles);
    }
    true
}
