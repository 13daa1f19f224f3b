//! OpenShift's configuration resources.

mod oauth;
mod operator;
mod providers;
mod reference;
mod section;

pub use oauth::*;
pub use operator::{AuthenticationSpec, OperatorSpec};
pub use providers::*;
pub use reference::NameReference;
pub use section::section;
