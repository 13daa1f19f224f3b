//! The rules of `portcullis user`.
//!
//! An account is a line in an HTPasswd provider's password file. Its Identity maps it to a User, and rights are bound to
//! the User's name. These rules work on the records directly, so they need no replica. They reach password files and
//! role bindings through [`AdminCluster`]. Each command orders its writes so that it is safe to run again.

mod add;
mod cluster;
mod error;
mod new_password;
mod passwords;
mod person;
mod records;
mod release;
mod remove;
mod rights;
#[cfg(test)]
mod tests;

pub use super::user_names::MAX_GENERATED_NAMES;
pub use add::{NewAccount, TargetUser};
pub use cluster::{AccountFile, Admin, AdminCluster};
pub use error::{CommandError, Rights};
pub use new_password::{MAX_PASSWORD_BYTES, MIN_PASSWORD_CHARACTERS, PasswordFault, check_new_password};
pub use passwords::{PasswordChanged, change_password, forget_earlier_passwords, require_account};
pub use person::{Person, user_name_for};
pub use release::release;
pub use remove::Removal;
