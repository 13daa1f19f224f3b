//! What counts as one address.

use std::net::{IpAddr, Ipv6Addr};

/// One subscriber holds a whole IPv6 /64, so that counts as one address.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        ipv4 => ipv4,
    }
}
