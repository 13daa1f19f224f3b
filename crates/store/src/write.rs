//! Writes. Each is one conditional request, so replicas need no lock between them.

use crate::cluster::Cluster;
use crate::record::{self, Record};
use crate::{CATCH_UP_PATIENCE, CODE_LIFETIME, Error, Index, Store};
use jiff::Timestamp;
use portcullis_api::Object;
use portcullis_api::meta::whole_seconds;

/// Allowance, in seconds, for replicas whose clocks differ and for an exchange that is slow to write.
const CLOCK_MARGIN: i64 = 120;

const REVOKE_ATTEMPTS: usize = 10;

/// Pruning trims a user's tokens, but takes time. This bounds what one person can pile up meanwhile.
const MAX_TOKEN_RECORDS_PER_USER: usize = 5000;

/// Gives an object the UID and times of a new one.
pub fn stamp_new(object: &mut Object, now: Timestamp) {
    let meta = object.meta_mut();
    meta.uid = uuid::Uuid::new_v4().to_string();
    meta.creation_timestamp = Some(whole_seconds(now));
    meta.deletion_timestamp = None;
    meta.resource_version.clear();
}

/// Whether `object` is a token whose code could still be presented.
pub(crate) fn guards_a_code(object: &Object, now: i64) -> bool {
    let Object::OAuthAccessToken(token) = object else { return false };
    !token.authorize_token.is_empty() && now < token.metadata.created_second() + CODE_LIFETIME + CLOCK_MARGIN
}

fn require_room(index: &Index, user: &str) -> Result<(), Error> {
    if index.token_records_of(user) < MAX_TOKEN_RECORDS_PER_USER { Ok(()) } else { Err(Error::TooManyTokens) }
}

impl Cluster {
    /// A token whose code could still be presented leaves a tombstone.
    pub(crate) async fn delete_object(&self, object: &Object) -> Result<(), Error> {
        if guards_a_code(object, Timestamp::now().as_second()) {
            return self.replace(&Record::new(object, true)?).await.map(drop);
        }
        self.delete(&record::name(object.kind(), object.name()), &object.meta().resource_version).await
    }
}

impl Store {
    /// Of several replicas that create one name, exactly one succeeds.
    pub async fn create(&self, object: impl Into<Object>) -> Result<Object, Error> {
        let mut object = object.into();
        if let Object::OAuthAccessToken(token) = &object {
            require_room(&*self.index()?, &token.user_name)?;
        }
        stamp_new(&mut object, Timestamp::now());
        Ok(self.cluster.create(&Record::new(&object, false)?).await?.open()?.object)
    }

    /// Fails with [`Error::Conflict`] unless the object's resource version is the stored one.
    pub async fn update(&self, object: impl Into<Object>) -> Result<Object, Error> {
        Ok(self.cluster.replace(&Record::new(&object.into(), false)?).await?.open()?.object)
    }

    /// Fails with [`Error::Conflict`] unless the object's resource version is the stored one.
    pub async fn delete(&self, object: &Object) -> Result<(), Error> {
        self.cluster.delete_object(object).await
    }

    /// Deletes `object`, however it is changed meanwhile. False if it had gone already.
    pub async fn revoke(&self, object: &Object) -> Result<bool, Error> {
        let mut current = object.clone();
        for _ in 0..REVOKE_ATTEMPTS {
            match self.delete(&current).await {
                Err(error) if error.is_lost_race() => {}
                settled => return settled.map(|()| true),
            }
            match self.fetch_object(object.kind(), object.name()).await? {
                Some(newer) if newer.meta().uid == object.meta().uid => current = newer,
                _ => return Ok(false),
            }
        }
        Err(Error::Conflict)
    }

    /// Gives this replica's index a moment to show `written`, so that the writer's next list does.
    pub async fn settle(&self, written: &Object) {
        self.reaches(record::revision(&written.meta().resource_version)).await;
    }

    /// The same, for an object that was deleted.
    pub async fn settle_deletion(&self, deleted: &Object) {
        let meta = deleted.meta();
        let is_gone = |index: &Index| {
            index.revision >= record::revision(&meta.resource_version)
                && index.object(deleted.kind(), &meta.name).is_none_or(|found| found.meta().uid != meta.uid)
        };
        self.await_index(CATCH_UP_PATIENCE, is_gone).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::tests::token;
    use serde_json::json;

    #[test]
    fn logging_out_makes_no_room_for_a_flood_of_logins_and_others_are_unaffected() {
        let mut index = Index::default();
        for count in 0..MAX_TOKEN_RECORDS_PER_USER {
            assert!(require_room(&index, "alice").is_ok());
            index.bury(token(&count.to_string(), 0, json!({})));
        }
        assert!(matches!(require_room(&index, "alice"), Err(Error::TooManyTokens)));
        assert!(require_room(&index, "bob").is_ok());
    }
}
