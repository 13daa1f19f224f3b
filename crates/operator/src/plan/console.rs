//! What the console needs, and how `oc` finds it. Findings here are the console's own, and never count against login.

use super::{Pass, clients};
use crate::object::is_ours;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::well_known::{CONSOLE, CONSOLE_CALLBACK_PATH, CONSOLE_PATH, MANAGED_NAMESPACE, OWNER, OWNER_LABEL};
use portcullis_health::Component::Console;
use portcullis_health::{Finding, Reason};
use serde_json::json;

/// OpenShift has a console of its own under the same names, and so has a guest.
pub(super) fn is_ours_to_run(pass: &Pass<'_>, spec: &PortcullisSpec) -> bool {
    spec.attachment != Attachment::OpenShift && !pass.environment().is_guest
}

pub(super) fn client_key() -> Key {
    Key::new(kinds::OAUTH_CLIENT, "", CONSOLE)
}

pub(super) fn address_key() -> Key {
    Key::config_map(MANAGED_NAMESPACE, "console-public")
}

/// Once the API groups are served.
pub(super) fn plan(pass: &mut Pass<'_>, bundle: &Bundle) {
    let issuer = &bundle.installation.issuer;
    if is_free(pass, &client_key()) {
        let fields = json!({
            "metadata": {"labels": {OWNER_LABEL: OWNER}},
            "grantMethod": "auto",
            "redirectURIs": [format!("{issuer}{CONSOLE_CALLBACK_PATH}")],
            "respondWithChallenges": null,
            "scopeRestrictions": null,
        });
        clients::keep_confidential(pass, &client_key(), Console, &fields);
    }
    if is_free(pass, &address_key()) {
        pass.keep(&address_key(), Console, json!({"data": {"consoleURL": format!("{issuer}{CONSOLE_PATH}")}}));
    }
}

fn is_free(pass: &mut Pass<'_>, key: &Key) -> bool {
    let is_taken = pass.read(key, Console).present().is_some_and(|object| !is_ours(object));
    if is_taken {
        let message = format!("{key} belongs to another console, and is left alone; delete it to use this one");
        pass.report(Finding::invalid(Console, Reason::NameTaken, message).blocking(*key == client_key()));
    }
    !is_taken
}
