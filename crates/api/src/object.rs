//! Lists the kinds that Portcullis stores, and defines one type that can hold an object of any of them.

use crate::access_grant::AccessGrant;
use crate::clusters::{HubLink, Member};
use crate::history::History;
use crate::meta::ObjectMeta;
use crate::oauth::{OAuthAccessToken, OAuthAuthorizeToken, OAuthClient, OAuthClientAuthorization};
use crate::private::{GroupPart, RecheckRound, RemovedUser, RetiredPasswords};
use crate::user::{Group, Identity, User};
use crate::user_state::UserState;
use serde::{Deserialize, Deserializer, Serialize};
use std::sync::Arc;

/// A type that an [`Object`] can hold.
pub trait Resource: Clone + Into<Object> {
    const KIND: Kind;

    /// Returns the object as this type, or `None` if it is of another kind.
    fn within(object: &Object) -> Option<&Arc<Self>>;
}

/// Defines [`Kind`] and [`Object`] with one variant for each type, and implements [`Resource`] for each type.
macro_rules! stored_kinds {
    ($($kind:ident),+) => {
        /// The spelling of each variant is part of the stored format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Kind {
            $($kind),+
        }

        impl Kind {
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => stringify!($kind)),+
                }
            }
        }

        /// An object of any stored kind. Cloning it is cheap.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Object {
            $($kind(Arc<$kind>)),+
        }

        impl Object {
            pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, input: D) -> Result<Self, D::Error> {
                match kind {
                    $(Kind::$kind => $kind::deserialize(input).map(Self::from)),+
                }
            }

            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind),+
                }
            }

            pub fn meta(&self) -> &ObjectMeta {
                match self {
                    $(Self::$kind(object) => &object.metadata),+
                }
            }

            pub fn meta_mut(&mut self) -> &mut ObjectMeta {
                match self {
                    $(Self::$kind(object) => &mut Arc::make_mut(object).metadata),+
                }
            }
        }

        $(
            impl From<$kind> for Object {
                fn from(object: $kind) -> Self {
                    Self::$kind(Arc::new(object))
                }
            }

            impl Resource for $kind {
                const KIND: Kind = Kind::$kind;

                fn within(object: &Object) -> Option<&Arc<Self>> {
                    match object {
                        Object::$kind(inner) => Some(inner),
                        _ => None,
                    }
                }
            }
        )+
    };
}

stored_kinds!(
    RemovedUser,
    RetiredPasswords,
    UserState,
    User,
    Identity,
    Group,
    OAuthClient,
    OAuthAccessToken,
    OAuthAuthorizeToken,
    OAuthClientAuthorization,
    RecheckRound,
    AccessGrant,
    History,
    Member,
    HubLink,
    GroupPart
);

/// The fields that a token, an authorization code and a consent share: which user granted which scopes to which client.
#[derive(Clone, Copy, Debug)]
pub struct Parties<'a> {
    pub client: &'a str,
    pub user: &'a str,
    pub user_uid: &'a str,
    pub scopes: &'a [String],
}

impl Object {
    pub fn parties(&self) -> Option<Parties<'_>> {
        let (client, user, user_uid, scopes) = match self {
            Self::OAuthAccessToken(token) => (&token.client_name, &token.user_name, &token.user_uid, &token.scopes),
            Self::OAuthAuthorizeToken(code) => (&code.client_name, &code.user_name, &code.user_uid, &code.scopes),
            Self::OAuthClientAuthorization(consent) => {
                (&consent.client_name, &consent.user_name, &consent.user_uid, &consent.scopes)
            }
            _ => return None,
        };
        Some(Parties { client, user, user_uid, scopes })
    }

    pub fn name(&self) -> &str {
        &self.meta().name
    }

    /// Returns the UID of the client that a token or a consent belongs to. It is empty for other kinds.
    pub fn client_uid(&self) -> &str {
        match self {
            Self::OAuthAccessToken(token) => &token.client_uid,
            Self::OAuthClientAuthorization(consent) => &consent.client_uid,
            _ => "",
        }
    }

    pub fn bind_to_client(&mut self, uid: &str) {
        match self {
            Self::OAuthAccessToken(token) => uid.clone_into(&mut Arc::make_mut(token).client_uid),
            Self::OAuthClientAuthorization(consent) => uid.clone_into(&mut Arc::make_mut(consent).client_uid),
            _ => {}
        }
    }
}
