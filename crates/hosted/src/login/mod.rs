//! One guest's login: observe, plan, apply, and rest.

mod apply;
mod kept;
mod view;

use super::fleet::Commons;
use super::inbox::Inbox;
use jiff::Timestamp;
use kept::Kept;
use portcullis_operator::Memory;
use portcullis_operator::guest::{self, Guest, GuestPlan};
use std::time::Duration;
use view::View;

/// Between probes of a guest that is well.
const REST: Duration = Duration::from_secs(30);
/// While something is awaited the pause starts at this, and doubles for as long as nothing changes.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// These bound the rate of writes, should anything undo ours.
const PASSES_AT_FULL_SPEED: u32 = 30;
const PAUSE_IN_A_FIGHT: Duration = Duration::from_secs(2);

pub(super) async fn maintain(commons: &Commons, mut inbox: Inbox) {
    let (mut view, mut kept, mut memory) = (View::default(), Kept::default(), Memory::default());
    let (mut pause, mut busy_passes) = (FIRST_PAUSE, 0);
    loop {
        if busy_passes == 0 || busy_passes > PASSES_AT_FULL_SPEED {
            view.turn = commons.turns.clone().acquire_owned().await.ok();
        }
        // Whatever has come in meanwhile.
        inbox.wait(Duration::ZERO, |change| kept.forget_changed(change)).await;
        let before = inbox.reported.clone();
        view.snapshot.observed = kept.unpack();
        // Boxed, so that a guest at rest does not hold a pass's memory.
        let (has_written, is_proven) =
            Box::pin(pass(commons, &mut inbox, &mut view, &mut memory, busy_passes > 0)).await;
        kept.pack(std::mem::take(&mut view.snapshot.observed));
        busy_passes = if has_written { busy_passes + 1 } else { 0 };
        pause = if has_written || inbox.reported != before { FIRST_PAUSE } else { REST.min(pause * 2) };
        if (1..=PASSES_AT_FULL_SPEED).contains(&busy_passes) {
            continue;
        }
        view.turn = None;
        view.hang_up();
        if has_written {
            tokio::time::sleep(PAUSE_IN_A_FIGHT).await;
        } else if inbox.wait(if is_proven { REST } else { pause }, |change| kept.forget_changed(change)).await {
            kept.forget_aged(is_proven);
            view.probes_are_due = true;
        }
    }
}

/// Whether anything was written, and whether login is proven and said to be.
async fn pass(
    commons: &Commons,
    inbox: &mut Inbox,
    view: &mut View,
    memory: &mut Memory,
    is_busy: bool,
) -> (bool, bool) {
    let control_plane = &inbox.control_plane.clone();
    let (mut token, mut has_probed) = (None, false);
    view.configure(control_plane);
    let GuestPlan { plan, conditions, is_proven, .. } = loop {
        let guest = Guest {
            control_plane,
            image: &commons.image,
            prerequisites: &commons.prerequisites,
            reported: &inbox.reported,
            token: token.as_ref(),
        };
        view.set_environment(commons);
        let planned = guest::plan(&view.snapshot, memory, &guest, Timestamp::now());
        if view.read_missing(commons, control_plane, &planned.plan.watches).await {
            continue;
        }
        if planned.wants_token && token.is_none() {
            token = Some(view.request_token(commons, control_plane).await);
            continue;
        }
        // In a run of writes, a probe would only delay the next.
        let can_wait = has_probed || (is_busy && !planned.plan.writes.is_empty());
        if can_wait || !view.probe(planned.plan.probes.as_ref()).await {
            break planned;
        }
        has_probed = true;
    };
    view.retain(&plan.watches);
    // Status goes first, so that it never says converged of a bundle that the replicas have yet to load.
    let says_progressing = inbox.reported.iter().any(|it| it.r#type.ends_with("Progressing") && it.is_true());
    let is_reported = match conditions.filter(|_| !(is_busy && says_progressing && !plan.writes.is_empty())) {
        Some(conditions) => inbox.report(&commons.management, conditions).await,
        None => false,
    };
    let outcome = apply::apply(commons, control_plane, view, plan.writes).await;
    let is_newly_failing = outcome.failures.iter().any(|failure| !memory.failures.contains(failure));
    *memory = Memory { failures: outcome.failures, ..plan.memory };
    memory.no_op_writes.extend(outcome.no_op_writes);
    (outcome.has_written || is_newly_failing, is_proven && is_reported)
}
