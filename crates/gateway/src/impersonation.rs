//! Where kube-apiserver knows nothing of our tokens, the gateway sends requests under its own account, as the caller.
//!
//! That account can do nothing but impersonate, and its token enters a request only inside an [`Identity`], which always
//! names a user. kube-apiserver then checks the gateway's right to impersonate and never the caller's, and it ignores
//! scopes. So both are checked here.

use super::attributes;
use super::tokens::WEBSOCKET_BEARER;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::request::Parts;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use portcullis_api::names;
use portcullis_api::well_known::SCOPE_REFUSAL;
use portcullis_identity::audit::{Decision, Event, Facts, Reason};
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::Replica;
use portcullis_replica::Status;
use portcullis_replica::authn::AUTHENTICATED_GROUP;
use portcullis_replica::authz::allows;
use portcullis_replica::{scopes, source_address};
use serde_json::{Value, json};

const PREFIX: &str = "impersonate-";
const USER: &str = "impersonate-user";
const UID: &str = "impersonate-uid";
const GROUP: &str = "impersonate-group";
const EXTRA: &str = "impersonate-extra-";
/// kube-apiserver's audit log would otherwise show only the gateway and the target of an `--as`.
const REAL_USER: &str = "portcullis.dev/real-user";
/// Each costs a review.
const MAX_IMPERSONATED_PARTS: usize = 64;

pub(super) struct Identity(HeaderMap);

impl Identity {
    fn new(credential: &HeaderValue, user: &UserInfo) -> Option<Self> {
        let mut headers = HeaderMap::from_iter([(header::AUTHORIZATION, credential.clone())]);
        let mut add = |name: &str, value: &str| {
            // Go trims a header, and reads an empty user as no impersonation at all.
            (!value.is_empty() && value.trim() == value).then_some(())?;
            headers.try_append(HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?).ok()
        };
        add(USER, &user.username)?;
        if !user.uid.is_empty() {
            add(UID, &user.uid)?;
        }
        user.groups.iter().try_for_each(|group| add(GROUP, group).map(drop))?;
        for (key, values) in &user.extra {
            let name = format!("{EXTRA}{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
            values.iter().try_for_each(|value| add(&name, value).map(drop))?;
        }
        Some(Self(headers))
    }

    pub fn replace_that_in(self, headers: &mut HeaderMap) {
        for name in headers.keys().filter(|name| name.as_str().starts_with(PREFIX)).cloned().collect::<Vec<_>>() {
            headers.remove(name);
        }
        let offered =
            headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|value| value.to_str().ok());
        let protocols =
            offered.flat_map(|value| value.split(',')).filter(|protocol| !protocol.contains(WEBSOCKET_BEARER));
        let kept = protocols.map(str::trim).collect::<Vec<_>>().join(", ");
        headers.remove(header::SEC_WEBSOCKET_PROTOCOL);
        headers.extend(
            HeaderValue::try_from(kept)
                .ok()
                .filter(|kept| !kept.is_empty())
                .map(|kept| (header::SEC_WEBSOCKET_PROTOCOL, kept)),
        );
        headers.extend(self.0);
    }
}

/// As whom to send this request of `caller`'s, if it may be sent at all.
pub(super) async fn identity(
    replica: &Replica,
    credential: &HeaderValue,
    mut caller: UserInfo,
    request: &Parts,
) -> Result<Identity, Status> {
    caller.groups.push(AUTHENTICATED_GROUP.to_owned());
    let user = match wanted(&request.headers)? {
        Some(target) => assume(replica, &caller, target, request).await?,
        None => {
            require_scope(replica, &caller, request).await?;
            caller
        }
    };
    Identity::new(credential, &user).ok_or_else(|| Status::bad_request("this identity cannot be carried in headers"))
}

async fn require_scope(replica: &Replica, caller: &UserInfo, request: &Parts) -> Result<(), Status> {
    let Some(held) = caller.restricting_scopes() else { return Ok(()) };
    let refuse = |reading: &scopes::Attributes| {
        let facts = Facts {
            user: &caller.username,
            scopes: held,
            source: source_address(&request.extensions),
            ..Facts::default()
        };
        scopes::audit_refusal(replica, reading, facts);
        let user = &caller.username;
        let held = held.join(" ");
        Err(Status::forbidden(format!("forbidden: User {user:?} cannot do this: {SCOPE_REFUSAL}: {held}")))
    };
    let readings = attributes::readings(&request.method, &request.uri);
    if readings.is_empty() {
        return refuse(&attributes::for_path(&request.method, request.uri.path()));
    }
    for reading in &readings {
        if !scopes::cover(replica, held, reading).await? {
            return refuse(reading);
        }
    }
    Ok(())
}

/// What the caller's own `--as` asks for.
fn wanted(headers: &HeaderMap) -> Result<Option<UserInfo>, Status> {
    let asked: Vec<_> = headers.iter().filter(|(name, _)| name.as_str().starts_with(PREFIX)).collect();
    if asked.len() > MAX_IMPERSONATED_PARTS {
        return Err(Status::bad_request(format!("at most {MAX_IMPERSONATED_PARTS} Impersonate headers may be sent")));
    }
    let mut target = UserInfo::default();
    for (name, value) in &asked {
        let value = String::from_utf8(value.as_bytes().to_vec())
            .map_err(|_| Status::bad_request(format!("{name} must be UTF-8")))?;
        let key = name.as_str().strip_prefix(EXTRA).and_then(|key| percent_decode_str(key).decode_utf8().ok());
        match (name.as_str(), key.filter(|key| !key.is_empty())) {
            (USER, _) if target.username.is_empty() => target.username = value,
            (UID, _) if target.uid.is_empty() => target.uid = value,
            (GROUP, _) => target.groups.push(value),
            (_, Some(key)) => target.extra.entry(key.into_owned()).or_default().push(value),
            _ => return Err(Status::bad_request(format!("{name} is repeated, or is not an Impersonate header"))),
        }
    }
    match (asked.is_empty(), target.username.is_empty()) {
        (true, _) => Ok(None),
        (false, true) => {
            Err(Status::bad_request("impersonating a group, a UID or extra fields needs Impersonate-User"))
        }
        (false, false) => Ok(Some(target)),
    }
}

/// The questions that kube-apiserver would ask, had the caller come to it directly.
fn questions(target: &UserInfo) -> Vec<Value> {
    const AUTHENTICATION: &str = "authentication.k8s.io";
    let user = match names::service_account(&target.username) {
        Some((namespace, name)) => json!({"resource": "serviceaccounts", "namespace": namespace, "name": name}),
        None => json!({"resource": "users", "name": target.username}),
    };
    let groups = target.groups.iter().map(|group| json!({"resource": "groups", "name": group}));
    let uid =
        (!target.uid.is_empty()).then(|| json!({"group": AUTHENTICATION, "resource": "uids", "name": target.uid}));
    let extras = target.extra.iter().flat_map(|(key, values)| {
        values.iter().map(
            move |value| json!({"group": AUTHENTICATION, "resource": "userextras", "subresource": key, "name": value}),
        )
    });
    [user].into_iter().chain(groups).chain(uid).chain(extras).collect()
}

async fn assume(
    replica: &Replica,
    caller: &UserInfo,
    mut target: UserInfo,
    request: &Parts,
) -> Result<UserInfo, Status> {
    let source = source_address(&request.extensions);
    let facts = Facts { user: &caller.username, impersonated_user: &target.username, source, ..Facts::default() };
    for mut question in questions(&target) {
        json_patch::merge(&mut question, &json!({"verb": "impersonate", "version": "v1"}));
        if !allows(replica, caller, json!({"resourceAttributes": question})).await? {
            replica.core.audit(Event::Impersonation, Decision::Deny(Reason::Forbidden), facts);
            let [resource, name] = ["resource", "name"].map(|field| question.get(field).cloned().unwrap_or_default());
            return Err(Status::forbidden(format!(
                "{name} is forbidden: User {:?} cannot impersonate resource {resource}",
                caller.username
            )));
        }
    }
    replica.core.audit(Event::Impersonation, Decision::Allow, facts);
    target.extra.insert(REAL_USER.to_owned(), vec![caller.username.clone()]);
    Ok(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs.iter().map(|&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))).collect()
    }

    #[test]
    fn no_identity_is_made_without_a_user_that_survives_the_trip() {
        let credential = HeaderValue::from_static("Bearer gateway");
        for name in ["", " ", "admin ", "a\nb"] {
            assert!(
                Identity::new(&credential, &UserInfo { username: name.into(), ..UserInfo::default() }).is_none(),
                "{name:?}"
            );
        }
    }

    #[test]
    fn nothing_of_the_callers_own_credentials_or_claims_is_passed_on() {
        let mut sent = headers(&[
            ("authorization", "Bearer sha256~a"),
            ("authorization", "Bearer sha256~a"),
            ("impersonate-group", "system:masters"),
            ("sec-websocket-protocol", "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.c2hhMjU2fmE"),
        ]);
        let alice = UserInfo { username: "alice".into(), ..UserInfo::default() };
        Identity::new(&HeaderValue::from_static("Bearer gateway"), &alice).unwrap().replace_that_in(&mut sent);
        let expected =
            [("authorization", "Bearer gateway"), (USER, "alice"), ("sec-websocket-protocol", "v5.channel.k8s.io")];
        assert_eq!(sent, headers(&expected));
    }

    #[test]
    fn every_part_of_an_impersonation_is_asked_about_and_a_muddled_one_is_refused() {
        let parts =
            [(USER, "system:serviceaccount:web:bot"), (GROUP, "a"), (UID, "1"), ("impersonate-extra-x%2fy", "z")];
        let asked = questions(&wanted(&headers(&parts)).unwrap().unwrap());
        assert_eq!(
            asked.iter().map(|it| it["resource"].clone()).collect::<Value>(),
            json!(["serviceaccounts", "groups", "uids", "userextras"])
        );
        assert_eq!((&asked[0]["namespace"], &asked[3]["subresource"]), (&json!("web"), &json!("x/y")));
        for muddle in
            [&[(GROUP, "a")][..], &[(USER, "")], &[(USER, "a"), (USER, "b")], &[(USER, "a"), ("impersonate-new", "b")]]
        {
            assert!(wanted(&headers(muddle)).is_err(), "{muddle:?}");
        }
    }
}
