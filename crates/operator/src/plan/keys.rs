//! The certificate authority, the serving certificate and the sealing key, each in a Secret of its own.

use super::installation::Installation;
use super::{Action, Material, Pass};
use crate::snapshot::{Input, Key, secret_text};
use portcullis_api::Secret;
use portcullis_api::well_known::{CA_SECRET, OPERATOR_NAMESPACE};
use portcullis_health::{Component, Finding};
use portcullis_pki::certificate::{Authority, KeyedCertificate};
use portcullis_pki::seal::Sealer;
use serde_json::{Value, json};

const SERVING_SECRET: &str = "portcullis-serving-certificate";
const SEALING_SECRET: &str = "portcullis-sealing-key";
pub(crate) const SEALING_KEY: &str = "key";

fn pair_in(secret: &Value) -> KeyedCertificate {
    let text = |key| secret_text(secret, key).unwrap_or_default();
    KeyedCertificate { certificate: text("tls.crt"), key: text("tls.key") }
}

fn generate(pass: &mut Pass<'_>, key: &Key, current: Input<&Value>, material: Material) {
    let secret = match current {
        Input::Unknown => return,
        Input::Absent => key.object(&json!({})),
        Input::Present(secret) => secret.clone(),
    };
    pass.write(key, Action::Generate(secret, material));
    pass.report(Finding::waiting(Component::Certificates, "GeneratingKeys", format!("{key} is being generated")));
}

/// A missing or broken authority is reported, not replaced: clients trust it, and a new one would lock them all out.
fn authority(pass: &mut Pass<'_>, serving: Input<&Value>) -> Option<(KeyedCertificate, Authority)> {
    let key = Key::secret(OPERATOR_NAMESPACE, CA_SECRET);
    let fault = match (pass.read(&key, Component::Certificates), serving) {
        (Input::Unknown, _) | (Input::Absent, Input::Unknown) => return None,
        (Input::Absent, Input::Absent) => {
            generate(pass, &key, Input::Absent, Material::Authority);
            return None;
        }
        (Input::Absent, Input::Present(_)) => {
            format!("{key} is missing; restore it, or delete Secret {SERVING_SECRET} too to get a new authority")
        }
        (Input::Present(secret), _) => match Authority::load(&pair_in(secret)) {
            Ok(authority) if pass.now < authority.expires => return Some((pair_in(secret), authority)),
            Ok(authority) => format!("{key}, key tls.crt: the certificate expired at {}", authority.expires),
            Err(error) => format!("{key}, keys tls.crt and tls.key: {error}"),
        },
    };
    pass.report(Finding::invalid(Component::Certificates, "AuthorityInvalid", fault));
    None
}

/// The authority's certificate and the serving pair; `None` while the pair is being issued, or cannot be.
pub(super) fn serving_certificate(
    pass: &mut Pass<'_>,
    installation: &Installation<'_>,
) -> Option<(String, KeyedCertificate)> {
    let key = Key::secret(OPERATOR_NAMESPACE, SERVING_SECRET);
    let current = pass.read(&key, Component::Certificates);
    let (pair, authority) = authority(pass, current)?;
    if let Input::Present(secret) = current
        && authority.still_vouches_for(&pair_in(secret), &installation.hosts, pass.now)
    {
        return Some((pair.certificate, pair_in(secret)));
    }
    generate(pass, &key, current, Material::Serving { authority: pair, hosts: installation.hosts.clone() });
    None
}

/// Losing this key costs only the logins in progress, so a damaged one is simply replaced.
pub(super) fn sealing_key(pass: &mut Pass<'_>) -> Option<Secret> {
    let key = Key::secret(OPERATOR_NAMESPACE, SEALING_SECRET);
    let current = pass.read(&key, Component::Certificates);
    if let Input::Present(secret) = current
        && let Some(text) = secret_text(secret, SEALING_KEY).filter(|text| Sealer::new(text).is_ok())
    {
        return Some(text.into());
    }
    generate(pass, &key, current, Material::SealingKey);
    None
}
