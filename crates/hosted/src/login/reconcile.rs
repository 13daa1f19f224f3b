//! The reconcile loop for one guest's login. Each pass observes, plans, writes the status and applies the plan.

use super::apply;
use super::cache::Cache;
use super::observe::Observer;
use crate::context::{Context, Wakeup};
use crate::shared::Shared;
use portcullis_api::hosted::ControlPlane;
use portcullis_api::meta::Condition;
use portcullis_health::{AVAILABLE, PROGRESSING};
use portcullis_operator::Memory;
use portcullis_operator::guest::{self, Guest, GuestPlan};
use std::time::Duration;

/// The time between probes of a guest whose login works.
const PROBE_INTERVAL: Duration = Duration::from_secs(30);
/// While something is awaited, the pause between passes starts at this. It doubles for as long as nothing changes.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// After this many passes in a row that write, something must be undoing our writes, so the loop slows down.
const MAX_PASSES_AT_FULL_SPEED: u32 = 30;
const THROTTLED_PAUSE: Duration = Duration::from_secs(2);

struct PassOutcome {
    /// The pass wrote something, or met a new failure, so the next pass has something new to plan from.
    made_changes: bool,
    /// Login is proven, and the conditions say so.
    is_proven: bool,
}

pub(crate) async fn reconcile_forever(shared: &Shared, mut context: Context) {
    let mut observer = Observer::new(shared);
    let mut cache = Cache::default();
    let mut memory = Memory::default();
    let mut backoff = FIRST_BACKOFF;
    let mut changing_passes_in_a_row = 0;
    observer.clusters.acquire_permit().await;
    loop {
        // This does not wait. It only takes in the changes that have been announced so far.
        context.wait(Duration::ZERO, |change| cache.invalidate(change)).await;
        let conditions_before = context.conditions.clone();

        observer.snapshot.observed = cache.take();
        let follows_changes = changing_passes_in_a_row > 0;
        // The future is boxed so that an idle guest does not hold the memory that a pass needs.
        let outcome = Box::pin(pass(shared, &mut context, &mut observer, &mut memory, follows_changes)).await;
        cache.store(std::mem::take(&mut observer.snapshot.observed), shared.clock.instant());
        if is_true(&conditions_before, AVAILABLE) && !is_true(&context.conditions, AVAILABLE) {
            // The cause may be a change to an object that is not watched, such as a binding that was deleted.
            cache = Cache::default();
        }

        let made_progress = outcome.made_changes || context.conditions != conditions_before;
        backoff = if made_progress { FIRST_BACKOFF } else { PROBE_INTERVAL.min(backoff * 2) };
        changing_passes_in_a_row = if outcome.made_changes { changing_passes_in_a_row + 1 } else { 0 };
        if outcome.made_changes && changing_passes_in_a_row <= MAX_PASSES_AT_FULL_SPEED {
            continue;
        }

        observer.clusters.release_permit();
        observer.clusters.disconnect_from_guest();
        if outcome.made_changes {
            tokio::time::sleep(THROTTLED_PAUSE).await;
        } else {
            let pause = if outcome.is_proven { PROBE_INTERVAL } else { backoff };
            if context.wait(pause, |change| cache.invalidate(change)).await == Wakeup::Timeout {
                cache.expire(outcome.is_proven, shared.clock.instant());
                observer.probes_are_due = true;
            }
        }
        observer.clusters.acquire_permit().await;
    }
}

/// `kind` is a condition's type, without our prefix.
fn is_true(conditions: &[Condition], kind: &str) -> bool {
    conditions.iter().any(|condition| condition.r#type.ends_with(kind) && condition.is_true())
}

/// `follows_changes` says that the pass before this one made changes.
async fn pass(
    shared: &Shared,
    context: &mut Context,
    observer: &mut Observer<'_>,
    memory: &mut Memory,
    follows_changes: bool,
) -> PassOutcome {
    let control_plane = observer.with_settings(&context.control_plane).await;
    let GuestPlan { plan, conditions, is_proven, .. } =
        observe_and_plan(shared, &control_plane, &context.conditions, observer, memory, follows_changes).await;
    observer.snapshot.observed.retain(|key, _| plan.watches.contains(key));

    // The status is written before the plan is applied, so that it never says converged about a bundle that the
    // replicas have yet to load. In the middle of a series of writes, a status that already says Progressing can stay
    // as it is.
    let status_can_wait = follows_changes && !plan.writes.is_empty() && is_true(&context.conditions, PROGRESSING);
    let status_is_current = match conditions {
        Some(conditions) if !status_can_wait => context.write_conditions(&shared.management, conditions).await,
        _ => false,
    };

    let applied = apply::apply(shared, &control_plane, observer, plan.writes).await;
    let has_new_failure = applied.failures.iter().any(|failure| !memory.failures.contains(failure));
    *memory = Memory { failures: applied.failures, ..plan.memory };
    memory.no_op_writes.extend(applied.no_op_writes);
    PassOutcome { made_changes: applied.has_written || has_new_failure, is_proven: is_proven && status_is_current }
}

/// Plans again and again, and each time fetches what the planner lacked: objects, then a token, then probe results.
async fn observe_and_plan(
    shared: &Shared,
    control_plane: &ControlPlane,
    reported: &[Condition],
    observer: &mut Observer<'_>,
    memory: &Memory,
    follows_changes: bool,
) -> GuestPlan {
    observer.set_configuration(control_plane);
    let mut token = None;
    let mut has_probed = false;
    loop {
        observer.update_environment();
        let guest = Guest {
            control_plane,
            image: &shared.image,
            operator_namespace: &shared.namespace,
            prerequisites: &shared.prerequisites,
            reported,
            token: token.as_ref(),
        };
        let planned = guest::plan(&observer.snapshot, memory, &guest, shared.clock.now());
        observer.clusters.set_replica_api(planned.replica_api.as_ref());
        if observer.read_missing(control_plane, &planned.plan.watches).await {
            continue;
        }
        if planned.wants_token && token.is_none() {
            token = Some(observer.request_token(control_plane).await);
            continue;
        }
        // In the middle of a series of writes, a probe would only delay the next write.
        let is_still_writing = follows_changes && !planned.plan.writes.is_empty();
        if has_probed || is_still_writing {
            return planned;
        }
        let has_new_results = observer.probe(planned.plan.probes.as_ref()).await;
        if !has_new_results {
            return planned;
        }
        has_probed = true;
    }
}
