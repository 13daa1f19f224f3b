//! Weighs the evidence: which causes are present, which of them explain the others, and what that says about login.

use crate::cause::Cause;
use crate::evidence::{Evidence, Kind, Party, Quote, Sighting, Weight};
use crate::report::{self, Entry, Outlook, Report, Verdict};
use crate::time::{When, span};
use jiff::SignedDuration;
use portcullis_health::{Finding, LoginState, Reason};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// OpenShift takes about five minutes for each API server, and an install rolls them more than once.
const ROLLOUT_PATIENCE: SignedDuration = SignedDuration::from_mins(40);
const QUOTES_SHOWN: usize = 3;

/// All that is known of one cause, while it lasts or once it is over.
struct Case<'a> {
    cause: Cause,
    weight: Weight,
    signs: Vec<(&'a Kind, &'a Sighting)>,
    cleared_by: Option<String>,
}

impl Case<'_> {
    fn finding(&self) -> Finding {
        // An operator's own symptom of a misconfiguration is not itself a misconfiguration.
        let needs_person = self.cause.stands_alone() && self.weight == Weight::Blocking;
        Finding { needs_person, ..Finding::waiting(self.cause.component(), Reason::Error, "").blocking(true) }
    }

    fn explains(&self, other: &Self) -> bool {
        self.cause != other.cause && self.finding().explains(&other.finding())
    }

    fn quotes(&self) -> Vec<&Quote> {
        let mut quotes: Vec<&Quote> = Vec::new();
        for quote in self.signs.iter().flat_map(|(_, sighting)| &sighting.quotes) {
            if !quotes.iter().any(|shown| shown.text == quote.text || shown.voice.source() == quote.voice.source()) {
                quotes.push(quote);
            }
        }
        quotes.truncate(QUOTES_SHOWN);
        quotes
    }

    /// A warning says what it means. Under a cause, a symptom needs only to be shown.
    fn in_a_line(&self, is_warning: bool) -> String {
        let meaning = if is_warning { format!("{} ", self.cause.summary(Weight::Partial)) } else { String::new() };
        let quote = self
            .quotes()
            .first()
            .map(|quote| format!("\"{}\" ({})", quote.excerpt(), quote.voice.source()))
            .unwrap_or_default();
        format!("{}: {meaning}{quote}", self.cause.id())
    }
}

impl Evidence {
    pub fn diagnose(&self) -> Report {
        let (present, over) = self.cases();
        let login = self.state_of(Party::Authentication);
        let is_down = login.is_some_and(|state| {
            state.is_available == Some(false) || (state.is_available.is_none() && state.is_degraded == Some(true))
        });
        let roots = self.roots(&present, is_down);
        let is_root = |case: &Case<'_>| roots.iter().any(|root| root.cause == case.cause);
        // Each of the rest goes under the first cause that explains it. A bare symptom goes under the first of all.
        let parent = |case: &Case<'_>| {
            let explaining = roots
                .iter()
                .position(|root| root.explains(case))
                .filter(|_| case.weight != Weight::Aside || case.cause == Cause::Console);
            explaining.or((case.weight == Weight::Symptom && !roots.is_empty()).then_some(0))
        };
        let others: Vec<&Case<'_>> = present.iter().filter(|case| !is_root(case)).collect();
        let causes: Vec<Entry> = (0..)
            .zip(&roots)
            .map(|(position, root)| {
                let symptoms = others.iter().filter(|case| parent(case) == Some(position));
                self.entry(root, symptoms.map(|case| (case.cause, case.in_a_line(false))).collect())
            })
            .collect();
        let verdict = match login {
            _ if !causes.is_empty() => Verdict::Unhealthy,
            _ if self.failed_login.is_some() => Verdict::Unknown,
            _ if self.own_state.as_ref().is_some_and(LoginState::is_unknown) => Verdict::Unknown,
            Some(state)
                if state.is_available == Some(true) && (state.is_degraded != Some(true) || !others.is_empty()) =>
            {
                Verdict::Healthy
            }
            _ => Verdict::Unknown,
        };
        let unexplained = others.iter().filter(|case| parent(case).is_none());
        let mut warnings: Vec<String> = unexplained.clone().map(|case| case.in_a_line(true)).collect();
        if let Some(state) =
            login.filter(|state| causes.is_empty() && !state.is_healthy() && (is_down || others.is_empty()))
        {
            warnings.insert(
                0,
                format!(
                    "The authentication operator is not healthy, and nothing here says why ({}: {})",
                    state.quote.voice.source(),
                    state.quote.text
                ),
            );
        }
        if let Some(quote) = self.failed_login.as_ref().filter(|_| causes.is_empty()) {
            warnings.insert(
                0,
                format!(
                    "A login failed, and only the OAuth server's log can say why ({}: {})",
                    quote.voice.source(),
                    quote.text
                ),
            );
        }
        warnings.extend(self.notes.iter().cloned());
        warnings.extend(
            (self.notes_left_out > 0).then(|| format!("{} more things could not be read", self.notes_left_out)),
        );
        Report {
            verdict,
            causes,
            warnings,
            cleared: over.iter().map(|case| self.entry(case, Vec::new())).collect(),
            next: if verdict == Verdict::Unknown { report::gathering_commands(self.is_portcullis) } else { Vec::new() },
            warned: unexplained.map(|case| case.cause).collect(),
            now: self.horizon.now(),
            own_state: self.own_state.clone(),
        }
    }

    /// Those that are present and those that are over, each deepest first.
    fn cases(&self) -> (Vec<Case<'_>>, Vec<Case<'_>>) {
        let mut cases: BTreeMap<(Cause, bool), Case<'_>> = BTreeMap::new();
        for (kind, sighting) in &self.sightings {
            let (cause, cleared_by) = (kind.cause, self.why_cleared(kind, sighting));
            // The present says nothing about how grave the past was.
            let weight = match cleared_by {
                Some(_) => kind.weight,
                None if self.silence(kind, &sighting.latest).is_some() => kind.weight.min(Weight::Partial),
                None => self.weight_of(kind),
            };
            let case = cases.entry((cause, cleared_by.is_some())).or_insert(Case {
                cause,
                weight,
                signs: Vec::new(),
                cleared_by,
            });
            case.weight = case.weight.max(weight);
            case.signs.push((kind, sighting));
        }
        for case in cases.values_mut() {
            case.signs.sort_by_key(|(kind, sighting)| {
                Reverse((
                    kind.weight,
                    sighting.latest.time.is_none(),
                    sighting.latest.time.map(|time| self.horizon.resolve(time)),
                ))
            });
        }
        let (mut over, present): (Vec<_>, Vec<_>) = cases.into_values().partition(|case| case.cleared_by.is_some());
        over.retain(|case| {
            case.weight >= Weight::OneOfSeveral
                && !present.iter().any(|other| other.cause.id() == case.cause.id() && other.weight >= Weight::Symptom)
        });
        (present, over)
    }

    /// A sign counts for less where something that would have noticed it says that all is well.
    fn weight_of(&self, kind: &Kind) -> Weight {
        // Portcullis has weighed its own findings, and `wait` goes by them.
        let is_in_trouble = matches!(self.own_state, Some(LoginState::Down(_) | LoginState::Degraded(_)));
        if is_in_trouble && kind.party == Party::Authentication && kind.is_status && kind.weight == Weight::Blocking {
            return Weight::Blocking;
        }
        let is_available = |party| self.state_of(party).is_some_and(|state| state.is_available == Some(true));
        let is_first_hand = matches!(kind.party, Party::Authentication | Party::Client | Party::Unknown)
            || kind.cause == Cause::IdentityProvider;
        let watcher = kind.cause.watcher();
        let is_belied = if watcher == Party::Authentication || kind.cause.stands_alone() && watcher != Party::Etcd {
            !is_first_hand && is_available(Party::Authentication)
        } else {
            kind.party != Party::Client
                && (is_available(watcher)
                    || (is_available(Party::Authentication) && kind.party != Party::Authentication))
        };
        let login_is_well = self.state_of(Party::Authentication).is_some_and(|state| state.is_healthy());
        let weight = match kind.weight {
            Weight::OneOfSeveral if self.has_a_well_member.contains(&kind.cause) => Weight::Partial,
            Weight::OneOfSeveral => Weight::Blocking,
            other => other,
        };
        match weight {
            Weight::Blocking if is_belied => Weight::Partial,
            // What an operator that is not Degraded still says is usually about to pass.
            Weight::Blocking if login_is_well && kind.party == Party::Authentication && !kind.cause.stands_alone() => {
                Weight::Partial
            }
            Weight::Symptom if is_available(Party::Authentication) && kind.party != Party::Client => Weight::Aside,
            other => other,
        }
    }

    fn roots<'c, 'a>(&self, present: &'c [Case<'a>], is_down: bool) -> Vec<&'c Case<'a>> {
        let of_weight = |weight| present.iter().filter(move |case| case.weight == weight);
        let mut chosen: Vec<&Case<'_>> = of_weight(Weight::Blocking).collect();
        let has_symptom = of_weight(Weight::Symptom).next().is_some();
        // A partial fault is a cause if it is all there is, or if a blocking one is the kind of thing that it brings about.
        let is_all_there_is = |partial: &Case<'_>| {
            let explains_every_symptom =
                of_weight(Weight::Symptom).all(|symptom| partial.explains(symptom) || partial.cause == symptom.cause);
            let is_alone =
                self.state_of(Party::Authentication).is_none() && !self.has_a_well_member.contains(&partial.cause);
            is_down || (explains_every_symptom && (has_symptom || is_alone))
        };
        let brings_about = |partial: &Case<'_>| {
            let leads_to = |case: &&Case<'_>| partial.cause.leads_to().contains(&case.cause) && partial.explains(case);
            if chosen.is_empty() { is_all_there_is(partial) } else { chosen.iter().any(leads_to) }
        };
        let promoted = of_weight(Weight::Partial)
            .filter(|partial| brings_about(partial))
            .min_by_key(|partial| partial.cause == Cause::Etcd);
        chosen.extend(promoted);
        if chosen.is_empty() {
            chosen.extend(of_weight(Weight::Symptom).next());
        }
        let mut roots: Vec<&Case<'_>> =
            chosen.iter().copied().filter(|case| !chosen.iter().any(|other| other.explains(case))).collect();
        roots.sort_by_key(|case| case.cause);
        roots
    }

    fn entry(&self, case: &Case<'_>, symptoms: Vec<(Cause, String)>) -> Entry {
        let resolve = |time: &When| self.horizon.resolve(*time);
        // An age is the vaguest of times, since the moment of capture is a guess.
        let is_age = |time: &When| matches!(time, When::Age(_));
        let first = case
            .signs
            .iter()
            .filter_map(|(_, sighting)| sighting.first)
            .min_by_key(|time| (is_age(time), resolve(time)));
        let last = case
            .signs
            .iter()
            .filter_map(|(_, sighting)| sighting.latest.time)
            .max_by_key(|time| (!is_age(time), resolve(time)));
        let lasts = case.signs.iter().any(|(_, sighting)| sighting.latest.time.is_none());
        let is_over = case.cleared_by.is_some();
        let (outlook, remark) = if is_over { None } else { self.outlook(case, first) }.unzip();
        let summary = [Some(case.cause.summary(case.weight).to_owned()), remark]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        Entry {
            cause: case.cause,
            id: case.cause.id(),
            detail: case.cause.name(),
            summary,
            evidence: case
                .quotes()
                .into_iter()
                .map(|quote| report::Quotation { source: quote.voice.source(), text: quote.text.clone() })
                .collect(),
            symptom_causes: symptoms.iter().map(|(cause, _)| *cause).collect(),
            symptoms: symptoms.into_iter().map(|(_, line)| line).collect(),
            next: if is_over {
                Vec::new()
            } else {
                case.cause.next(self.is_portcullis, outlook == Some(Outlook::Rolling))
            },
            outlook,
            first_seen: first.map(|time| self.horizon.show(time)),
            last_seen: last.filter(|_| is_over || !lasts).map(|time| self.horizon.show(time)),
            cleared_by: case.cleared_by.clone(),
            interval: first.map(|first| {
                (resolve(&first), last.filter(|_| is_over).map_or(self.horizon.now(), |last| resolve(&last)))
            }),
        }
    }

    /// Tells a rollout that needs patience from one that is stuck.
    fn outlook(&self, case: &Case<'_>, first: Option<When>) -> Option<(Outlook, String)> {
        if !case.cause.passes_in_a_rollout() {
            return None;
        }
        let rollout = self.rollout.as_ref();
        if let Some(given_up) = &self.given_up {
            return Some((
                Outlook::Stuck,
                format!("It is stuck: the installer gave up waiting ({}).", given_up.voice.source()),
            ));
        }
        let began = rollout.and_then(|quote| quote.voice.since).or(first);
        match began.map(|began| self.horizon.now().duration_since(self.horizon.resolve(began))) {
            Some(age) if age > ROLLOUT_PATIENCE => {
                Some((Outlook::Stuck, format!("It is stuck: this has lasted {}.", span(age))))
            }
            Some(age) if rollout.is_some() && age > SignedDuration::ZERO => {
                Some((Outlook::Rolling, format!("This is a normal rollout, {} old, which needs patience.", span(age))))
            }
            _ => None,
        }
    }
}
