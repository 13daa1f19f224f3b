//! Rewrites the certificates in one Secret or ConfigMap, for one authority and one step.

use super::inventory::Resource;
use super::record::{Ca, Replacement, Step};
use crate::secrets::secret_fields;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use portcullis_api::hosted::Names;
use portcullis_api::kinds;
use portcullis_pki::Error;
use portcullis_pki::certificate::{Authority, CertificateInfo, from_pem, is_issued_by, to_pem};
use portcullis_pki::embedded::{self, Certificate};
use serde_json::Value;

pub(super) struct Rewriter<'a> {
    replacement: &'a Replacement,
    old: Certificate,
    new: Authority,
    step: Step,
    now: Timestamp,
}

impl<'a> Rewriter<'a> {
    pub fn new(replacement: &'a Replacement, step: Step, now: Timestamp) -> Result<Self, Error> {
        Ok(Self { replacement, old: replacement.old.leaf()?, new: Authority::load(&replacement.new)?, step, now })
    }

    pub fn is_old_or_new(&self, certificate: &Certificate) -> bool {
        *certificate == self.old || certificate == self.new.certificate()
    }

    /// Changes the resource to what this step wants. Returns true if it had a certificate that the old authority
    /// signed.
    pub fn rewrite(&self, resource: &mut Resource) -> Result<bool, Error> {
        let ca = self.replacement.ca;
        let skipped_entry = if resource.is_secret_named(ca.secret_name()) {
            self.rewrite_authority(&mut resource.object)?;
            Some(ca.certificate_entry())
        } else if self.ca_entry_only_names_the_signer(resource) {
            Some("ca.crt")
        } else {
            None
        };

        let is_secret = resource.kind == kinds::SECRET;
        let mut uses_old_authority = false;
        let mut replace = |certificate: &Certificate, bundle: &[Certificate]| {
            if *certificate == self.old {
                return Ok(self.in_place_of_old(bundle));
            }
            if let Some(info) = self.in_use_under_old_authority(certificate, is_secret) {
                uses_old_authority = true;
                // An intermediate authority is never reissued. The rotation waits for its owner to replace it.
                if self.step != Step::Trust && !info.is_authority {
                    return Ok(vec![self.new.reissue(certificate, self.now)?]);
                }
            }
            Ok(vec![certificate.clone()])
        };
        for (section, is_base64) in [("data", is_secret), ("binaryData", true)] {
            let Some(Value::Object(entries)) = resource.object.get_mut(section) else { continue };
            for (name, value) in entries {
                if let Value::String(value) = value
                    && Some(name.as_str()) != skipped_entry
                {
                    rewrite_entry(value, is_base64, &mut replace)?;
                }
            }
        }
        Ok(uses_old_authority)
    }

    /// Beside a kubeconfig, `ca.crt` is not a trust bundle: it only says which authority signed the client certificate.
    /// Whoever maintains the kubeconfig would undo a change to it.
    fn ca_entry_only_names_the_signer(&self, resource: &Resource) -> bool {
        let is_maintained_kubeconfig = resource.controller.is_some() && resource.is_operator_kubeconfig(Names::Both);
        let has_kubeconfig = resource.object.pointer("/data/kubeconfig").is_some();
        let old_signer_still_signs = self.replacement.ca == Ca::Signer && self.step == Step::Trust;
        is_maintained_kubeconfig || (has_kubeconfig && old_signer_still_signs)
    }

    /// Returns the certificate's details if the old authority signed it, and it can still be used.
    fn in_use_under_old_authority(&self, certificate: &Certificate, is_in_secret: bool) -> Option<CertificateInfo> {
        let info = CertificateInfo::of(certificate).ok()?;
        // An expired certificate must not get a new life. A leaf in a ConfigMap has no key beside it, so it is unused.
        let is_usable = info.expires > self.now && (is_in_secret || info.is_authority);
        (is_usable && is_issued_by(certificate, &self.old)).then_some(info)
    }

    /// Returns what takes the place of the old authority's certificate in a trust bundle.
    fn in_place_of_old(&self, bundle: &[Certificate]) -> Vec<Certificate> {
        let mut certificates = Vec::new();
        if self.step != Step::Drop {
            certificates.push(self.old.clone());
        }
        if !bundle.contains(self.new.certificate()) {
            certificates.push(self.new.certificate().clone());
        }
        certificates
    }

    /// Rewrites the authority's own Secret. Its first certificate is the one that signs, so that must change in the
    /// same write as the key.
    fn rewrite_authority(&self, secret: &mut Value) -> Result<(), Error> {
        let Replacement { ca, old, new } = self.replacement;
        let (signing, key, also_trusted) = match self.step {
            Step::Trust => (&self.old, &old.key, Some(self.new.certificate())),
            Step::Reissue => (self.new.certificate(), &new.key, Some(&self.old)),
            Step::Drop => (self.new.certificate(), &new.key, None),
        };
        let stored = from_pem(&ca.key_pair_in(secret).certificate)?;
        let mut wanted = vec![signing.clone()];
        // kube-controller-manager refuses a signer's file that has more than one certificate.
        if *ca != Ca::Signer {
            wanted.extend(also_trusted.cloned());
        }
        wanted.extend(stored.iter().filter(|certificate| !self.is_old_or_new(certificate)).cloned());
        if wanted != stored {
            let pem = to_pem(&wanted);
            let fields = secret_fields(ObjectMeta::default(), [(ca.certificate_entry(), &pem), (ca.key_entry(), key)]);
            json_patch::merge(secret, &fields);
        }
        Ok(())
    }
}

fn rewrite_entry(value: &mut String, is_base64: bool, replace: &mut embedded::Change<'_>) -> Result<(), Error> {
    if !is_base64 {
        *value = embedded::rewrite(value, replace)?;
        return Ok(());
    }
    // The bytes can be anything. Mapping each to one character, as Latin-1 does, lets them all be written back
    // unchanged.
    let text: String = STANDARD.decode(&value).unwrap_or_default().into_iter().map(char::from).collect();
    let rewritten = embedded::rewrite(&text, replace)?;
    if rewritten != text {
        let bytes: Vec<u8> = rewritten.chars().filter_map(|character| u8::try_from(character).ok()).collect();
        *value = STANDARD.encode(bytes);
    }
    Ok(())
}
