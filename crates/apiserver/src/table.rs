//! The columns of `oc get`.

use crate::catalog::{ApiResource, Backing};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::Kind;
use serde_json::{Value, json};

/// A heading, and how its cell is read from an object in its public form, and from the current time.
type Column = (&'static str, fn(&Value, Timestamp) -> String);

const NAME: Column = ("Name", |object, _| text(object, "/metadata/name"));
const USER: Column = ("User Name", |object, _| text(object, "/userName"));
const CLIENT: Column = ("Client Name", |object, _| text(object, "/clientName"));
const CREATED: Column = ("Created", age);
const EXPIRES: Column = ("Expires", |object, _| expiry(object));
const REDIRECT: Column = ("Redirect URI", |object, _| text(object, "/redirectURI"));
const SCOPES: Column = ("Scopes", |object, _| joined(object, "/scopes", ","));

fn columns_of(resource: &ApiResource) -> &'static [Column] {
    match resource.backing {
        Backing::Stored(Kind::User) => &[
            NAME,
            ("UID", |user, _| text(user, "/metadata/uid")),
            ("Full Name", |user, _| text(user, "/fullName")),
            ("Identities", |user, _| joined(user, "/identities", ", ")),
        ],
        Backing::Stored(Kind::Identity) => &[
            NAME,
            ("IDP Name", |identity, _| text(identity, "/providerName")),
            ("IDP User Name", |identity, _| text(identity, "/providerUserName")),
            ("User Name", |identity, _| text(identity, "/user/name")),
            ("User UID", |identity, _| text(identity, "/user/uid")),
        ],
        Backing::Stored(Kind::Group) => &[NAME, ("Users", |group, _| joined(group, "/users", ", "))],
        Backing::Stored(Kind::OAuthClient) => &[
            NAME,
            ("Secret", |object, _| secret_presence(object)),
            ("WWW-Challenge", |client, _| {
                client.get("respondWithChallenges").is_some_and(|set| set == true).to_string()
            }),
            ("Token-Max-Age", |object, _| max_age(object)),
            ("Redirect URIs", |client, _| joined(client, "/redirectURIs", ",")),
        ],
        Backing::Stored(Kind::OAuthAccessToken | Kind::OAuthAuthorizeToken) => {
            &[NAME, USER, CLIENT, CREATED, EXPIRES, REDIRECT, SCOPES]
        }
        Backing::Stored(Kind::OAuthClientAuthorization) => &[NAME, USER, CLIENT, SCOPES],
        Backing::OwnTokens => &[NAME, CLIENT, CREATED, EXPIRES, REDIRECT, SCOPES],
        Backing::Stored(_) | Backing::Mappings | Backing::TokenReviews => &[NAME, ("Age", age)],
    }
}

pub(crate) fn columns(resource: &ApiResource) -> Vec<Value> {
    let define = |&(name, _): &Column| {
        let format = if name == NAME.0 { "name" } else { "" };
        json!({"name": name, "type": "string", "format": format, "description": "", "priority": 0})
    };
    columns_of(resource).iter().map(define).collect()
}

/// Control characters are replaced, since cells go to a terminal.
pub(crate) fn cells(resource: &ApiResource, object: &Value, now: Timestamp) -> Vec<String> {
    columns_of(resource).iter().map(|(_, read)| read(object, now).replace(char::is_control, "\u{fffd}")).collect()
}

fn text(object: &Value, pointer: &str) -> String {
    portcullis_api::json::text_at(object, pointer).to_owned()
}

fn joined(object: &Value, pointer: &str, separator: &str) -> String {
    let items = object.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).collect::<Vec<_>>().join(separator)
}

/// OpenShift prints the secret itself in this column. We show only whether there is one.
fn secret_presence(client: &Value) -> String {
    let has_any = !text(client, "/secret").is_empty() || !joined(client, "/additionalSecrets", "").is_empty();
    if has_any { "<hidden>" } else { "" }.to_owned()
}

fn max_age(client: &Value) -> String {
    match client.get("accessTokenMaxAgeSeconds").and_then(Value::as_i64) {
        None => "default".to_owned(),
        Some(0) => "unexpiring".to_owned(),
        Some(seconds @ ..60) => format!("{seconds}s"),
        Some(seconds @ ..3600) => format!("{}m{}s", seconds / 60, seconds % 60),
        Some(seconds) => format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

fn created(object: &Value) -> Option<Timestamp> {
    text(object, "/metadata/creationTimestamp").parse().ok()
}

fn age(object: &Value, now: Timestamp) -> String {
    match created(object).map(|created| (now.as_second() - created.as_second()).max(0)) {
        None => "<unknown>".to_owned(),
        Some(seconds @ ..120) => format!("{seconds}s"),
        Some(seconds @ ..10_800) => format!("{}m", seconds / 60),
        Some(seconds @ ..172_800) => format!("{}h", seconds / 3600),
        Some(seconds) => format!("{}d", seconds / 86_400),
    }
}

fn expiry(token: &Value) -> String {
    let seconds = token.get("expiresIn").and_then(Value::as_i64).filter(|&seconds| seconds > 0);
    let end = created(token)
        .zip(seconds)
        .and_then(|(created, seconds)| created.checked_add(SignedDuration::from_secs(seconds)).ok());
    end.map_or_else(|| "never".to_owned(), |end| end.strftime("%Y-%m-%d %H:%M:%S +0000 UTC").to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(plural: &str, object: Value) -> Vec<String> {
        cells(
            crate::catalog::RESOURCES.iter().find(|resource| resource.plural == plural).unwrap(),
            &object,
            Timestamp::UNIX_EPOCH,
        )
    }

    #[test]
    fn cells_hold_no_secret_and_no_terminal_escape() {
        let client = json!({"metadata": {"name": "app"}, "secret": "s3", "accessTokenMaxAgeSeconds": 5400, "redirectURIs": ["a", "b"]});
        assert_eq!(row("oauthclients", client), ["app", "<hidden>", "false", "1h30m0s", "a,b"]);
        assert_eq!(row("users", json!({"fullName": "\u{1b}[2J"}))[2], "\u{fffd}[2J");
    }

    #[test]
    fn expiry_is_spelled_as_openshift_does() {
        let token =
            |seconds: i64| json!({"metadata": {"creationTimestamp": "2026-12-25T11:56:31Z"}, "expiresIn": seconds});
        assert_eq!(expiry(&token(86_400)), "2026-12-26 11:56:31 +0000 UTC");
        assert_eq!([expiry(&token(0)), expiry(&token(i64::MAX))], ["never", "never"]);
    }
}
