//! The ways in which a person proves who they are.

use serde::{Deserialize, Serialize};

/// The spelling of each variant is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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
    /// They gave a code from an authenticator app.
    Totp,
    /// They used a passkey, and unlocked it.
    Passkey,
    /// They gave a recovery code.
    Recovery,
    /// They approved a code that another device showed.
    Device,
}

impl Method {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_factor(self) -> bool {
        matches!(self, Self::Totp | Self::Passkey | Self::Recovery)
    }
}

pub fn includes_factor(methods: &[Method]) -> bool {
    methods.iter().any(|method| method.is_factor())
}

/// The claim `amr`, in the values of RFC 8176. How a person logged in at a provider or a proxy is not known here.
pub fn amr(methods: &[Method]) -> Vec<String> {
    let value_of = |method: &Method| match method {
        Method::Basic | Method::Form => Some("pwd"),
        Method::Totp | Method::Recovery => Some("otp"),
        // Without attestation, nobody can tell whether a passkey is held in hardware.
        Method::Passkey => Some("swk"),
        Method::Redirect | Method::Header | Method::Api | Method::Token | Method::Device => None,
    };
    methods.iter().filter_map(value_of).chain(includes_factor(methods).then_some("mfa")).map(str::to_owned).collect()
}
