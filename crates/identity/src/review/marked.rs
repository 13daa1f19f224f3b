//! Keeps kube-apiserver's token cache from outlasting a grant.
//!
//! kube-apiserver remembers a token's groups for at least 10 s. A watch or an exec that was opened in that time would
//! have a group that the gateway knows nothing of, and would never be closed. So for someone with grants, the gateway
//! adds a digest of their groups to the token. Other groups then make another token, which is not in the cache.

use super::for_cluster::{ScopeEnforcer, review};
use crate::cluster::UserInfo;
use crate::core::Core;
use crate::invalid_token::InvalidToken;
use crate::outage::Outage;
use portcullis_api::clusters::HUB_USER_PREFIX;
use portcullis_pki::token::sha256_base64url;
use portcullis_store::Error as StoreError;

const SEPARATOR: &str = "~groups~";

fn digest(user: &UserInfo) -> String {
    // No group's name has a slash.
    sha256_base64url(user.groups.join("/").as_bytes())
}

/// What the gateway sends in place of `token`, which is `user`'s. Returns `None` if it sends the token itself.
pub fn marked_token(core: &Core, token: &str, user: &UserInfo) -> Result<Option<String>, Outage> {
    // A member does not know which of its hub's people are about to get a grant.
    let may_have_grants =
        user.username.starts_with(HUB_USER_PREFIX) || core.store.index()?.grants_of(&user.username).next().is_some();
    Ok(may_have_grants.then(|| format!("{token}{SEPARATOR}{}", digest(user))))
}

/// Reviews a token for kube-apiserver. The gateway itself takes no marked token, so a client cannot choose its mark.
pub async fn review_for_api_server(core: &Core, text: &str) -> Result<Result<UserInfo, InvalidToken>, Outage> {
    let (token, mark) = text.split_once(SEPARATOR).map_or((text, None), |(token, mark)| (token, Some(mark)));
    match review(core, token, ScopeEnforcer::ApiServer).await? {
        // The gateway's replica and this one disagree for a moment. An error is not cached, and is tried again.
        Ok(user) if mark.is_some_and(|mark| mark != digest(&user)) => Err(StoreError::Stale.into()),
        verdict => Ok(verdict),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::Context;
    use crate::testing::World;
    use portcullis_pki::seal::{CANARY_PREFIX, Purpose};

    #[test]
    fn fuzzed_marks_are_accepted_only_if_they_are_the_holders() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let world = runtime.block_on(World::new());
        let Context { core, settings, .. } = world.context();
        // A canary is marked as any token is, and needs no login.
        let token = format!("{CANARY_PREFIX}{}", settings.sealer.seal(Purpose::Canary, &(), world.now() + 60).unwrap());
        let holder = runtime.block_on(world.review(&token)).unwrap();
        let admin = UserInfo { groups: vec!["admins".to_owned()], ..UserInfo::default() };
        let [marked, mismarked] = [&holder, &admin].map(|user| format!("{token}{SEPARATOR}{}", digest(user)));
        portcullis_fuzz::fuzz_text(2000, &[&token, &marked, &mismarked], "~groups~|~|A", |text| {
            let verdict = runtime.block_on(review_for_api_server(&core, text));
            assert_eq!(matches!(verdict, Ok(Ok(_))), text == token || text == marked);
            verdict.ok().map(|verdict| verdict.is_ok())
        });
    }
}
