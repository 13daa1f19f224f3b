//! Finds signs in Kubernetes objects, whether they come from a cluster, a dump, or a paste that holds only part of one.
//!
//! Objects are read as untyped JSON, because a pasted one can lack any field and has strings for all its scalars.

mod conditions;
mod events;
pub(super) mod fields;
mod hosted;
mod instances;
mod kinds;
pub(super) mod members;
mod nodes;
mod pods;
pub(super) mod portcullis;
mod providers;

pub(super) use conditions::{add_sign_of_status, program_of_status, read_operator, read_single_condition};
pub(super) use events::read_status_change;
pub(super) use fields::{LINE_FIELD, parse_status};
pub(super) use instances::Instance;
pub(super) use kinds::{is_object_or_list, read};
pub(super) use nodes::{read_described_node_row, record_node};
