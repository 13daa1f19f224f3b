//! One replica's turn to ask one provider about all of its accounts.

use crate::core::Core;
use crate::groups;
use crate::provider::LoginProvider;
use crate::settings::Settings;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(super) struct Round<'a> {
    pub core: &'a Core,
    pub settings: &'a Settings,
    pub provider: &'a LoginProvider,
    /// No question starts after this.
    pub deadline: Instant,
    pub stop: &'a CancellationToken,
}

impl Round<'_> {
    pub fn has_time(&self) -> bool {
        Instant::now() < self.deadline && !self.stop.is_cancelled()
    }

    /// The account's ID as `identity` spells it, if the Identity is this provider's.
    pub fn account_id<'a>(&self, identity: &'a str) -> Option<&'a str> {
        identity.strip_prefix(&self.provider.name)?.strip_prefix(':')
    }

    /// A failure to write one person's groups must not keep the others from being checked, so it is only logged.
    pub async fn sync_groups(&self, user: &str, claims: &[String]) {
        if self.provider.upstream.gives_groups()
            && let Err(error) = groups::sync(self.core, self.settings, self.provider, user, claims).await
        {
            tracing::warn!(provider = ?self.provider.name, %error, "an account's groups could not be recorded");
        }
    }
}
