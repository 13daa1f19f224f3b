//! `portcullis user passwd`.

use super::context::CommandContext;
use super::options::PasswordOptions;
use super::records::UserRecords;
use super::rules::passwords::may_be_from_old_password;
use super::{password, provider};
use anyhow::{Result, ensure};
use portcullis_api::user::Identity;
use portcullis_client::terminal::note;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::json;

pub(super) async fn passwd(context: &CommandContext<'_>, options: &PasswordOptions) -> Result<()> {
    let name = &options.account.name;
    let provider = provider::select_one(&context.client, context.chosen_provider).await?;
    let require_account = |file: &PasswordFile| {
        ensure!(provider.is_configured && file.has(name), provider::no_such_account(&provider.name, name));
        Ok(())
    };
    require_account(&provider.accounts().await?)?;
    let hash = password::read_and_hash(name, options.password_stdin)?;
    let old_fingerprints = provider.fingerprints(name).await?;
    provider.set_hash(name, &hash, require_account).await?;

    let ended = end_old_password(&context.records, &provider.identity_name(name), &old_fingerprints).await;
    let is_in_force = context.await_in_force(&options.account, &provider, name, Some(&hash)).await;
    // Replicas that have the new file end the old password themselves. So this command also works for someone who may
    // edit the Secret but not the records.
    if !is_in_force && let Err(error) = ended {
        let cause = portcullis_pki::explain(error.as_ref());
        note(format!("warning: until it is in force, the old password and its tokens still work: {cause}"));
    }
    let json = json!({"name": name, "provider": provider.name, "bindings": [], "inForce": is_in_force, "login": null});
    context.report(&json, &format!("Changed the password of {name}. Tokens from the old one end."));
    Ok(())
}

async fn end_old_password(records: &UserRecords, identity: &str, fingerprints: &[String]) -> Result<()> {
    records.retire_passwords(identity, fingerprints).await?;
    let user = records.get::<Identity>(identity).await?.map(|identity| identity.user.name);
    for token in records.find(|object| may_be_from_old_password(object, identity, user.as_deref())).await? {
        records.delete(&token).await?;
    }
    Ok(())
}
