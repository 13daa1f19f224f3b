//! The kubeadmin account, which an installer creates for the first login.

use super::faults::report;
use crate::object::{metadata, revision, secret_text};
use crate::plan::pass::Pass;
use crate::snapshot::{Input, Key};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::bundle::{Bundle, Kubeadmin};
use portcullis_api::kinds;
use portcullis_api::well_known::{KUBEADMIN, KUBEADMIN_NAMESPACE};
use portcullis_health::{Component, Reason};
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::htpasswd::PasswordHash;
use serde_json::Value;

/// As in OpenShift, the Secret must be made this soon after the cluster. Otherwise anyone who may write Secrets in
/// `kube-system` could make themselves a cluster-admin login.
const CREATION_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Returns false if an input is not yet known. A broken Secret keeps no last good value: it turns this login off.
pub(super) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle) -> bool {
    let key = Key::secret(KUBEADMIN_NAMESPACE, KUBEADMIN);
    let namespace = pass.read(&Key::new(kinds::NAMESPACE, "", KUBEADMIN_NAMESPACE), Component::Providers);
    bundle.kubeadmin = match (pass.read(&key, Component::Providers), namespace) {
        (Input::Absent, _) => None,
        (Input::Present(secret), _) if !metadata(secret, "deletionTimestamp").is_empty() => None,
        (Input::Present(secret), Input::Present(namespace)) => check(secret, namespace)
            .inspect_err(|fault| report(pass, Reason::KubeadminInvalid, format!("{key} is ignored: {fault}")))
            .ok(),
        _ => return false,
    };
    true
}

fn check(secret: &Value, namespace: &Value) -> Result<Kubeadmin, &'static str> {
    let created = |object| metadata(object, "creationTimestamp").parse::<Timestamp>();
    let was_created_in_time = match (created(secret), created(namespace)) {
        (Ok(secret), Ok(cluster)) => secret.duration_since(cluster) <= CREATION_WINDOW,
        _ => false,
    };
    if !was_created_in_time {
        return Err("it was created more than an hour after the cluster");
    }
    let text = secret_text(secret, KUBEADMIN).unwrap_or_default();
    let hash = text.trim();
    if !PasswordHash::parse(hash).is_ok_and(|parsed| parsed.is_bcrypt()) {
        return Err("its key kubeadmin holds no bcrypt hash");
    }
    // Tokens are bound to the fingerprint, so any change to the Secret ends them.
    let fingerprint = sha256_base64url(format!("{} {hash}", revision(secret)).as_bytes());
    Ok(Kubeadmin { password_hash: hash.into(), fingerprint })
}
