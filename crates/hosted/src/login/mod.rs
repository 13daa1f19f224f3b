//! Login to one guest cluster. The operator's planner decides what to do; this module reads and writes for it.

mod apply;
mod cache;
mod clusters;
#[cfg(test)]
mod limit_tests;
mod observe;
mod reconcile;

pub(crate) use reconcile::reconcile_forever;
