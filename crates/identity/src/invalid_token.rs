//! Why a token is not good.

use crate::provider::Ending;

/// kube-apiserver logs these messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidToken {
    #[error("token lookup failed")]
    Unknown,
    /// The token was ours once, as a refresh token for it shows.
    #[error("it was revoked, or has expired")]
    Revoked,
    #[error("token is expired")]
    Expired,
    #[error("token timed out")]
    TimedOut,
    #[error("the token's client no longer exists")]
    ClientGone,
    #[error("the token's user no longer exists")]
    UserGone,
    #[error("the token's Identity no longer leads to its user")]
    IdentityUnmapped,
    /// The token is kept, and works again if the provider comes back.
    #[error("the token's identity provider is not configured")]
    ProviderAbsent,
    #[error("the token's account has been removed")]
    AccountRemoved,
    #[error("the password that the token came from has been changed")]
    PasswordChanged,
    #[error("the token's user is disabled")]
    UserDisabled,
    #[error("all of the user's sessions have been ended")]
    SessionsEnded,
    #[error("the record that could say that the token has ended cannot be read")]
    StateUnreadable,
    /// The token is kept, and works again if the requirement is lifted.
    #[error("its login had no second factor, and one is now required")]
    FactorRequired,
    #[error("scoped tokens are refused until every API server is shown to enforce scopes")]
    ScopesUnenforced,
    #[error("the token was given to an application, and is not meant for the cluster")]
    NotForCluster,
    #[error("the cluster's built-in login is turned off")]
    StoodDown,
    #[error("the token that this one was made from has ended")]
    ParentEnded,
    #[error("the workload's rule has been removed or changed")]
    RuleRemoved,
    #[error("the workload's user name is a person's")]
    NameTaken,
    #[error("this cluster is no longer a member of the hub that the token came from")]
    LinkEnded,
    #[error("the session has ended at the hub")]
    HubSessionEnded,
    /// The token is kept, and works again once the hub answers.
    #[error("this cluster has lost its hub, and refuses the hub's people until that is back")]
    HubLost,
    /// A review turns this into an outage, because the answer is on its way.
    #[error("the hub has not yet been asked about the token")]
    HubNotAsked,
}

impl From<Ending> for InvalidToken {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::ProviderAbsent => Self::ProviderAbsent,
            Ending::AccountRemoved => Self::AccountRemoved,
            Ending::PasswordChanged => Self::PasswordChanged,
            Ending::UserDisabled => Self::UserDisabled,
            Ending::SessionsEnded => Self::SessionsEnded,
            Ending::StateUnreadable => Self::StateUnreadable,
        }
    }
}
