//! What an admin sees of people from every provider, and the changes that shut them out or let them back in.

mod at_members;
mod changes;
mod csv;
mod listing;
mod review;
mod summary;

pub use self::csv::to_csv;
pub use changes::{disable, enable, invite, reset_mfa, revoke};
pub use listing::{list, show};
pub(crate) use review::people_with_roles;
pub use review::review;
pub(crate) use summary::Bindings;
