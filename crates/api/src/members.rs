//! The members of a Group.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::sync::Arc;

/// Consecutive members.
pub type Chunk = Arc<[String]>;

/// A list of user names. Copies share their chunks, so that many versions of a large Group cost little more than one.
#[derive(Clone, Default)]
pub struct Members(Vec<Chunk>);

impl Members {
    pub fn from_chunks(chunks: Vec<Chunk>) -> Self {
        Self(chunks)
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|chunk| chunk.iter())
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|chunk| chunk.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn contains(&self, user: &str) -> bool {
        self.iter().any(|member| member == user)
    }

    /// Appends `user`, unless they are a member already.
    pub fn add(&mut self, user: &str) {
        if !self.contains(user) {
            self.0.push([user.to_owned()].into());
        }
    }

    pub fn remove(&mut self, user: &str) {
        self.retain(|member| member != user);
    }

    pub fn retain(&mut self, stays: impl Fn(&String) -> bool) {
        for chunk in &mut self.0 {
            if !chunk.iter().all(&stays) {
                *chunk = chunk.iter().filter(|member| stays(member)).cloned().collect();
            }
        }
    }
}

impl FromIterator<String> for Members {
    fn from_iter<I: IntoIterator<Item = String>>(users: I) -> Self {
        Self(vec![users.into_iter().collect()])
    }
}

impl PartialEq for Members {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Members {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Chunk::deserialize(deserializer).map(|chunk| Self(vec![chunk]))
    }
}
