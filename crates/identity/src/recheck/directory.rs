//! A round at a directory, which is asked once about each account whose User has a token of any kind.

use super::round::Round;
use crate::audit::RevocationReason;
use crate::ending::revoke_where;
use crate::groups;
use crate::outage::Outage;
use futures::StreamExt;
use portcullis_api::names::decode_account;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::{Identity, User};
use portcullis_api::{Kind, Object, Resource};
use portcullis_providers::{Account, Directory, KnownAccount};
use portcullis_store::Index;
use std::collections::HashMap;

const PEOPLE_PER_CONNECTION: usize = 50;
const PARALLEL_CONNECTIONS: usize = 4;

pub(super) struct Person {
    user: String,
    /// The name of each of the User's Identities at this directory, with its account.
    accounts: Vec<(String, KnownAccount)>,
}

/// What the directory said of an account.
enum Answer {
    Active { password: String },
    Refused,
}

/// The keys are Identities. One that the directory did not answer for is absent.
type Answers = HashMap<String, Answer>;

/// The order is random, so that a round which runs out of time does not always miss the same people.
pub(super) fn people_with_tokens(round: &Round<'_>) -> Result<Vec<Person>, Outage> {
    let index = round.core.store.index()?;
    let mut by_user = HashMap::new();
    for outline in index.outlines(Kind::OAuthAccessToken) {
        if let Some(user) = outline.parties().and_then(|parties| index.live::<User>(parties.user)) {
            by_user.entry(user.metadata.name.clone()).or_insert_with(|| accounts_of(round, &index, &user));
        }
    }
    let people = by_user.into_iter().map(|(user, accounts)| Person { user, accounts });
    Ok(people.filter(|person| !person.accounts.is_empty()).collect())
}

fn accounts_of(round: &Round<'_>, index: &Index, user: &User) -> Vec<(String, KnownAccount)> {
    let mut accounts = Vec::new();
    for name in &user.identities {
        let Some(id) = round.account_id(name) else { continue };
        let identity = index.live::<Identity>(name);
        let given_name = identity.and_then(|identity| identity.extra.get("preferred_username").cloned());
        let user_name = given_name.unwrap_or_else(|| user.metadata.name.clone());
        accounts.push((name.clone(), KnownAccount { id: decode_account(id).into_owned(), user_name }));
    }
    accounts
}

pub(super) async fn recheck(round: &Round<'_>, directory: &dyn Directory, people: &[Person]) -> Result<(), Outage> {
    let began = round.core.now();
    let batches: Vec<_> = people.chunks(PEOPLE_PER_CONNECTION).map(|batch| ask(round, directory, batch)).collect();
    let answers: Vec<Answers> = futures::stream::iter(batches).buffer_unordered(PARALLEL_CONNECTIONS).collect().await;
    let answers: Answers = answers.into_iter().flatten().collect();
    let reason_for = |index: &Index, object: &Object| {
        // A token from a login during the round is newer than the answer about its account.
        let token = OAuthAccessToken::within(object).filter(|token| token.metadata.created_second() < began)?;
        reason_to_revoke(token, &*index.live::<User>(&token.user_name)?, &answers)
    };
    Ok(revoke_where(round.core, reason_for).await?)
}

/// Also brings each person's groups up to date, if the directory has answered for all of their accounts.
async fn ask(round: &Round<'_>, directory: &dyn Directory, people: &[Person]) -> Answers {
    let mut answers = Answers::new();
    if !round.has_time() {
        return answers;
    }
    let accounts: Vec<_> = people.iter().flat_map(|person| &person.accounts).map(|(_, known)| known.clone()).collect();
    let mut lookups = match directory.look_up(&accounts).await {
        Ok(lookups) => lookups.into_iter(),
        Err(error) => {
            round.provider.report_failure(error);
            return answers;
        }
    };
    for person in people {
        let mut claims = Vec::new();
        let mut is_complete = true;
        for ((identity, _), lookup) in person.accounts.iter().zip(&mut lookups) {
            match lookup {
                Ok(Some(account)) if could_log_in(round, identity, &account) => {
                    claims.extend(account.groups.into_iter().flatten());
                    answers.insert(identity.clone(), Answer::Active { password: account.password_fingerprint });
                }
                Ok(_) => {
                    answers.insert(identity.clone(), Answer::Refused);
                }
                Err(cause) => {
                    tracing::warn!(?identity, ?cause, "an account could not be rechecked");
                    is_complete = false;
                }
            }
        }
        if is_complete {
            round.sync_groups(&person.user, &claims).await;
        }
    }
    answers
}

/// An entry that was made again under the same ID is someone else's.
fn could_log_in(round: &Round<'_>, identity: &str, account: &Account) -> bool {
    let stored = round.core.store.last_known_index().live::<Identity>(identity);
    groups::check_limits(account).is_ok() && !stored.is_some_and(|stored| stored.has_other_origin(&account.origin))
}

fn reason_to_revoke(token: &OAuthAccessToken, user: &User, answers: &Answers) -> Option<RevocationReason> {
    if token.identity.is_empty() {
        // The token was imported, and may have come from any of its User's Identities.
        let is_refused = |identity: &String| matches!(answers.get(identity), Some(Answer::Refused));
        let all_are_refused = !user.identities.is_empty() && user.identities.iter().all(is_refused);
        return all_are_refused.then_some(RevocationReason::AccountRefused);
    }
    match answers.get(&token.identity)? {
        Answer::Refused => Some(RevocationReason::AccountRefused),
        Answer::Active { password } => {
            let used = &*token.source.password;
            (!used.is_empty() && used != password).then_some(RevocationReason::PasswordChanged)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_the_directorys_own_answer_ends_a_token() {
        let answers = Answers::from([
            ("corp:gone".to_owned(), Answer::Refused),
            ("corp:here".to_owned(), Answer::Active { password: "new".to_owned() }),
        ]);
        let reason = |identity: &str, password: &str, identities: &[&str]| {
            let token = serde_json::from_value(json!({"identity": identity, "source": {"password": password}}));
            let user = serde_json::from_value(json!({"identities": identities}));
            reason_to_revoke(&token.unwrap(), &user.unwrap(), &answers)
        };
        assert_eq!(reason("corp:gone", "", &[]), Some(RevocationReason::AccountRefused));
        assert_eq!(reason("corp:here", "old", &[]), Some(RevocationReason::PasswordChanged));
        assert_eq!(reason("", "", &["corp:gone"]), Some(RevocationReason::AccountRefused));
        for (identity, password) in [("corp:here", "new"), ("corp:here", ""), ("corp:unanswered", "old"), ("", "")] {
            assert_eq!(reason(identity, password, &["corp:gone", "corp:here"]), None, "{identity}");
        }
    }
}
