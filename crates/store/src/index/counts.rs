//! Counts that take no memory once they are back at zero.

use std::collections::HashMap;
use std::hash::Hash;

pub(super) fn add_to_count<K>(counts: &mut HashMap<K::Owned, usize>, key: &K, change: isize)
where
    K: ToOwned + Hash + Eq + ?Sized,
    K::Owned: Hash + Eq,
{
    match counts.get(key).unwrap_or(&0).saturating_add_signed(change) {
        0 => counts.remove(key),
        count => counts.insert(key.to_owned(), count),
    };
}
