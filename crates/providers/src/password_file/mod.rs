//! The file format of Apache's `htpasswd`: reading it, editing it, and verifying its hashes.

mod edit;
mod file;
mod hash;
mod md5_crypt;

pub use file::{LineFault, PasswordFile};
pub(crate) use hash::CostClass;
pub use hash::{HashFault, PasswordHash, bcrypt_hash};
