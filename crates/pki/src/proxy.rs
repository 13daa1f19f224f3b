//! An outbound proxy, and which hosts go around it, by the rules of Go's `NO_PROXY`.

use crate::Error;
use ipnet::IpNet;
use std::fmt;
use std::net::IpAddr;
use url::Url;

/// Its URL may hold a password, so it is shown without one.
#[derive(Clone, PartialEq)]
pub struct Proxy(pub(crate) Url);

impl Proxy {
    /// The one that `HTTPS_PROXY` and `NO_PROXY` choose for this host.
    pub fn from_environment(host: &str, port: u16) -> Result<Option<Self>, Error> {
        Self::chosen_by(environment, host, port)
    }

    fn chosen_by(lookup: impl Fn(&str) -> Option<String>, host: &str, port: u16) -> Result<Option<Self>, Error> {
        let is_direct = is_bypassed(&variable(&lookup, "NO_PROXY").unwrap_or_default(), host, port);
        variable(&lookup, "HTTPS_PROXY").filter(|_| !is_direct).map(|url| Self::parse(&url)).transpose()
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
        url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(Self).ok_or(Error::MalformedProxy)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// In either letter case. An empty one counts as unset, as it does for kubectl.
fn variable(lookup: impl Fn(&str) -> Option<String>, name: &str) -> Option<String> {
    [name, &name.to_lowercase()].iter().find_map(|name| lookup(name).filter(|value| !value.is_empty()))
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// A proxy, and the hosts that go around it.
#[derive(Clone, Debug)]
pub struct ProxySettings {
    pub proxy: Proxy,
    pub no_proxy: String,
}

impl ProxySettings {
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let Some(url) = variable(environment, "HTTPS_PROXY") else { return Ok(None) };
        Ok(Some(Self { proxy: Proxy::parse(&url)?, no_proxy: variable(environment, "NO_PROXY").unwrap_or_default() }))
    }

    pub fn proxy_for(&self, url: &Url) -> Option<&Proxy> {
        let host = url.host_str()?.trim_matches(['[', ']']);
        (!is_bypassed(&self.no_proxy, host, url.port_or_known_default()?)).then_some(&self.proxy)
    }
}

/// `host` is in lower case, and without brackets.
pub fn is_bypassed(no_proxy: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let covers = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
            return address.is_some_and(|address| network.contains(&address));
        }
        let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
        match name.strip_prefix("*.").or(name.strip_prefix('.')) {
            Some(parent) => address.is_none() && host.ends_with(&format!(".{parent}")),
            None => entry == "*" || host == name || (address.is_none() && host.ends_with(&format!(".{name}"))),
        }
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_ascii_lowercase().split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_count_in_either_case_and_an_empty_one_hides_nothing() {
        for (variables, expected) in [
            ("", None),
            ("HTTPS_PROXY=", None),
            ("HTTPS_PROXY=upper https_proxy=lower", Some("http://upper/")),
            ("HTTPS_PROXY= https_proxy=lower", Some("http://lower/")),
            ("HTTPS_PROXY=upper NO_PROXY= no_proxy=.example", None),
            ("HTTPS_PROXY=socks5://unusable NO_PROXY=.example", None),
        ] {
            let lookup = |name: &str| {
                variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            let chosen = Proxy::chosen_by(lookup, "login.example", 443).unwrap();
            assert_eq!(chosen.as_ref().map(|proxy| proxy.0.as_str()), expected, "{variables}");
        }
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (list, host, bypassed) in [
            ("", "a.example", false),
            ("", "127.0.0.2", true),
            ("*", "a.example", true),
            ("b.test, Example ,", "a.example", true),
            ("example", "example", true),
            ("example", "counterexample", false),
            (".example", "example", false),
            (".example", "a.b.example", true),
            ("*.example", "a.example", true),
            ("a.example:443", "a.example", true),
            ("a.example:8443", "a.example", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "a.example", false),
            ("2.3", "10.1.2.3", false),
            ("fd00::1", "fd00::1", true),
            ("[fd00::1]:443", "fd00::1", true),
        ] {
            assert_eq!(is_bypassed(list, host, 443), bypassed, "{host} in {list:?}");
        }
    }

    #[test]
    fn a_proxy_is_shown_without_its_password() {
        let proxy = Proxy::parse("me:hunter2@proxy.example:3128").unwrap();
        assert_eq!(format!("{proxy} {proxy:?}"), "http://proxy.example:3128 http://proxy.example:3128");
        assert!(Proxy::parse("socks5://proxy.example").is_err() && Proxy::parse("http://").is_err());
    }
}
