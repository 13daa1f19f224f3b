//! Reads and writes Kubernetes' `Impersonate-*` headers.

use crate::tokens::remove_websocket_tokens;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::Status;

const PREFIX: &str = "impersonate-";
const USER: &str = "impersonate-user";
const UID: &str = "impersonate-uid";
const GROUP: &str = "impersonate-group";
const EXTRA_PREFIX: &str = "impersonate-extra-";
/// Each header that a caller sends costs one SubjectAccessReview.
const MAX_HEADERS: usize = 64;

/// The gateway's own token, together with the headers that name the user to impersonate.
///
/// The token enters a request only through this type, which cannot be made without a user. So the gateway never sends
/// its own token without impersonation headers.
pub(crate) struct ImpersonationHeaders(HeaderMap);

impl ImpersonationHeaders {
    /// Returns `None` if any part of `user` would not reach kube-apiserver unchanged.
    pub fn new(credential: &HeaderValue, user: &UserInfo) -> Option<Self> {
        let mut headers = Self(HeaderMap::from_iter([(header::AUTHORIZATION, credential.clone())]));
        headers.append(USER, &user.username)?;
        if !user.uid.is_empty() {
            headers.append(UID, &user.uid)?;
        }
        for group in &user.groups {
            headers.append(GROUP, group)?;
        }
        for (key, values) in &user.extra {
            let name = format!("{EXTRA_PREFIX}{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
            for value in values {
                headers.append(&name, value)?;
            }
        }
        Some(headers)
    }

    fn append(&mut self, name: &str, value: &str) -> Option<()> {
        // Go trims a header, and reads an empty user as no impersonation at all.
        if value.is_empty() || value.trim() != value {
            return None;
        }
        let name = HeaderName::try_from(name).ok()?;
        let value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
        self.0.try_append(name, value).ok()?;
        Some(())
    }

    /// Puts these headers in place of the caller's own credentials and impersonation headers.
    pub fn replace_credentials(self, headers: &mut HeaderMap) {
        let from_caller: Vec<_> = headers.keys().filter(|name| name.as_str().starts_with(PREFIX)).cloned().collect();
        for name in from_caller {
            headers.remove(name);
        }
        remove_websocket_tokens(headers);
        // This replaces every `Authorization` header that the caller sent.
        headers.extend(self.0);
    }
}

/// Returns the user that the caller asks to impersonate, as with `kubectl --as`.
pub(crate) fn requested_user(headers: &HeaderMap) -> Result<Option<UserInfo>, Status> {
    let headers: Vec<_> = requested_headers(headers).collect();
    if headers.is_empty() {
        return Ok(None);
    }
    if headers.len() > MAX_HEADERS {
        return Err(Status::bad_request(format!("at most {MAX_HEADERS} Impersonate headers may be sent")));
    }
    let mut user = UserInfo::default();
    for (name, value) in headers {
        let value = String::from_utf8(value.as_bytes().to_vec())
            .map_err(|_| Status::bad_request(format!("{name} must be UTF-8")))?;
        match (name.as_str(), extra_key(name)) {
            (USER, _) if user.username.is_empty() => user.username = value,
            (UID, _) if user.uid.is_empty() => user.uid = value,
            (GROUP, _) => user.groups.push(value),
            (_, Some(key)) => user.extra.entry(key).or_default().push(value),
            _ => return Err(Status::bad_request(format!("{name} is repeated, or is not an Impersonate header"))),
        }
    }
    if user.username.is_empty() {
        return Err(Status::bad_request("impersonating a group, a UID or extra fields needs Impersonate-User"));
    }
    Ok(Some(user))
}

/// The headers with which the caller asks to impersonate someone.
pub(crate) fn requested_headers(headers: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
    headers.iter().filter(|(name, _)| name.as_str().starts_with(PREFIX))
}

/// Returns the key that an `Impersonate-Extra-KEY` header names.
fn extra_key(name: &HeaderName) -> Option<String> {
    let key = percent_decode_str(name.as_str().strip_prefix(EXTRA_PREFIX)?).decode_utf8().ok()?;
    if key.is_empty() { None } else { Some(key.into_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs.iter().map(|&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))).collect()
    }

    fn impersonating(name: &str) -> Option<ImpersonationHeaders> {
        let user = UserInfo { username: name.into(), ..UserInfo::default() };
        ImpersonationHeaders::new(&HeaderValue::from_static("Bearer gateway"), &user)
    }

    #[test]
    fn a_user_name_that_would_not_arrive_unchanged_is_refused() {
        for name in ["", " ", "admin ", "a\nb"] {
            assert!(impersonating(name).is_none(), "{name:?}");
        }
    }

    #[test]
    fn the_callers_own_credentials_and_impersonation_headers_are_not_passed_on() {
        let mut sent = headers(&[
            ("authorization", "Bearer sha256~a"),
            ("authorization", "Bearer sha256~a"),
            ("impersonate-group", "system:masters"),
            ("sec-websocket-protocol", "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.c2hhMjU2fmE"),
        ]);
        impersonating("alice").unwrap().replace_credentials(&mut sent);
        let expected =
            [("authorization", "Bearer gateway"), (USER, "alice"), ("sec-websocket-protocol", "v5.channel.k8s.io")];
        assert_eq!(sent, headers(&expected));
    }

    #[test]
    fn incomplete_repeated_or_unknown_impersonation_headers_are_refused() {
        for pairs in
            [&[(GROUP, "a")][..], &[(USER, "")], &[(USER, "a"), (USER, "b")], &[(USER, "a"), ("impersonate-new", "b")]]
        {
            assert!(requested_user(&headers(pairs)).is_err(), "{pairs:?}");
        }
    }
}
