//! People who accept an invitation, use a factor, get a grant, a child token and tokens for the members, and then lose
//! them. Whatever they have held is tried again and again.

pub mod history;
mod life;
mod requests;
pub mod sabotage;

use self::history::{Event, Fact, Kind, Subject};
use self::requests::{Attempt, Requests};
use super::clients::DEADLINE;
use super::rig::{COPIES, Clusters};
use super::timeline::{Span, Timeline};
use crate::harness::*;
use fastrand::Rng;
use reqwest::RequestBuilder;
use std::cell::{Cell, RefCell};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(60);
/// This many of the latest attempts are repeated. They reach back well beyond every bound.
const REPEATED: usize = 250;

pub struct Access<'a> {
    requests: Requests<'a>,
    timeline: &'a Timeline,
    subjects: Cell<usize>,
    /// Each life takes an account that has never been used.
    next_account: &'a Cell<usize>,
    pub history: RefCell<Vec<Event>>,
    repeated: RefCell<Vec<(Subject, Attempt)>>,
    suspended: RefCell<Vec<String>>,
}

impl<'a> Access<'a> {
    pub fn new(clusters: &'a Clusters, timeline: &'a Timeline, next_account: &'a Cell<usize>) -> Self {
        let (subjects, history, repeated, suspended) = Default::default();
        Self { requests: Requests::new(clusters), timeline, subjects, next_account, history, repeated, suspended }
    }

    pub async fn keep_trying_old_access(&self, mut random: Rng, goes_on: &Cell<bool>) {
        while goes_on.get() {
            tokio::time::sleep(PAUSE).await;
            let chosen = random.choice(self.repeated.borrow().iter().rev().take(REPEATED)).cloned();
            if let Some((subject, attempt)) = chosen {
                // A replica delays repeated wrong logins, so this deadline stays short even after the faults.
                let request = self.requests.attempt(&attempt, random.usize(..COPIES)).timeout(DEADLINE);
                self.send(subject, &attempt, request).await;
            }
        }
    }

    pub fn set_deadline(&self, deadline: Duration) {
        self.requests.deadline.set(deadline);
    }

    /// A busy machine serves few requests in the time that the faults take, so the lives may have to go on for a while.
    pub async fn await_a_chance_for_every_rule(&self) {
        let mut backoff = Backoff::for_seconds(3 * PATIENCE);
        loop {
            let chances = history::chances_to_fail(&self.history.borrow());
            if chances.values().filter(|&&count| count > 0).count() == history::KINDS {
                return;
            }
            assert!(backoff.pause().await, "a rule has had no chance to fail: {chances:?}");
        }
    }

    pub async fn every_suspension_holds_at(&self, replica: usize) {
        let suspended = self.suspended.borrow().clone();
        for user in suspended {
            let person = self.requests.admin(replica, reqwest::Method::GET, &format!("people/{user}"));
            assert_eq!(person.answer().await.expect(200)["state"], "disabled", "{user} at server-{replica}");
        }
    }

    fn new_subject(&self, kind: Kind) -> Subject {
        Subject { kind, number: self.subjects.replace(self.subjects.get() + 1) }
    }

    fn record(&self, subject: Subject, fact: Fact, span: Span) {
        self.history.borrow_mut().push(Event { subject, fact, span });
    }

    fn repeat(&self, subject: Subject, attempt: Attempt) {
        self.repeated.borrow_mut().push((subject, attempt));
    }

    async fn attempt(&self, subject: Subject, attempt: &Attempt, replica: usize) -> Option<Answer> {
        self.send(subject, attempt, self.requests.attempt(attempt, replica)).await
    }

    /// Records one use of a secret or a token, and returns the answer if it was accepted.
    async fn send(&self, subject: Subject, attempt: &Attempt, request: RequestBuilder) -> Option<Answer> {
        let (answer, span) = self.timeline.time(request.try_answer()).await;
        let fact = answer.as_ref().map_or(Fact::Unanswered, |answer| attempt.fact_in(answer));
        self.record(subject, fact, span);
        answer.filter(|_| matches!(fact, Fact::Accepted { .. }))
    }
}
