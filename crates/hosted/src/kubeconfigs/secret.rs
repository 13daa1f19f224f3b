//! The names of the Secrets that hold the kubeconfigs, and the users that they authenticate.

use portcullis_api::hosted::Names;
use portcullis_pki::certificate::CertifiedUser;

const OPERATORS: [&str; 2] = ["dns-operator", "ingress-operator"];

/// Identifies the Secret that holds one operator's kubeconfig.
#[derive(Clone, Copy)]
pub(crate) struct KubeconfigSecret {
    pub(super) operator: &'static str,
    /// The Secret has the name that HyperShift used before 4.20.
    pub(super) has_older_name: bool,
}

impl KubeconfigSecret {
    pub fn all(names: Names) -> Vec<Self> {
        let current = OPERATORS.map(|operator| Self { operator, has_older_name: false });
        let older = OPERATORS.map(|operator| Self { operator, has_older_name: true });
        match names {
            Names::Current => current.into(),
            Names::Older => older.into(),
            Names::Both => [current, older].concat(),
        }
    }

    /// Whether one of these Secrets has this name.
    pub fn is_among(names: Names, name: &str) -> bool {
        Self::all(names).iter().any(|secret| secret.name() == name)
    }

    pub fn name(self) -> String {
        if self.has_older_name {
            format!("{}-kubeconfig", self.operator)
        } else {
            format!("{}-service-account-kubeconfig", self.operator)
        }
    }

    /// The operator's service account in the guest, which its client certificate must name.
    pub(super) fn user(self) -> CertifiedUser {
        let namespace = format!("openshift-{}", self.operator);
        CertifiedUser {
            name: format!("system:serviceaccount:{namespace}:{}", self.operator),
            groups: vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")],
        }
    }
}
