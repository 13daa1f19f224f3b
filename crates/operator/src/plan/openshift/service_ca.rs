//! The `api` listener's certificate, from OpenShift's service CA.

use crate::fields;
use crate::object::{config_map_text, key_pair};
use crate::plan::certificates::{self, IssuedCertificate};
use crate::plan::pass::Pass;
use crate::plan::services::SERVICE_CERTIFICATE;
use crate::snapshot::Key;
use k8s_openapi::api::core::v1::ConfigMap;
use portcullis_api::well_known::{API_SERVER_NAME, SERVER_NAMESPACE};
use portcullis_health::Component::ServiceCa;
use portcullis_health::{Finding, Reason};
use portcullis_pki::Trust;
use portcullis_pki::inspect::Fault;
use serde_json::Value;

const CA_KEY: &str = "service-ca.crt";

fn secret_key() -> Key {
    Key::secret(SERVER_NAMESPACE, SERVICE_CERTIFICATE)
}

fn ca_key() -> Key {
    Key::config_map(SERVER_NAMESPACE, "portcullis-service-ca")
}

pub(in crate::plan) fn serving_certificate(pass: &mut Pass<'_>) -> Option<IssuedCertificate> {
    let secret = pass.read(&secret_key(), ServiceCa);
    let metadata = fields::annotated(&[("service.beta.openshift.io/inject-cabundle", "true")]);
    let ca = pass.ensure_owned(&ca_key(), ServiceCa, fields::of(&ConfigMap { metadata, ..ConfigMap::default() }))?;
    match check(pass, ca, secret.known()?) {
        Ok(certificate) => Some(certificate),
        Err(finding) => {
            pass.report(finding);
            None
        }
    }
}

fn check(pass: &Pass<'_>, ca: &Value, secret: Option<&Value>) -> Result<IssuedCertificate, Finding> {
    let wait =
        |reason, key: Key| Finding::waiting(ServiceCa, reason, format!("waiting for the service CA to fill {key}"));
    let invalid = |key: Key, entry: &str, fault: Fault| {
        Finding::invalid(ServiceCa, Reason::Error, format!("{key}, key {entry}: {fault}"))
    };
    let authority = config_map_text(ca, CA_KEY).ok_or_else(|| wait(Reason::MissingCA, ca_key()))?;
    let roots = Trust::from_pem(authority).map_err(|_| invalid(ca_key(), CA_KEY, Fault::MalformedCertificate))?;
    let secret = secret.ok_or_else(|| wait(Reason::MissingSystemServingCert, secret_key()))?;
    let certificate = certificates::check(pass, &key_pair(secret), &[API_SERVER_NAME], Some(&roots))
        .map_err(|fault| invalid(secret_key(), "tls.crt", fault))?;
    Ok(IssuedCertificate { pair: certificates::to_pair(&certificate), authority: authority.to_owned() })
}
