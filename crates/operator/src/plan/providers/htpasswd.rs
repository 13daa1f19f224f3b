//! A password file, which is checked once for each version of its Secret.

use super::faults::{Unusable, label, report};
use super::inputs;
use crate::object::{revision, secret_value};
use crate::plan::memory::CheckedPasswordFile;
use crate::plan::pass::Pass;
use portcullis_api::config::IdentityProvider;
use portcullis_api::kinds;
use portcullis_api::provider::ProviderSettings;
use portcullis_api::well_known::HTPASSWD_KEY;
use portcullis_health::Reason;
use portcullis_providers::htpasswd::PasswordFile;
use std::sync::Arc;

pub(super) fn settings(pass: &mut Pass<'_>, config: &IdentityProvider) -> Result<ProviderSettings, Unusable> {
    let name = config.htpasswd.as_ref().map_or("", |settings| &settings.file_data.name);
    let (key, secret) = inputs::read_object(pass, kinds::SECRET, "htpasswd.fileData", name)?;
    let revision = revision(secret);
    let file = match pass.memory.cache.password_files.get(&revision) {
        Some(cached) => cached.clone(),
        None => {
            let bytes = secret_value(secret, HTPASSWD_KEY).ok_or_else(|| format!("{key} has no key {HTPASSWD_KEY}"))?;
            let file = PasswordFile::parse(&bytes);
            Arc::new(CheckedPasswordFile { cleaned: file.cleaned(), faults: file.describe_faults() })
        }
    };
    pass.plan.memory.cache.password_files.insert(revision, file.clone());
    // Even a file without one good line takes effect. Otherwise a removed person's password would go on working.
    if let Some(faults) = &file.faults {
        let message = format!("{}: {key}, key {HTPASSWD_KEY}: {faults}", label(&config.name));
        report(pass, Reason::HTPasswdLinesSkipped, message);
    }
    Ok(ProviderSettings::Htpasswd { file: file.cleaned.clone() })
}
