//! Which JSON field each protobuf field number stands for.

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    Flag,
    Integer,
    /// Seconds since the epoch, in a message. RFC 3339 in JSON.
    Time,
    /// JSON text, in a message.
    RawJson,
    /// A list of text, in a message.
    Names,
    Message(Message),
    Repeated(&'static Type),
    Map(&'static Type),
}

pub(super) type Message = &'static [(u32, &'static str, Type)];

use Type::{Flag, Integer, Map, Names, RawJson, Repeated, Text, Time};

const TEXTS: Type = Repeated(&Text);

const OWNER: Message = &[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (5, "apiVersion", Text),
    (6, "controller", Flag),
    (7, "blockOwnerDeletion", Flag),
];
const MANAGER: Message = &[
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
    (13, "ownerReferences", Repeated(&Type::Message(OWNER))),
    (14, "finalizers", TEXTS),
    (17, "managedFields", Repeated(&Type::Message(MANAGER))),
];
const METADATA: (u32, &str, Type) = (1, "metadata", Type::Message(OBJECT_META));
const REFERENCE: Type =
    Type::Message(&[(1, "kind", Text), (3, "name", Text), (4, "uid", Text), (5, "apiVersion", Text)]);

const ROLES: Message = &[(1, "roleNames", TEXTS), (2, "namespaces", TEXTS), (3, "allowEscalation", Flag)];
const RESTRICTION: Message = &[(1, "literals", TEXTS), (2, "clusterRole", Type::Message(ROLES))];
const CLIENT: Message = &[
    METADATA,
    (2, "secret", Text),
    (3, "additionalSecrets", TEXTS),
    (4, "respondWithChallenges", Flag),
    (5, "redirectURIs", TEXTS),
    (6, "grantMethod", Text),
    (7, "scopeRestrictions", Repeated(&Type::Message(RESTRICTION))),
    (8, "accessTokenMaxAgeSeconds", Integer),
    (9, "accessTokenInactivityTimeoutSeconds", Integer),
];
const TOKEN: Message = &[
    METADATA,
    (2, "clientName", Text),
    (3, "expiresIn", Integer),
    (4, "scopes", TEXTS),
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
    (4, "scopes", TEXTS),
    (5, "redirectURI", Text),
    (6, "state", Text),
    (7, "userName", Text),
    (8, "userUID", Text),
    (9, "codeChallenge", Text),
    (10, "codeChallengeMethod", Text),
];
const CONSENT: Message =
    &[METADATA, (2, "clientName", Text), (3, "userName", Text), (4, "userUID", Text), (5, "scopes", TEXTS)];
const IDENTITY: Message = &[
    METADATA,
    (2, "providerName", Text),
    (3, "providerUserName", Text),
    (4, "user", REFERENCE),
    (5, "extra", Map(&Text)),
];

const USER_INFO: Message = &[(1, "username", Text), (2, "uid", Text), (3, "groups", TEXTS), (4, "extra", Map(&Names))];
const VERDICT: Message =
    &[(1, "authenticated", Flag), (2, "user", Type::Message(USER_INFO)), (3, "error", Text), (4, "audiences", TEXTS)];
const TOKEN_REVIEW: Message = &[
    METADATA,
    (2, "spec", Type::Message(&[(1, "token", Text), (2, "audiences", TEXTS)])),
    (3, "status", Type::Message(VERDICT)),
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
const DELETE_OPTIONS: Message =
    &[(2, "preconditions", Type::Message(&[(1, "uid", Text), (2, "resourceVersion", Text)])), (5, "dryRun", TEXTS)];

pub(super) fn of_kind(kind: &str) -> Option<Message> {
    Some(match kind {
        "User" => &[METADATA, (2, "fullName", Text), (3, "identities", TEXTS), (4, "groups", TEXTS)],
        "Identity" => IDENTITY,
        "Group" => &[METADATA, (2, "users", Names)],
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
