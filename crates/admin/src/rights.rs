//! Says what a person may do, and whether a group gives any rights.

use crate::people_api::OPTIONAL_REQUEST_TIMEOUT;
use portcullis_api::people::{EffectiveBinding, Person};
use portcullis_client::wording::{local_time, time_or_never};
use portcullis_store::bindings::Binding;
use std::collections::BTreeSet;

pub(crate) const SUMMARY_HEADINGS: [&str; 5] = ["STATE", "GROUPS", "FACTORS", "LAST LOGIN", "ROLES"];

/// Returns the cells under [`SUMMARY_HEADINGS`].
pub(crate) fn summary(person: &Person) -> [String; 5] {
    let granted = person.grants.iter().map(|grant| format!("{} (grant)", grant.group));
    [
        person.state.to_string(),
        join_distinct(person.groups.iter().cloned().chain(granted)),
        join_distinct(person.factors.iter().map(|factor| factor.r#type.clone())),
        time_or_never(person.last_login),
        person.bindings.as_ref().map_or("unknown".to_owned(), |bindings| join_distinct(bindings.iter().map(role))),
    ]
}

fn join_distinct(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items.collect::<BTreeSet<_>>()).join(", ")
}

fn role(binding: &EffectiveBinding) -> String {
    let EffectiveBinding { role, namespace, cluster, .. } = binding.clone();
    EffectiveBinding { role, namespace, cluster, ..EffectiveBinding::default() }.to_string()
}

/// Names the role, and says how the person comes to have it.
pub(crate) fn describe(binding: &EffectiveBinding) -> String {
    let mut text = format!("{}, by binding {}", role(binding), binding.binding);
    if !binding.group.is_empty() {
        text.push_str(&format!(" of group {}", binding.group));
    }
    if let Some(end) = binding.until {
        text.push_str(&format!(", until {}", local_time(end)));
    }
    text
}

/// Whether any role binding names the group. This is `None` if the caller cannot find out.
pub(crate) async fn is_bound(client: &kube::Client, group: &str) -> Option<bool> {
    let names_group = |binding: &Binding| binding.groups().any(|subject| subject == group);
    let bindings = tokio::time::timeout(OPTIONAL_REQUEST_TIMEOUT, Binding::list(client, names_group)).await;
    Some(!bindings.ok()?.ok()?.is_empty())
}
