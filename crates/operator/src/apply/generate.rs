//! Makes the keys and secrets that a plan asks for. The planner is pure, and so cannot make them itself.

use crate::fields;
use crate::plan::{Material, SEALING_KEY};
use jiff::Timestamp;
use portcullis_api::well_known::WEBHOOK_CALLER;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use portcullis_pki::signing::Signer;
use portcullis_pki::token::random_text;
use serde_json::{Value, json};

/// Returns `object` with newly generated `material` in it.
pub fn generate(object: &Value, material: &Material, now: Timestamp) -> Result<Value, portcullis_pki::Error> {
    let fields = match material {
        Material::Authority => tls_secret(&Authority::generate("portcullis", now)?),
        Material::Serving { authority, hosts } => {
            tls_secret(&Authority::load(authority)?.issue(Subject::Server(hosts), now)?)
        }
        Material::WebhookCaller { authority } => {
            tls_secret(&Authority::load(authority)?.issue(Subject::LongLivedClient(WEBHOOK_CALLER), now)?)
        }
        Material::SealingKey => fields::secret(&[(SEALING_KEY, random_text()?.as_bytes())]),
        Material::SigningKey { signs_from } => {
            fields::secret(&[(&signs_from.to_string(), Signer::generate()?.as_bytes())])
        }
        Material::ClientSecret => json!({"secret": random_text()?}),
    };
    let mut object = object.clone();
    json_patch::merge(&mut object, &fields);
    Ok(object)
}

fn tls_secret(pair: &KeyedCertificate) -> Value {
    fields::secret(&[("tls.crt", pair.certificate.as_bytes()), ("tls.key", pair.key.as_bytes())])
}
