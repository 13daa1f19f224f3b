//! Reads, issues and rotates X.509 certificates.

mod authority;
mod key_pair;
mod pem_text;
mod rotation;
pub(crate) mod x509;

pub use authority::{Authority, Subject};
pub use key_pair::KeyedCertificate;
pub use pem_text::{from_pem, to_pem};
pub use rotation::{follow_rotation, rotated_at};
pub use x509::{CertificateInfo, CertifiedUser, is_issued_by};
