//! The served resources. Routing, discovery, OpenAPI and errors all read this one table.

use http::{Method, StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{StatusCause, StatusDetails};
use portcullis_api::oauth::{OAuthAccessToken, OAuthAuthorizeToken, OAuthClient, OAuthClientAuthorization};
use portcullis_api::user::{Group, Identity, User, UserIdentityMapping};
use portcullis_api::validate::FieldError;
use portcullis_api::well_known::{OAUTH_API, USER_API};
use portcullis_api::{Kind, schema};
use portcullis_replica::Status;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Create,
    Delete,
    DeleteCollection,
    Get,
    List,
    Patch,
    Update,
    Watch,
}

impl Verb {
    pub fn of(method: &Method, has_name: bool, is_watch: bool) -> Option<Self> {
        match (method.as_str(), has_name) {
            ("GET", _) if is_watch => Some(Self::Watch),
            ("GET", true) => Some(Self::Get),
            ("GET", false) => Some(Self::List),
            ("POST", false) => Some(Self::Create),
            ("PUT", true) => Some(Self::Update),
            ("PATCH", true) => Some(Self::Patch),
            ("DELETE", true) => Some(Self::Delete),
            ("DELETE", false) => Some(Self::DeleteCollection),
            _ => None,
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }
}

/// Where a resource's objects come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backing {
    Stored(Kind),
    /// The caller's own access tokens.
    OwnTokens,
    /// UserIdentityMappings are computed from Identities and Users.
    Mappings,
    /// TokenReviews are answered by the token webhook, and never stored.
    TokenReviews,
}

pub(crate) struct ApiResource {
    pub group: &'static str,
    pub plural: &'static str,
    pub kind: &'static str,
    pub backing: Backing,
    pub verbs: &'static [Verb],
    /// The fields that a field selector may use, besides `metadata.name`.
    pub selectable_fields: &'static [&'static str],
    pub schema: fn() -> Value,
}

const ALL_VERBS: &[Verb] = &[
    Verb::Create,
    Verb::Delete,
    Verb::DeleteCollection,
    Verb::Get,
    Verb::List,
    Verb::Patch,
    Verb::Update,
    Verb::Watch,
];
const GRANT_FIELDS: &[&str] = &["clientName", "userName", "userUID"];

const fn stored(group: &'static str, plural: &'static str, kind: Kind, schema: fn() -> Value) -> ApiResource {
    ApiResource {
        group,
        plural,
        kind: kind.name(),
        backing: Backing::Stored(kind),
        verbs: ALL_VERBS,
        selectable_fields: &[],
        schema,
    }
}

pub(crate) static USERS: ApiResource = stored(USER_API, "users", Kind::User, schema::of::<User>);

pub(crate) static TOKEN_REVIEWS: ApiResource = ApiResource {
    group: OAUTH_API,
    plural: "tokenreviews",
    kind: "TokenReview",
    backing: Backing::TokenReviews,
    verbs: &[Verb::Create],
    selectable_fields: &[],
    schema: || json!({"type": "object", "description": "Takes and returns an authentication.k8s.io/v1 TokenReview."}),
};

pub(crate) static RESOURCES: [&ApiResource; 10] = [
    &stored(USER_API, "groups", Kind::Group, schema::of::<Group>),
    &ApiResource {
        selectable_fields: &["providerName", "providerUserName", "user.name", "user.uid"],
        ..stored(USER_API, "identities", Kind::Identity, schema::of::<Identity>)
    },
    &ApiResource {
        group: USER_API,
        plural: "useridentitymappings",
        kind: "UserIdentityMapping",
        backing: Backing::Mappings,
        verbs: &[Verb::Create, Verb::Delete, Verb::Get, Verb::Patch, Verb::Update],
        selectable_fields: &[],
        schema: schema::of::<UserIdentityMapping>,
    },
    &USERS,
    &ApiResource {
        selectable_fields: &["authorizeToken", "clientName", "userName", "userUID"],
        ..stored(OAUTH_API, "oauthaccesstokens", Kind::OAuthAccessToken, schema::of::<OAuthAccessToken>)
    },
    &ApiResource {
        selectable_fields: GRANT_FIELDS,
        ..stored(OAUTH_API, "oauthauthorizetokens", Kind::OAuthAuthorizeToken, schema::of::<OAuthAuthorizeToken>)
    },
    &ApiResource {
        selectable_fields: GRANT_FIELDS,
        ..stored(
            OAUTH_API,
            "oauthclientauthorizations",
            Kind::OAuthClientAuthorization,
            schema::of::<OAuthClientAuthorization>,
        )
    },
    &stored(OAUTH_API, "oauthclients", Kind::OAuthClient, schema::of::<OAuthClient>),
    &TOKEN_REVIEWS,
    &ApiResource {
        group: OAUTH_API,
        plural: "useroauthaccesstokens",
        kind: "UserOAuthAccessToken",
        backing: Backing::OwnTokens,
        verbs: &[Verb::Delete, Verb::Get, Verb::List, Verb::Watch],
        selectable_fields: &["clientName"],
        schema: schema::of::<OAuthAccessToken>,
    },
];

pub(crate) fn in_group(group: &str) -> impl Iterator<Item = &'static ApiResource> {
    RESOURCES.into_iter().filter(move |resource| resource.group == group)
}

/// The resource that a path addresses, and the object's name if it has one.
pub(crate) fn locate(path: &str) -> Option<(&'static ApiResource, String)> {
    let (group, rest) = path.strip_prefix("/apis/")?.split_once("/v1/")?;
    let (plural, name) = rest.split_once('/').unwrap_or((rest, ""));
    let name = percent_encoding::percent_decode_str(name).decode_utf8().ok().filter(|name| !name.contains('/'))?;
    let resource = in_group(group).find(|resource| resource.plural == plural)?;
    Some((resource, name.into_owned()))
}

impl ApiResource {
    pub fn api_version(&self) -> String {
        format!("{}/v1", self.group)
    }

    pub fn details(&self, name: &str) -> StatusDetails {
        StatusDetails {
            name: Some(name.to_owned()),
            group: Some(self.group.to_owned()),
            kind: Some(self.plural.to_owned()),
            ..StatusDetails::default()
        }
    }

    fn error_about(&self, code: StatusCode, reason: &'static str, name: &str, problem: &str) -> Status {
        Status::new(code, reason, format!("{}.{} {name:?} {problem}", self.plural, self.group))
            .with_details(self.details(name))
    }

    pub fn not_found(&self, name: &str) -> Status {
        self.error_about(StatusCode::NOT_FOUND, "NotFound", name, "not found")
    }

    pub fn already_exists(&self, name: &str) -> Status {
        self.error_about(StatusCode::CONFLICT, "AlreadyExists", name, "already exists")
    }

    pub fn conflict(&self, name: &str) -> Status {
        let problem = "cannot be changed: the object has been modified; apply your changes to the latest version";
        self.error_about(StatusCode::CONFLICT, "Conflict", name, problem)
    }

    pub fn invalid(&self, name: &str, errors: &[FieldError]) -> Status {
        let cause = |error: &FieldError| StatusCause {
            reason: Some("FieldValueInvalid".to_owned()),
            field: Some(error.field.clone()),
            message: Some(error.rule.to_owned()),
        };
        let causes = errors.iter().map(cause).collect();
        let details = StatusDetails { kind: Some(self.kind.to_owned()), causes: Some(causes), ..self.details(name) };
        let list = errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        let message = format!("{}.{} {name:?} is invalid: {list}", self.kind, self.group);
        Status::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message).with_details(details)
    }

    pub fn invalid_field(&self, name: &str, field: &str, rule: &'static str) -> Status {
        self.invalid(name, &[FieldError { field: field.to_owned(), rule }])
    }
}
