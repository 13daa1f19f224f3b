//! Counts the wrong codes that are typed for the device flow.

use crate::limits::RecentValues;
use portcullis_api::network::network_of;
use std::net::IpAddr;
use std::time::Duration;

/// An address may send this many wrong codes, with under five seconds between them, before it is told to slow down.
const FREE_WRONG_CODES: u32 = 10;
const WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct UserCodeLimiter(RecentValues<IpAddr, u32>);

impl UserCodeLimiter {
    /// Fails with the time to wait, once there have been too many.
    pub fn count_wrong_code(&self, source: IpAddr) -> Result<(), Duration> {
        let count = self.0.update(network_of(source), |count| count.unwrap_or(0).saturating_add(1));
        if count > FREE_WRONG_CODES { Err(WAIT) } else { Ok(()) }
    }
}
