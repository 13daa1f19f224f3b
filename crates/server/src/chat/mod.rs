//! Tells a chat channel about requests for access, and what becomes of them. Nothing waits for that, or depends on it.

mod delivery;
mod notice;

pub(crate) use delivery::{Courier, Outbox, channel};
