//! The programs whose errors concern login, even when no rule knows them.

use crate::pattern::pattern;
use crate::reporter::Reporter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(crate) enum Program {
    Client,
    OAuthServer,
    Dex,
    AuthenticationOperator,
    OAuthApiServer,
    KubeApiServer,
    Console,
    Ingress,
    HostedControlPlane,
}

impl Program {
    pub fn of_reporter(reporter: Reporter) -> Option<Self> {
        Some(match reporter {
            Reporter::Authentication => Self::AuthenticationOperator,
            Reporter::OAuthServer => Self::OAuthServer,
            Reporter::Dex => Self::Dex,
            Reporter::KubeApiServer => Self::KubeApiServer,
            Reporter::Console => Self::Console,
            Reporter::Ingress => Self::Ingress,
            Reporter::Client => Self::Client,
            _ => return None,
        })
    }

    /// Returns the program whose output `oc` or `kubectl` prints when it has these arguments.
    pub fn of_command(arguments: &str) -> Option<Self> {
        if pattern!(r"^(oidc-)?login\b").is_match(arguments) {
            return Some(Self::Client);
        }
        let pods = [
            ("authentication-operator", Self::AuthenticationOperator),
            ("oauth-apiserver", Self::OAuthApiServer),
            ("oauth-openshift", Self::OAuthServer),
            ("openshift-authentication", Self::OAuthServer),
            ("kube-apiserver", Self::KubeApiServer),
            ("console", Self::Console),
            ("ingress", Self::Ingress),
            (" dex", Self::Dex),
            ("/dex", Self::Dex),
        ];
        let (_, program) = pods.into_iter().find(|(name, _)| arguments.contains(name))?;
        arguments.contains("logs ").then_some(program)
    }

    /// Whether every error of this program concerns login. Of the others' errors, only those that mention it do.
    pub fn serves_only_login(self) -> bool {
        matches!(self, Self::OAuthServer | Self::Dex | Self::AuthenticationOperator)
    }

    /// Whether the program tries again by itself, so that it soon repeats an error that lasts.
    pub fn retries(self) -> bool {
        matches!(self, Self::AuthenticationOperator | Self::OAuthApiServer | Self::Ingress)
    }

    /// The name for the report. The remedy that says where to look next is called `unrecognised-by-` and this.
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::OAuthServer => "oauth-server",
            Self::Dex => "dex",
            Self::AuthenticationOperator => "authentication-operator",
            Self::OAuthApiServer => "oauth-apiserver",
            Self::KubeApiServer => "kube-apiserver",
            Self::Console => "console",
            Self::Ingress => "ingress",
            Self::HostedControlPlane => "hosted-control-plane",
        }
    }
}
