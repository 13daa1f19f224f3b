//! Finds our token wherever kube-apiserver would.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use http::{HeaderMap, HeaderValue, header};
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_pki::seal::CANARY_PREFIX;
use portcullis_replica::Status;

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

/// Reads strictly, so that no other credential can travel beside `token` and be the one that kube-apiserver uses.
pub(super) fn is_only_credential(headers: &HeaderMap, token: &str) -> bool {
    let is_bearer = |value: &HeaderValue| {
        let words = value.to_str().ok().and_then(|text| text.split_once(' '));
        words.is_some_and(|(scheme, rest)| scheme.eq_ignore_ascii_case("bearer") && rest == token)
    };
    let offers_no_other = |value: &HeaderValue| {
        let is_ours = |encoded| AS_GO_DECODES.decode(encoded).is_ok_and(|decoded| decoded == token.as_bytes());
        let offered = String::from_utf8_lossy(value.as_bytes());
        let mut bearers = offered.split(',').filter_map(|protocol| protocol.split_once(WEBSOCKET_BEARER));
        bearers.all(|(_, encoded)| is_ours(encoded.trim().to_owned()))
    };
    headers.get_all(header::AUTHORIZATION).iter().all(is_bearer)
        && headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().all(offers_no_other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use http::HeaderName;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let pair = |&(name, value): &(_, &str)| {
            (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        pairs.iter().map(pair).collect()
    }

    fn find(pairs: &[(&'static str, &str)]) -> Result<Option<String>, Status> {
        ours(&headers(pairs), false)
    }

    #[test]
    fn another_credential_beside_ours_is_noticed_wherever_it_is() {
        let our_header = ("authorization", "bearer sha256~a");
        let our_protocol =
            ("sec-websocket-protocol", "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.c2hhMjU2fmE");
        let other_protocol =
            ("sec-websocket-protocol", "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.b3RoZXI");
        for (pairs, expected) in [
            ([our_header].as_slice(), true),
            (&[our_protocol], true),
            (&[our_header, our_protocol], true),
            (&[("authorization", "Bearer other sha256~a")], false),
            (&[("authorization", "Bearer other,sha256~a")], false),
            (&[("authorization", "Basic sha256~a")], false),
            (&[("authorization", "Bearer other"), our_header], false),
            (&[("authorization", "Bearer other"), our_protocol], false),
            (&[our_header, other_protocol], false),
            (&[our_protocol, other_protocol], false),
        ] {
            assert_eq!(is_only_credential(&headers(pairs), "sha256~a"), expected, "{pairs:?}");
        }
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
