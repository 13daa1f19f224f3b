//! The console. It has no rights of its own: it calls the identity core as the visitor, and its other requests go
//! through the gateway with the visitor's token.
//!
//! Each page has a module with `show`, and with `submit` if it has forms. A form is posted to its own page's address,
//! with the field `intent`, so that a refused one can come back on that page. `routes` joins them.

mod access;
mod actions;
mod audit;
mod clusters;
mod error;
mod factors;
mod frame;
mod group;
mod groups;
mod health;
mod home;
mod invite;
mod membership;
mod notice;
mod outage;
mod page;
mod paging;
mod person;
mod providers;
mod review;
mod rollout;
mod routes;
mod settings;
mod sign_in;
mod sources;
mod times;
mod users;
mod visitor;

pub(crate) use routes::routes;
