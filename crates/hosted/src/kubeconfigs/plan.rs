//! Decides whether a kubeconfig works, and what to write in its place. This does no I/O.
//!
//! Two authorities matter. The root, `root-ca`, signs the API server's certificate, so a kubeconfig must trust it. The
//! signer, `cluster-signer-ca`, signs the kubeconfig's own client certificate.

use super::fault::Fault;
use super::secret::KubeconfigSecret;
use crate::secrets::{secret_fields, string_map};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use portcullis_api::hosted::{ControlPlane, ROOT_CA, SIGNER_CA};
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use portcullis_health::KubeconfigReason;
use portcullis_operator::guest::{KUBECONFIG_KEY, KubeconfigCredentials};
use portcullis_operator::object::{config_map_text, has_fields, key_pair, secret_text};
use portcullis_pki::certificate::{Authority, CertificateInfo, KeyedCertificate, from_pem, is_issued_by, to_pem};
use portcullis_pki::embedded::Certificate;
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::fmt::Display;

pub(super) const CERTIFICATE_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_WITHIN: SignedDuration = SignedDuration::from_hours(30 * 24);
const CA_CERTIFICATE_KEY: &str = "ca.crt";

/// The objects that hold a control plane's authorities. Each is `None` if it does not exist.
#[derive(Default)]
pub(super) struct Authorities {
    pub root_secret: Option<Value>,
    pub root_config_map: Option<Value>,
    pub signer_secret: Option<Value>,
    pub client_ca_config_map: Option<Value>,
}

pub(super) enum Action {
    Keep,
    Write(Box<Contents>),
}

/// What goes into a kubeconfig's Secret.
pub(super) struct Contents {
    pub signer: Authority,
    /// The stored client certificate, if it is still good. Otherwise the signer must issue a new one.
    pub reusable_certificate: Option<KeyedCertificate>,
    root_pem: String,
    signer_pem: String,
}

pub(super) struct Planner<'a> {
    pub control_plane: &'a ControlPlane,
    pub authorities: &'a Authorities,
    pub now: Timestamp,
}

impl Planner<'_> {
    /// Decides what to do with a Secret. If `other_owner` names another controller, it is only checked.
    pub fn plan(
        &self,
        secret: KubeconfigSecret,
        stored: Option<&Value>,
        other_owner: Option<String>,
    ) -> Result<Action, Fault> {
        if let Some(owner) = other_owner {
            let left_alone = format!("the kubeconfig belongs to {owner}, and is left alone");
            return Err(match self.check(secret, stored) {
                Ok(()) => self.fault(KubeconfigReason::OwnedByAnother, &secret.name(), left_alone),
                Err(Fault { reason, message }) => Fault { reason, message: format!("{message}; {left_alone}") },
            });
        }
        let contents = self.contents(secret, stored)?;
        if let Some(stored) = stored
            && let Some(certificate) = &contents.reusable_certificate
            && has_fields(stored, &contents.secret_fields(self.control_plane, certificate))
        {
            return Ok(Action::Keep);
        }
        Ok(Action::Write(Box::new(contents)))
    }

    /// Checks that the kubeconfig works, whoever wrote it and in whatever form. This needs no authority's private key.
    pub fn check(&self, secret: KubeconfigSecret, stored: Option<&Value>) -> Result<(), Fault> {
        let fault = |reason, what: &str| self.fault(reason, &secret.name(), what);
        let stored = stored.ok_or_else(|| fault(KubeconfigReason::KubeconfigMissing, "the kubeconfig is missing"))?;
        let credentials = KubeconfigCredentials::from_secret(stored)
            .map_err(|why| fault(KubeconfigReason::KubeconfigInvalid, why))?;
        let signers = self.accepted_signers()?;
        let roots = self.root_certificates(secret)?;
        let trusted = from_pem(&credentials.authority).unwrap_or_default();
        let Some(root) = roots.first().filter(|root| trusted.contains(root)) else {
            return Err(fault(
                KubeconfigReason::KubeconfigUntrusted,
                "the kubeconfig does not trust the present root-ca",
            ));
        };
        let leaf = self.check_client_certificate(secret, &credentials.client, &signers)?;

        // The kubeconfig works until its root expires, or until the last signer that vouches for it does.
        let signer_expiry = signers.iter().filter(|signer| is_issued_by(&leaf, signer)).filter_map(expiry).max();
        match [signer_expiry, expiry(root)].into_iter().flatten().min() {
            Some(expires) => self.check_expiry(secret, "the kubeconfig's signer or root", expires),
            None => Ok(()),
        }
    }

    /// Returns the certificate if it is valid.
    fn check_client_certificate(
        &self,
        secret: KubeconfigSecret,
        client: &KeyedCertificate,
        signers: &[Certificate],
    ) -> Result<Certificate, Fault> {
        const SUBJECT: &str = "the kubeconfig's certificate";
        let fault = |reason, what: &str| self.fault(reason, &secret.name(), format!("{SUBJECT} {what}"));
        let unusable = |error| fault(KubeconfigReason::KubeconfigInvalid, &format!("is unusable: {error}"));
        let leaf = client.leaf().map_err(unusable)?;
        let CertificateInfo { expires, mut user, .. } = CertificateInfo::of(&leaf).map_err(unusable)?;
        if let Some(user) = &mut user {
            user.groups.sort();
        }
        if user != Some(secret.user()) {
            return Err(fault(
                KubeconfigReason::KubeconfigInvalid,
                &format!("is not for {} and its groups", secret.user().name),
            ));
        }
        if !signers.iter().any(|signer| is_issued_by(&leaf, signer)) {
            return Err(fault(KubeconfigReason::KubeconfigUntrusted, "is not from a signer that is still trusted"));
        }
        self.check_expiry(secret, SUBJECT, expires)?;
        Ok(leaf)
    }

    fn check_expiry(&self, secret: KubeconfigSecret, subject: &str, expires: Timestamp) -> Result<(), Fault> {
        if expires < self.now {
            Err(self.fault(
                KubeconfigReason::KubeconfigExpired,
                &secret.name(),
                format!("{subject} expired at {expires}"),
            ))
        } else if expires.duration_since(self.now) < RENEW_WITHIN {
            Err(self.fault(
                KubeconfigReason::KubeconfigExpiring,
                &secret.name(),
                format!("{subject} expires at {expires}"),
            ))
        } else {
            Ok(())
        }
    }

    fn contents(&self, secret: KubeconfigSecret, stored: Option<&Value>) -> Result<Contents, Fault> {
        let root_pem = to_pem(&self.root_certificates(secret)?);
        let signer_pem = to_pem(&self.signer_certificates()?);
        let key = self.signer_entry("ca.key").unwrap_or_default();
        let signer = Authority::load(&KeyedCertificate { certificate: signer_pem.clone(), key })
            .map_err(|error| self.unusable_authority(SIGNER_CA, error))?;
        if signer.expires < self.now {
            return Err(self.unusable_authority(SIGNER_CA, format!("it expired at {}", signer.expires)));
        }
        let only_this_signer = std::slice::from_ref(signer.certificate());
        let reusable_certificate = stored
            .map(key_pair)
            .filter(|client| self.check_client_certificate(secret, client, only_this_signer).is_ok());
        Ok(Contents { signer, reusable_certificate, root_pem, signer_pem })
    }

    /// A Secret with an older name takes the root from ConfigMap `root-ca` if that exists. All others use the Secret.
    fn root_certificates(&self, secret: KubeconfigSecret) -> Result<Vec<Certificate>, Fault> {
        let Authorities { root_secret, root_config_map, .. } = self.authorities;
        let in_config_map = root_config_map.as_ref().and_then(|map| config_map_text(map, CA_CERTIFICATE_KEY));
        let pem = match in_config_map {
            Some(pem) if secret.has_older_name => Some(pem.to_owned()),
            _ => root_secret.as_ref().and_then(|root| secret_text(root, CA_CERTIFICATE_KEY)),
        };
        self.parse_authority(ROOT_CA, pem)
    }

    fn signer_certificates(&self) -> Result<Vec<Certificate>, Fault> {
        self.parse_authority(SIGNER_CA, self.signer_entry(CA_CERTIFICATE_KEY))
    }

    fn signer_entry(&self, key: &str) -> Option<String> {
        secret_text(self.authorities.signer_secret.as_ref()?, key)
    }

    /// Returns every authority whose clients the API server accepts. During a rotation that includes the old signer.
    fn accepted_signers(&self) -> Result<Vec<Certificate>, Fault> {
        let mut signers = self.signer_certificates()?;
        if let Some(config_map) = &self.authorities.client_ca_config_map {
            for key in [CA_CERTIFICATE_KEY, "ca-bundle.crt"] {
                let pem = config_map_text(config_map, key).unwrap_or_default();
                signers.extend(from_pem(pem).unwrap_or_default());
            }
        }
        Ok(signers)
    }

    /// The first of the certificates is the one that signs.
    fn parse_authority(&self, secret_name: &str, pem: Option<String>) -> Result<Vec<Certificate>, Fault> {
        let missing = "the authority is missing, or lacks key ca.crt";
        let pem = pem.ok_or_else(|| self.fault(KubeconfigReason::AuthorityInvalid, secret_name, missing))?;
        from_pem(&pem).map_err(|error| self.unusable_authority(secret_name, error))
    }

    fn unusable_authority(&self, secret_name: &str, why: impl Display) -> Fault {
        self.fault(KubeconfigReason::AuthorityInvalid, secret_name, format!("the authority is unusable: {why}"))
    }

    fn fault(&self, reason: KubeconfigReason, secret_name: &str, what: impl Display) -> Fault {
        Fault { reason, message: format!("Secret {}/{secret_name}: {what}", self.control_plane.namespace) }
    }
}

fn expiry(certificate: &Certificate) -> Option<Timestamp> {
    CertificateInfo::of(certificate).ok().map(|info| info.expires)
}

impl Contents {
    /// Lays the Secret out as HyperShift does. Its `ca.crt` is the signer, and not the root that verifies the server.
    pub fn secret_fields(&self, control_plane: &ControlPlane, client: &KeyedCertificate) -> Value {
        let signer_hash = sha256_hex(self.signer_pem.as_bytes());
        let metadata = ObjectMeta {
            labels: Some(string_map([(OWNER_LABEL, OWNER), ("hypershift.openshift.io/kubeconfig", "local")])),
            annotations: Some(string_map([("hypershiftlite.openshift.io/ca-hash", &signer_hash)])),
            ..ObjectMeta::default()
        };
        secret_fields(
            metadata,
            [
                (KUBECONFIG_KEY, &self.kubeconfig(control_plane, client)),
                ("tls.crt", &client.certificate),
                ("tls.key", &client.key),
                (CA_CERTIFICATE_KEY, &self.signer_pem),
            ],
        )
    }

    /// Stored kubeconfigs are compared with this text byte for byte, so any change to its form rewrites all of them.
    fn kubeconfig(&self, control_plane: &ControlPlane, client: &KeyedCertificate) -> String {
        let cluster = json!({
            "server": control_plane.api_server,
            "certificate-authority-data": STANDARD.encode(&self.root_pem),
        });
        let user = json!({
            "client-certificate-data": STANDARD.encode(&client.certificate),
            "client-key-data": STANDARD.encode(&client.key),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "contexts": [{"name": "admin", "context": {"cluster": "cluster", "user": "admin", "namespace": "default"}}],
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "admin", "user": user}],
        });
        format!("{kubeconfig:#}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DNS: KubeconfigSecret = KubeconfigSecret { operator: "dns-operator", has_older_name: false };
    const INGRESS: KubeconfigSecret = KubeconfigSecret { operator: "ingress-operator", ..DNS };

    fn day(number: i64) -> Timestamp {
        Timestamp::constant(1_900_000_000, 0) + SignedDuration::from_hours(24 * number)
    }

    /// Returns the Secret of an authority that was made on day 0, and lasts ten years.
    fn new_authority() -> Option<Value> {
        let pair = Authority::generate("same-name", day(0)).unwrap();
        Some(secret_fields(ObjectMeta::default(), [("ca.crt", &pair.certificate), ("ca.key", &pair.key)]))
    }

    fn authorities(root_secret: Option<Value>, signer_secret: Option<Value>) -> Authorities {
        Authorities { root_secret, signer_secret, ..Authorities::default() }
    }

    fn issue(planner: &Planner<'_>) -> Value {
        let Ok(Action::Write(contents)) = planner.plan(DNS, None, None) else { panic!("nothing is written") };
        let client = contents.signer.issue_to(&DNS.user(), CERTIFICATE_LIFETIME, planner.now).unwrap();
        contents.secret_fields(planner.control_plane, &client)
    }

    fn reason(planner: &Planner<'_>, secret: KubeconfigSecret, stored: &Value) -> Option<KubeconfigReason> {
        planner.check(secret, Some(stored)).err().map(|fault| fault.reason)
    }

    #[test]
    fn a_kubeconfig_is_written_again_only_when_it_ages_or_an_authority_changes() {
        let control_plane = &ControlPlane::default();
        let first = authorities(new_authority(), new_authority());
        let at_first = Planner { control_plane, authorities: &first, now: day(0) };
        let stored = issue(&at_first);
        let new_root = authorities(new_authority(), first.signer_secret.clone());
        let new_signer = authorities(first.root_secret.clone(), new_authority());
        let no_signer = authorities(first.root_secret.clone(), None);
        for (authorities, number, expected_action, expected_reason) in [
            (&first, 334, "nothing", None),
            (&first, 336, "issue", Some(KubeconfigReason::KubeconfigExpiring)),
            (&first, 366, "issue", Some(KubeconfigReason::KubeconfigExpired)),
            (&first, 3651, "report", Some(KubeconfigReason::KubeconfigExpired)),
            (&new_root, 0, "rewrite", Some(KubeconfigReason::KubeconfigUntrusted)),
            (&new_signer, 0, "issue", Some(KubeconfigReason::KubeconfigUntrusted)),
            (&no_signer, 0, "report", Some(KubeconfigReason::AuthorityInvalid)),
        ] {
            let planner = Planner { control_plane, authorities, now: day(number) };
            let action = match planner.plan(DNS, Some(&stored), None) {
                Ok(Action::Keep) => "nothing",
                Ok(Action::Write(contents)) if contents.reusable_certificate.is_some() => "rewrite",
                Ok(Action::Write(_)) => "issue",
                Err(_) => "report",
            };
            assert_eq!(action, expected_action, "day {number}");
            assert_eq!(reason(&planner, DNS, &stored), expected_reason, "day {number}");
            assert!(planner.plan(DNS, Some(&stored), Some("another".into())).is_err());
        }
        assert_eq!(reason(&at_first, INGRESS, &stored), Some(KubeconfigReason::KubeconfigInvalid));
    }

    #[test]
    fn a_young_kubeconfig_expires_with_its_authorities() {
        let control_plane = &ControlPlane::default();
        let authorities = &authorities(new_authority(), new_authority());
        let on_day = |number| Planner { control_plane, authorities, now: day(number) };
        let stored = issue(&on_day(3600));
        assert_eq!(reason(&on_day(3600), DNS, &stored), None);
        assert_eq!(reason(&on_day(3640), DNS, &stored), Some(KubeconfigReason::KubeconfigExpiring));
        assert_eq!(reason(&on_day(3660), DNS, &stored), Some(KubeconfigReason::KubeconfigExpired));
    }
}
