//! The public addresses and their certificate. The two change together, and while a new pair is unusable the old stays.

use super::installation::Installation;
use super::{Pass, openshift, services};
use crate::object::{key_pair, secret_text};
use crate::snapshot::Key;
use portcullis_api::bundle::{Bundle, PublicCertificate};
use portcullis_api::installation::{Attachment, Origin, PortcullisSpec};
use portcullis_api::well_known::CONFIG_NAMESPACE;
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::Trust;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::inspect::{self, Expectation, Fault};
use serde_json::Value;

#[derive(Clone)]
pub(super) struct Front {
    pub issuer: String,
    pub gateway: String,
    /// `None` for our own authority's.
    pub certificate: Option<PublicCertificate>,
}

pub(super) struct CertificateError {
    pub message: String,
    pub is_expired: bool,
}

impl From<String> for CertificateError {
    fn from(message: String) -> Self {
        Self { message, is_expired: false }
    }
}

pub(super) fn host_of(url: &str) -> String {
    Origin::parse(url).map(|origin| origin.host).unwrap_or_default()
}

/// `None` while there is no address.
pub(super) fn choose(
    pass: &mut Pass<'_>,
    installation: &Installation<'_>,
    load_balancer: Option<&str>,
    current: Option<&Bundle>,
) -> Option<Front> {
    let in_force = current.map(|bundle| Front {
        issuer: bundle.installation.issuer.clone(),
        gateway: bundle.installation.gateway.clone(),
        certificate: bundle.public_certificate.clone(),
    });
    match installation.spec.attachment {
        Attachment::Webhook | Attachment::Impersonate => plain(pass, installation, load_balancer, in_force.as_ref()),
        Attachment::OpenShift => openshift::ingress::front(pass, &installation.spec, in_force.as_ref()),
    }
    .or(in_force)
}

fn plain(
    pass: &mut Pass<'_>,
    installation: &Installation<'_>,
    load_balancer: Option<&str>,
    in_force: Option<&Front>,
) -> Option<Front> {
    let Some(front) = addresses(&installation.spec, load_balancer) else {
        let message = format!("waiting for a load balancer to give {} an address", services::public_key());
        pass.report(Finding::waiting(Component::Services, Reason::NoLoadBalancer, message));
        return None;
    };
    let Some(secret) = &installation.spec.serving_certificate else { return Some(front) };
    let (key, component) = (Key::secret(CONFIG_NAMESPACE, &secret.name), Component::PublicCertificate);
    let hosts = [&front.issuer, &front.gateway].map(|url| host_of(url));
    let certificate = match pass.read(&key, component).known()? {
        // cert-manager makes it some time after it is asked to.
        None => Err(Finding::waiting(component, Reason::NoServingCertificate, format!("waiting for {key}"))),
        Some(secret) => judge_secret(pass, &key, secret, &hosts).map_err(|error| {
            let reason =
                if error.is_expired { Reason::ServingCertificateExpired } else { Reason::ServingCertificateInvalid };
            Finding::invalid(component, reason, error.message)
        }),
    };
    // People who have logged in here before trust our own authority.
    let own_will_do = installation.status.proven_at.is_some();
    Some(settle(pass, front, certificate, in_force, own_will_do))
}

fn addresses(spec: &PortcullisSpec, load_balancer: Option<&str>) -> Option<Front> {
    let or_balancer = |url: &String, port| {
        if !url.is_empty() {
            return Some(url.clone());
        }
        Origin::parse(&Origin { host: load_balancer?.to_owned(), port }.url()).map(|origin| origin.url())
    };
    let [issuer_port, gateway_port] = spec.ports();
    Some(Front {
        issuer: or_balancer(&spec.issuer, issuer_port)?,
        gateway: or_balancer(&spec.gateway, gateway_port)?,
        certificate: None,
    })
}

/// `wanted` with `certificate`, or else what is in force.
pub(super) fn settle(
    pass: &mut Pass<'_>,
    wanted: Front,
    certificate: Result<PublicCertificate, Finding>,
    in_force: Option<&Front>,
    own_will_do: bool,
) -> Front {
    let mut finding = match certificate {
        Ok(certificate) => return Front { certificate: Some(certificate), ..wanted },
        Err(finding) => finding,
    };
    let kept = in_force.filter(|front| own_will_do || front.certificate.is_some());
    let still_works = kept.is_some_and(|front| {
        front
            .certificate
            .as_ref()
            .is_none_or(|kept| judge(pass, &pair_of(kept), &[host_of(&front.issuer)], None).is_ok())
    });
    if still_works {
        finding.message.push_str("; the certificate in force stays");
    }
    pass.report(finding.blocking(!still_works));
    kept.cloned().unwrap_or(wanted)
}

pub(super) fn pair_of(certificate: &PublicCertificate) -> KeyedCertificate {
    KeyedCertificate { certificate: certificate.chain.clone(), key: certificate.key.expose().to_owned() }
}

pub(super) fn judge(
    pass: &Pass<'_>,
    pair: &KeyedCertificate,
    hosts: &[String],
    published: Option<&Trust>,
) -> Result<PublicCertificate, Fault> {
    let hosts: Vec<&str> = hosts.iter().map(String::as_str).collect();
    let expected = Expectation { hosts: &hosts, published, system: &pass.environment().system_trust, now: pass.now };
    inspect::serving(pair, &expected).map(|pair| PublicCertificate { chain: pair.certificate, key: pair.key.into() })
}

/// A TLS Secret. If it has `ca.crt`, the chain must lead there.
pub(super) fn judge_secret(
    pass: &Pass<'_>,
    key: &Key,
    secret: &Value,
    hosts: &[String],
) -> Result<PublicCertificate, CertificateError> {
    if let Some(missing) = ["tls.crt", "tls.key"].into_iter().find(|name| secret_text(secret, name).is_none()) {
        return Err(format!("{key} has no key {missing}").into());
    }
    let published = secret_text(secret, "ca.crt").filter(|pem| !pem.trim().is_empty()).map(|pem| Trust::from_pem(&pem));
    let published = published.transpose().map_err(|_| format!("{key}, key ca.crt: {}", Fault::MalformedCertificate))?;
    judge(pass, &key_pair(secret), hosts, published.as_ref()).map_err(|fault| {
        let entry = if matches!(fault, Fault::MalformedKey | Fault::KeyMismatch) { "tls.key" } else { "tls.crt" };
        CertificateError {
            message: format!("{key}, key {entry}: {fault}"),
            is_expired: matches!(fault, Fault::Expired(..)),
        }
    })
}
