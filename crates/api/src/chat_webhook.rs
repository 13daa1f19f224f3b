//! The incoming webhook of the chat channel that is told about requests for access.

use crate::Secret;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// The keys of the Secret that `spec.access.webhook` names.
pub const URL_KEY: &str = "url";
pub const CA_KEY: &str = "ca.crt";
const MAX_URL_BYTES: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChatWebhook {
    /// Whoever has this can post to the channel.
    pub url: Secret,
    /// The CA bundle, in PEM. If it is empty, the system's authorities are used.
    pub ca: String,
}

/// Reads a URL as people paste it: perhaps with white space, quotes or angle brackets around it. The error never quotes
/// the text.
pub fn parse_url(pasted: &str) -> Result<Url, &'static str> {
    let text = pasted.trim_matches(|character: char| character.is_whitespace() || "\"'`<>“”‘’".contains(character));
    if text.len() > MAX_URL_BYTES {
        return Err("it is longer than 2048 bytes");
    }
    if text.contains(char::is_whitespace) {
        return Err("it must hold one URL and nothing else");
    }
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) => Ok(url),
        _ => Err("it must be an https URL, or an http URL on loopback"),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_paste_it() {
        let url = "https://chat.example/hooks/AbC?x=1";
        for pasted in [url.to_owned(), format!(" {url}\r\n"), format!("\"{url}\"\n"), format!("<{url}>")] {
            assert_eq!(parse_url(&pasted).unwrap().as_str(), url);
        }
        for local in ["http://127.0.0.1:8065/a", "http://localhost/a", "http://[::1]/a"] {
            assert_eq!(parse_url(local).unwrap().as_str(), local);
        }
    }

    #[test]
    fn anything_but_one_safe_url_is_refused() {
        for pasted in [
            "",
            "chat.example/hooks/a",
            "http://chat.example/a",
            "http://localhost.example/a",
            "ftp://localhost/a",
            "https://a.example/a\nhttps://b.example/b",
            &format!("https://a.example/{}", "a".repeat(MAX_URL_BYTES)),
        ] {
            assert!(parse_url(pasted).is_err(), "{pasted}");
        }
    }

    #[test]
    fn fuzzed_urls_use_tls_or_stay_on_this_machine() {
        let seeds =
            ["<https://chat.example/hooks/a?x=1>", "http://127.0.0.1:80/a", "http://localhost/", "http://[::1]"];
        portcullis_fuzz::fuzz_text(5000, &seeds, "@|.|.example|localhost|127.|0x7f|::ffff:|http://|“|?", |text| {
            let url = parse_url(text)?;
            let host = url.host_str().unwrap();
            let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
            let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
            assert!(url.scheme() == "https" || (url.scheme() == "http" && is_local));
            assert_eq!(Url::parse(url.as_str()).unwrap().origin(), url.origin());
            Ok::<_, &str>((url.scheme() == "https", is_local, url.port().is_some(), url.username().is_empty()))
        });
    }
}
