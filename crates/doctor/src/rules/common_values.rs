//! Values that many programs write in the same way, so that a rule need not capture them itself.

use super::network::Target;
use crate::pattern::Caseless;
use regex::Regex;
use std::net::IpAddr;
use std::sync::LazyLock;

/// Of two patterns that give the same value, the earlier counts.
const PATTERNS: [&str; 16] = [
    r#"(with|identity) provider "(?<provider>[^"]+)""#,
    r#"identity provider (failed|is down) provider="(?<provider>[^"]+)""#,
    r"\bIDP (?<provider>[^&]\S*) config",
    r"open connector (?<provider>[^ :]+)",
    r"error validating secret openshift-config/(?<secret>[a-z0-9.-]+)",
    r#"Error authenticating (login )?"(?<user>[^"]+)""#,
    r"lookup (?<host>[a-z0-9][a-z0-9.-]+)( on \[?(?<resolver>[0-9a-f.:]+)\]?:53)?:",
    r"certificate is valid for .*, not (?<host>[a-z0-9.-]+)",
    r"(https|ldaps?)://([^ /@]*@)?(?<host>[a-z0-9][a-z0-9.-]*)(:(?<port>\d+))?",
    r"(connection to the server|dial tcp) (?<host>[a-z0-9][a-z0-9.-]+):(?<port>\d+)",
    r"(resolve host:|connect to|connection to) (?<host>[a-z0-9-]+\.[a-z0-9.-]*[a-z0-9])",
    r"dial tcp (?<address>\d+\.\d+\.\d+\.\d+):",
    r"proxyconnect tcp: (dial tcp|dial tcp: lookup) (?<proxy>[a-z0-9.-]+(:\d+)?)",
    r#"(?<issuer>https://[^ "@]+)/\.well-known/openid-configuration"#,
    r"certificate is valid for (?<names>[^ ,]+(, [^ ,]+){0,3}?), not ",
    r"\b(?<pod>(oauth-openshift|router-default|apiserver)-[0-9a-f]{2,10}-[a-z0-9]{1,5})\b",
];

static COMPILED: LazyLock<[Regex; PATTERNS.len()]> = LazyLock::new(|| PATTERNS.map(Caseless::compile));

/// `target` is that of the request, if the clause is a network error.
pub(super) fn in_clause<'a>(clause: &Caseless<'a>, target: Option<Target>) -> Vec<(&'static str, &'a str)> {
    let mut values: Vec<_> = COMPILED.iter().flat_map(|pattern| clause.named_groups(pattern)).collect();
    let Some(&(_, host)) = values.iter().find(|(name, _)| *name == "host") else { return values };
    // An error at the proxy names the proxy, and not the request's own host.
    let is_at_proxy = values.iter().any(|(name, _)| *name == "proxy");
    match target {
        _ if is_at_proxy || host.parse::<IpAddr>().is_ok() => {}
        Some(Target::Route) => values.push(("login_host", host)),
        Some(Target::ApiServer) => values.push(("api_host", host)),
        _ => {}
    }
    // A URL without a port has the usual one.
    if clause.lowercase().contains("https://") {
        values.push(("port", "443"));
    }
    values
}
