//! What an import did, or would do. Its JSON is public.

use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Outcome {
    Created,
    Replaced,
    Unchanged,
    Kept,
    Skipped,
    Conflict,
    Invalid,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnConflict {
    Refuse,
    Overwrite,
    Keep,
}

#[derive(Debug, Serialize)]
pub(super) struct Named {
    pub kind: String,
    pub name: String,
    pub outcome: Outcome,
    pub why: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub dry_run: bool,
    /// Everything that was planned is in the cluster.
    pub imported: bool,
    pub counts: BTreeMap<String, BTreeMap<Outcome, usize>>,
    /// Those with something to explain.
    pub objects: Vec<Named>,
    pub notes: Vec<String>,
}

impl Outcome {
    fn word(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }
}

impl Report {
    pub fn count(&mut self, kind: &str, outcome: Outcome) {
        *self.counts.entry(kind.to_owned()).or_default().entry(outcome).or_default() += 1;
    }

    pub fn name(&mut self, kind: &str, name: &str, outcome: Outcome, why: impl Into<String>) {
        self.count(kind, outcome);
        self.objects.push(Named { kind: kind.to_owned(), name: name.to_owned(), outcome, why: why.into() });
    }

    /// Whether to go on with the imported object. On a refusal it does, so that all conflicts are found in one run.
    pub fn conflict(&mut self, kind: &str, name: &str, why: &str, policy: OnConflict) -> bool {
        let outcome = match policy {
            OnConflict::Refuse => Outcome::Conflict,
            OnConflict::Overwrite => Outcome::Replaced,
            OnConflict::Keep => Outcome::Kept,
        };
        self.name(kind, name, outcome, why);
        policy != OnConflict::Keep
    }

    pub fn total(&self, outcome: Outcome) -> usize {
        self.counts.values().filter_map(|counts| counts.get(&outcome)).sum()
    }

    /// Skipped objects can be thousands, so they are counted by reason.
    pub fn lines(&self) -> Vec<String> {
        let tally = |(kind, counts): (&String, &BTreeMap<Outcome, usize>)| {
            let counts: Vec<String> =
                counts.iter().map(|(outcome, count)| format!("{count} {}", outcome.word())).collect();
            format!("{:<26}{}", kind.escape_debug().to_string(), counts.join(", "))
        };
        let (mut lines, mut skipped) = (self.counts.iter().map(tally).collect::<Vec<_>>(), BTreeMap::<_, usize>::new());
        for Named { kind, name, outcome, why } in &self.objects {
            match outcome {
                Outcome::Skipped => *skipped.entry((kind, why)).or_default() += 1,
                _ => lines.push(format!("{}: {kind} {name:?}: {why}", outcome.word())),
            }
        }
        lines.extend(skipped.iter().map(|((kind, why), count)| format!("skipped: {count} {kind}: {why}")));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines
    }
}
