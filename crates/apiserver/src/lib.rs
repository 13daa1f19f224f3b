//! The `api` listener: the two aggregated API groups, and the webhooks that kube-apiserver calls.
//!
//! `router` authenticates a request, and passes it to `webhooks` or to `resources`. The latter authorizes it, and calls
//! the handler of its verb in `read`, `watch`, `write` or `delete`. `catalog` lists what is served.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod admission;
mod apply;
mod authz;
mod catalog;
mod decode;
mod delete;
mod discovery;
mod ignored_fields;
mod json_body;
#[cfg(test)]
mod limits;
mod mappings;
mod openapi;
mod patch;
mod people;
mod protobuf;
mod query;
mod read;
mod render;
mod request;
mod resources;
mod router;
mod selector;
mod table;
mod watch;
mod webhooks;
mod websocket;
mod write;

pub use resources::ApiServer;
pub use router::is_webhook_call;
