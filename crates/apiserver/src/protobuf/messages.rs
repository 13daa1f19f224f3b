//! Which JSON field each protobuf field number stands for.

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    Bool,
    Integer,
    /// A message that wraps the seconds since the epoch. In JSON it is an RFC 3339 string.
    Time,
    /// A message that wraps JSON text.
    RawJson,
    /// A message that wraps a list of strings.
    TextList,
    Message(Message),
    Repeated(&'static Type),
    Map(&'static Type),
}

/// The number, the JSON name and the type of each field.
pub(super) type Message = &'static [(u32, &'static str, Type)];

use Type::{Bool, Integer, Map, RawJson, Repeated, Text, TextList, Time};

const REPEATED_TEXT: Type = Repeated(&Text);

const OWNER_REFERENCE: Message = &[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (5, "apiVersion", Text),
    (6, "controller", Bool),
    (7, "blockOwnerDeletion", Bool),
];
const MANAGED_FIELDS_ENTRY: Message = &[
    (1, "manager", Text),
    (2, "operation", Text),
    (3, "apiVersion", Text),
    (4, "time", Time),
    (6, "fieldsType", Text),
    (7, "fieldsV1", RawJson),
];
const OBJECT_META: Message = &[
    (1, "name", Text),
    (2, "generateName", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Map(&Text)),
    (12, "annotations", Map(&Text)),
    (13, "ownerReferences", Repeated(&Type::Message(OWNER_REFERENCE))),
    (14, "finalizers", REPEATED_TEXT),
    (17, "managedFields", Repeated(&Type::Message(MANAGED_FIELDS_ENTRY))),
];
const METADATA: (u32, &str, Type) = (1, "metadata", Type::Message(OBJECT_META));
const REFERENCE: Type =
    Type::Message(&[(1, "kind", Text), (3, "name", Text), (4, "uid", Text), (5, "apiVersion", Text)]);

const CLUSTER_ROLE_RESTRICTION: Message =
    &[(1, "roleNames", REPEATED_TEXT), (2, "namespaces", REPEATED_TEXT), (3, "allowEscalation", Bool)];
const RESTRICTION: Message =
    &[(1, "literals", REPEATED_TEXT), (2, "clusterRole", Type::Message(CLUSTER_ROLE_RESTRICTION))];
const CLIENT: Message = &[
    METADATA,
    (2, "secret", Text),
    (3, "additionalSecrets", REPEATED_TEXT),
    (4, "respondWithChallenges", Bool),
    (5, "redirectURIs", REPEATED_TEXT),
    (6, "grantMethod", Text),
    (7, "scopeRestrictions", Repeated(&Type::Message(RESTRICTION))),
    (8, "accessTokenMaxAgeSeconds", Integer),
    (9, "accessTokenInactivityTimeoutSeconds", Integer),
];
const TOKEN: Message = &[
    METADATA,
    (2, "clientName", Text),
    (3, "expiresIn", Integer),
    (4, "scopes", REPEATED_TEXT),
    (5, "redirectURI", Text),
    (6, "userName", Text),
    (7, "userUID", Text),
    (8, "authorizeToken", Text),
    (10, "inactivityTimeoutSeconds", Integer),
];
const CODE: Message = &[
    METADATA,
    (2, "clientName", Text),
    (3, "expiresIn", Integer),
    (4, "scopes", REPEATED_TEXT),
    (5, "redirectURI", Text),
    (6, "state", Text),
    (7, "userName", Text),
    (8, "userUID", Text),
    (9, "codeChallenge", Text),
    (10, "codeChallengeMethod", Text),
];
const CONSENT: Message =
    &[METADATA, (2, "clientName", Text), (3, "userName", Text), (4, "userUID", Text), (5, "scopes", REPEATED_TEXT)];
const IDENTITY: Message = &[
    METADATA,
    (2, "providerName", Text),
    (3, "providerUserName", Text),
    (4, "user", REFERENCE),
    (5, "extra", Map(&Text)),
];

const USER_INFO: Message =
    &[(1, "username", Text), (2, "uid", Text), (3, "groups", REPEATED_TEXT), (4, "extra", Map(&TextList))];
const TOKEN_REVIEW_STATUS: Message = &[
    (1, "authenticated", Bool),
    (2, "user", Type::Message(USER_INFO)),
    (3, "error", Text),
    (4, "audiences", REPEATED_TEXT),
];
const TOKEN_REVIEW: Message = &[
    METADATA,
    (2, "spec", Type::Message(&[(1, "token", Text), (2, "audiences", REPEATED_TEXT)])),
    (3, "status", Type::Message(TOKEN_REVIEW_STATUS)),
];

pub(super) const LIST_META: Type = Type::Message(&[(2, "resourceVersion", Text), (3, "continue", Text)]);
const CAUSE: Message = &[(1, "reason", Text), (2, "message", Text), (3, "field", Text)];
const DETAILS: Message =
    &[(1, "name", Text), (2, "group", Text), (3, "kind", Text), (4, "causes", Repeated(&Type::Message(CAUSE)))];
const STATUS: Message = &[
    (1, "metadata", LIST_META),
    (2, "status", Text),
    (3, "message", Text),
    (4, "reason", Text),
    (5, "details", Type::Message(DETAILS)),
    (6, "code", Integer),
];
const DELETE_OPTIONS: Message = &[
    (2, "preconditions", Type::Message(&[(1, "uid", Text), (2, "resourceVersion", Text)])),
    (5, "dryRun", REPEATED_TEXT),
];

pub(super) fn of_kind(kind: &str) -> Option<Message> {
    Some(match kind {
        "User" => &[METADATA, (2, "fullName", Text), (3, "identities", REPEATED_TEXT), (4, "groups", REPEATED_TEXT)],
        "Identity" => IDENTITY,
        "Group" => &[METADATA, (2, "users", TextList)],
        "UserIdentityMapping" => &[METADATA, (2, "identity", REFERENCE), (3, "user", REFERENCE)],
        "OAuthClient" => CLIENT,
        "OAuthAccessToken" | "UserOAuthAccessToken" => TOKEN,
        "OAuthAuthorizeToken" => CODE,
        "OAuthClientAuthorization" => CONSENT,
        "TokenReview" => TOKEN_REVIEW,
        "PartialObjectMetadata" => &[METADATA],
        "Status" => STATUS,
        "DeleteOptions" => DELETE_OPTIONS,
        _ => return None,
    })
}
