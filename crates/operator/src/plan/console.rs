//! What the console needs, and how `oc` finds it. Findings here are the console's own, and never count against login.

use super::clients;
use super::pass::Pass;
use crate::fields;
use crate::object::is_ours;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::well_known::{CONSOLE, CONSOLE_CALLBACK_PATH, CONSOLE_PATH, MANAGED_NAMESPACE};
use portcullis_health::Component::Console;
use portcullis_health::{Finding, Reason};

/// OpenShift has a console of its own under the same names, and so has a guest.
pub(super) fn is_ours_to_run(pass: &Pass<'_>, spec: &PortcullisSpec) -> bool {
    spec.attachment != Attachment::OpenShift && !pass.environment().is_guest
}

pub(super) fn client_key() -> Key {
    clients::key(CONSOLE)
}

pub(super) fn address_key() -> Key {
    Key::config_map(MANAGED_NAMESPACE, "console-public")
}

/// The API groups must already be served.
pub(super) fn plan(pass: &mut Pass<'_>, bundle: &Bundle) {
    let issuer = &bundle.installation.issuer;
    if check_name_is_free(pass, &client_key()) {
        let mut client = clients::client_fields(&[&format!("{issuer}{CONSOLE_CALLBACK_PATH}")], false);
        json_patch::merge(&mut client, &fields::owner_label());
        clients::ensure_confidential(pass, &client_key(), Console, &client);
    }
    if check_name_is_free(pass, &address_key()) {
        let address = fields::config_map(&[("consoleURL", &format!("{issuer}{CONSOLE_PATH}"))]);
        pass.ensure_owned(&address_key(), Console, address);
    }
}

fn check_name_is_free(pass: &mut Pass<'_>, key: &Key) -> bool {
    let is_taken = pass.read(key, Console).present().is_some_and(|object| !is_ours(object));
    if is_taken {
        let message = format!("{key} belongs to another console, and is left alone; delete it to use this one");
        // The console works without its address being published, but not without its client.
        pass.report(Finding::invalid(Console, Reason::NameTaken, message).blocking(*key == client_key()));
    }
    !is_taken
}
