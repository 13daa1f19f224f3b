//! How a benchmark reports.

use std::fmt::Display;
use std::process::ExitCode;

/// Prints each figure beside the target that it must stay under, and fails if one does not.
pub fn judge(rows: &[(impl Display, f64, f64)]) -> ExitCode {
    for (what, figure, target) in rows {
        println!("{what:<60} {figure:>6.2}  target {target:>6.2}  {}", if figure < target { "met" } else { "MISSED" });
    }
    ExitCode::from(u8::from(rows.iter().any(|(_, figure, target)| figure >= target)))
}
