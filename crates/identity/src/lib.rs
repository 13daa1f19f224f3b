//! Every rule about who someone is and until when. It knows nothing of HTTP or of Kubernetes clients.
//!
//! A replica has one [`Core`]. A listener makes a [`Context`] for each request, calls a rule with it, and gets a result
//! or a [`Refusal`], which is in the audit log already.
//!
//! | Question | Module |
//! |---|---|
//! | Which application asks, and for what? | [`clients`], [`authorization`], [`consent`] |
//! | Who is this? | [`login`], with `guessing` and [`Denial`] |
//! | What else must they show? | [`factors`] |
//! | Which User and Groups do they get? | [`accounts`], [`groups`] |
//! | Which tokens do they get? | [`grant`] |
//! | Is this token good? | [`review`] |
//! | When does access end? | `ending`, [`recheck`] |
//! | What may a person change for themselves? | [`account`], [`invitation`] |
//! | What may an admin or an approver do? | [`people`], [`access`], each with a [`Caller`] |
//! | Who did what? | [`audit`], [`history`] |
//! | How does a job or a script get a token? | [`exchange`] |
//! | How does one login serve many clusters? | [`hub`] and [`member`], which [`clusters`] links |
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

pub mod access;
pub mod account;
pub mod accounts;
pub mod api_writes;
pub mod audit;
pub mod authorization;
pub mod background;
mod caller;
mod chosen_passwords;
pub mod clients;
pub mod cluster;
pub mod clusters;
pub mod consent;
pub mod console_session;
mod context;
mod core;
mod denial;
mod ending;
mod error;
mod error_code;
pub mod exchange;
pub mod factors;
pub mod grant;
pub mod groups;
mod guessing;
pub mod history;
mod history_buffer;
pub mod hub;
mod invalid_token;
pub mod invitation;
pub mod limits;
pub mod login;
mod mapping_fault;
pub mod member;
pub mod openid;
mod outage;
pub mod people;
mod provider;
pub mod provider_trial;
pub mod recheck;
mod refusal;
pub mod review;
mod service_accounts;
mod settings;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod text;
mod token_uses;
mod user_state;
mod workloads;

pub use caller::{Caller, Right};
pub use context::Context;
pub use core::{Core, Peers};
pub use denial::Denial;
pub use error::{Error, Limit};
pub use error_code::ErrorCode;
pub use invalid_token::InvalidToken;
pub use mapping_fault::MappingFault;
pub use outage::Outage;
pub use provider::LoginProvider;
pub use refusal::Refusal;
pub use settings::{ProviderFactory, Settings};
