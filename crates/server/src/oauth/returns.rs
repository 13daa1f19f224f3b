//! Anyone can start a trip to a provider and come back with a made-up code, and each costs a call to that provider.

use super::problem::Problem;
use crate::apiserver::Recent;
use crate::lanes::Lanes;
use portcullis_providers::Verdict;
use std::time::Duration;
use tokio::time::timeout;

/// Unproven codes from one party, with under five seconds between them, before its codes are checked one at a time.
const UNPROVEN_CODES: u32 = 10;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Returns {
    unproven: Recent<u32>,
    lanes: Lanes,
}

impl Returns {
    /// `party` is an address, or a browser that has logged in before, at one provider.
    pub async fn in_turn<E>(
        &self,
        party: String,
        check: impl Future<Output = Result<Verdict, E>>,
    ) -> Result<Result<Verdict, E>, Problem> {
        let count = |change| {
            let count = self.unproven.get(&party).unwrap_or(0).saturating_add_signed(change).min(10 * UNPROVEN_CODES);
            self.unproven.remember(party.clone(), count);
            count
        };
        let crowded = |_| Problem::too_many("too many logins from your address have failed", PATIENCE);
        let _turn = match count(1) > UNPROVEN_CODES {
            true => Some(timeout(PATIENCE, self.lanes.turn(&party)).await.map_err(crowded)?),
            false => None,
        };
        let verdict = check.await;
        // One more than it added, so that a busy office recovers.
        count(if matches!(verdict, Ok(Verdict::Accepted(_))) { -2 } else { 0 });
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::future::join_all;
    use std::cell::Cell;

    #[tokio::test(start_paused = true)]
    async fn made_up_codes_hold_few_of_a_providers_places_form_no_long_queue_and_delay_no_other_party() {
        let (returns, at_provider) = (Returns::default(), Cell::new(0));
        let hang = async || {
            at_provider.set(at_provider.get() + 1);
            std::future::pending::<Result<Verdict, ()>>().await
        };
        let mut flood = Box::pin(join_all((0..25).map(|_| returns.in_turn("stranger".into(), hang()))));
        assert!(futures::poll!(&mut flood).is_pending());
        assert_eq!(at_provider.get(), UNPROVEN_CODES + 1);
        let other = returns.in_turn("other".into(), async { Ok::<_, ()>(Verdict::Refused) });
        assert_eq!(other.await.unwrap(), Ok(Verdict::Refused));
        assert_eq!(returns.in_turn("stranger".into(), hang()).await.unwrap_err().code, "slow_down");
    }
}
