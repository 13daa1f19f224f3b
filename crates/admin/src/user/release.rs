//! `portcullis user release`.

use super::context::CommandContext;
use super::rules::passwords::stay_retired_on_release;
use super::rules::release::{LastHolder, last_holder};
use super::rules::removal::user_name_for;
use super::{provider, rights};
use anyhow::{Result, ensure};
use clap::Args;
use portcullis_api::names::{decode_account, shell_word};
use portcullis_api::private::RemovedUser;
use portcullis_api::user::User;
use serde_json::json;

#[derive(Args)]
pub(super) struct ReleaseOptions {
    /// The user name
    name: String,
    /// Give its next holder whatever groups and roles the last one has left
    #[arg(long)]
    inherit: bool,
}

pub(super) async fn release(context: &CommandContext<'_>, options: &ReleaseOptions) -> Result<()> {
    let CommandContext { client, records, .. } = context;
    let user = user_name_for(&options.name);
    let Some(reservation) = records.get::<RemovedUser>(&user).await? else {
        context.report(&json!({"name": user, "released": false}), &format!("The name {user} is not reserved."));
        return Ok(());
    };
    let remove = format!("portcullis user remove {}", shell_word(&user));
    let holder = last_holder(&reservation, records.get::<User>(&user).await?.as_ref());
    ensure!(
        holder != LastHolder::RemovalUnfinished,
        "the removal of {user} is not finished, so its tokens would work again; first run: {remove}"
    );
    if !options.inherit {
        let remedy = format!(
            "To give them to whoever logs in with it next, add --inherit. To take them away first, run: {remove}"
        );
        rights::require_none(client, records, &user, &remedy).await?;
        ensure!(
            holder == LastHolder::Gone,
            "User {user} still exists, and the next login would get its UID and consents. If that will be the same \
             person, add --inherit; otherwise first run: {remove}"
        );
    }
    forget_retired_passwords(context, &reservation).await?;
    records.delete(&reservation.into()).await?;
    context.report(&json!({"name": user, "released": true}), &format!("Released the name {user}."));
    Ok(())
}

async fn forget_retired_passwords(context: &CommandContext<'_>, reservation: &RemovedUser) -> Result<()> {
    let providers = provider::all_configured(&context.client).await?;
    for identity in &reservation.identities {
        let Some((provider_name, account)) = identity.split_once(':') else { continue };
        let Some(provider) = providers.iter().find(|provider| provider.name == provider_name) else { continue };
        let account = decode_account(account);
        let is_in_secret = provider.has_line(&account).await?;
        // The bundle is read only if it matters, because the caller may lack the right to read it.
        let is_in_force = is_in_secret || provider.fingerprint_in_force(&account).await?.is_some();
        if !stay_retired_on_release(is_in_secret, is_in_force) {
            context.records.edit_retired_passwords(identity, Vec::clear).await?;
        }
    }
    Ok(())
}
