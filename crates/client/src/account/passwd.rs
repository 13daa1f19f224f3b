//! `portcullis passwd`.

use super::connection::Connection;
use super::options::AccountOptions;
use crate::password;
use anyhow::{Context, Result, ensure};
use clap::Args;
use portcullis_api::account::PASSWORD_PATH;
use portcullis_clock::Clock;
use serde::de::IgnoredAny;
use serde_json::json;

#[derive(Args)]
pub struct PasswdOptions {
    /// Read the password from standard input, as happens anyway when that is not a terminal
    #[arg(long)]
    password_stdin: bool,
    #[command(flatten)]
    account: AccountOptions,
}

pub async fn passwd(options: PasswdOptions, clock: &Clock) -> Result<()> {
    let connection = Connection::open(&options.account, clock).await?;
    let user = &connection.account.user;
    ensure!(
        connection.account.has_password,
        "{user} did not log in with a password that Portcullis keeps; change it where that account is managed"
    );
    connection.require_fresh_login()?;
    // The issuer has the rules for passwords.
    let password = password::read_new(user, options.password_stdin, |_| Ok(()))?;
    let form = [("password", password.expose())];
    let _: IgnoredAny = connection.post(PASSWORD_PATH, &form).await.context("cannot change the password")?;
    // If the file stays, kubectl finds out from the cluster that the session has ended.
    connection.forget_session().await.ok();

    let login = connection.login_command();
    let text =
        format!("Changed the password of {user}. All of your sessions have ended. To log in again:\n\n  {login}");
    options.account.output.print(&json!({"user": user, "login": login}), text)
}
