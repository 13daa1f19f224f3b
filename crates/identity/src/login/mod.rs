//! A login is a state machine, and every way in goes through it.
//!
//! ```text
//! with_password    (Basic, form) --+          SecondStep, in a page
//! finish_upstream  (redirect)    --+             ^      | with a factor
//! with_front_proxy (header)      --+--> Identified -----+--> Authenticated --> a grant
//! with_passkey                   --+                            |      ^
//!                                                          save v      | resume, if it is still in force
//!                                          SavedLogin, in a cookie, a code or a device's approval
//! ```
//!
//! A rule for every new login belongs in the `state` module. The other modules only get a provider's verdict. A saved
//! login does not pass through `Identified` again, so a rule that must stop one belongs in `ending`.
//!
//! At a member, a hub's person has been through these states at the hub, and enters at `Authenticated`.

mod appended_code;
mod cookies;
mod front_proxy;
mod passkey;
mod password;
mod password_route;
mod second_step;
mod state;
#[cfg(test)]
mod tests;
mod upstream;

pub use cookies::{
    KNOWN_BROWSER_DAYS, MAX_SESSION_COOKIE_BYTES, is_for_one_use, known_browser_cookie, session_cookie,
    with_session_cookie,
};
pub use front_proxy::{FrontProxyAssertion, with_front_proxy};
pub use passkey::{begin_with_passkey, with_passkey};
pub(crate) use password::check_password;
pub use password::{PasswordAttempt, may_need_code, takes_passwords, with_password};
pub use portcullis_api::login_method::Method;
pub use second_step::{FactorPrompt, SecondStep};
pub use state::{Authenticated, Identified, LoginStep};
pub(crate) use state::{SavedLogin, complete_from_hub};
pub(crate) use upstream::begin_trial;
pub use upstream::{Callback, TrialAnswer, UpstreamStep, begin_upstream, finish_upstream};
