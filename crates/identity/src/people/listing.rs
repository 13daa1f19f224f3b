//! Lists, searches and shows people. All but their role bindings comes from the index.

use super::summary::{Bindings, describe_all};
use crate::accounts::admin::user_name_for;
use crate::accounts::lookup::is_removed;
use crate::accounts::named::{everyone, no_such_person};
use crate::caller::{Caller, Right};
use crate::refusal::Refusal;
use crate::{history, text, user_state};
use portcullis_api::people::{PeoplePage, PeopleQuery, PersonDetails};
use portcullis_api::user::User;
use portcullis_store::{Index, IndexedToken};
use std::sync::Arc;

pub async fn list(caller: &Caller, query: &PeopleQuery) -> Result<PeoplePage, Refusal> {
    let context = &caller.context;
    let steps = async {
        caller.require(Right::ListPeople).await?;
        let bindings = if query.with_bindings { Bindings::read_if_allowed(caller).await? } else { None };
        let index = context.store().index()?;
        let mut users: Vec<Arc<User>> = everyone(&index, &context.settings).into_values().collect();
        users.retain(|user| matches(&index, user, &query.search));
        let total = users.len();
        users.retain(|user| user.metadata.name > query.after);
        let mut next = None;
        if (1..users.len()).contains(&query.limit) {
            users.truncate(query.limit);
            next = users.last().map(|user| user.metadata.name.clone());
        }
        let mut people = describe_all(context, &index, &users);
        if let Some(bindings) = bindings {
            people.iter_mut().for_each(|person| bindings.fill_in(person));
        }
        Ok(PeoplePage { people, total, next })
    };
    caller.audited(steps).await
}

fn matches(index: &Index, user: &User, search: &str) -> bool {
    if search.is_empty() {
        return true;
    }
    let groups = index.groups_of(&user.metadata.name);
    let fields = [&user.metadata.name, &user.full_name].into_iter().chain(&user.identities).chain(&groups);
    text::matches(search, fields.map(String::as_str))
}

pub async fn show(caller: &Caller, typed: &str) -> Result<PersonDetails, Refusal> {
    let context = &caller.context;
    let name = user_name_for(typed);
    let steps = async {
        caller.require(Right::GetPerson(&name)).await?;
        let bindings = Bindings::read_if_allowed(caller).await?;
        let index = context.store().index()?;
        let mapped = index.live::<User>(&name).filter(|user| !user.identities.is_empty() && !is_removed(&index, &name));
        let user = mapped.or_else(|| everyone(&index, &context.settings).remove(&name));
        let user = user.ok_or_else(|| no_such_person(context, &name))?;
        let mut person = describe_all(context, &index, std::slice::from_ref(&user)).pop().unwrap_or_default();
        if let Some(bindings) = bindings {
            bindings.fill_in(&mut person);
        }
        let revocations = user_state::revocations(&index, &user);
        let is_theirs = |token: &&Arc<IndexedToken>| {
            token.outline.user_uid == user.metadata.uid
                && token.outline.source.revocations == revocations
                && !token.has_ended(context.now())
        };
        let sessions = index.tokens().filter(is_theirs).count();
        Ok(PersonDetails { person, sessions, recent_logins: history::recent_logins(&context.core, &index, &user) })
    };
    caller.audited(steps).await
}
