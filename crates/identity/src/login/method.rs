//! The ways in which a person proves who they are.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// They sent a password in HTTP Basic, as `oc login` does.
    Basic,
    /// They typed a password on our login page.
    Form,
    /// They logged in at a provider's own pages.
    Redirect,
    /// A front proxy named them in a header.
    Header,
    /// An admin made a code for them through the API.
    Api,
    /// They hold a token.
    Token,
}

impl Method {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Basic => "basic",
            Self::Form => "form",
            Self::Redirect => "redirect",
            Self::Header => "header",
            Self::Api => "api",
            Self::Token => "token",
        }
    }
}
