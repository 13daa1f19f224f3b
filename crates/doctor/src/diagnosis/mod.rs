//! Weighs the evidence. In order:
//!
//! 1. `chronology` decides which signs have ended.
//! 2. `candidates` gathers the signs of each cause, and decides how severe the cause is.
//! 3. `root_causes` chooses the causes that explain the others.
//! 4. `verdict` says what that means for login, and builds the report with an `entry` for each cause.

mod candidates;
mod chronology;
mod entry;
mod root_causes;
mod verdict;
