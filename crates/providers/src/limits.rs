//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::password_file::{HashFault, PasswordFile, PasswordHash};
use portcullis_fuzz::assert_limit;

#[test]
fn a_password_files_names_and_costs() {
    assert_limit(255, |bytes| PasswordFile::check_name(&"a".repeat(bytes)).is_ok());
    let has_allowed_cost = |hash: String| PasswordHash::parse(&hash).err() != Some(HashFault::Cost);
    let bcrypt = |cost: usize| has_allowed_cost(format!("$2y${cost:02}${}", ".".repeat(53)));
    assert_eq!([3, 4, 17, 18].map(bcrypt), [false, true, true, false]);
    let sha_crypt = |rounds: usize| has_allowed_cost(format!("$5$rounds={rounds}$salt${}", ".".repeat(43)));
    assert_eq!([999, 1000, 1_000_000, 1_000_001].map(sha_crypt), [false, true, true, false]);
}
