//! Where a request comes from.

use crate::defaults::is_default;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, Ipv6Addr};

const MAX_NETWORKS: usize = 256;

/// One subscriber holds a whole IPv6 /64, so that counts as one address.
pub fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        ipv4 => ipv4,
    }
}

/// Lets a load balancer tell the issuer and the gateway each client's address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProxyProtocol {
    /// The balancer's networks or addresses. A connection from one of these must begin with a PROXY header, of version 1
    /// or 2. No other connection may.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Vec<String>,
}

impl ProxyProtocol {
    pub fn is_expected_from(&self, peer: IpAddr) -> bool {
        self.from.iter().filter_map(|text| parse_network(text)).any(|network| network.contains(&peer.to_canonical()))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        const FIELD: &str = "spec.proxyProtocol.from";
        if self.from.len() > MAX_NETWORKS {
            return Err(format!("{FIELD} may list at most {MAX_NETWORKS} networks"));
        }
        match self.from.iter().find(|text| parse_network(text).is_none()) {
            Some(text) => Err(format!("{FIELD} takes networks such as 192.0.2.0/24, and {text:?} is not one")),
            None => Ok(()),
        }
    }
}

fn parse_network(text: &str) -> Option<IpNet> {
    let text = text.trim();
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn an_ipv6_network_is_one_address_and_a_mapped_address_is_ipv4() {
        assert_eq!(network_of(address("2001:db8::1")), network_of(address("2001:db8::2:2")));
        assert_ne!(network_of(address("2001:db8::1")), network_of(address("2001:db8:0:1::1")));
        assert_eq!(network_of(address("::ffff:192.0.2.1")), address("192.0.2.1"));
    }

    #[test]
    fn only_the_listed_networks_send_a_header_and_a_faulty_list_is_refused() {
        let listing = |from: &[&str]| ProxyProtocol { from: from.iter().map(|&text| text.to_owned()).collect() };
        let balancers = listing(&["192.0.2.0/24", " 198.51.100.7", "2001:db8::/32"]);
        balancers.check().unwrap();
        for (peer, is_listed) in
            [("::ffff:192.0.2.9", true), ("198.51.100.7", true), ("198.51.100.8", false), ("2001:db8::1", true)]
        {
            assert_eq!(balancers.is_expected_from(address(peer)), is_listed, "{peer}");
        }
        assert!(listing(&["192.0.2.0/33"]).check().unwrap_err().contains("192.0.2.0/33"));
        listing(&["192.0.2.1"; MAX_NETWORKS]).check().unwrap();
        listing(&["192.0.2.1"; MAX_NETWORKS + 1]).check().unwrap_err();
    }

    #[test]
    fn fuzzed_networks_are_refused_and_trust_nobody_or_are_no_wider_than_they_spell() {
        let seeds = ["192.0.2.0/24", " 198.51.100.7", "2001:db8::/32", "::ffff:192.0.2.1"];
        portcullis_fuzz::fuzz_text(5000, &seeds, "/0|/33|/129|::|.|255", |text| {
            let listed = ProxyProtocol { from: vec![text.to_owned()] };
            let Some(network) = parse_network(text) else {
                assert!(listed.check().is_err() && !listed.is_expected_from(address("192.0.2.1")));
                return None;
            };
            let spelled = text.trim().split_once('/').map(|(_, length)| length.parse::<u8>().unwrap());
            assert_eq!(network.prefix_len(), spelled.unwrap_or(network.max_prefix_len()));
            Some((network.addr().is_ipv4(), network.prefix_len()))
        });
    }
}
