//! Writes what the pass has found. Nothing is written until every watch and probe has given a first result.

mod cluster_operator;
mod cluster_version;
mod console_operator;
mod publish;

pub(super) use publish::{plan, plan_unmanaged};
