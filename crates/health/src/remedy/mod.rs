//! What to do about each of the operator's findings. `wait`, doctor and the console all show these steps.

mod of_reason;
mod place;
mod step;
mod subject;

pub(crate) use of_reason::of_unreadable_lease;
pub use of_reason::{of_kubeconfig_reason, of_reason, of_stopped_operator};
pub use place::Place;
pub use step::{Effect, Step, argument};
pub use subject::provider_label;

#[cfg(test)]
mod tests;
