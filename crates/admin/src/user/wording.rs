//! Puts the identity core's errors into words, and passes our own errors through the core.

use anyhow::{Error, anyhow};
use portcullis_api::names::shell_word;
use portcullis_identity::accounts::admin::{CommandError, MAX_GENERATED_NAMES, Rights};

const REQUIREMENTS: &str = "this needs Portcullis installed, and the right to use records.store.portcullis.dev";

/// [`explain`] gives the error back, with all of its causes.
pub(super) fn cluster_error(error: Error) -> CommandError {
    CommandError::Cluster(error.into())
}

pub(super) fn explain(error: CommandError) -> Error {
    match error {
        CommandError::InvalidName { rule } => anyhow!("the name {rule}"),
        CommandError::AccountExists { account, location } => anyhow!(
            "{account} already exists in {location}; to set the password, run: portcullis user passwd {}",
            shell_word(&account)
        ),
        CommandError::NoSuchAccount { provider, account } => {
            anyhow!("provider {provider} has no account {account}; `portcullis user list` shows those that it has")
        }
        CommandError::NoSuchPerson { name } => {
            anyhow!("the cluster has no account {name}, and no User; `portcullis user list` shows accounts")
        }
        CommandError::Ambiguous { account, providers } => {
            anyhow!("several providers have an account {account}; choose with --provider: {}", providers.join(", "))
        }
        CommandError::NameTaken { user, owner } => {
            anyhow!("the name {user} belongs to Identity {owner}; choose another name")
        }
        CommandError::NoFreeName { wanted } => {
            anyhow!("the name {wanted} is taken, with every number up to {MAX_GENERATED_NAMES}; choose another name")
        }
        CommandError::UserIsShared { identity, user, other_identity } => anyhow!(
            "Identity {identity} leads to User {user}, who also logs in as {other_identity}; if this account is for \
             that person, add --inherit"
        ),
        CommandError::AccountWouldInherit(rights) => explain_rights(&rights, "the new account"),
        CommandError::LoginWouldInherit(rights) => explain_rights(&rights, "whoever logs in with it next"),
        CommandError::UserStillExists { user } => anyhow!(
            "User {user} still exists, and the next login would get its UID and consents. If that will be the same \
             person, add --inherit; otherwise first run: {}",
            remove_command(&user)
        ),
        CommandError::RemovalUnfinished { user } => anyhow!(
            "the removal of {user} is not finished, so its tokens would work again; first run: {}",
            remove_command(&user)
        ),
        CommandError::Read { kind, name, cause } => {
            Error::new(cause).context(format!("cannot read {} {name} ({REQUIREMENTS})", kind.name()))
        }
        CommandError::List(cause) => {
            Error::new(cause).context(format!("cannot read the users and tokens ({REQUIREMENTS})"))
        }
        CommandError::Write { kind, name, cause } => {
            Error::new(cause).context(format!("cannot write {} {name} ({REQUIREMENTS})", kind.name()))
        }
        CommandError::Delete { kind, name, cause } => {
            Error::new(cause).context(format!("cannot delete {} {name}", kind.name()))
        }
        CommandError::KeepsChanging { kind, name } => anyhow!("{} {name} keeps changing; try again", kind.name()),
        CommandError::Cluster(cause) => Error::from_boxed(cause),
    }
}

fn explain_rights(rights: &Rights, next_holder: &str) -> Error {
    let mut items: Vec<String> = rights.groups.iter().map(|group| format!("membership of Group {group}")).collect();
    items.extend_from_slice(&rights.bindings);
    anyhow!(
        "the name {} still has its last holder's rights:\n  {}\n\
         To give them to {next_holder}, add --inherit. To take them away first, run: {}",
        rights.user,
        items.join("\n  "),
        remove_command(&rights.user)
    )
}

fn remove_command(user: &str) -> String {
    format!("portcullis user remove {}", shell_word(user))
}
