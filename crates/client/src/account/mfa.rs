//! `portcullis mfa`.

use super::connection::Connection;
use super::options::AccountOptions;
use super::totp;
use crate::table::Table;
use crate::terminal::{Output, plain};
use crate::wording::{count, describe_factor, local_time, time_or_never};
use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use portcullis_api::account::{RECOVERY_CODES_PATH, REMOVE_FACTOR_PATH, RecoveryCodes};
use portcullis_api::people::FactorSummary;
use portcullis_api::well_known::CONSOLE_PATH;
use portcullis_clock::Clock;
use serde_json::json;

const NO_FACTOR: &str = "`portcullis mfa add totp` adds one";

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct MfaOptions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    account: AccountOptions,
}

#[derive(Subcommand)]
enum Action {
    /// Add a second factor
    #[command(subcommand)]
    Add(NewFactor),
    /// List your second factors
    List,
    /// Remove a second factor
    Remove {
        /// Its ID or its name, or its type if you have only one of that type
        #[arg(value_name = "ID|NAME|TYPE")]
        factor: String,
    },
    /// Print new recovery codes. The old ones stop working
    RecoveryCodes,
}

#[derive(Subcommand)]
enum NewFactor {
    /// Codes from an authenticator app
    Totp {
        /// What to call it, such as phone
        #[arg(long)]
        name: Option<String>,
    },
    /// A passkey. This prints the address of the page that adds one
    Passkey,
}

pub async fn mfa(options: MfaOptions, clock: &Clock) -> Result<()> {
    let connection = Connection::open(&options.account, clock).await?;
    let output = options.account.output;
    match &options.action {
        Action::Add(NewFactor::Totp { name }) => add_totp(&connection, name.as_deref(), output).await,
        Action::Add(NewFactor::Passkey) => add_passkey(&connection, output),
        Action::List => list(&connection, output),
        Action::Remove { factor } => remove(&connection, factor, output).await,
        Action::RecoveryCodes => replace_recovery_codes(&connection, output).await,
    }
}

async fn add_totp(connection: &Connection<'_>, name: Option<&str>, output: Output) -> Result<()> {
    let added = totp::enrol(connection, name.unwrap_or_default(), output).await?;
    let mut text = format!(
        "Added {}. From now on you log in with a code too. With `oc login -u`, type it right after your password.",
        plain(&describe_factor(&added.factor))
    );
    if !added.recovery_codes.is_empty() {
        text = format!("{text}\n\n{}", describe_recovery_codes(&added.recovery_codes));
    }
    output.print(&added, text)
}

fn add_passkey(connection: &Connection<'_>, output: Output) -> Result<()> {
    if let Some(cause) = &connection.account.passkeys_unavailable {
        bail!("{}\nUse an authenticator app instead: portcullis mfa add totp", plain(cause));
    }
    let url = format!("{}{CONSOLE_PATH}", connection.issuer.origin.url());
    output.print(&json!({"url": url}), format!("Only a browser can make a passkey. Add one at {url}"))
}

fn list(connection: &Connection<'_>, output: Output) -> Result<()> {
    let account = &connection.account;
    let mut table = Table::new(&["ID", "TYPE", "NAME", "ADDED", "LAST USED"]);
    for FactorSummary { id, r#type, name, created_at, last_used_at } in &account.factors {
        table.row(&[id, r#type, name, &local_time(*created_at), &time_or_never(*last_used_at)]);
    }
    let text = if account.factors.is_empty() {
        format!("You have no second factor; {NO_FACTOR}.")
    } else {
        format!("{}\n\nYou have {} left.", table.render()?, count(account.recovery_codes, "recovery code"))
    };
    let json = json!({
        "factors": account.factors,
        "recoveryCodes": account.recovery_codes,
        "mfaRequired": account.mfa_required,
    });
    output.print(&json, text)
}

async fn remove(connection: &Connection<'_>, typed: &str, output: Output) -> Result<()> {
    let factor = choose(&connection.account.factors, typed)?;
    connection.require_fresh_login()?;
    let removed: FactorSummary = connection.post(REMOVE_FACTOR_PATH, &[("id", &factor.id)]).await?;
    output.print(&json!({"factor": removed}), format!("Removed {}.", plain(&describe_factor(&removed))))
}

/// An ID always means its own factor. Anything else must fit only one, because a removal cannot be undone.
fn choose<'a>(factors: &'a [FactorSummary], typed: &str) -> Result<&'a FactorSummary> {
    if let Some(factor) = factors.iter().find(|factor| factor.id == typed) {
        return Ok(factor);
    }
    let fits = |factor: &&FactorSummary| factor.name == typed || factor.r#type.eq_ignore_ascii_case(typed);
    match factors.iter().filter(fits).collect::<Vec<_>>().as_slice() {
        [only] => Ok(only),
        [] => bail!("you have no factor \"{}\"; `portcullis mfa list` shows those that you have", plain(typed)),
        several => {
            let choices: Vec<String> = several.iter().map(|factor| plain(&describe_factor(factor))).collect();
            bail!("several factors fit \"{}\"; give the ID of one: {}", plain(typed), choices.join(", "))
        }
    }
}

async fn replace_recovery_codes(connection: &Connection<'_>, output: Output) -> Result<()> {
    ensure!(!connection.account.factors.is_empty(), "recovery codes come with a second factor; {NO_FACTOR}");
    connection.require_fresh_login()?;
    let codes: RecoveryCodes = connection.post(RECOVERY_CODES_PATH, &[]).await?;
    let text = format!("Your old recovery codes no longer work.\n\n{}", describe_recovery_codes(&codes.recovery_codes));
    output.print(&codes, text)
}

fn describe_recovery_codes(codes: &[String]) -> String {
    let lines: String = codes.iter().map(|code| format!("\n  {}", plain(code))).collect();
    format!(
        "Keep these recovery codes safe. Each works once in place of a code, and they are not shown again:\n{lines}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_is_removed_only_if_the_word_fits_no_other() {
        let factor = |id: &str, kind: &str, name: &str| FactorSummary {
            id: id.to_owned(),
            r#type: kind.to_owned(),
            name: name.to_owned(),
            ..FactorSummary::default()
        };
        let factors = [factor("1", "totp", "phone"), factor("2", "passkey", "1"), factor("3", "passkey", "phone")];
        let chosen =
            |typed| choose(&factors, typed).map(|factor| factor.id.as_str()).map_err(|error| error.to_string());
        assert_eq!(chosen("1"), Ok("1"));
        assert_eq!(chosen("TOTP"), Ok("1"));
        for (typed, cause) in [("passkey", "several"), ("phone", "several"), ("laptop", "no factor"), ("", "no factor")]
        {
            assert!(chosen(typed).unwrap_err().contains(cause), "{typed}");
        }
    }
}
