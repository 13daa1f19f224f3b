//! Which User an account at a provider is. Rights follow a person, so a namesake gets nothing of a name's last holder.

pub(crate) mod lookup;
pub(crate) mod mapping;
pub(crate) mod reserved_names;
