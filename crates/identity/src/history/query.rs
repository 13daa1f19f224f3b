//! Reads the history, and adds what commands report to it.

use super::KEPT_SECONDS;
use crate::audit::{Change, Event, Facts};
use crate::caller::{Caller, Right};
use crate::core::Core;
use crate::history_buffer::LOGINS_PER_USER;
use crate::refusal::Refusal;
use crate::text;
use jiff::Timestamp;
use portcullis_api::history::{ChangeEntry, History, LoginEntry};
use portcullis_api::people::{AuditPage, AuditQuery, ChangeReport};
use portcullis_api::user::User;
use portcullis_store::Index;
use std::collections::{BTreeSet, HashMap, HashSet};

const MAX_DETAIL_CHARACTERS: usize = 500;

/// Visits every login, stored or waiting at this replica. One may be visited twice.
fn each_login(core: &Core, index: &Index, mut visit: impl FnMut(&LoginEntry)) {
    index.all::<History>().for_each(|record| record.logins.iter().for_each(&mut visit));
    core.history.lock().logins_by_user.values().flatten().for_each(visit);
}

/// Tokens count too, because other replicas store their logins only after a while.
pub(crate) fn last_logins(core: &Core, index: &Index, users: &HashSet<&str>) -> HashMap<String, Timestamp> {
    let mut latest: HashMap<String, Timestamp> = HashMap::new();
    let mut note = |user: &str, time: Timestamp| {
        if users.contains(user) && latest.get(user).is_none_or(|known| *known < time) {
            latest.insert(user.to_owned(), time);
        }
    };
    each_login(core, index, |login| note(&login.user, login.time));
    for token in index.tokens() {
        let second = if token.auth_time > 0 { token.auth_time } else { token.created_second() };
        note(&token.outline.user_name, Timestamp::from_second(second).unwrap_or_default());
    }
    latest
}

/// Newest first. Logins from before the User existed were those of the name's last holder.
pub(crate) fn recent_logins(core: &Core, index: &Index, user: &User) -> Vec<LoginEntry> {
    let mut logins = BTreeSet::new();
    each_login(core, index, |login| {
        if *login.user == user.metadata.name && user.metadata.creation_timestamp.is_some_and(|made| login.time >= made)
        {
            logins.insert(login.clone());
        }
    });
    logins.into_iter().rev().take(LOGINS_PER_USER).collect()
}

/// Anyone may read what was done by or to themselves.
pub async fn query(caller: &Caller, query: &AuditQuery) -> Result<AuditPage, Refusal> {
    let core = &caller.context.core;
    let steps = async {
        let mut oldest = query.since.map_or(0, Timestamp::as_second).max(core.now() - KEPT_SECONDS);
        if !caller.has(Right::ReadHistory).await? {
            let own = core.store.index()?.live::<User>(caller.name()).filter(|user| user.metadata.name == query.user);
            match own {
                Some(user) => oldest = oldest.max(user.metadata.created_second()),
                None => caller.require(Right::ReadHistory).await?,
            }
        }
        let is_wanted = |entry: &ChangeEntry| {
            let ChangeEntry { time, event, actor, user, group, grant, detail } = entry;
            time.as_second() >= oldest
                && query.before.is_none_or(|before| *time < before)
                && (query.user.is_empty() || **user == query.user || **actor == query.user)
                && text::matches(&query.search, [event, actor, user, group, grant, detail].into_iter().map(|it| &**it))
        };

        let index = core.store.index()?;
        let mut events: BTreeSet<ChangeEntry> =
            core.history.lock().changes.iter().filter(|it| is_wanted(it)).cloned().collect();
        let mut dropped = 0;
        for record in index.all::<History>() {
            events.extend(record.changes.iter().filter(|it| is_wanted(it)).cloned());
            if record.changes.last().is_some_and(|change| change.time.as_second() >= oldest) {
                dropped += record.dropped;
            }
        }
        if query.with_logins {
            each_login(core, &index, |login| events.extend(Some(as_event(login)).filter(is_wanted)));
        }
        Ok(page(events, query.limit, dropped))
    };
    caller.audited(steps).await
}

fn as_event(LoginEntry { time, user, provider, method, source }: &LoginEntry) -> ChangeEntry {
    // A login through the hub has no provider here.
    let at = if provider.is_empty() { String::new() } else { format!(" at {provider}") };
    let from = source.map(|address| format!(" from {address}")).unwrap_or_default();
    ChangeEntry {
        time: *time,
        event: Event::Login.as_str().into(),
        actor: user.clone(),
        user: user.clone(),
        detail: format!("{method}{at}{from}").into(),
        ..ChangeEntry::default()
    }
}

/// A page ends between two times, never within one, so that the next page misses nothing.
fn page(events: BTreeSet<ChangeEntry>, limit: usize, dropped: u64) -> AuditPage {
    let mut events: Vec<ChangeEntry> = events.into_iter().rev().collect();
    let last_time = limit.checked_sub(1).and_then(|position| events.get(position)).map(|event| event.time);
    let count = events.len();
    events.retain(|event| last_time.is_none_or(|last| event.time >= last));
    AuditPage { next: last_time.filter(|_| events.len() < count), events, dropped }
}

/// The caller says what they did, and the replica says who they are.
pub async fn report(caller: &Caller, report: &ChangeReport) -> Result<(), Refusal> {
    let change = Change::Reported(report.event);
    let facts = Facts { user: text::if_name(&report.user), ..Facts::default() };
    caller.attempt(change, facts, caller.require(Right::ReportChange)).await?;
    let detail: String = text::one_line(&report.detail).chars().take(MAX_DETAIL_CHARACTERS).collect();
    caller.audit(change, Facts { detail: &detail, ..facts });
    Ok(())
}
