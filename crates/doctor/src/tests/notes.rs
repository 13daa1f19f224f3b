//! The report shows the first notes about the input, and counts the others.

use crate::Evidence;

/// Returns the warnings after each of `count` notes has been made three times.
fn warnings_after(count: usize) -> Vec<String> {
    let mut evidence = Evidence::default();
    for number in (0..count).cycle().take(3 * count) {
        evidence.note(&format!("file {number:04} is empty"));
    }
    evidence.diagnose().warnings.into_iter().map(|warning| warning.text).collect()
}

#[test]
fn a_note_that_is_left_out_counts_once_however_often_it_is_made() {
    for (count, lines, last) in [
        (20, 20, "file 0019 is empty"),
        (25, 21, "5 more things could not be read"),
        (999, 21, "979 more things could not be read"),
        (1100, 21, "At least 980 more things could not be read"),
    ] {
        let warnings = warnings_after(count);
        assert_eq!((warnings.len(), warnings.last().unwrap().as_str()), (lines, last));
    }
}
