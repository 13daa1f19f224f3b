//! Reads `OAuth/cluster`, keeps a copy in case it is deleted, and creates the first one.
//!
//! The printed manifests and the chart hold no `OAuth/cluster`, since applying them again would replace the admin's.

use super::faults::report;
use crate::plan::pass::Pass;
use crate::plan::write::Action;
use crate::snapshot::{Input, Key};
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{FIRST_ACCOUNTS_SECRET, HTPASSWD_PROVIDER, htpasswd_provider};
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::well_known::{CONFIG_NAMESPACE, OPERATOR_NAMESPACE};
use portcullis_health::Component::Providers;
use portcullis_health::Reason;
use serde_json::{Value, json};
use std::borrow::Cow;

pub(super) fn key() -> Key {
    Key::singleton(kinds::OAUTH)
}

/// Returns the object, or a substitute if it is missing. `Absent` means that the settings in force stay as they are.
pub(super) fn read<'a>(pass: &mut Pass<'a>, bundle: &mut Bundle, spec: &PortcullisSpec) -> Input<Cow<'a, Value>> {
    let key = key();
    match pass.read(&key, Providers) {
        Input::Unknown => Input::Unknown,
        Input::Present(object) => {
            // A tenant's settings are not copied: they cannot go missing, and they can be of any size.
            if !pass.has_tenant_limits {
                bundle.oauth = Some(object.get("spec").cloned().unwrap_or_else(|| json!({})));
            }
            Input::Present(Cow::Borrowed(object))
        }
        Input::Absent if bundle.oauth.is_some() || !bundle.providers.is_empty() => {
            let message = format!(
                "{key}: it does not exist, and its last settings stay in force; create it, or run `portcullis install`"
            );
            report(pass, Reason::OAuthInvalid, message);
            match &bundle.oauth {
                // Planning from the copy lets a changed password file still take effect.
                Some(copy) => Input::Present(Cow::Owned(json!({"spec": copy}))),
                None => Input::Absent,
            }
        }
        Input::Absent => {
            if spec.attachment != Attachment::OpenShift {
                create_first(pass);
            }
            Input::Present(Cow::Owned(json!({})))
        }
    }
}

/// If the manifests of `install --dry-run --htpasswd` were applied, their accounts become the first provider.
fn create_first(pass: &mut Pass<'_>) {
    let file_key = Key::secret(CONFIG_NAMESPACE, HTPASSWD_PROVIDER);
    let accounts = pass.read(&Key::secret(OPERATOR_NAMESPACE, FIRST_ACCOUNTS_SECRET), Providers);
    let file = pass.read(&file_key, Providers);
    let (key, fields) = match (accounts, file) {
        (Input::Unknown, _) | (Input::Present(_), Input::Unknown) => return,
        (Input::Absent, _) => (key(), json!({"spec": {}})),
        // The Secret is written first, so that the provider is never without it.
        (Input::Present(accounts), Input::Absent) => (file_key, json!({"data": accounts.get("data")})),
        (Input::Present(_), Input::Present(_)) => {
            (key(), json!({"spec": {"identityProviders": [htpasswd_provider(HTPASSWD_PROVIDER)]}}))
        }
    };
    pass.write(&key, Providers, Action::Put(key.object(&fields)));
}
