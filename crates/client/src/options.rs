//! The flags of `login`, `credential` and `logout`. These are public: add to them, and never change or remove one.

use crate::terminal::Output;
use clap::Args;
use portcullis_api::names::shell_word;
use portcullis_pki::trust_on_first_use::Fingerprint;
use std::path::PathBuf;

#[derive(Args)]
pub struct LoginOptions {
    /// The cluster's address. The issuer's or the console's will do [default: that of the current context]
    pub(super) url: Option<String>,
    /// Log in with a password, as this account
    #[arg(short, long, visible_alias = "username", value_name = "NAME", group = "flow")]
    pub(super) user: Option<String>,
    /// Read the password from standard input, as happens anyway when that is not a terminal
    #[arg(long, requires = "user", conflicts_with_all = ["device", "browser"])]
    password_stdin: bool,
    /// Log in with a code, in a browser on any device [default over SSH, or with no display]
    #[arg(long, group = "flow")]
    pub(super) device: bool,
    /// Log in with a browser on this machine [default otherwise]
    #[arg(long, group = "flow")]
    pub(super) browser: bool,
    /// The identity provider, if there are several
    #[arg(long, value_name = "NAME")]
    pub(super) provider: Option<String>,
    /// PEM certificates that verify the cluster
    #[arg(long, value_name = "FILE")]
    pub(super) certificate_authority: Option<PathBuf>,
    /// Trust the cluster's certificate authority if it has this fingerprint. Repeatable
    #[arg(long, value_name = "SHA256")]
    pub(super) ca_fingerprint: Vec<Fingerprint>,
    /// The kubeconfig to write to [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: Output,
}

#[derive(Args)]
pub struct PluginOptions {
    #[command(flatten)]
    pub(super) session: CredentialOptions,
    /// Print no token, and bring the certificate authorities of the session and of these kubeconfigs up to date
    #[arg(long, value_name = "FILE", num_args = 0.., hide = true)]
    pub(super) update_authorities: Option<Vec<PathBuf>>,
}

/// Names one session. Kubeconfigs hold these flags.
#[derive(Args, Clone, PartialEq)]
pub struct CredentialOptions {
    /// The cluster's address
    #[arg(long, value_name = "URL")]
    pub(super) server: String,
    /// The issuer of the session
    #[arg(long, value_name = "URL")]
    pub(super) issuer: String,
    /// The user's name in the cluster
    #[arg(long, value_name = "NAME")]
    pub(super) user: String,
    /// The name that was given to `login --user`, for the hint on how to log in again
    #[arg(long, value_name = "NAME")]
    pub(super) account: Option<String>,
}

#[derive(Args)]
pub struct LogoutOptions {
    /// End each of the kubeconfig's sessions at this cluster [default: the current context's session]
    #[arg(conflicts_with = "context")]
    pub(super) url: Option<String>,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The context whose session to end
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: Output,
}

const COMMAND: &str = "credential";

impl CredentialOptions {
    pub(super) fn arguments(&self) -> Vec<String> {
        let flags = [("server", &self.server), ("issuer", &self.issuer), ("user", &self.user)].into_iter();
        let flags = flags.chain(self.account.iter().map(|account| ("account", account)));
        [COMMAND.to_owned()].into_iter().chain(flags.map(|(flag, value)| format!("--{flag}={value}"))).collect()
    }

    /// `None` for another plugin's.
    pub(super) fn from_arguments(arguments: &[String]) -> Option<Self> {
        let (_, flags) = arguments.split_first().filter(|(command, _)| *command == COMMAND)?;
        let value = |prefix: &str| flags.iter().find_map(|flag| flag.strip_prefix(prefix)).map(str::to_owned);
        let (server, issuer, user) = (value("--server=")?, value("--issuer=")?, value("--user=")?);
        Some(Self { server, issuer, user, account: value("--account=") })
    }

    pub(super) fn login_line(&self) -> String {
        let account = self.account.as_ref().map(|account| format!(" --user={}", shell_word(account)));
        format!("portcullis login {}{}", shell_word(&self.server), account.unwrap_or_default())
    }
}
