//! Finds our token in every header in which kube-apiserver would look for one.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_pki::seal::CANARY_PREFIX;
use portcullis_replica::Status;
use portcullis_replica::headers::WEBSOCKET_BEARER_PREFIX;

/// Go's decoder ignores spare bits in the last character, so one token has several spellings.
const GO_BASE64URL: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));

/// Returns the token of ours that the request carries. Fails if it carries two different ones.
///
/// This parses more loosely than kube-apiserver does, so that no spelling gets a revoked token past the check.
pub(crate) fn find_our_token(headers: &HeaderMap, include_canaries: bool) -> Result<Option<String>, Status> {
    let from_authorization = words_in(headers, header::AUTHORIZATION);
    let from_websocket =
        words_in(headers, header::SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|protocol| websocket_token(&protocol));
    let is_ours =
        |word: &String| word.starts_with(TOKEN_PREFIX) || (include_canaries && word.starts_with(CANARY_PREFIX));
    let mut tokens = from_authorization.into_iter().chain(from_websocket).filter(is_ours);
    let Some(first) = tokens.next() else { return Ok(None) };
    if tokens.any(|other| other != first) {
        return Err(Status::bad_request("the request carries more than one token"));
    }
    Ok(Some(first))
}

/// Splits every value of a header at commas and white space.
fn words_in(headers: &HeaderMap, name: HeaderName) -> Vec<String> {
    let is_separator = |character: char| character == ',' || character.is_whitespace();
    let mut words = Vec::new();
    for value in headers.get_all(name) {
        words.extend(String::from_utf8_lossy(value.as_bytes()).split(is_separator).map(str::to_owned));
    }
    words
}

fn websocket_token(protocol: &str) -> Option<String> {
    let encoded = protocol.strip_prefix(WEBSOCKET_BEARER_PREFIX)?;
    String::from_utf8(GO_BASE64URL.decode(encoded).ok()?).ok()
}

/// Whether the request carries no credential but `token`.
///
/// This parses strictly, so that no other credential can travel beside `token` and be the one that kube-apiserver uses.
pub(crate) fn is_only_credential(headers: &HeaderMap, token: &str) -> bool {
    headers.get_all(header::AUTHORIZATION).iter().all(|value| is_bearer_header_for(value, token))
        && headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().all(|value| offers_no_other_token(value, token))
}

fn is_bearer_header_for(authorization: &HeaderValue, token: &str) -> bool {
    let words = authorization.to_str().ok().and_then(|text| text.split_once(' '));
    words.is_some_and(|(scheme, rest)| scheme.eq_ignore_ascii_case("bearer") && rest == token)
}

fn offers_no_other_token(protocols: &HeaderValue, token: &str) -> bool {
    String::from_utf8_lossy(protocols.as_bytes())
        .split(',')
        .filter_map(|protocol| protocol.split_once(WEBSOCKET_BEARER_PREFIX))
        .all(|(_, encoded)| GO_BASE64URL.decode(encoded.trim()).is_ok_and(|decoded| decoded == token.as_bytes()))
}

/// Makes `token` the request's only credential.
pub(crate) fn replace(headers: &mut HeaderMap, token: &str) -> Result<(), Status> {
    let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| Status::unauthorized())?;
    bearer.set_sensitive(true);
    remove_websocket_tokens(headers);
    headers.insert(header::AUTHORIZATION, bearer);
    Ok(())
}

pub(crate) fn remove_websocket_tokens(headers: &mut HeaderMap) {
    let other_protocols: Vec<&str> = headers
        .get_all(header::SEC_WEBSOCKET_PROTOCOL)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .filter(|protocol| !protocol.contains(WEBSOCKET_BEARER_PREFIX))
        .map(str::trim)
        .collect();
    let other_protocols = other_protocols.join(", ");
    headers.remove(header::SEC_WEBSOCKET_PROTOCOL);
    if let Ok(value) = HeaderValue::try_from(other_protocols)
        && !value.is_empty()
    {
        headers.insert(header::SEC_WEBSOCKET_PROTOCOL, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let pair = |&(name, value): &(_, &str)| {
            (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        pairs.iter().map(pair).collect()
    }

    fn find(pairs: &[(&'static str, &str)]) -> Result<Option<String>, Status> {
        find_our_token(&headers(pairs), false)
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
