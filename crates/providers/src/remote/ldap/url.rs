//! LDAP URLs (RFC 4516), read as OpenShift reads them, and filters (RFC 4515).

use ldap3::{Scope, ldap_escape, parse_filter};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

/// ldap3 parses filters by recursion.
const MAX_FILTER_DEPTH: usize = 32;
const ANY_ENTRY: &str = "(objectClass=*)";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct LdapUrl {
    pub is_ldaps: bool,
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
    pub base: String,
    pub attribute: String,
    pub scope: Scope,
    pub filter: String,
}

impl LdapUrl {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let (is_ldaps, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "ldap" => (false, 389),
            "ldaps" => (true, 636),
            _ => return Err("it must start with ldap:// or ldaps://".into()),
        };
        // OpenShift drops what follows, which could be a filter that keeps people out.
        if rest.contains('#') {
            return Err("a # in it must be written as %23".into());
        }
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, base) = location.split_once('/').unwrap_or((location, ""));
        let (host, port) = host_and_port(authority).ok_or("its host must be one HOST or HOST:PORT")?;
        let mut parts = query.split('?').map(|part| decode(&part.replace('+', " ")));
        let mut next = || parts.next().unwrap_or(Ok(String::new()));
        let (attributes, scope, filter, extensions) = (next()?, next()?, next()?, next()?);
        if parts.next().is_some() {
            return Err("it has too many parts; a ? in a filter must be written as %3F".into());
        }
        if extensions.split(',').any(|extension| extension.starts_with('!')) {
            return Err("it has a critical extension, and none is supported".into());
        }
        let scope = match scope.as_str() {
            "" | "sub" => Scope::Subtree,
            "one" => Scope::OneLevel,
            "base" => Scope::Base,
            _ => return Err("its scope must be sub, one or base".into()),
        };
        Ok(Self {
            is_ldaps,
            host,
            port: port.unwrap_or(default_port),
            base: decode(base.trim_start_matches('/'))?,
            attribute: attribute(attributes.split(',').next().unwrap_or_default(), "uid")?,
            scope,
            filter: checked_filter(&filter)?,
        })
    }

    /// The server, for messages.
    pub fn place(&self) -> String {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        format!("{}://{host}:{}", if self.is_ldaps { "ldaps" } else { "ldap" }, self.port)
    }

    pub fn filter_for(&self, name: &str) -> String {
        format!("(&{}{})", self.filter, equals(&self.attribute, name))
    }
}

pub(super) fn equals(attribute: &str, value: &str) -> String {
    format!("({attribute}={})", ldap_escape(value))
}

fn host_and_port(authority: &str) -> Option<(String, Option<u16>)> {
    let url = Url::parse(&format!("ldap://{}", if authority.is_empty() { "localhost" } else { authority })).ok()?;
    let host = match url.host()? {
        Host::Ipv6(address) => address.to_string(),
        name => Some(name.to_string()).filter(|name| !name.contains([',', '%']))?,
    };
    (!authority.contains('@')).then_some((host, url.port()))
}

fn decode(text: &str) -> Result<String, String> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|_| text.split('%').skip(1).all(is_escape));
    decoded.map(String::from).ok_or_else(|| "a % in it must start an escape of UTF-8, such as %25".into())
}

pub(super) fn attribute(name: &str, default: &str) -> Result<String, String> {
    let name = if name.is_empty() { default } else { name };
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.;:".contains(&byte));
    if is_plain && parse_filter(equals(name, "x")).is_ok() {
        return Ok(name.to_owned());
    }
    Err(format!("{name:?} is not the name of an attribute"))
}

pub(super) fn checked_filter(filter: &str) -> Result<String, String> {
    let filter = if filter.is_empty() { ANY_ENTRY } else { filter };
    let mut depths = filter.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_FILTER_DEPTH) {
        return Err(format!("its filter is nested more than {MAX_FILTER_DEPTH} deep"));
    }
    if !filter.starts_with('(') || parse_filter(filter).is_err() {
        return Err("its filter must be a valid LDAP filter, in parentheses".into());
    }
    Ok(filter.to_owned())
}

#[cfg(test)]
mod tests;
