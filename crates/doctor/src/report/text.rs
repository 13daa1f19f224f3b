//! The report for a terminal. It is short, and has the answer on its first line.

use super::content::{Quotation, Report};
use portcullis_health::remedy::Step;

/// A warning is shown with only its first steps, so that the causes stand out.
const STEPS_FOR_A_WARNING: usize = 2;

impl Report {
    pub fn to_text(&self) -> String {
        let mut lines = vec![self.headline()];
        for (position, cause) in self.causes.iter().enumerate() {
            // The first line has already given the first cause's headline.
            if position > 0 {
                lines.extend([String::new(), format!("Also: {} [{}]", cause.headline, cause.id)]);
            }
            lines.extend(cause.remarks.iter().cloned());
            add_section(&mut lines, "Access", &script(&cause.access));
            add_section(&mut lines, "Next", &script(&cause.next));
            add_section(&mut lines, "Evidence", &cause.evidence.iter().flat_map(quoted).collect::<Vec<_>>());
            add_section(&mut lines, "Symptoms", &cause.symptoms);
        }
        for errors in self.unrecognised.chunk_by(|one, next| one.component == next.component) {
            let Some(first) = errors.first() else { continue };
            let mut entries: Vec<_> = errors.iter().flat_map(|error| quoted(&error.quotation)).collect();
            entries.extend(script(&first.next));
            add_section(&mut lines, &format!("Unrecognised, from {}", first.component), &entries);
        }
        let mut warnings = Vec::new();
        for warning in &self.warnings {
            warnings.push(warning.text.clone());
            warnings
                .extend(script(warning.next.iter().take(STEPS_FOR_A_WARNING)).iter().map(|line| format!("  {line}")));
        }
        add_section(&mut lines, "Warnings", &warnings);
        let members: Vec<_> = self.members.iter().map(|(name, state)| format!("{name}: {state}")).collect();
        add_section(&mut lines, "Members", &members);
        add_section(&mut lines, "To gather more", &script(&self.next));
        let cleared: Vec<_> = self.cleared.iter().map(|entry| format!("{}, {}", entry.detail, entry.when())).collect();
        add_section(&mut lines, "Cleared, and not to be fixed", &cleared);
        lines.join("\n")
    }
}

fn script<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<String> {
    steps.into_iter().flat_map(Step::lines).collect()
}

fn quoted(quotation: &Quotation) -> [String; 2] {
    [quotation.source.clone(), format!("  {}", quotation.text)]
}

fn add_section(lines: &mut Vec<String>, title: &str, entries: &[String]) {
    if entries.is_empty() {
        return;
    }
    lines.push(String::new());
    lines.push(title.to_owned());
    lines.extend(entries.iter().map(|entry| format!("  {entry}")));
}
