//! What one step wants of each object, worked out from the objects alone. So a step can be taken again at any point.

use super::record::{Ca, Record, Step, Succession};
use super::site::{Holder, Site};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use portcullis_api::hosted::DISABLE_PKI;
use portcullis_api::kinds;
use portcullis_api::well_known::ROTATION_SECRET;
use portcullis_operator::object::secret_text;
use portcullis_pki::certificate::{Authority, CertificateInfo, KeyedCertificate, from_pem, is_issued_by, to_pem};
use portcullis_pki::embedded::{self, Certificate};
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Work {
    /// Objects as they should be.
    pub writes: Vec<Holder>,
    /// What someone else has yet to change.
    pub awaited: Vec<String>,
    /// What still has a certificate from an old authority.
    pub in_use: Vec<String>,
}

/// New authorities for `wanted`, none of which is stored yet.
pub(super) fn begin(site: &Site, wanted: &[Ca], now: Timestamp) -> Result<Record, String> {
    if wanted.contains(&Ca::Portcullis) && site.bundle.as_ref().is_some_and(|bundle| bundle.stood_down) {
        return Err("login has stood down, so nothing would take up a new authority; turn it on first".to_owned());
    }
    let succeed = |&ca: &Ca| {
        let holder = authority_secret(site, ca)?;
        let (pair, fault) =
            (ca.pair_in(&holder.object), |error| format!("{holder} holds no usable authority: {error}"));
        let old = Authority::load(&pair).map_err(fault)?;
        if !is_issued_by(old.certificate(), old.certificate()) {
            return Err(format!(
                "{holder} holds an intermediate authority, and only one that signed itself can be rotated"
            ));
        }
        let holds_key = |other: &&Holder| {
            let entries = other.object.get("data").and_then(Value::as_object).into_iter().flat_map(|data| data.keys());
            let mut elsewhere =
                entries.filter(|entry| !(other.is_secret(ca.secret()) && ca.entries().contains(&entry.as_str())));
            elsewhere.any(|entry| secret_text(&other.object, entry).is_some_and(|text| has_key_of(&pair, &text)))
        };
        if let Some(other) = site.holders.iter().find(holds_key) {
            return Err(format!("{other} has a copy of the key of {holder}, and would go on signing with it"));
        }
        let certificate = to_pem(std::slice::from_ref(old.certificate()));
        Ok(Succession {
            ca,
            new: old.successor(now).map_err(fault)?,
            old: KeyedCertificate { certificate, key: pair.key },
        })
    };
    wanted.iter().map(succeed).collect::<Result<_, _>>().map(Record::new)
}

/// In any encoding, and among any other blocks.
fn has_key_of(pair: &KeyedCertificate, text: &str) -> bool {
    let mut keys = text.split("-----BEGIN ").filter(|block| block.contains("PRIVATE KEY-----"));
    keys.any(|block| {
        KeyedCertificate { certificate: pair.certificate.clone(), key: format!("-----BEGIN {block}") }.leaf().is_ok()
    })
}

fn authority_secret(site: &Site, ca: Ca) -> Result<&Holder, String> {
    let holder =
        site.secret(ca.secret()).ok_or_else(|| format!("there is no Secret {}/{}", site.namespace, ca.secret()))?;
    let Some(writer) = &holder.writer else { return Ok(holder) };
    let is_hypershifts = site.control_plane.as_ref().is_some_and(|it| !it.provider_owns_pki);
    let hint =
        if is_hypershifts { format!("; HyperShift lets go under the annotation {DISABLE_PKI}") } else { String::new() };
    Err(format!("{holder} belongs to {writer}, which would undo a rotation{hint}"))
}

pub(super) fn plan(site: &Site, record: &Record, now: Timestamp) -> Result<Work, String> {
    let handovers: Vec<_> =
        record.successions.iter().map(|it| Handover::new(site, it, record.step, now)).collect::<Result<_, _>>()?;
    let mut work = Work::default();
    for holder in &site.holders {
        let (mut wanted, mut is_in_use) = (holder.clone(), false);
        for handover in &handovers {
            handover.apply(&mut wanted, &mut is_in_use).map_err(|error| format!("{holder}: {error}"))?;
        }
        if is_in_use && holder.is_tenants {
            return Err(format!(
                "{holder} has a certificate from the old authority, and spec.configuration names it; \
                 what a tenant may have put there is never reissued, so take that certificate out"
            ));
        }
        work.in_use.extend(is_in_use.then(|| holder.to_string()));
        match &holder.writer {
            _ if wanted.object == holder.object => {}
            Some(writer) => work.awaited.push(format!("{writer} to update {holder}")),
            None if holder.object.get("immutable") == Some(&json!(true)) => {
                return Err(format!("{holder} is immutable, and holds a certificate that must change"));
            }
            None => work.writes.push(wanted),
        }
    }
    // Authorities first: whatever else signs with them then makes nothing more that is old.
    work.writes.sort_by_key(|holder| !handovers.iter().any(|it| holder.is_secret(it.succession.ca.secret())));
    Ok(work)
}

struct Handover<'a> {
    succession: &'a Succession,
    old: Certificate,
    new: Authority,
    step: Step,
    now: Timestamp,
}

impl<'a> Handover<'a> {
    fn new(site: &Site, succession: &'a Succession, step: Step, now: Timestamp) -> Result<Self, String> {
        let damaged = |error| format!("the record of this rotation is damaged: {error}");
        let (old, new) = (succession.old.leaf().map_err(damaged)?, Authority::load(&succession.new).map_err(damaged)?);
        let holder = authority_secret(site, succession.ca)?;
        if !succession
            .ca
            .pair_in(&holder.object)
            .leaf()
            .is_ok_and(|signing| signing == old || signing == *new.certificate())
        {
            return Err(format!(
                "{holder} was replaced during this rotation; put it back, or delete Secret {ROTATION_SECRET}"
            ));
        }
        Ok(Self { succession, old, new, step, now })
    }

    fn apply(&self, holder: &mut Holder, is_in_use: &mut bool) -> Result<(), portcullis_pki::Error> {
        let (ca, is_secret) = (self.succession.ca, holder.kind == kinds::SECRET);
        // Beside a kubeconfig, `ca.crt` only notes who signed, and whoever keeps it would put that back.
        let notes_signer = (holder.writer.is_some() && holder.is_operators_kubeconfig())
            || (ca == Ca::Signer && self.step == Step::Trust && holder.object.pointer("/data/kubeconfig").is_some());
        let mut skipped = notes_signer.then_some("ca.crt");
        if holder.is_secret(ca.secret()) {
            self.apply_to_authority(&mut holder.object)?;
            skipped = ca.entries().into_iter().next();
        }
        let change = &mut |certificate: &Certificate, bundle: &[Certificate]| {
            if *certificate == self.old {
                return Ok(self.in_place_of_old(bundle));
            }
            // A ConfigMap has no key to go with a leaf. An expired certificate is of no use, and must not get a new life.
            let is_live = |it: &CertificateInfo| it.expires > self.now && (is_secret || it.is_authority);
            let issued =
                CertificateInfo::of(certificate).ok().filter(|it| is_live(it) && is_issued_by(certificate, &self.old));
            *is_in_use |= issued.is_some();
            match issued.is_some_and(|it| !it.is_authority) && self.step != Step::Trust {
                true => self.new.reissue(certificate, self.now).map(|leaf| vec![leaf]),
                false => Ok(vec![certificate.clone()]),
            }
        };
        for (section, is_encoded) in [("data", is_secret), ("binaryData", true)] {
            let entries = holder.object.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
            for (_, value) in entries.filter(|(name, _)| Some(name.as_str()) != skipped) {
                rewrite(value, is_encoded, change)?;
            }
        }
        Ok(())
    }

    fn in_place_of_old(&self, bundle: &[Certificate]) -> Vec<Certificate> {
        let (old, new) = (Some(&self.old).filter(|_| self.step != Step::Drop), Some(self.new.certificate()));
        old.into_iter().chain(new.filter(|new| !bundle.contains(new))).cloned().collect()
    }

    /// Its first certificate is the one that signs, and changes with the key in one write.
    fn apply_to_authority(&self, secret: &mut Value) -> Result<(), portcullis_pki::Error> {
        let (ca, new) = (self.succession.ca, self.new.certificate());
        let held = ca.pair_in(secret);
        let held_certificates = from_pem(&held.certificate)?;
        // kube-controller-manager refuses a signer's file that has more than one certificate.
        let is_bundle = ca != Ca::Signer && self.step != Step::Drop;
        let (first, second, key) = match self.step {
            Step::Trust => (&self.old, new, &self.succession.old.key),
            _ => (new, &self.old, &self.succession.new.key),
        };
        let others = held_certificates.iter().filter(|it| *it != first && *it != second);
        let wanted: Vec<_> = [first].into_iter().chain(is_bundle.then_some(second)).chain(others).cloned().collect();
        if wanted != held_certificates {
            let [certificate_entry, key_entry] = ca.entries();
            let data = json!({certificate_entry: STANDARD.encode(to_pem(&wanted)), key_entry: STANDARD.encode(key)});
            json_patch::merge(secret, &json!({"data": data}));
        }
        Ok(())
    }
}

/// Encoded bytes are read as Latin-1, which loses nothing whatever they are.
fn rewrite(
    value: &mut Value,
    is_encoded: bool,
    change: &mut embedded::Change<'_>,
) -> Result<(), portcullis_pki::Error> {
    let Some(stored) = value.as_str() else { return Ok(()) };
    let text: String = match is_encoded {
        true => STANDARD.decode(stored).unwrap_or_default().into_iter().map(char::from).collect(),
        false => stored.to_owned(),
    };
    let changed = embedded::rewrite(&text, change)?;
    if changed != text {
        let bytes = || changed.chars().filter_map(|character| u8::try_from(character).ok()).collect::<Vec<_>>();
        *value = if is_encoded { STANDARD.encode(bytes()).into() } else { changed.into() };
    }
    Ok(())
}

/// Every remaining step as if each write landed, and everyone else did their part.
pub(super) fn rehearse(site: &Site, record: &Record, now: Timestamp) -> Result<Vec<(Step, Work)>, String> {
    let (mut site, mut record, mut steps) = (site.clone(), record.clone(), Vec::new());
    loop {
        let mut work = plan(&site, &record, now)?;
        let mut everyone = site.clone();
        everyone.holders.iter_mut().for_each(|holder| holder.writer = None);
        for written in plan(&everyone, &record, now)?.writes {
            let place =
                site.holders.iter_mut().find(|holder| holder.kind == written.kind && holder.name() == written.name());
            place.into_iter().for_each(|holder| holder.object = written.object.clone());
        }
        work.in_use.retain(|_| record.step == Step::Drop);
        steps.push((record.step, work));
        let Some(next) = record.step.next() else { return Ok(steps) };
        record.step = next;
    }
}
