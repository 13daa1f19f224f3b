//! Whether a token is good, and whose it is. The webhook, the gateway and the issuer all decide here, from memory.

mod activity;
mod for_cluster;
mod in_force;
mod in_use;
mod judge;
mod marked;
mod presented;
mod validate;

pub(crate) use activity::keep_recording_uses;
pub use activity::record_all_uses;
pub use for_cluster::{ScopeEnforcer, is_canary, review, stream_may_continue};
pub use in_force::objects_in_force;
pub(crate) use in_use::keep_session_in_use;
pub use judge::MAX_CHILD_DEPTH;
pub(crate) use judge::{ValidToken, judge};
pub use marked::{marked_token, review_for_api_server};
pub use presented::PresentedToken;
pub(crate) use validate::{validate, validate_text};
