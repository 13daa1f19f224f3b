//! The address of one of our listeners, or of an API server.

use url::{Host, Url};

pub(crate) const DEFAULT_PORT: u16 = 443;

/// The host and port of an https URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl Origin {
    /// Returns `None` unless `text` is an https URL with only a host and perhaps a port.
    pub fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let host = match url.host()? {
            Host::Ipv6(address) => address.to_string(),
            Host::Ipv4(address) => address.to_string(),
            Host::Domain(name) => name.to_owned(),
        };
        let origin = Self { host, port: url.port_or_known_default()? };
        // Another scheme, a user, a path, a query or a fragment would each make the two differ.
        if format!("{}/", origin.url()) == url.as_str() { Some(origin) } else { None }
    }

    pub fn url(&self) -> String {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        if self.port == DEFAULT_PORT { format!("https://{host}") } else { format!("https://{host}:{}", self.port) }
    }
}
