//! Reads `OAuth/cluster`, keeps a copy in case it is deleted, and makes the first one.
//!
//! The printed manifests and the chart hold no `OAuth/cluster`, since applying them again would replace the admin's.

use super::{Pass, invalid};
use crate::plan::Action;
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

/// The object, or what stands in for it. `Absent` leaves the settings in force as they are.
pub(super) fn read<'a>(pass: &mut Pass<'a>, bundle: &mut Bundle, spec: &PortcullisSpec) -> Input<Cow<'a, Value>> {
    let key = Key::singleton(kinds::OAUTH);
    match pass.read(&key, Providers) {
        Input::Unknown => Input::Unknown,
        Input::Present(object) => {
            // A guest's cannot go missing, and can be of any size.
            if !pass.is_rationed {
                bundle.oauth = Some(object.get("spec").cloned().unwrap_or_else(|| json!({})));
            }
            Input::Present(Cow::Borrowed(object))
        }
        Input::Absent if bundle.oauth.is_some() || !bundle.providers.is_empty() => {
            let message = format!(
                "{key}: it does not exist, and its last settings stay in force; create it, or run `portcullis install`"
            );
            invalid(pass, Reason::OAuthInvalid, message);
            // With the copy, a changed password file still takes effect.
            bundle.oauth.as_ref().map_or(Input::Absent, |spec| Input::Present(Cow::Owned(json!({"spec": spec}))))
        }
        Input::Absent => {
            if spec.attachment != Attachment::OpenShift {
                create_first(pass, &key);
            }
            Input::Present(Cow::Owned(json!({})))
        }
    }
}

/// With the accounts of `install --dry-run --htpasswd`, if its manifests were applied.
fn create_first(pass: &mut Pass<'_>, key: &Key) {
    let file_key = Key::secret(CONFIG_NAMESPACE, HTPASSWD_PROVIDER);
    let accounts = pass.read(&Key::secret(OPERATOR_NAMESPACE, FIRST_ACCOUNTS_SECRET), Providers);
    let (key, fields) = match (accounts, pass.read(&file_key, Providers)) {
        (Input::Unknown, _) | (Input::Present(_), Input::Unknown) => return,
        (Input::Absent, _) => (key, json!({"spec": {}})),
        // The Secret goes first, so that the provider is never without it.
        (Input::Present(accounts), Input::Absent) => (&file_key, json!({"data": accounts.get("data")})),
        (Input::Present(_), Input::Present(_)) => {
            (key, json!({"spec": {"identityProviders": [htpasswd_provider(HTPASSWD_PROVIDER)]}}))
        }
    };
    pass.write(key, Providers, Action::Put(key.object(&fields)));
}
