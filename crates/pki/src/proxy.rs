//! The proxy for outbound requests, and the hosts that bypass it. `NO_PROXY` is read by the same rules as in Go.

use crate::error::Error;
use ipnet::IpNet;
use std::fmt;
use std::net::IpAddr;
use url::Url;

/// The URL of a proxy. It may hold a password, so `Display` and `Debug` show only its origin.
#[derive(Clone, PartialEq)]
pub struct Proxy(pub(crate) Url);

impl Proxy {
    /// Returns the proxy that `HTTPS_PROXY` and `NO_PROXY` choose for this host, if any.
    pub fn from_environment(host: &str, port: u16) -> Result<Option<Self>, Error> {
        Self::from_variables(environment, host, port)
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<String>, host: &str, port: u16) -> Result<Option<Self>, Error> {
        let no_proxy = variable(&lookup, "NO_PROXY").unwrap_or_default();
        match variable(&lookup, "HTTPS_PROXY") {
            Some(url) if !is_bypassed(&no_proxy, host, port) => Self::parse(&url).map(Some),
            _ => Ok(None),
        }
    }

    /// Without a scheme, `http://` is assumed.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let with_scheme = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        match Url::parse(&with_scheme) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err(Error::MalformedProxy),
        }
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

/// Reads a variable under its name in upper case, and then in lower case. As for kubectl, an empty one counts as unset.
fn variable(lookup: impl Fn(&str) -> Option<String>, name: &str) -> Option<String> {
    [name, &name.to_lowercase()].iter().find_map(|name| lookup(name).filter(|value| !value.is_empty()))
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// A proxy, and the hosts that bypass it.
#[derive(Clone, Debug)]
pub struct ProxySettings {
    pub proxy: Proxy,
    /// A list in the format of `NO_PROXY`.
    pub no_proxy: String,
}

impl ProxySettings {
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let Some(url) = variable(environment, "HTTPS_PROXY") else { return Ok(None) };
        let no_proxy = variable(environment, "NO_PROXY").unwrap_or_default();
        Ok(Some(Self { proxy: Proxy::parse(&url)?, no_proxy }))
    }

    /// Returns `None` if the URL is reached directly.
    pub fn proxy_for(&self, url: &Url) -> Option<&Proxy> {
        let host = url.host_str()?.trim_matches(['[', ']']);
        let port = url.port_or_known_default()?;
        if is_bypassed(&self.no_proxy, host, port) { None } else { Some(&self.proxy) }
    }
}

/// Whether the host is reached without the proxy. `host` must be in lower case, and an IPv6 address has no brackets.
pub fn is_bypassed(no_proxy: &str, host: &str, port: u16) -> bool {
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        return true;
    }
    let no_proxy = no_proxy.to_ascii_lowercase();
    no_proxy.split(',').map(str::trim).any(|entry| !entry.is_empty() && entry_matches(entry, host, port))
}

fn entry_matches(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address.is_some_and(|address| network.contains(&address));
    }
    // An entry with another port keeps its suffix, and so matches no host.
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    let is_subdomain_of = |domain: &str| address.is_none() && host.ends_with(&format!(".{domain}"));
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => is_subdomain_of(domain),
        None => host == name || is_subdomain_of(name),
    }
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
            let chosen = Proxy::from_variables(lookup, "login.example", 443).unwrap();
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
