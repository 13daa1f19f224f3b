//! `portcullis user release`.

use super::context::CommandContext;
use super::wording::explain;
use anyhow::Result;
use clap::Args;
use portcullis_api::people::ReportedEvent;
use portcullis_identity::accounts::admin::{self, user_name_for};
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
    let user = user_name_for(&options.name);
    let is_released = admin::release(&context.admin, &user, options.inherit).await.map_err(explain)?;
    if is_released {
        let detail = if options.inherit { "with the last holder's rights" } else { "" };
        context.audit(ReportedEvent::UserReleased, &user, detail).await;
    }
    let text =
        if is_released { format!("Released the name {user}.") } else { format!("The name {user} is not reserved.") };
    context.output.print(&json!({"name": user, "released": is_released}), text)
}
