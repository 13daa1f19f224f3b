//! Keeps one long poll open at the hub, about the sessions that are in use at this cluster.

use super::link;
use super::transport::{HubError, HubTransport, call};
use super::view::HubView;
use crate::audit::{Change, Decision, Event, Facts};
use crate::core::Core;
use arc_swap::{ArcSwap, Guard};
use portcullis_api::Object;
use portcullis_api::clusters::{Address, HubLink, HubStatus};
use portcullis_api::link::{MAX_SESSIONS, MAX_WAIT_SECONDS, POLL_PATH, Poll, PollAnswer};
use portcullis_pki::Trust;
use portcullis_pki::token::random_bytes;
use portcullis_store::IndexedToken;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

/// Polls start at least this far apart, and so do the searches for new sessions.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(4);
/// A session is still asked about for this long after its last access token has expired, or its last stream has closed.
const LINGER_SECONDS: i64 = 60;

pub(crate) struct HubFollower {
    pub(super) transport: Arc<dyn HubTransport>,
    view: ArcSwap<HubView>,
    /// When a stream last used each of these handles, although its access token had expired.
    streaming: Mutex<HashMap<String, i64>>,
}

impl HubFollower {
    pub fn new(transport: Arc<dyn HubTransport>, started_at: i64) -> Self {
        let view = ArcSwap::from_pointee(HubView { started_at, ..HubView::default() });
        Self { transport, view, streaming: Mutex::default() }
    }

    pub fn view(&self) -> Guard<Arc<HubView>> {
        self.view.load()
    }

    pub fn keep_asking_about(&self, handle: &str, now: i64) {
        self.streaming().insert(handle.to_owned(), now);
    }

    fn streaming(&self) -> MutexGuard<'_, HashMap<String, i64>> {
        self.streaming.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only [`keep_following`] calls this, so no two changes race.
    fn change_view(&self, link: &HubLink, change: impl FnOnce(&mut HubView)) {
        let mut view = HubView::clone(&self.view());
        if !view.is_about(link) {
            view = HubView { started_at: view.started_at, link_uid: link.metadata.uid.clone(), ..HubView::default() };
        }
        change(&mut view);
        self.view.store(Arc::new(view));
    }
}

/// Returns `None` unless this cluster is a member.
pub fn status(core: &Core) -> Option<HubStatus> {
    let link = link(&core.store.last_known_index())?;
    let view = core.hub.view();
    let fault = view.fault.as_ref().filter(|_| view.is_about(&link));
    Some(HubStatus {
        url: link.hub.url.clone(),
        name: link.member.clone(),
        state: view.state(&link),
        offline_seconds: link.offline_seconds,
        fault: fault.map(HubError::to_string).unwrap_or_default(),
    })
}

/// The link, once there is one.
pub(super) async fn wait_for_link(core: &Core) -> Arc<HubLink> {
    let mut changes = core.store.changes();
    loop {
        if let Some(link) = link(&core.store.last_known_index()) {
            return link;
        }
        changes.changed().await.ok();
        // A cluster that is no member must not wake for this at every login.
        sleep(MIN_INTERVAL).await;
    }
}

/// Never returns.
pub(crate) async fn keep_following(core: &Core) {
    // The last poll that was answered, with the digest of its answer.
    let mut answered = Poll::default();
    let mut retry_pause = MIN_INTERVAL;
    loop {
        let link = wait_for_link(core).await;
        let handles: Vec<String> = handles_in_use(core, &link).into_iter().take(MAX_SESSIONS).collect();
        let is_in_step = {
            let view = core.hub.view();
            view.is_about(&link) && view.fault.is_none() && handles == answered.handles
        };
        // A poll that knows nothing is answered at once.
        let known = if is_in_step { answered.known.clone() } else { String::new() };
        // The hub's word is as old as two polls just before the next answer, and must not be near its bound by then.
        let wait_seconds = (link.offline_seconds.unsigned_abs() / 4).min(MAX_WAIT_SECONDS);
        let poll = Poll { handles, known, wait_seconds };
        let sent_at = Instant::now();
        let answer = tokio::select! {
            answer = call(core, &link, POLL_PATH, &poll, Duration::from_secs(wait_seconds)) => answer,
            // Only a poll that waits is cut short, so that a run of logins cannot keep every answer away.
            () = wait_until_outdated(core, &link, &poll.handles), if is_in_step => continue,
        };
        match answer.and_then(|answer| take_in(core, &link, &poll, answer, sent_at)) {
            Ok((known, authority)) => {
                answered = Poll { known, ..poll };
                retry_pause = MIN_INTERVAL;
                if !follow_authority(core, &link, authority).await {
                    answered.known.clear();
                }
                sleep_until(sent_at + MIN_INTERVAL).await;
            }
            Err(error) => {
                note_failure(core, &link, error).await;
                // Members that lost the hub together must not all come back in the same instant.
                let [spread] = random_bytes().unwrap_or_default();
                sleep(retry_pause + retry_pause * u32::from(spread) / 1024).await;
                retry_pause = MAX_RETRY_PAUSE.min(retry_pause * 2);
            }
        }
    }
}

/// A session that has no access token here needs no asking about, until its holder brings a new ticket.
pub(super) fn handles_in_use(core: &Core, link: &HubLink) -> BTreeSet<String> {
    let now = core.now();
    let mut handles = BTreeSet::new();
    core.hub.streaming().retain(|handle, used_at| now - *used_at < LINGER_SECONDS && handles.insert(handle.clone()));
    let is_idle = |token: &IndexedToken| token.renewal.as_ref().is_some_and(|it| it.has_lapsed(now - LINGER_SECONDS));
    for token in core.store.last_known_index().tokens() {
        if let Some(login) = token.outline.hub_login()
            && login.link_uid == link.metadata.uid
            && !(login.renews_at_hub && is_idle(token))
        {
            handles.insert(login.handle.clone());
        }
    }
    handles
}

/// Completes once a session is in use that is not among `handles`, which are sorted, or the link has changed.
async fn wait_until_outdated(core: &Core, link: &Arc<HubLink>, handles: &[String]) {
    let mut changes = core.store.changes();
    loop {
        let has_same_link = super::link(&core.store.last_known_index()).is_some_and(|stored| stored == *link);
        let is_new = |handle: &String| handles.len() < MAX_SESSIONS && handles.binary_search(handle).is_err();
        if !has_same_link || handles_in_use(core, link).iter().any(is_new) {
            return;
        }
        sleep(MIN_INTERVAL).await;
        changes.changed().await.ok();
    }
}

/// Returns the answer's digest, and the hub's certificate authority if the answer has it.
fn take_in(
    core: &Core,
    link: &HubLink,
    poll: &Poll,
    answer: PollAnswer,
    sent_at: Instant,
) -> Result<(String, Option<String>), HubError> {
    let is_whole = match &answer.news {
        Some(news) => news.sessions.len() == poll.handles.len(),
        None => !poll.known.is_empty() && answer.digest == poll.known,
    };
    if !is_whole {
        return Err(HubError::Unreachable("the hub's answer does not fit the question".to_owned()));
    }
    let (sessions, authority) = answer.news.map(|news| (news.sessions, news.authority)).unzip();
    core.hub.change_view(link, |view| {
        if view.fault.take().is_some() {
            tracing::info!("the hub answers again");
        }
        view.is_disowned = false;
        view.confirmed_at = Some(sent_at);
        if let Some(sessions) = sessions {
            view.sessions = Arc::new(poll.handles.iter().cloned().zip(sessions).collect());
        }
    });
    Ok((answer.digest, authority))
}

/// The hub publishes its next authority before it uses it, over a connection that the present one has verified.
/// Returns false if that could not be stored.
async fn follow_authority(core: &Core, link: &HubLink, authority: Option<String>) -> bool {
    let is_usable = |pem: &String| pem.is_empty() || Trust::from_pem(pem).is_ok();
    let Some(authority) = authority.filter(|pem| *pem != link.hub.authority && is_usable(pem)) else { return true };
    let hub = Address { url: link.hub.url.clone(), authority };
    // Sessions must go on being followed while the cluster is slow to write.
    let writing = tokio::time::timeout(Duration::from_secs(1), core.store.update(HubLink { hub, ..link.clone() }));
    matches!(writing.await, Ok(Ok(_)))
}

async fn note_failure(core: &Core, link: &Arc<HubLink>, error: HubError) {
    core.hub.change_view(link, |view| {
        if view.fault.as_ref() != Some(&error) {
            tracing::warn!(hub = link.hub.url, error = ?error.to_string(), "the hub cannot be asked");
        }
        view.is_disowned |= matches!(error, HubError::UnknownMember | HubError::Removed);
        view.fault = Some(error.clone());
    });
    // A hub that does not know us may have been restored from a backup, so only its express word deletes the link.
    if error == HubError::Removed && core.store.revoke(&Object::HubLink(link.clone())).await.unwrap_or(false) {
        let detail = &format!("the hub {} has removed {}", link.hub.url, link.member);
        let facts = Facts { cluster: &link.member, detail, ..Facts::default() };
        core.audit(Event::Change(Change::ClusterRemoved), Decision::Allow, facts);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[tokio::test(start_paused = true)]
    async fn fuzzed_answers_change_the_view_only_if_they_fit_the_poll() {
        let world = World::new().await;
        let (core, link) = (&world.replicas[0].core, HubLink::default());
        let poll = Poll { handles: vec!["a".to_owned(), "b".to_owned()], known: "old".to_owned(), wait_seconds: 0 };
        let seeds = [
            r#"{"digest":"new","news":{"sessions":[{"user":"alice","grants":{"ops":5}},null],"authority":""}}"#,
            r#"{"digest":"old","news":null}"#,
        ];
        portcullis_fuzz::fuzz_text(5000, &seeds, r#"null,|{},|,null|"expiresAt":1,"#, |text| {
            let answer: PollAnswer = serde_json::from_str(text).ok()?;
            let before = core.hub.view().sessions.clone();
            let is_taken = take_in(core, &link, &poll, answer.clone(), Instant::now()).is_ok();
            let after = core.hub.view().sessions.clone();
            match &answer.news {
                Some(news) if is_taken => assert_eq!(news.sessions, [after["a"].clone(), after["b"].clone()]),
                _ => assert!(after == before && (!is_taken || answer.digest == poll.known)),
            }
            Some((is_taken, answer.news.map(|news| news.sessions.len().min(4))))
        });
    }
}
