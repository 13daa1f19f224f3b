//! From an authenticated login to tokens, by each of OAuth's grant types, and what a client may do with them afterwards.

mod code;
mod copy;
pub mod device;
mod introspection;
mod issue;
mod refresh;
mod response;
mod revocation;
mod session;
mod user_code;

pub use code::{Authorized, CodeExchange, authorize, exchange_code};
pub use copy::copy_token;
pub use introspection::{Introspection, TokenInfo, introspect, token_info};
pub(crate) use issue::Grant;
pub(crate) use refresh::session_of_refresh_token;
pub use refresh::{open_refresh_token, refresh};
pub use response::TokenResponse;
pub(crate) use response::{token_lifetime, within};
pub use revocation::revoke;
pub(crate) use session::MAX_ACCESS_TOKEN_SECONDS;
pub use session::RefreshToken;
