//! The work that a replica does between requests.

use crate::core::Core;
use crate::member;
use crate::{access, ending, factors, history, review};
use futures::future::join_all;
use std::sync::Arc;

/// Keeps the index current, probes providers, stores the history and the use of tokens, tidies what has ended, and
/// keeps in touch with the hub.
///
/// Never returns. [`crate::recheck::run`] is separate, because it must be let finish when the replica stops.
pub async fn run(core: &Arc<Core>) {
    tokio::select! {
        () = core.store.run() => {}
        () = probe_providers(core) => {}
        () = review::keep_recording_uses(core) => {}
        () = ending::keep_pruning(core) => {}
        () = ending::keep_sweeping(core) => {}
        () = access::keep_closing(core) => {}
        () = factors::keep_resealing(core) => {}
        () = history::keep_storing(core) => {}
        () = member::keep_following(core) => {}
        () = member::keep_reporting(core) => {}
    }
}

async fn probe_providers(core: &Core) {
    let mut settings_changes = core.settings_changes();
    loop {
        let providers = core.settings().map(|settings| settings.providers.clone()).unwrap_or_default();
        tokio::select! {
            _ = join_all(providers.iter().map(|provider| provider.keep_probing())), if !providers.is_empty() => {}
            _ = settings_changes.changed() => {}
        }
    }
}
