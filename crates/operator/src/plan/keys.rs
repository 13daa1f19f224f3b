//! Our certificate authority, the certificates that it issues, and the sealing key. Each has a Secret of its own.

use super::certificates::IssuedCertificate;
use super::endpoints::{PublicEndpoints, host_of};
use super::openshift::service_ca;
use super::pass::Pass;
use super::write::{Action, Material, SEALING_KEY};
use crate::fields;
use crate::object::{key_pair, secret_text};
use crate::snapshot::{Input, Key};
use portcullis_api::Secret;
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::well_known::{API_SERVER_NAME, CA_SECRET, OPERATOR_NAMESPACE, SEALING_SECRET, WEBHOOK_CALLER};
use portcullis_health::Component::Certificates;
use portcullis_health::{Finding, Reason};
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject, from_pem, to_pem};
use portcullis_pki::seal::Sealer;
use serde_json::Value;
use std::collections::BTreeSet;

const SERVING_SECRET: &str = "portcullis-serving-certificate";
const CALLER_SECRET: &str = "portcullis-webhook-client";

/// Each is `None` while it is being made, or if it cannot be.
pub(super) struct Keys {
    pub serving: Option<IssuedCertificate>,
    /// The client certificate with which kube-apiserver calls our webhooks.
    pub webhook_caller: Option<IssuedCertificate>,
    pub sealing: Option<Secret>,
}

struct OwnAuthority {
    pair: KeyedCertificate,
    loaded: Authority,
}

pub(super) fn plan(pass: &mut Pass<'_>, spec: &PortcullisSpec, endpoints: Option<&PublicEndpoints>) -> Keys {
    let serving_key = Key::secret(OPERATOR_NAMESPACE, SERVING_SECRET);
    let caller_key = Key::secret(OPERATOR_NAMESPACE, CALLER_SECRET);
    let is_openshift = spec.attachment == Attachment::OpenShift;
    let authority = authority(pass, if is_openshift { &caller_key } else { &serving_key });

    let mut webhook_caller = None;
    if issues_webhook_caller(pass, spec) {
        webhook_caller = leaf(pass, &caller_key, authority.as_ref(), Subject::LongLivedClient(WEBHOOK_CALLER));
    }
    let mut serving = None;
    if is_openshift {
        serving = service_ca::serving_certificate(pass);
    } else if let Some(endpoints) = endpoints {
        let hosts = serving_hosts(spec, &endpoints.issuer, &endpoints.gateway);
        serving = leaf(pass, &serving_key, authority.as_ref(), Subject::Server(&hosts));
    }
    Keys { serving, webhook_caller, sealing: sealing_key(pass) }
}

/// If this is false, the admin gives kube-apiserver a client certificate from the cluster's own authority.
pub(super) fn issues_webhook_caller(pass: &Pass<'_>, spec: &PortcullisSpec) -> bool {
    spec.has_managed_services() || pass.environment().is_guest
}

/// The names that the serving certificate must cover.
pub(super) fn serving_hosts(spec: &PortcullisSpec, issuer: &str, gateway: &str) -> BTreeSet<String> {
    let mut hosts = BTreeSet::from([API_SERVER_NAME.to_owned()]);
    if spec.attachment != Attachment::OpenShift {
        hosts.extend([host_of(issuer), host_of(gateway)]);
        hosts.extend(spec.replicas.iter().map(|replica| host_of(&replica.url)));
    }
    hosts
}

/// Returns the certificate in the Secret if it is up to date, and otherwise has a new one issued.
fn leaf(
    pass: &mut Pass<'_>,
    key: &Key,
    authority: Option<&OwnAuthority>,
    subject: Subject<'_>,
) -> Option<IssuedCertificate> {
    let secret = pass.read(key, Certificates).known()?;
    let authority = authority?;
    if let Some(pair) = secret.map(key_pair)
        && authority.loaded.is_up_to_date(&pair, subject, pass.now)
    {
        // This text is published, and an admin's file may hold the private key beside the certificate.
        let certificates_only = to_pem(&from_pem(&authority.pair.certificate).ok()?);
        return Some(IssuedCertificate { pair, authority: certificates_only });
    }
    let authority = authority.pair.clone();
    let material = match subject {
        Subject::Server(hosts) => Material::Serving { authority, hosts: hosts.clone() },
        _ => Material::WebhookCaller { authority },
    };
    generate(pass, key, secret.cloned(), material);
    None
}

/// Writes new `material` into `secret`, or into a new Secret if there is none.
pub(super) fn generate(pass: &mut Pass<'_>, key: &Key, secret: Option<Value>, material: Material) {
    let secret = secret.unwrap_or_else(|| key.object(&fields::owner_label()));
    pass.write(key, Certificates, Action::Generate(secret, material));
    pass.report_in_progress(key, Certificates, Reason::GeneratingKeys, "generated");
}

/// A missing or broken authority is reported and not replaced: clients trust it, and a new one would lock them all out.
/// The Secret `leaf_key` shows whether there has ever been an authority.
fn authority(pass: &mut Pass<'_>, leaf_key: &Key) -> Option<OwnAuthority> {
    let key = Key::secret(OPERATOR_NAMESPACE, CA_SECRET);
    let secret = pass.read(&key, Certificates);
    let leaf = pass.read(leaf_key, Certificates);
    let fault = match (secret, leaf) {
        (Input::Unknown, _) | (Input::Absent, Input::Unknown) => return None,
        (Input::Absent, Input::Absent) => {
            generate(pass, &key, None, Material::Authority);
            return None;
        }
        (Input::Absent, Input::Present(_)) => {
            format!("{key} is missing; restore it, or delete Secret {} too to get a new authority", leaf_key.name())
        }
        (Input::Present(secret), _) => {
            let pair = key_pair(secret);
            match Authority::load(&pair) {
                Ok(loaded) if pass.now < loaded.expires => return Some(OwnAuthority { pair, loaded }),
                Ok(loaded) => format!("{key}, key tls.crt: the certificate expired at {}", loaded.expires),
                Err(error) => format!("{key}, keys tls.crt and tls.key: {error}"),
            }
        }
    };
    pass.report(Finding::invalid(Certificates, Reason::AuthorityInvalid, fault));
    None
}

/// Losing this key only makes people log in again, because the bundle keeps a copy for TOTP secrets. So a damaged one
/// is simply replaced.
fn sealing_key(pass: &mut Pass<'_>) -> Option<Secret> {
    let key = Key::secret(OPERATOR_NAMESPACE, SEALING_SECRET);
    let secret = pass.read(&key, Certificates).known()?;
    if let Some(text) = secret.and_then(|secret| secret_text(secret, SEALING_KEY))
        && Sealer::new(&text).is_ok()
    {
        return Some(text.into());
    }
    generate(pass, &key, secret.cloned(), Material::SealingKey);
    None
}
