//! OpenShift's configuration resources.

mod oauth;
mod operator;
mod provider_type;
mod providers;
mod reference;
mod section;

pub use oauth::*;
pub use operator::{AuthenticationSpec, OperatorSpec};
pub use provider_type::ProviderType;
pub use providers::*;
pub use reference::NameReference;
pub use section::section;
