//! Reads the Secret of `spec.access.webhook`. Nothing that is wrong with it holds up a bundle or a login.

use super::faults::{Unusable, report};
use super::inputs::{Entry, read_object};
use crate::object::secret_value;
use crate::plan::pass::Pass;
use portcullis_api::bundle::Bundle;
use portcullis_api::chat_webhook::{CA_KEY, ChatWebhook, URL_KEY, parse_url};
use portcullis_api::config::NameReference;
use portcullis_api::kinds::SECRET;
use portcullis_health::Reason;

const FIELD: &str = "spec.access.webhook";

pub(super) fn configure(pass: &mut Pass<'_>, secret: Option<&NameReference>, bundle: &mut Bundle) {
    match secret.map(|secret| read(pass, &secret.name)).transpose() {
        Ok(webhook) => bundle.chat_webhook = webhook,
        Err(Unusable::NotYetKnown) => {}
        Err(Unusable::Invalid(fault)) => {
            let consequence = match bundle.chat_webhook {
                Some(_) => "messages go to the last good address",
                None => "no message is sent",
            };
            report(pass, Reason::AccessWebhookInvalid, format!("{FIELD}: {fault}; {consequence}"));
        }
    }
}

fn read(pass: &mut Pass<'_>, name: &str) -> Result<ChatWebhook, Unusable> {
    let entry = Entry::read(pass, SECRET, FIELD, name, URL_KEY)?;
    let url = parse_url(entry.secret()?.expose()).map_err(|fault| format!("{}: {fault}", entry.location))?;
    let (_, secret) = read_object(pass, SECRET, FIELD, name)?;
    let ca = match secret_value(secret, CA_KEY) {
        Some(_) => Entry::read(pass, SECRET, FIELD, name, CA_KEY)?.certificates()?,
        None => String::new(),
    };
    Ok(ChatWebhook { url: url.as_str().into(), ca })
}
