//! What the clients saw of secrets that work once and of access that must end, and whether that was allowed.

use crate::chaos::history::STALENESS_BOUND;
use crate::chaos::rig::OFFLINE_SECONDS;
use crate::chaos::timeline::Span;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Invitation,
    TotpCode,
    RecoveryCode,
    Grant,
    ChildToken,
    MemberToken,
    WorkloadToken,
    /// The tokens and the logins of someone who is to be suspended.
    Account,
}

pub const KINDS: usize = Kind::Account as usize + 1;

impl Kind {
    fn works_once(self) -> bool {
        matches!(self, Self::Invitation | Self::TotpCode | Self::RecoveryCode)
    }

    fn broken_rule(self) -> &'static str {
        match self {
            Self::Invitation => "an invitation was spent twice",
            Self::TotpCode => "a TOTP code was spent twice",
            Self::RecoveryCode => "a recovery code was spent twice",
            Self::Grant => "a grant outlived its end",
            Self::ChildToken => "a child outlived its parent",
            Self::MemberToken => "a member's token outlived its session",
            Self::WorkloadToken => "a workload's token outlived its logout",
            Self::Account => "a suspension was lost",
        }
    }
}

/// One secret, or one piece of access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub kind: Kind,
    pub number: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    /// It was handed out. It ends by the clock at this second of the run.
    Given {
        expires: f64,
    },
    /// The end of its reason was acknowledged.
    Ended,
    Accepted {
        at_member: bool,
    },
    Refused,
    /// There was no answer, or the answer was to try again.
    Unanswered,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub subject: Subject,
    pub fact: Fact,
    pub span: Span,
}

pub struct Violation {
    pub rule: &'static str,
    pub evidence: String,
}

pub fn violations(history: &[Event]) -> Vec<Violation> {
    let check = |(subject, events): (Subject, Vec<&Event>)| {
        let accepted: Vec<_> = events.iter().filter(|event| matches!(event.fact, Fact::Accepted { .. })).collect();
        let culprit = if subject.kind.works_once() {
            accepted.get(1)
        } else {
            accepted.iter().find(|event| event.span.start > deadline(&events, event))
        };
        culprit.map(|culprit| Violation {
            rule: subject.kind.broken_rule(),
            evidence: format!("{culprit:?} in {events:#?}"),
        })
    };
    by_subject(history).into_iter().filter_map(check).collect()
}

/// For each kind, how many answers could have broken its rule: those after a secret's first use, or after a deadline.
pub fn chances_to_fail(history: &[Event]) -> BTreeMap<Kind, usize> {
    let mut counts = BTreeMap::new();
    for (subject, events) in by_subject(history) {
        let was_spent = events.iter().any(|event| matches!(event.fact, Fact::Accepted { .. }));
        let is_chance = |event: &&&Event| {
            let is_late =
                if subject.kind.works_once() { was_spent } else { event.span.start > deadline(&events, event) };
            event.fact == Fact::Refused && is_late
        };
        *counts.entry(subject.kind).or_default() += events.iter().filter(is_chance).count();
    }
    counts
}

pub fn report(history: &[Event]) {
    let subjects = by_subject(history);
    for (kind, chances) in chances_to_fail(history) {
        let stories = || subjects.iter().filter(|(subject, _)| subject.kind == kind).map(|(_, events)| events);
        let count = |is_counted: fn(&Fact) -> bool| stories().flatten().filter(|event| is_counted(&event.fact)).count();
        let accepted = count(|fact| matches!(fact, Fact::Accepted { .. }));
        let [refused, unanswered] = [count(|fact| *fact == Fact::Refused), count(|fact| *fact == Fact::Unanswered)];
        let lag = stories().map(|events| lag(events)).fold(0.0, f64::max);
        println!(
            "{} of {kind:?}: {accepted} accepted, {refused} refused ({chances} when it had to be), {unanswered} unanswered. \
             Accepted at most {lag:.1} s after its end",
            stories().count()
        );
    }
}

/// How long after its end was acknowledged it was last accepted.
fn lag(events: &[&Event]) -> f64 {
    let ended = events.iter().find(|event| event.fact == Fact::Ended).map_or(f64::INFINITY, |event| event.span.end);
    let accepted = events.iter().filter(|event| matches!(event.fact, Fact::Accepted { .. }));
    accepted.map(|event| event.span.start - ended).fold(0.0, f64::max)
}

fn by_subject(history: &[Event]) -> BTreeMap<Subject, Vec<&Event>> {
    let mut subjects: BTreeMap<Subject, Vec<&Event>> = BTreeMap::new();
    history.iter().for_each(|event| subjects.entry(event.subject).or_default().push(event));
    subjects
}

/// The last moment at which `use_of_it` may begin and be accepted.
///
/// A replica of the hub goes by its monotonic clock, which does not jump. A member goes by the time of day for a token
/// that is too new for its last poll, and so does every expiry.
fn deadline(events: &[&Event], use_of_it: &Event) -> f64 {
    let given = events.iter().filter(|event| matches!(event.fact, Fact::Given { .. }));
    let clock_error = use_of_it.span.clock_error + given.map(|event| event.span.clock_error).fold(0.0, f64::max);
    let bound = match use_of_it.fact {
        Fact::Accepted { at_member: false } => STALENESS_BOUND,
        Fact::Accepted { at_member: true } => STALENESS_BOUND + f64::from(OFFLINE_SECONDS) + clock_error,
        _ => STALENESS_BOUND + f64::from(OFFLINE_SECONDS),
    };
    let end = |event: &&Event| match event.fact {
        Fact::Given { expires } => expires + use_of_it.span.clock_error,
        Fact::Ended => event.span.end + bound,
        _ => f64::INFINITY,
    };
    events.iter().map(end).fold(f64::INFINITY, f64::min)
}

#[test]
fn access_may_last_to_its_stated_bound_and_no_longer() {
    let [at_hub, at_member] = [false, true].map(|at_member| Fact::Accepted { at_member });
    for (earlier, later, clock_error, last_second) in [
        (Fact::Ended, at_hub, 45.0, 15.0),
        (Fact::Ended, at_member, 0.0, 25.0),
        (Fact::Ended, at_member, 45.0, 70.0),
        (Fact::Given { expires: 8.0 }, at_member, 0.0, 8.0),
        (Fact::Given { expires: 8.0 }, at_hub, 45.0, 53.0),
    ] {
        let count_at = |start| {
            let subject = Subject { kind: Kind::Grant, number: 0 };
            let first = Event { subject, fact: earlier, span: Span::default() };
            violations(&[first, Event { subject, fact: later, span: Span { start, end: start, clock_error } }]).len()
        };
        assert_eq!([count_at(last_second), count_at(last_second + 0.1)], [0, 1], "{earlier:?} {later:?}");
    }
}
