//! Says why an account cannot be added, in words for someone who is looking at the form.

use crate::console::error::ConsoleError;
use portcullis_api::names::shell_word;
use portcullis_identity::accounts::admin::{CommandError, Rights};

pub(super) fn explain(error: CommandError) -> ConsoleError {
    ConsoleError::Invalid(match error {
        CommandError::InvalidName { rule } => format!("the name {rule}"),
        CommandError::AccountExists { account, .. } => {
            format!("there is an account {account} already; its page under Users can make a new link")
        }
        CommandError::NameTaken { user, owner } => {
            format!("the name {user} belongs to Identity {owner}; choose another name")
        }
        CommandError::NoFreeName { wanted } => format!("the name {wanted} is taken; choose another name"),
        CommandError::UserIsShared { identity, user, other_identity } => format!(
            "Identity {identity} leads to User {user}, who also logs in as {other_identity}; if this account is for \
             that person, add it with `portcullis user add --inherit`"
        ),
        CommandError::AccountWouldInherit(Rights { user, groups, bindings }) => {
            let rights: Vec<String> = groups.iter().map(|group| format!("Group {group}")).chain(bindings).collect();
            format!(
                "the name {user} still has its last holder's rights: {}. Choose another name, or take them away with \
                 `portcullis user remove {}`",
                rights.join("; "),
                shell_word(&user)
            )
        }
        CommandError::KeepsChanging { kind, name } => format!("{} {name} keeps changing; try again", kind.name()),
        CommandError::Read { cause, .. }
        | CommandError::List(cause)
        | CommandError::Write { cause, .. }
        | CommandError::Delete { cause, .. } => {
            return ConsoleError::Unavailable(format!("the records cannot be read or written: {cause}"));
        }
        CommandError::Cluster(cause) => match cause.downcast::<kube::Error>() {
            Ok(error) => return explain_request(*error),
            Err(cause) => cause.to_string(),
        },
        // Only the other commands fail in the remaining ways.
        other => format!("the account cannot be added: {other:?}"),
    })
}

pub(super) fn explain_request(error: kube::Error) -> ConsoleError {
    match error {
        kube::Error::Api(status) if status.code == 403 => ConsoleError::Forbidden(status.message),
        kube::Error::Api(status) if status.code < 500 => ConsoleError::Invalid(status.message),
        other => ConsoleError::Unavailable(portcullis_pki::explain(&other)),
    }
}
