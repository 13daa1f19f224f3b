//! Shares a limited number of places, such as connections, among those who ask for them.
//!
//! Anyone may take every place while nobody else needs one, so an office behind one address has no limit of its own. When
//! all are taken, a newcomer gets the newest place of whoever holds most.

use portcullis_api::network::network_of;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Claimant {
    Network(Option<IpAddr>),
    User(Arc<str>),
}

impl Claimant {
    pub fn at(address: Option<IpAddr>) -> Self {
        Self::Network(address.map(network_of))
    }

    pub fn user(name: &str) -> Self {
        Self::User(name.into())
    }
}

#[derive(Clone)]
pub struct FairShare(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    capacity: usize,
    taken: usize,
    /// These have been told to give up their place, and have yet to do so.
    leaving: usize,
    next_id: u64,
    /// Each claimant's places by ID, and so oldest first.
    places: HashMap<Claimant, BTreeMap<u64, CancellationToken>>,
    by_count: BTreeSet<(usize, Claimant)>,
}

/// Dropping it frees the place.
#[must_use]
pub struct Place {
    share: FairShare,
    claimant: Claimant,
    id: u64,
    eviction: CancellationToken,
}

impl State {
    fn edit<T>(&mut self, claimant: &Claimant, edit: impl FnOnce(&mut BTreeMap<u64, CancellationToken>) -> T) -> T {
        let places = self.places.entry(claimant.clone()).or_default();
        let before = places.len();
        let result = edit(places);
        let after = places.len();
        self.taken = self.taken + after - before;
        self.by_count.remove(&(before, claimant.clone()));
        if after == 0 {
            self.places.remove(claimant);
        } else {
            self.by_count.insert((after, claimant.clone()));
        }
        result
    }

    /// Returns `None` if taking a place from someone else would make matters no fairer.
    fn evict_for(&mut self, claimant: &Claimant) -> Option<()> {
        let own_count = self.places.get(claimant).map_or(0, BTreeMap::len);
        let (highest_count, holder) = self.by_count.last()?.clone();
        // Those that are slow to leave still use memory, so their number has a limit too.
        if highest_count <= own_count + 1 || self.leaving >= self.capacity {
            return None;
        }
        let (_, eviction) = self.edit(&holder, BTreeMap::pop_last)?;
        eviction.cancel();
        self.leaving += 1;
        Some(())
    }
}

impl FairShare {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(State { capacity, ..State::default() })))
    }

    /// Returns `None` if every place is taken, and the claimant has a fair share of them.
    pub fn try_take(&self, claimant: Claimant) -> Option<Place> {
        let mut state = self.state();
        if state.taken >= state.capacity {
            state.evict_for(&claimant)?;
        }
        let (id, eviction) = (state.next_id, CancellationToken::new());
        state.next_id += 1;
        state.edit(&claimant, |places| places.insert(id, eviction.clone()));
        Some(Place { share: self.clone(), claimant, id, eviction })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    /// Completes when the place has gone to someone else. Its holder must then stop, and drop it.
    pub fn evicted(&self) -> WaitForCancellationFutureOwned {
        self.eviction.clone().cancelled_owned()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.share.state();
        if state.edit(&self.claimant, |places| places.remove(&self.id)).is_none() {
            state.leaving -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(share: &FairShare, number: u8, count: usize) -> Vec<Place> {
        (0..count).filter_map(|_| share.try_take(Claimant::at(Some([192, 0, 2, number].into())))).collect()
    }

    fn kept(places: &[Place]) -> Vec<bool> {
        places.iter().map(|place| !place.eviction.is_cancelled()).collect()
    }

    #[test]
    fn one_address_may_have_every_place_until_others_need_their_share() {
        let share = FairShare::new(6);
        let office = take(&share, 1, 7);
        assert_eq!(office.len(), 6);
        let second = take(&share, 2, 6);
        assert_eq!(second.len(), 3);
        assert_eq!(kept(&office), [true, true, true, false, false, false]);
        let third = take(&share, 3, 6);
        assert_eq!((third.len(), kept(&second)), (2, vec![true, true, false]));
        assert!(take(&share, 1, 1).is_empty());

        drop((office, second, third));
        let state = share.state();
        assert!(state.places.is_empty() && state.by_count.is_empty() && state.taken + state.leaving == 0);
    }

    #[test]
    fn nobody_loses_their_only_place() {
        let share = FairShare::new(2);
        let held = [take(&share, 1, 1), take(&share, 2, 1)];
        assert!(take(&share, 3, 1).is_empty());
        assert!(held.iter().all(|places| kept(places) == [true]));
    }

    #[test]
    fn holders_that_never_leave_cannot_pile_up() {
        let share = FairShare::new(4);
        let mut stuck = Vec::new();
        for _ in 0..20 {
            stuck.extend(take(&share, 1, 4));
            drop(take(&share, 2, 2));
        }
        assert_eq!(stuck.len(), 8);
    }
}
