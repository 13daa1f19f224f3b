//! `portcullis group`. It uses the ordinary Group API, so RBAC, admission and the audit log treat it as they treat `oc`.

mod command;
pub(crate) mod members;

pub use command::{GroupOptions, run};
