//! `portcullis user passwd`.

use super::context::CommandContext;
use super::options::PasswordOptions;
use super::wording::explain;
use super::{invite, password, provider};
use anyhow::Result;
use portcullis_api::people::ReportedEvent;
use portcullis_client::terminal::note;
use portcullis_identity::accounts::admin::{AccountFile, change_password, require_account, user_name_for};
use serde_json::json;

pub(super) async fn passwd(context: &CommandContext<'_>, options: &PasswordOptions) -> Result<()> {
    if options.invite {
        return invite::reset_password(context, options).await;
    }
    let name = &options.account.name;
    let provider = provider::select_one(&context.client, context.chosen_provider).await?;
    let accounts = provider.accounts().await.map_err(explain)?;
    require_account(&provider, &accounts, name).map_err(explain)?;
    let hash = password::read_and_hash(name, options.password_stdin)?;
    let changed = change_password(&context.admin, &provider, name, &hash).await.map_err(explain)?;
    context.audit(ReportedEvent::PasswordSet, &user_name_for(name), &format!("provider {}", provider.name)).await;

    let is_in_force = context.await_in_force(&options.account, &provider, name, Some(&hash)).await;
    if !is_in_force && let Err(error) = changed.old_password_ended.map_err(explain) {
        let cause = portcullis_pki::explain(error.as_ref());
        note(format!("warning: until it is in force, the old password and its tokens still work: {cause}"));
    }
    let json = json!({"name": name, "provider": provider.name, "bindings": [], "inForce": is_in_force, "login": null});
    context.output.print(&json, format!("Changed the password of {name}. Tokens from the old one end."))
}
