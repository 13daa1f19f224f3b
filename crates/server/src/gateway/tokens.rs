//! Finds our token wherever kube-apiserver would.

use crate::status::Status;
use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use http::{HeaderMap, header};
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_pki::seal::CANARY_PREFIX;

/// How a browser's WebSocket, which cannot set headers, carries a token.
pub(super) const WEBSOCKET_BEARER: &str = "base64url.bearer.authorization.k8s.io.";
/// Go's decoder ignores spare bits in the last character, so one token has several spellings.
const AS_GO_DECODES: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));

/// Reads more loosely than kube-apiserver does, so that no spelling gets a revoked token past the check.
pub(super) fn ours(headers: &HeaderMap, with_canaries: bool) -> Result<Option<String>, Status> {
    let words = |name| {
        let values = headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let is_separator = |character: char| character == ',' || character.is_whitespace();
        values.flat_map(move |value| value.split(is_separator).map(str::to_owned).collect::<Vec<_>>())
    };
    let from_websocket = words(header::SEC_WEBSOCKET_PROTOCOL).filter_map(|protocol| {
        String::from_utf8(AS_GO_DECODES.decode(protocol.strip_prefix(WEBSOCKET_BEARER)?).ok()?).ok()
    });
    let is_ours = |word: &String| word.starts_with(TOKEN_PREFIX) || (with_canaries && word.starts_with(CANARY_PREFIX));
    let mut tokens = words(header::AUTHORIZATION).chain(from_websocket).filter(is_ours);
    let first = tokens.next();
    if tokens.any(|other| Some(other) != first) {
        return Err(Status::bad_request("the request carries more than one token"));
    }
    Ok(first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use http::{HeaderName, HeaderValue};

    fn find(pairs: &[(&'static str, &str)]) -> Result<Option<String>, Status> {
        let pair = |&(name, value): &(_, &str)| {
            (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        ours(&pairs.iter().map(pair).collect(), false)
    }

    #[test]
    fn every_spelling_of_a_token_is_found() {
        for headers in [
            [("authorization", "Bearer sha256~a")].as_slice(),
            &[("authorization", "bEaReR  sha256~a trailing")],
            &[("authorization", "Bearer sha256~a\u{a0}")],
            &[("authorization", "Basic x"), ("authorization", "Bearer sha256~a")],
            &[("sec-websocket-protocol", "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.c2hhMjU2fmE")],
            &[("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io.c2hhMjU2fmF")],
        ] {
            assert_eq!(find(headers).unwrap().as_deref(), Some("sha256~a"), "{headers:?}");
        }
    }

    #[test]
    fn other_tokens_pass_and_two_of_ours_are_refused() {
        assert_eq!(find(&[("authorization", "Bearer eyJhbGciOi")]).unwrap(), None);
        assert!(find(&[("authorization", "Bearer sha256~a"), ("authorization", "Bearer sha256~b")]).is_err());
    }
}
