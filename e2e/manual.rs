//! The manual points only at what exists.

use crate::harness::in_repository;
use std::fs;

fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    // The repository's root holds README.md, CHANGELOG.md and CONTRIBUTING.md.
    let entries = [".", "docs", "docs/guides"].into_iter().flat_map(|it| fs::read_dir(in_repository(it)).unwrap());
    let pages = entries.map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            assert!(target.exists() && (fragment.is_empty() || has_heading()), "{link} in {}", page.display());
        }
    }
}
