//! How long a connection may keep the replica waiting. docs/limits.md lists the same figures.

use std::time::Duration;

/// A client has this long for the handshake, for a request's headers, and between requests.
pub(crate) const SILENCE: Duration = Duration::from_secs(10);
/// A client may stop reading for this long.
pub(crate) const WRITE_STALL: Duration = Duration::from_secs(60);
/// After the last answer on an HTTP/1.1 connection, a client may go on sending for this long.
pub(crate) const LINGER: Duration = Duration::from_secs(5);
/// Requests in flight have this long to finish at shutdown. Watches and exec sessions are then cut.
pub(crate) const DRAIN: Duration = Duration::from_secs(3);
/// After draining, a replica takes at most this long to store the rest of the audit history.
pub(crate) const LAST_WRITE: Duration = Duration::from_secs(2);
