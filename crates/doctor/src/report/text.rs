//! The report for a terminal. It is short, and has the answer on its first line.

use super::content::Report;

impl Report {
    pub fn to_text(&self) -> String {
        let mut lines = vec![self.headline()];
        for (position, cause) in self.causes.iter().enumerate() {
            // The headline has already given the first cause's summary.
            let title =
                if position == 0 { "Evidence".to_owned() } else { format!("Also: {} [{}]", cause.summary, cause.id) };
            let mut evidence = Vec::new();
            for quotation in &cause.evidence {
                evidence.push(quotation.source.clone());
                evidence.push(format!("  {}", quotation.text));
            }
            add_section(&mut lines, &title, &evidence);
            add_section(&mut lines, "Symptoms", &cause.symptoms);
            add_section(&mut lines, "Next", &cause.next);
        }
        add_section(&mut lines, "To gather more", &self.next);
        add_section(&mut lines, "Warnings", &self.warnings);
        let cleared: Vec<_> = self.cleared.iter().map(|entry| format!("{}, {}", entry.detail, entry.when())).collect();
        add_section(&mut lines, "Cleared, and not to be fixed", &cleared);
        lines.join("\n")
    }
}

fn add_section(lines: &mut Vec<String>, title: &str, entries: &[String]) {
    if entries.is_empty() {
        return;
    }
    lines.push(String::new());
    lines.push(title.to_owned());
    lines.extend(entries.iter().map(|entry| format!("  {entry}")));
}
