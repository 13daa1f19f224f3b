//! The addresses from which each person has logged in, as far as the history remembers.

use super::Index;
use super::counts::add_to_count;
use portcullis_api::Object;
use portcullis_api::network::network_of;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;

#[derive(Default)]
pub(super) struct LoginSources {
    /// The number of logins for each keyed hash of a user and an address.
    counts: HashMap<u64, usize>,
    hasher: RandomState,
}

impl LoginSources {
    pub fn update(&mut self, before: Option<&Object>, after: Option<&Object>) {
        for (object, change) in [(before, -1), (after, 1)] {
            let Some(Object::History(history)) = object else { continue };
            for login in &history.logins {
                let Some(key) = login.source.map(|source| self.key(&login.user, source)) else { continue };
                add_to_count(&mut self.counts, &key, change);
            }
        }
    }

    fn key(&self, user: &str, source: IpAddr) -> u64 {
        self.hasher.hash_one((user, network_of(source)))
    }
}

impl Index {
    pub fn has_logged_in_from(&self, user: &str, source: IpAddr) -> bool {
        self.login_sources.counts.contains_key(&self.login_sources.key(user, source))
    }
}
