//! What ties a user entry in a kubeconfig to a session in the cache.

use crate::program::command_name;
use clap::Args;
use portcullis_api::names::shell_word;

const SUBCOMMAND: &str = "credential";

/// Names one session. `login` writes these into the kubeconfig, as the flags of `credential`.
#[derive(Args, Clone, PartialEq)]
pub(crate) struct SessionKey {
    /// The cluster's address
    #[arg(long, value_name = "URL")]
    pub server: String,
    /// The issuer of the session
    #[arg(long, value_name = "URL")]
    pub issuer: String,
    /// The user's name in the cluster
    #[arg(long, value_name = "NAME")]
    pub user: String,
    /// The name that was given to `login --user`, for the hint on how to log in again
    #[arg(long, value_name = "NAME")]
    pub account: Option<String>,
    /// The cluster's name, if it is a member and the session is at its hub
    #[arg(long, value_name = "NAME")]
    pub member: Option<String>,
    /// The folder in which `login` left the session
    #[arg(long = "session-folder", value_name = "FOLDER")]
    pub folder: Option<String>,
}

impl SessionKey {
    /// Returns the arguments with which kubectl runs this program.
    pub fn to_arguments(&self) -> Vec<String> {
        let mut arguments = vec![
            SUBCOMMAND.to_owned(),
            format!("--server={}", self.server),
            format!("--issuer={}", self.issuer),
            format!("--user={}", self.user),
        ];
        if let Some(account) = &self.account {
            arguments.push(format!("--account={account}"));
        }
        if let Some(member) = &self.member {
            arguments.push(format!("--member={member}"));
        }
        if let Some(folder) = &self.folder {
            arguments.push(format!("--session-folder={folder}"));
        }
        arguments
    }

    /// Returns `None` if these are the arguments of some other exec plugin.
    pub fn from_arguments(arguments: &[String]) -> Option<Self> {
        let (subcommand, flags) = arguments.split_first()?;
        if subcommand != SUBCOMMAND {
            return None;
        }
        let value = |prefix: &str| flags.iter().find_map(|flag| flag.strip_prefix(prefix)).map(str::to_owned);
        Some(Self {
            server: value("--server=")?,
            issuer: value("--issuer=")?,
            user: value("--user=")?,
            account: value("--account="),
            member: value("--member="),
            folder: value("--session-folder="),
        })
    }

    /// The address at which the person logs in. For a member, that is its hub's.
    pub fn login_address(&self) -> &str {
        if self.member.is_some() { &self.issuer } else { &self.server }
    }

    /// Whether both are for one person at one cluster. A member's own account is not its hub's person of that name.
    pub fn is_same_login(&self, other: &Self) -> bool {
        self.server == other.server && self.user == other.user && self.member.is_some() == other.member.is_some()
    }

    /// Returns the command that logs this person in again.
    pub fn login_command(&self) -> String {
        let program = command_name();
        let server = shell_word(self.login_address());
        match &self.account {
            Some(account) => format!("{program} login {server} --user={}", shell_word(account)),
            None => format!("{program} login {server}"),
        }
    }
}
