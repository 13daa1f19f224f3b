//! The installer's first login.

use super::{Pass, invalid};
use crate::object::{metadata, secret_text};
use crate::snapshot::{Input, Key};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::bundle::{Bundle, Kubeadmin};
use portcullis_api::kinds;
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_NAMESPACE};
use portcullis_health::{Component, Reason};
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::htpasswd::PasswordHash;
use serde_json::Value;

/// As in OpenShift: later than this, write access to `kube-system` Secrets must not yield a cluster-admin login.
const KUBEADMIN_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// A broken kubeadmin Secret keeps nothing: it turns that login off.
pub(super) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle) -> bool {
    let key = Key::secret(KUBEADMIN_NAMESPACE, KUBEADMIN);
    let namespace = pass.read(&Key::new(kinds::NAMESPACE, "", KUBEADMIN_NAMESPACE), Component::Providers);
    bundle.kubeadmin = match (pass.read(&key, Component::Providers), namespace) {
        (Input::Absent, _) => None,
        (Input::Present(secret), _) if !metadata(secret, "deletionTimestamp").is_empty() => None,
        (Input::Present(secret), Input::Present(namespace)) => kubeadmin(secret, namespace)
            .inspect_err(|fault| invalid(pass, Reason::KubeadminInvalid, format!("{key} is ignored: {fault}")))
            .ok(),
        _ => return false,
    };
    true
}

fn kubeadmin(secret: &Value, namespace: &Value) -> Result<Kubeadmin, &'static str> {
    let created = |object| metadata(object, "creationTimestamp").parse::<Timestamp>().ok();
    if created(secret)
        .zip(created(namespace))
        .is_none_or(|(secret, cluster)| secret.duration_since(cluster) > KUBEADMIN_WINDOW)
    {
        return Err("it was created more than an hour after the cluster");
    }
    let text = secret_text(secret, KUBEADMIN).unwrap_or_default();
    let hash = text.trim();
    if !PasswordHash::parse(hash).is_ok_and(|parsed| parsed.is_bcrypt()) {
        return Err("its key kubeadmin holds no bcrypt hash");
    }
    let identifying = format!("{} {} {hash}", metadata(secret, "uid"), metadata(secret, "resourceVersion"));
    Ok(Kubeadmin { password_hash: hash.into(), fingerprint: sha256_base64url(identifying.as_bytes()) })
}
