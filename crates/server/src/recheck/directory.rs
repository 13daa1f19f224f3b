//! A round at a directory, which is asked once about each account whose User has a token of any kind.

use super::{REFUSED, Round};
use crate::replica::Outage;
use crate::{groups, removal};
use futures::StreamExt;
use jiff::Timestamp;
use portcullis_api::names::decode_account;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::{Identity, User};
use portcullis_api::{Kind, Object, Resource};
use portcullis_providers::{Account, Directory, KnownAccount};
use portcullis_store::Index;
use std::collections::HashMap;

/// People on one connection.
const BATCH: usize = 50;
const PARALLEL_BATCHES: usize = 4;

/// A User, with each of its Identities at the directory.
pub(super) struct Person {
    user: String,
    accounts: Vec<(String, KnownAccount)>,
}

/// By Identity: the fingerprint of the account's password, or `None` if it may no longer log in.
type Answers = HashMap<String, Option<String>>;

/// In no fixed order, so that a round which runs out of time does not always miss the same people.
pub(super) fn people(round: &Round<'_>) -> Result<Vec<Person>, Outage> {
    let index = round.replica.store.index()?;
    let mut by_user = HashMap::new();
    for outline in index.outlines(Kind::OAuthAccessToken) {
        let Some(user) = outline.parties().and_then(|parties| index.live::<User>(parties.user)) else { continue };
        let name = &user.metadata.name;
        let known = |identity: &String| {
            let id = decode_account(round.account_in(identity)?).into_owned();
            let given = index.live::<Identity>(identity).and_then(|it| it.extra.get("preferred_username").cloned());
            Some((identity.clone(), KnownAccount { id, user_name: given.unwrap_or_else(|| name.clone()) }))
        };
        if user.identities.iter().any(|identity| round.account_in(identity).is_some()) {
            by_user.entry(name.clone()).or_insert_with(|| user.identities.iter().filter_map(known).collect());
        }
    }
    Ok(by_user.into_iter().map(|(user, accounts)| Person { user, accounts }).collect())
}

pub(super) async fn ask(round: &Round<'_>, directory: &dyn Directory, people: &[Person]) -> Result<(), Outage> {
    let began = Timestamp::now().as_second();
    let batches: Vec<_> = people.chunks(BATCH).map(|batch| ask_about(round, directory, batch)).collect();
    let answers: Vec<Answers> = futures::stream::iter(batches).buffer_unordered(PARALLEL_BATCHES).collect().await;
    let answers: Answers = answers.into_iter().flatten().collect();
    // A token from a login during the round is newer than its answer.
    let reason = |index: &Index, object: &Object| {
        let token = OAuthAccessToken::within(object).filter(|token| token.metadata.created_second() < began)?;
        reason_to_end(token, &*index.live::<User>(&token.user_name)?, &answers)
    };
    Ok(removal::revoke_where(round.replica, reason).await?)
}

async fn ask_about(round: &Round<'_>, directory: &dyn Directory, batch: &[Person]) -> Answers {
    let known: Vec<_> = batch.iter().flat_map(|person| &person.accounts).map(|(_, known)| known.clone()).collect();
    let mut answers = Answers::new();
    if !round.has_time() {
        return answers;
    }
    let mut lookups = match directory.look_up(&known).await {
        Ok(lookups) => lookups.into_iter(),
        Err(error) => {
            round.provider.failed(error);
            return answers;
        }
    };
    for Person { user, accounts } in batch {
        let mut claims = Vec::new();
        let mut is_complete = true;
        for ((identity, _), lookup) in accounts.iter().zip(&mut lookups) {
            let known = round.replica.store.last_known_index().live::<Identity>(identity);
            let counts = |account: &Account| {
                groups::too_many(account).is_none() && !known.is_some_and(|it| it.has_other_origin(&account.origin))
            };
            match lookup.map(|found| found.filter(counts)) {
                Ok(Some(Account { password, groups, .. })) => {
                    claims.extend(groups.into_iter().flatten());
                    answers.insert(identity.clone(), Some(password));
                }
                Ok(None) => drop(answers.insert(identity.clone(), None)),
                Err(cause) => {
                    tracing::warn!(?identity, ?cause, "an account could not be rechecked");
                    is_complete = false;
                }
            }
        }
        if is_complete {
            round.record_groups(user, &claims).await;
        }
    }
    answers
}

fn reason_to_end(token: &OAuthAccessToken, user: &User, answers: &Answers) -> Option<&'static str> {
    let is_refused = |identity: &String| answers.get(identity).is_some_and(Option::is_none);
    if token.identity.is_empty() {
        // It was imported, and may have come from any of them.
        return (!user.identities.is_empty() && user.identities.iter().all(is_refused)).then_some(REFUSED);
    }
    let given = &*token.source.password;
    match answers.get(&token.identity)? {
        None => Some(REFUSED),
        Some(current) => (!given.is_empty() && given != current).then_some("password_changed"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_the_directorys_own_answer_ends_a_token() {
        let answers = Answers::from([("corp:gone".to_owned(), None), ("corp:here".to_owned(), Some("new".to_owned()))]);
        let reason = |identity: &str, password: &str, identities: &[&str]| {
            let token = serde_json::from_value(json!({"identity": identity, "source": {"password": password}}));
            let user = serde_json::from_value(json!({"identities": identities}));
            reason_to_end(&token.unwrap(), &user.unwrap(), &answers)
        };
        assert_eq!(reason("corp:gone", "", &[]), Some(REFUSED));
        assert_eq!(reason("corp:here", "old", &[]), Some("password_changed"));
        assert_eq!(reason("", "", &["corp:gone"]), Some(REFUSED));
        for (identity, password) in [("corp:here", "new"), ("corp:here", ""), ("corp:unanswered", "old"), ("", "")] {
            assert_eq!(reason(identity, password, &["corp:gone", "corp:here"]), None, "{identity}");
        }
    }
}
