//! From the text of a token to the record that stands for it.

use portcullis_pki::token::{object_name, session_of};

#[derive(Clone, Debug)]
pub struct PresentedToken {
    /// The name of the OAuthAccessToken.
    pub object_name: String,
    pub(super) proof: Proof,
}

/// How the caller shows that the object is theirs.
#[derive(Clone, Debug)]
pub(super) enum Proof {
    /// They hold the token that the object is named after.
    Token,
    /// They hold an access token with this hash, which must be one of the session's current ones.
    SessionAccessToken(String),
    /// They showed it earlier, or in another way.
    Established,
}

impl PresentedToken {
    /// Returns `None` if the token is not in our form.
    pub fn parse(token: &str) -> Option<Self> {
        let hash = object_name(token)?;
        Some(match session_of(token) {
            Some(session) => Self { object_name: session.to_owned(), proof: Proof::SessionAccessToken(hash) },
            None => Self { object_name: hash, proof: Proof::Token },
        })
    }

    /// This is for an open stream or a refresh token, which outlast any one access token of their session.
    pub(crate) fn established(object_name: &str) -> Self {
        Self { object_name: object_name.to_owned(), proof: Proof::Established }
    }
}
