//! Which of the operators' kubeconfigs to write, and what is wrong with those that we may not. Pure.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::hosted::{ControlPlane, Names, ROOT_CA, SIGNER_CA};
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use portcullis_operator::guest::{KUBECONFIG_KEY, KubeconfigCredentials};
use portcullis_operator::object::{config_map_text, has_fields, key_pair, secret_text};
use portcullis_pki::certificate::{
    Authority, CertificateInfo, CertifiedUser, KeyedCertificate, from_pem, is_issued_by, to_pem,
};
use portcullis_pki::embedded::Certificate;
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};

pub(super) const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_WITHIN: SignedDuration = SignedDuration::from_hours(30 * 24);
const OPERATORS: [&str; 2] = ["dns-operator", "ingress-operator"];
const CA_KEY: &str = "ca.crt";
const CLIENT_CA_KEYS: [&str; 2] = [CA_KEY, "ca-bundle.crt"];

/// One Secret to keep.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    operator: &'static str,
    is_older: bool,
}

impl Slot {
    pub fn all(names: Names) -> impl Iterator<Item = Self> {
        let periods: &[bool] = match names {
            Names::Current => &[false],
            Names::Older => &[true],
            Names::Both => &[false, true],
        };
        periods.iter().flat_map(|&is_older| OPERATORS.map(|operator| Self { operator, is_older }))
    }

    pub fn name(self) -> String {
        format!("{}{}-kubeconfig", self.operator, if self.is_older { "" } else { "-service-account" })
    }

    pub(super) fn user(self) -> CertifiedUser {
        let namespace = format!("openshift-{}", self.operator);
        CertifiedUser {
            name: format!("system:serviceaccount:{namespace}:{}", self.operator),
            groups: vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")],
        }
    }
}

/// The namespace's authorities. Each is `None` if it does not exist.
#[derive(Default)]
pub(super) struct Authorities {
    pub root: Option<Value>,
    pub root_config_map: Option<Value>,
    pub signer: Option<Value>,
    pub client_config_map: Option<Value>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    pub reason: &'static str,
    pub message: String,
}

pub(super) enum Verdict {
    Sound,
    Faulty(Fault),
    Write(Box<Draft>),
}

pub(super) struct Draft {
    pub signer: Authority,
    /// The client certificate, if it stays.
    pub kept: Option<KeyedCertificate>,
    server_trust: String,
    signer_trust: String,
}

pub(super) struct Survey<'a> {
    pub control_plane: &'a ControlPlane,
    pub authorities: &'a Authorities,
    pub now: Timestamp,
}

impl Survey<'_> {
    fn fault(&self, reason: &'static str, secret: &str, what: impl std::fmt::Display) -> Fault {
        Fault { reason, message: format!("Secret {}/{secret}: {what}", self.control_plane.namespace) }
    }

    /// The first is the one that signs.
    fn certificates(&self, name: &str, pem: Option<String>) -> Result<Vec<Certificate>, Fault> {
        let pem =
            pem.ok_or_else(|| self.fault("AuthorityInvalid", name, "the authority is missing, or lacks key ca.crt"))?;
        from_pem(&pem)
            .map_err(|error| self.fault("AuthorityInvalid", name, format!("the authority is unusable: {error}")))
    }

    fn server_trust(&self, slot: Slot) -> Result<Vec<Certificate>, Fault> {
        let Authorities { root, root_config_map, .. } = self.authorities;
        let published = root_config_map.as_ref().filter(|_| slot.is_older).and_then(|map| config_map_text(map, CA_KEY));
        self.certificates(ROOT_CA, published.map(str::to_owned).or_else(|| secret_text(root.as_ref()?, CA_KEY)))
    }

    fn signer_trust(&self) -> Result<Vec<Certificate>, Fault> {
        self.certificates(SIGNER_CA, self.authorities.signer.as_ref().and_then(|secret| secret_text(secret, CA_KEY)))
    }

    /// Whether it would work, whoever wrote it and in whatever form. This needs no authority's key.
    pub fn judge(&self, slot: Slot, secret: Option<&Value>) -> Result<(), Fault> {
        let fault = |reason, what: &str| self.fault(reason, &slot.name(), what);
        let secret = secret.ok_or_else(|| fault("KubeconfigMissing", "the kubeconfig is missing"))?;
        let access = KubeconfigCredentials::from_secret(secret).map_err(|why| fault("KubeconfigInvalid", why))?;
        let mut signers = self.signer_trust()?;
        let accepted = self.authorities.client_config_map.iter();
        let accepted = accepted.flat_map(|map| CLIENT_CA_KEYS.map(|key| config_map_text(map, key))).flatten();
        signers.extend(accepted.flat_map(|pem| from_pem(pem).unwrap_or_default()));
        let trusted = from_pem(&access.authority).unwrap_or_default();
        let root = self.server_trust(slot)?.into_iter().next().filter(|root| trusted.contains(root));
        let root =
            root.ok_or_else(|| fault("KubeconfigUntrusted", "the kubeconfig does not trust the present root-ca"))?;
        self.judge_client(slot, &access.client, &signers)?;
        let end = |authority: &Certificate| CertificateInfo::of(authority).ok().map(|it| it.expires);
        let issuers = signers.iter().filter(|it| access.client.leaf().is_ok_and(|leaf| is_issued_by(&leaf, it)));
        match issuers.filter_map(end).max().into_iter().chain(end(&root)).min() {
            Some(end) if end < self.now => {
                Err(fault("KubeconfigExpired", &format!("the kubeconfig's signer or root expired at {end}")))
            }
            Some(end) if end.duration_since(self.now) < RENEW_WITHIN => {
                Err(fault("KubeconfigExpiring", &format!("the kubeconfig's signer or root expires at {end}")))
            }
            _ => Ok(()),
        }
    }

    fn judge_client(&self, slot: Slot, pair: &KeyedCertificate, signers: &[Certificate]) -> Result<(), Fault> {
        let fault =
            |reason, what: &str| self.fault(reason, &slot.name(), format!("the kubeconfig's certificate {what}"));
        let unusable = |error| fault("KubeconfigInvalid", &format!("is unusable: {error}"));
        let leaf = pair.leaf().map_err(unusable)?;
        let CertificateInfo { expires, mut user, .. } = CertificateInfo::of(&leaf).map_err(unusable)?;
        user.iter_mut().for_each(|user| user.groups.sort());
        Err(match () {
            () if user != Some(slot.user()) => {
                fault("KubeconfigInvalid", &format!("is not for {} and its groups", slot.user().name))
            }
            () if !signers.iter().any(|signer| is_issued_by(&leaf, signer)) => {
                fault("KubeconfigUntrusted", "is not from a signer that is still trusted")
            }
            () if expires < self.now => fault("KubeconfigExpired", &format!("expired at {expires}")),
            () if expires.duration_since(self.now) < RENEW_WITHIN => {
                fault("KubeconfigExpiring", &format!("expires at {expires}"))
            }
            () => return Ok(()),
        })
    }

    /// For a Secret that is ours to write, unless `rival` has claimed it.
    pub fn plan(&self, slot: Slot, secret: Option<&Value>, rival: Option<String>) -> Verdict {
        if let Some(rival) = rival {
            let what = format!("the kubeconfig belongs to {rival}, and is left alone");
            let fault = self
                .judge(slot, secret)
                .err()
                .map(|fault| Fault { message: format!("{}; {what}", fault.message), ..fault });
            return Verdict::Faulty(fault.unwrap_or_else(|| self.fault("OwnedByAnother", &slot.name(), what)));
        }
        match self.draft(slot, secret) {
            Err(fault) => Verdict::Faulty(fault),
            Ok(draft) => match secret.zip(draft.kept.as_ref()) {
                Some((secret, kept)) if has_fields(secret, &draft.fields(self.control_plane, kept)) => Verdict::Sound,
                _ => Verdict::Write(Box::new(draft)),
            },
        }
    }

    fn draft(&self, slot: Slot, secret: Option<&Value>) -> Result<Draft, Fault> {
        let (server_trust, signer_trust) = (to_pem(&self.server_trust(slot)?), to_pem(&self.signer_trust()?));
        let key = self.authorities.signer.as_ref().and_then(|secret| secret_text(secret, "ca.key")).unwrap_or_default();
        let unusable =
            |why: String| self.fault("AuthorityInvalid", SIGNER_CA, format!("the authority is unusable: {why}"));
        let signer = Authority::load(&KeyedCertificate { certificate: signer_trust.clone(), key });
        let signer = signer.map_err(|error| unusable(error.to_string()))?;
        if signer.expires < self.now {
            return Err(unusable(format!("it expired at {}", signer.expires)));
        }
        let issuer = std::slice::from_ref(signer.certificate());
        let kept = secret.map(key_pair).filter(|pair| self.judge_client(slot, pair, issuer).is_ok());
        Ok(Draft { signer, kept, server_trust, signer_trust })
    }
}

impl Draft {
    /// HyperShift's layout. `ca.crt` is the signer, and not what verifies the server.
    pub fn fields(&self, control_plane: &ControlPlane, client: &KeyedCertificate) -> Value {
        let [certificate, key] = [&client.certificate, &client.key].map(|pem| STANDARD.encode(pem));
        let cluster = json!({"server": control_plane.api_server, "certificate-authority-data": STANDARD.encode(&self.server_trust)});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "contexts": [{"name": "admin", "context": {"cluster": "cluster", "user": "admin", "namespace": "default"}}],
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"client-certificate-data": certificate, "client-key-data": key}}],
        });
        json!({
            "metadata": {
                "labels": {OWNER_LABEL: OWNER, "hypershift.openshift.io/kubeconfig": "local"},
                "annotations": {"hypershiftlite.openshift.io/ca-hash": sha256_hex(self.signer_trust.as_bytes())},
            },
            "data": {
                KUBECONFIG_KEY: STANDARD.encode(format!("{kubeconfig:#}\n")),
                "tls.crt": certificate,
                "tls.key": key,
                CA_KEY: STANDARD.encode(&self.signer_trust),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOT: Slot = Slot { operator: "dns-operator", is_older: false };

    fn authority(now: Timestamp) -> Option<Value> {
        let pair = Authority::generate("same-name", now).unwrap();
        Some(json!({"data": {"ca.crt": STANDARD.encode(pair.certificate), "ca.key": STANDARD.encode(pair.key)}}))
    }

    #[test]
    fn a_kubeconfig_is_written_again_only_when_it_ages_or_an_authority_changes() {
        let (now, control_plane) = (Timestamp::now(), &ControlPlane::default());
        let first = Authorities { root: authority(now), signer: authority(now), ..Default::default() };
        let Verdict::Write(draft) = (Survey { control_plane, authorities: &first, now }).plan(SLOT, None, None) else {
            panic!()
        };
        let secret = draft.fields(control_plane, &draft.signer.issue_to(&SLOT.user(), LIFETIME, now).unwrap());
        let new_root = Authorities { root: authority(now), signer: first.signer.clone(), ..Default::default() };
        let new_signer = Authorities { root: first.root.clone(), signer: authority(now), ..Default::default() };
        let no_signer = Authorities { root: first.root.clone(), ..Default::default() };
        for (authorities, day, action, reason) in [
            (&first, 334, "nothing", None),
            (&first, 336, "issue", Some("KubeconfigExpiring")),
            (&first, 366, "issue", Some("KubeconfigExpired")),
            (&first, 3651, "report", Some("KubeconfigExpired")),
            (&new_root, 0, "rewrite", Some("KubeconfigUntrusted")),
            (&new_signer, 0, "issue", Some("KubeconfigUntrusted")),
            (&no_signer, 0, "report", Some("AuthorityInvalid")),
        ] {
            let survey = Survey { control_plane, authorities, now: now + SignedDuration::from_hours(24 * day) };
            let planned = match survey.plan(SLOT, Some(&secret), None) {
                Verdict::Sound => "nothing",
                Verdict::Faulty(_) => "report",
                Verdict::Write(draft) => draft.kept.map_or("issue", |_| "rewrite"),
            };
            assert_eq!(
                (planned, survey.judge(SLOT, Some(&secret)).err().map(|it| it.reason)),
                (action, reason),
                "day {day}"
            );
            assert!(matches!(survey.plan(SLOT, Some(&secret), Some("another".into())), Verdict::Faulty(_)));
        }
        let (survey, ingress) =
            (Survey { control_plane, authorities: &first, now }, Slot { operator: "ingress-operator", ..SLOT });
        assert_eq!(survey.judge(ingress, Some(&secret)).unwrap_err().reason, "KubeconfigInvalid");
    }

    #[test]
    fn a_young_kubeconfig_ends_with_its_authorities() {
        let (made, control_plane) = (Timestamp::now(), &ControlPlane::default());
        let (authorities, day) =
            (&Authorities { root: authority(made), signer: authority(made), ..Default::default() }, |day: i64| {
                made + SignedDuration::from_hours(24 * day)
            });
        let Verdict::Write(draft) = (Survey { control_plane, authorities, now: day(3600) }).plan(SLOT, None, None)
        else {
            panic!()
        };
        let secret = draft.fields(control_plane, &draft.signer.issue_to(&SLOT.user(), LIFETIME, day(3600)).unwrap());
        let reason =
            |now| Survey { control_plane, authorities, now }.judge(SLOT, Some(&secret)).err().map(|it| it.reason);
        assert_eq!(
            [3600, 3640, 3660].map(day).map(reason),
            [None, Some("KubeconfigExpiring"), Some("KubeconfigExpired")]
        );
    }
}
