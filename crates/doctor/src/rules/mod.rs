//! Finds the signs of each cause in a message.
//!
//! `messages` and `network` hold the rules as tables, and `matching` applies them.

mod matching;
mod messages;
mod network;
mod table;

pub(crate) use matching::{apply, has_sign, may_match, mentions_a_rollout};
pub(crate) use messages::cause_of_portcullis;
pub(crate) use network::{cause_at_api_server, cause_at_issuer};
