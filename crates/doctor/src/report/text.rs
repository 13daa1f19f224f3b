//! For a terminal: short, with the answer on its first line.

use super::Report;

impl Report {
    pub fn to_text(&self) -> String {
        let mut lines = vec![self.headline()];
        let mut section = |title: &str, entries: Vec<String>| {
            if !entries.is_empty() {
                lines.extend(
                    [String::new(), title.to_owned()]
                        .into_iter()
                        .chain(entries.iter().map(|entry| format!("  {entry}"))),
                );
            }
        };
        for (position, cause) in self.causes.iter().enumerate() {
            let evidence =
                cause.evidence.iter().flat_map(|quotation| [quotation.source.clone(), format!("  {}", quotation.text)]);
            let title =
                if position == 0 { "Evidence".to_owned() } else { format!("Also: {} [{}]", cause.summary, cause.id) };
            section(&title, evidence.collect());
            section("Symptoms", cause.symptoms.clone());
            section("Next", cause.next.clone());
        }
        section("To gather more", self.next.clone());
        section("Warnings", self.warnings.clone());
        section(
            "Cleared, and not to be fixed",
            self.cleared.iter().map(|entry| format!("{}, {}", entry.detail, entry.period())).collect(),
        );
        lines.join("\n")
    }
}
