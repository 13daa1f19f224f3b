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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_tokens_prove_only_their_own_text() {
        let plain = format!("sha256~{}", "a".repeat(43));
        let of_session = format!("{plain}.{}", "b".repeat(43));
        portcullis_fuzz::fuzz_text(5000, &[&plain, &of_session], "sha256~|.|a|~groups~", |text| {
            let presented = PresentedToken::parse(text)?;
            let is_of_session = matches!(presented.proof, Proof::SessionAccessToken(_));
            assert_eq!(presented.object_name.len(), plain.len());
            let hash = match presented.proof {
                Proof::Token => presented.object_name,
                Proof::SessionAccessToken(hash) => hash,
                Proof::Established => panic!("text alone establishes nothing"),
            };
            for genuine in [&plain, &of_session] {
                assert_eq!(object_name(genuine).unwrap() == hash, text == genuine);
            }
            Some(is_of_session)
        });
    }
}
