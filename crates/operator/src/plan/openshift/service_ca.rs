//! The `api` listener's certificate, from OpenShift's service CA.

use crate::object::{config_map_text, key_pair};
use crate::plan::Pass;
use crate::plan::front::{judge, pair_of};
use crate::plan::keys::Signed;
use crate::plan::services::SERVICE_CERTIFICATE;
use crate::snapshot::Key;
use portcullis_api::well_known::{API_SERVER_NAME, SERVER_NAMESPACE};
use portcullis_health::Component::ServiceCa;
use portcullis_health::{Finding, Reason};
use portcullis_pki::Trust;
use portcullis_pki::inspect::Fault;
use serde_json::json;

const CA_KEY: &str = "service-ca.crt";

pub(in crate::plan) fn serving(pass: &mut Pass<'_>) -> Option<Signed> {
    let (key, ca_key) = (
        Key::secret(SERVER_NAMESPACE, SERVICE_CERTIFICATE),
        Key::config_map(SERVER_NAMESPACE, "portcullis-service-ca"),
    );
    let secret = pass.read(&key, ServiceCa);
    let annotations = json!({"service.beta.openshift.io/inject-cabundle": "true"});
    let (ca, secret) =
        (pass.keep(&ca_key, ServiceCa, json!({"metadata": {"annotations": annotations}}))?, secret.known()?);
    let wait =
        |reason, key: &Key| Finding::waiting(ServiceCa, reason, format!("waiting for the service CA to fill {key}"));
    let invalid = |key: &Key, entry: &str, fault: Fault| {
        Finding::invalid(ServiceCa, Reason::Error, format!("{key}, key {entry}: {fault}"))
    };
    let judged = || {
        let authority = config_map_text(ca, CA_KEY).ok_or_else(|| wait(Reason::MissingCA, &ca_key))?;
        let trust = Trust::from_pem(authority).map_err(|_| invalid(&ca_key, CA_KEY, Fault::MalformedCertificate))?;
        let pair = key_pair(secret.ok_or_else(|| wait(Reason::MissingSystemServingCert, &key))?);
        let judged = judge(pass, &pair, &[API_SERVER_NAME.to_owned()], Some(&trust));
        Ok(Signed {
            pair: pair_of(&judged.map_err(|fault| invalid(&key, "tls.crt", fault))?),
            authority: authority.to_owned(),
        })
    };
    judged().map_err(|finding| pass.report(finding)).ok()
}
