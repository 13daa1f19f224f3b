//! The command with which a person logs in from a terminal.

use portcullis_api::installation::Attachment;
use portcullis_api::names::{shell_flag, shell_word};
use portcullis_identity::Settings;
use portcullis_pki::certificate::from_pem;
use portcullis_pki::token::sha256_hex;

/// Without an `account`, the command logs in through a browser.
pub(crate) fn login_command(settings: &Settings, account: Option<&str>) -> String {
    let bundle = &settings.bundle;
    let mut words = vec!["portcullis login".to_owned(), shell_word(&bundle.installation.gateway)];
    words.extend(account.map(|account| shell_flag("user", account)));
    if bundle.public_certificate.is_none() && settings.attachment() != Attachment::OpenShift {
        let certificates = from_pem(&bundle.authority).unwrap_or_default();
        words.extend(certificates.iter().map(|der| shell_flag("ca-fingerprint", &sha256_hex(der))));
    }
    words.join(" ")
}
