//! A password file, checked once for each version of its Secret.

use super::{Pass, Unusable, inputs, invalid};
use crate::object::secret_value;
use crate::plan::pass::revision;
use portcullis_api::config::IdentityProvider;
use portcullis_api::provider::ProviderSettings;
use portcullis_api::well_known::HTPASSWD_KEY;
use portcullis_api::{Secret, kinds};
use portcullis_health::Reason;
use portcullis_providers::htpasswd::PasswordFile;
use std::sync::Arc;

pub struct CheckedFile {
    cleaned: Secret,
    faults: Option<String>,
}

pub(super) fn settings(
    pass: &mut Pass<'_>,
    config: &IdentityProvider,
    label: &str,
) -> Result<ProviderSettings, Unusable> {
    let name = config.htpasswd.as_ref().map_or("", |settings| &settings.file_data.name);
    let (key, secret) = inputs::object(pass, kinds::SECRET, "htpasswd.fileData", name)?;
    let file = match pass.memory.password_files.get(&revision(secret)) {
        Some(file) => file.clone(),
        None => {
            let saved = secret_value(secret, HTPASSWD_KEY).ok_or_else(|| format!("{key} has no key {HTPASSWD_KEY}"))?;
            let file = PasswordFile::parse(&saved);
            Arc::new(CheckedFile { cleaned: file.cleaned(), faults: file.describe_faults() })
        }
    };
    pass.plan.memory.password_files.insert(revision(secret), file.clone());
    // Even a file without one good line takes effect: otherwise a removed person's password would live on.
    if let Some(faults) = &file.faults {
        invalid(pass, Reason::HTPasswdLinesSkipped, format!("{label}: {key}, key {HTPASSWD_KEY}: {faults}"));
    }
    Ok(ProviderSettings::Htpasswd { file: file.cleaned.clone() })
}
