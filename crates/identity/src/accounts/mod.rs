//! Which User an account at a provider is. Rights follow a person, so a namesake gets nothing of a name's last holder.
//!
//! A login follows `mapping`, `portcullis user` follows [`admin`], and `portcullis import` follows [`import`]. The rules
//! that a login and a command have in common are in `user_names`.

pub mod admin;
pub(crate) mod email;
pub mod import;
pub mod import_state;
pub(crate) mod lookup;
pub(crate) mod mapping;
mod mapping_store;
pub(crate) mod named;
pub(crate) mod reserved_names;
mod user_names;
