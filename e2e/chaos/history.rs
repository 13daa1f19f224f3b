//! What the clients saw of logins, refreshes and revocations, and whether that was allowed.

use std::collections::BTreeMap;

/// Seconds for which a replica that is cut off may go on answering.
pub const STALENESS_BOUND: f64 = 15.0;
/// A spent refresh token gives the same answer for 30 s, counted in whole seconds.
const GRACE: std::ops::Range<f64> = 29.0..31.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// With the right password.
    Login,
    Redeem,
    /// Of the refresh token of this generation.
    Refresh(u32),
    Revoke,
    /// At this replica's webhook, or with `None` at a gateway.
    Review(Option<usize>),
    CreateGroup,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Refused,
    /// It said to try again. The request may have taken effect.
    Retry,
    Silence,
    Wrong(String),
}

#[derive(Clone, Debug)]
pub struct Event {
    /// One login, with its code and all its tokens; or one group.
    pub subject: usize,
    pub request: Request,
    pub outcome: Outcome,
    /// Seconds since the run began.
    pub start: f64,
    pub end: f64,
    pub clock_error: f64,
}

/// One subject's events.
pub struct Story<'a>(Vec<&'a Event>);

pub fn stories(history: &[Event]) -> BTreeMap<usize, Story<'_>> {
    let mut stories = BTreeMap::new();
    history.iter().for_each(|event| stories.entry(event.subject).or_insert(Story(Vec::new())).0.push(event));
    stories
}

impl Story<'_> {
    fn violations(&self, until: f64) -> Vec<String> {
        let whole = || self.0.iter().map(|event| format!("{event:?}")).collect::<Vec<_>>().join("\n");
        let describe = |event| Some(format!("{}: {event:?} in\n{}", self.fault_in(event)?, whole()));
        self.0.iter().copied().filter(|event| event.end <= until).filter_map(describe).collect()
    }

    /// Whether its token must be good at the end; `None` if either is allowed.
    pub fn must_survive(&self) -> Option<bool> {
        (self.has_ended_by(f64::MAX) || !self.may_have_ended_by(f64::MAX)).then(|| !self.has_ended_by(f64::MAX))
    }

    /// How long after its revocation was acknowledged it was last accepted.
    pub fn revocation_lag(&self) -> f64 {
        let accepted =
            self.0.iter().filter(|it| matches!(it.request, Request::Review(_)) && it.outcome == Outcome::Done);
        accepted.filter_map(|review| Some(review.start - self.ended_at()?)).fold(0.0, f64::max)
    }

    fn fault_in(&self, event: &Event) -> Option<&'static str> {
        use {Outcome::*, Request::*};
        let others = || self.0.iter().filter(|other| !std::ptr::eq(**other, event));
        let twins = || others().filter(|other| other.request == event.request);
        let is_refused_for_cause = self.may_have_ended_by(event.end);
        let (is_fault, fault) = match (&event.request, &event.outcome) {
            (_, Retry | Silence) => return None,
            (_, Wrong(_)) | (Login | Revoke | CreateGroup, Refused) => (true, "an outage was not retryable"),
            (Login | Revoke | CreateGroup, Done) => return None,
            (Redeem, Done) => (twins().any(|twin| twin.outcome == Done), "a code was spent twice"),
            (Redeem, Refused) => {
                (!twins().any(|twin| twin.start < event.end && twin.outcome != Refused), "an unspent code was refused")
            }
            (Refresh(_), Done) if self.has_ended_by(event.start) => (true, "a revoked session was renewed"),
            (Refresh(_), Done) => (self.is_reuse(event), "a refresh token was spent twice"),
            (Refresh(_) | Review(_), Refused) => (!is_refused_for_cause, "a good token was refused"),
            (Review(_), Done) if self.has_ended_by(event.start - STALENESS_BOUND) => {
                (true, "a revoked token was accepted")
            }
            (Review(replica), Done) => {
                let was_refused = twins().any(|twin| twin.outcome == Refused && twin.end < event.start);
                (replica.is_some() && was_refused, "a token came back")
            }
        };
        is_fault.then_some(fault)
    }

    /// One replica's clock says when the grace begins, and another's when it has ended.
    fn grace(&self) -> std::ops::Range<f64> {
        let refreshes = self.refreshes().map(|(_, event)| event.clock_error);
        let error = 2.0 * refreshes.fold(0.0, f64::max);
        GRACE.start - error..GRACE.end + error
    }

    fn refreshes(&self) -> impl Iterator<Item = (u32, &Event)> {
        self.0
            .iter()
            .filter_map(|&it| if let Request::Refresh(number) = it.request { Some((number, it)) } else { None })
    }

    /// Whether this refresh certainly came after its grace, or after the next token was spent too.
    fn is_reuse(&self, event: &Event) -> bool {
        let Request::Refresh(own) = event.request else { return false };
        self.refreshes().filter(|(_, other)| other.outcome == Outcome::Done).any(|(generation, other)| {
            (generation > own && other.end < event.start)
                || (generation == own && other.end + self.grace().end < event.start)
        })
    }

    fn ended_at(&self) -> Option<f64> {
        let ends_it = |event: &&&Event| {
            matches!(
                (&event.request, &event.outcome),
                (Request::Revoke, Outcome::Done) | (Request::Refresh(_), Outcome::Refused)
            )
        };
        self.0.iter().filter(ends_it).map(|event| event.end).min_by(f64::total_cmp)
    }

    fn has_ended_by(&self, time: f64) -> bool {
        self.ended_at().is_some_and(|end| end < time)
    }

    /// A refresh that was not answered may yet arrive once its grace is over.
    fn may_have_ended_by(&self, time: f64) -> bool {
        self.0.iter().any(|event| match (&event.request, &event.outcome) {
            (Request::Revoke, _) => event.start < time,
            (Request::Refresh(_), _) if self.is_reuse(event) => event.start < time,
            (Request::Refresh(_), Outcome::Silence) => event.start + self.grace().start < time,
            (Request::Refresh(_), _) => {
                let may_have_spent_it =
                    |other: &&Event| other.request == event.request && other.start + self.grace().start < event.end;
                event.start < time && self.0.iter().any(may_have_spent_it)
            }
            _ => false,
        })
    }
}

/// Judges the events that had ended by `until`. A later one may be explained by a request that is still in flight.
pub fn violations(history: &[Event], until: f64) -> Vec<String> {
    stories(history).values().flat_map(|story| story.violations(until)).collect()
}

#[test]
fn the_checker_names_each_kind_of_violation_and_allows_what_is_stated() {
    use {Outcome::*, Request::*};
    let at_0 = Review(Some(0));
    for (steps, expected) in [
        (vec![(Login, Refused, 0)], Some("an outage was not retryable")),
        (vec![(Revoke, Wrong("500".into()), 0)], Some("an outage was not retryable")),
        (vec![(Redeem, Done, 0), (Redeem, Done, 99)], Some("a code was spent twice")),
        (vec![(Redeem, Refused, 0), (Redeem, Done, 1)], Some("an unspent code was refused")),
        (vec![(Redeem, Silence, 0), (Redeem, Refused, 1)], None),
        (vec![(Refresh(0), Done, 0), (Refresh(0), Done, 30)], None),
        (vec![(Refresh(0), Done, 0), (Refresh(0), Done, 32)], Some("a refresh token was spent twice")),
        (
            vec![(Refresh(0), Done, 0), (Refresh(1), Done, 1), (Refresh(0), Done, 2)],
            Some("a refresh token was spent twice"),
        ),
        (vec![(Refresh(0), Done, 0), (Refresh(1), Done, 1), (Refresh(0), Refused, 2)], None),
        (vec![(Refresh(0), Silence, 0), (Refresh(0), Refused, 20)], Some("a good token was refused")),
        (vec![(Refresh(0), Silence, 0), (Refresh(0), Refused, 30)], None),
        (vec![(Refresh(0), Retry, 0), (Refresh(0), Refused, 30)], None),
        (vec![(Refresh(0), Retry, 0), (Review(None), Refused, 30)], Some("a good token was refused")),
        (vec![(Revoke, Done, 0), (Refresh(0), Done, 1)], Some("a revoked session was renewed")),
        (vec![(Review(None), Refused, 0), (Revoke, Done, 1)], Some("a good token was refused")),
        (vec![(Revoke, Done, 0), (at_0.clone(), Done, 15)], None),
        (vec![(Revoke, Done, 0), (at_0.clone(), Done, 16)], Some("a revoked token was accepted")),
        (vec![(Revoke, Retry, 0), (at_0.clone(), Refused, 1), (at_0.clone(), Done, 2)], Some("a token came back")),
    ] {
        let event = |(request, outcome, second): (_, _, u8)| Event {
            subject: 0,
            request,
            outcome,
            start: second.into(),
            end: f64::from(second) + 0.5,
            clock_error: 0.0,
        };
        let history: Vec<_> = steps.into_iter().map(event).collect();
        let found = violations(&history, f64::MAX);
        assert_eq!(found.first().and_then(|line| line.split(':').next()), expected, "{history:#?}");
    }
}
