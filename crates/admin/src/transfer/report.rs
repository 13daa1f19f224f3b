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
pub(super) struct Explained {
    pub kind: String,
    pub name: String,
    pub outcome: Outcome,
    pub why: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub dry_run: bool,
    /// True once everything that was planned has been written.
    pub imported: bool,
    pub counts: BTreeMap<String, BTreeMap<Outcome, usize>>,
    /// The objects whose outcome needs an explanation.
    pub objects: Vec<Explained>,
    pub notes: Vec<String>,
}

impl Outcome {
    fn label(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }
}

impl Report {
    pub fn count(&mut self, kind: &str, outcome: Outcome) {
        *self.counts.entry(kind.to_owned()).or_default().entry(outcome).or_default() += 1;
    }

    /// Counts an object, and lists it with the reason for its outcome.
    pub fn explain(&mut self, kind: &str, name: &str, outcome: Outcome, why: impl Into<String>) {
        self.count(kind, outcome);
        self.objects.push(Explained { kind: kind.to_owned(), name: name.to_owned(), outcome, why: why.into() });
    }

    /// Reports a conflict, and returns whether to plan on with the imported object. That is so even if the import will be
    /// refused, so that one run finds all conflicts.
    pub fn conflict(&mut self, kind: &str, name: &str, why: &str, policy: OnConflict) -> bool {
        let outcome = match policy {
            OnConflict::Refuse => Outcome::Conflict,
            OnConflict::Overwrite => Outcome::Replaced,
            OnConflict::Keep => Outcome::Kept,
        };
        self.explain(kind, name, outcome, why);
        policy != OnConflict::Keep
    }

    pub fn total(&self, outcome: Outcome) -> usize {
        self.counts.values().filter_map(|counts| counts.get(&outcome)).sum()
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (kind, counts) in &self.counts {
            let counts: Vec<String> =
                counts.iter().map(|(outcome, count)| format!("{count} {}", outcome.label())).collect();
            lines.push(format!("{:<26}{}", kind.escape_debug().to_string(), counts.join(", ")));
        }
        // Thousands of objects can be skipped, so those are counted by reason.
        let mut skipped = BTreeMap::<_, usize>::new();
        for Explained { kind, name, outcome, why } in &self.objects {
            match outcome {
                Outcome::Skipped => *skipped.entry((kind, why)).or_default() += 1,
                _ => lines.push(format!("{}: {kind} {name:?}: {why}", outcome.label())),
            }
        }
        lines.extend(skipped.iter().map(|((kind, why), count)| format!("skipped: {count} {kind}: {why}")));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines
    }
}
