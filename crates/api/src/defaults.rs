//! Lets serde leave out the fields that have their default value, as Kubernetes does.

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
