//! One bundle of configuration, made ready for use.

use crate::provider::{LoginProvider, LogsInAs, ProviderHistory};
use crate::workloads::Workload;
use jiff::Timestamp;
use portcullis_api::access_settings::{Access, Mfa};
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Attachment;
use portcullis_api::provider::{self, Egress, MappingMethod, ProviderSettings};
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_USER};
use portcullis_pki::Trust;
use portcullis_pki::certificate::{from_pem, to_pem};
use portcullis_pki::seal::Sealer;
use portcullis_pki::signing::Signer;
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::Provider;
use portcullis_store::ProviderAnnotation;
use std::sync::{Arc, OnceLock};

/// Builds a provider from its settings, without making a request.
pub type ProviderFactory<'a> = &'a dyn Fn(&ProviderSettings, &Egress) -> Box<dyn Provider>;

pub struct Settings {
    /// The bundle's name.
    pub name: String,
    /// Seconds since the epoch.
    pub(crate) published_at: i64,
    /// Its providers, keys and rules for workloads have been moved to the fields below.
    pub bundle: Bundle,
    pub providers: Vec<Arc<LoginProvider>>,
    pub(crate) history: ProviderHistory,
    /// The annotations of the providers that give groups.
    pub(crate) group_providers: Vec<ProviderAnnotation>,
    /// Each key with the second from which it signs, oldest first.
    pub(crate) signers: Vec<(i64, Signer)>,
    /// Whoever can seal can log anyone in, so this never leaves the crate.
    pub(crate) sealer: Sealer,
    /// These open TOTP secrets that were sealed before the key was replaced, and nothing else.
    pub(crate) previous_sealers: Vec<Sealer>,
    /// The bundle's rules for workloads, each with its fingerprint.
    pub(crate) workloads: Vec<Workload>,
    public_authority: OnceLock<String>,
}

impl Settings {
    /// `previous` are the settings that these replace, if any.
    pub fn new(
        name: String,
        published_at: i64,
        mut bundle: Bundle,
        previous: Option<&Self>,
        make_provider: ProviderFactory<'_>,
        now: Timestamp,
    ) -> Result<Self, portcullis_pki::Error> {
        let previous_providers = previous.map_or(&[][..], |previous| &previous.providers);
        let mut providers = Vec::new();
        for (config, logs_in_as) in take_provider_configs(&mut bundle) {
            let digest = sha256_base64url(&serde_json::to_vec(&(&config, &bundle.egress)).unwrap_or_default());
            let unchanged = previous_providers
                .iter()
                .find(|previous| previous.settings_digest == digest && previous.logs_in_as == logs_in_as);
            providers.push(unchanged.cloned().unwrap_or_else(|| {
                let upstream = make_provider(&config.settings, &bundle.egress);
                let mut provider = LoginProvider::new(config.name, upstream, logs_in_as, digest);
                provider.trusts_email =
                    matches!(&config.settings, ProviderSettings::External(external) if external.extras.trust_email);
                Arc::new(provider)
            }));
        }
        let history = match previous {
            Some(previous) => previous.history.followed_by(&providers, now),
            None => ProviderHistory::default().followed_by(&providers, now),
        };
        let giving_groups = providers.iter().filter(|provider| provider.upstream.gives_groups());
        let group_providers = giving_groups.map(|provider| provider.annotation.clone()).collect();
        let mut signers = Vec::new();
        for key in std::mem::take(&mut bundle.signing_keys) {
            signers.push((key.signs_from, Signer::load(key.pem.expose())?));
        }
        let sealer = Sealer::new(std::mem::take(&mut bundle.sealing_key).expose())?;
        let previous_keys = std::mem::take(&mut bundle.previous_sealing_keys);
        let previous_sealers = previous_keys.iter().filter_map(|key| Sealer::new(key.expose()).ok()).collect();
        let workloads = std::mem::take(&mut bundle.workload_rules).into_iter().map(Workload::new).collect();
        Ok(Self {
            name,
            published_at,
            bundle,
            providers,
            history,
            group_providers,
            signers,
            sealer,
            previous_sealers,
            workloads,
            public_authority: OnceLock::new(),
        })
    }

    pub fn provider(&self, name: &str) -> Option<&LoginProvider> {
        self.providers.iter().find(|provider| provider.name == name).map(Arc::as_ref)
    }

    pub(crate) fn provider_of(&self, identity: &str) -> Option<&LoginProvider> {
        self.provider(identity.split_once(':')?.0)
    }

    /// The one that was chosen, or else all of them.
    pub fn providers_or<'a>(&'a self, chosen: Option<&'a LoginProvider>) -> Vec<&'a LoginProvider> {
        match chosen {
            Some(provider) => vec![provider],
            None => self.providers.iter().map(Arc::as_ref).collect(),
        }
    }

    pub fn issuer(&self) -> &str {
        &self.bundle.installation.issuer
    }

    /// What verifies the issuer and the gateway, in PEM. It is empty if the system's authorities do, because a public
    /// authority changes its intermediates without notice.
    pub(crate) fn public_authority(&self, now: Timestamp) -> &str {
        self.public_authority.get_or_init(|| match &self.bundle.public_certificate {
            None => self.bundle.authority.clone(),
            Some(public) if Trust::system().signs(&public.chain, now) => String::new(),
            Some(public) => to_pem(from_pem(&public.chain).unwrap_or_default().pop().as_slice()),
        })
    }

    /// The rule is not in force while nobody can enrol a factor, and an old replica would ignore it.
    pub fn mfa(&self) -> &Mfa {
        static NO_RULE: Mfa = Mfa { required: false, groups: Vec::new() };
        if self.bundle.has_old_replicas() { &NO_RULE } else { &self.bundle.newest_spec().mfa }
    }

    pub fn access(&self) -> &Access {
        &self.bundle.newest_spec().access
    }

    pub fn attachment(&self) -> Attachment {
        self.bundle.installation.attachment
    }

    pub(crate) fn kubeadmin_fingerprint(&self) -> Option<&str> {
        self.bundle.kubeadmin.as_ref().map(|kubeadmin| kubeadmin.fingerprint.as_str())
    }
}

/// The bootstrap administrator comes last, as a password file with one line.
fn take_provider_configs(bundle: &mut Bundle) -> Vec<(provider::Provider, LogsInAs)> {
    let mut configs = Vec::new();
    for config in std::mem::take(&mut bundle.providers) {
        let logs_in_as = LogsInAs::Users(config.mapping_method);
        configs.push((config, logs_in_as));
    }
    if let Some(kubeadmin) = &bundle.kubeadmin {
        let file = format!("{KUBEADMIN}:{}", kubeadmin.password_hash.expose()).into();
        let config = provider::Provider {
            name: KUBEADMIN_USER.to_owned(),
            mapping_method: MappingMethod::Lookup,
            settings: ProviderSettings::Htpasswd { file },
        };
        configs.push((config, LogsInAs::Kubeadmin { fingerprint: kubeadmin.fingerprint.clone() }));
    }
    configs
}
