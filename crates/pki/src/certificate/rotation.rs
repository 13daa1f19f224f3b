//! Rotates a certificate authority: makes its successor, and issues its certificates again under that.
//!
//! A successor's common name is `NAME@SECONDS`. `NAME` is that of the first authority, and `SECONDS` is when the
//! rotation began. From the names alone, a client can thus tell which authority has replaced which.

use super::authority::{Authority, add_attribute, authority_params, base_params, generate_key};
use super::key_pair::KeyedCertificate;
use super::pem_text::{self, from_pem, to_pem};
use super::x509;
use crate::error::Error;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, DistinguishedName, ExtendedKeyUsagePurpose, KeyPair, KeyUsagePurpose, RsaKeySize, SanType,
    SubjectPublicKeyInfo,
};
use rustls::pki_types::CertificateDer;
use x509_parser::der_parser::parse_der;
use x509_parser::prelude::{GeneralName, X509Certificate};
use x509_parser::public_key::PublicKey;

/// A common name has at most 64 characters, and `@SECONDS` must fit too.
const MAX_BASE_NAME_CHARACTERS: usize = 50;

/// The two parts of an authority's common name.
struct AuthorityName {
    base: String,
    /// In seconds since the epoch. `None` for an authority that is not a successor.
    rotated_at: Option<i64>,
}

impl AuthorityName {
    fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let parsed = x509::parse(certificate).ok()?;
        let name = x509::common_name(&parsed).unwrap_or("ca");
        let (base, seconds) = name.split_once('@').unwrap_or((name, ""));
        Some(Self { base: base.chars().take(MAX_BASE_NAME_CHARACTERS).collect(), rotated_at: seconds.parse().ok() })
    }
}

/// Returns when the rotation that made this authority began, or `None` if no rotation made it.
pub fn rotated_at(authority: &CertificateDer<'_>) -> Option<Timestamp> {
    let seconds = AuthorityName::of(authority)?.rotated_at?;
    Timestamp::from_second(seconds).ok()
}

fn is_successor(new: &CertificateDer<'_>, old: &CertificateDer<'_>) -> bool {
    let Some(new) = AuthorityName::of(new) else { return false };
    let Some(old) = AuthorityName::of(old) else { return false };
    new.base == old.base && new.rotated_at > old.rotated_at
}

/// Updates a client's CA bundle from the authorities that its server has published over a verified connection. Both
/// arguments and the result are PEM.
///
/// The published authorities are added. A trusted one is removed only if it is no longer published and its successor
/// is. Returns `None` if the two bundles have no authority in common, as when the server's certificate is from another
/// CA.
pub fn follow_rotation(trusted: &str, published: &str) -> Option<String> {
    let mut published = from_pem(published).ok()?;
    published.retain(|der| x509::parse(der).is_ok_and(|parsed| parsed.is_ca()));
    let mut trusted = from_pem(trusted).ok()?;
    if !trusted.iter().any(|der| published.contains(der)) {
        return None;
    }
    trusted.retain(|old| published.contains(old) || !published.iter().any(|new| is_successor(new, old)));
    published.retain(|new| !trusted.contains(new));
    trusted.extend(published);
    Some(to_pem(&trusted))
}

impl Authority {
    /// Makes the root that replaces this authority. If this one has an RSA key then so does the new one, because other
    /// programs sign with it too.
    pub fn successor(&self, now: Timestamp) -> Result<KeyedCertificate, Error> {
        let old = x509::parse(self.certificate())?;
        let old_name = AuthorityName::of(self.certificate()).ok_or(Error::MalformedCertificate)?;
        let name = format!("{}@{}", old_name.base, now.as_second());
        let constraints = max_path_length(&old).map_or(BasicConstraints::Unconstrained, BasicConstraints::Constrained);
        let params = authority_params(&name, constraints, now)?;
        if matches!(old.public_key().parsed(), Ok(PublicKey::RSA(_))) {
            let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048)?;
            let key_pem = pkcs1_pem(&key).ok_or(Error::MalformedKey)?;
            Ok(KeyedCertificate { certificate: params.self_signed(&key)?.pem(), key: key_pem })
        } else {
            let key = generate_key()?;
            Ok(KeyedCertificate { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
        }
    }

    /// Issues `leaf` again under this authority, with the same key, subject, names and usages. It gets the same
    /// lifetime too, unless that would outlast the authority.
    pub fn reissue(&self, leaf: &CertificateDer<'_>, now: Timestamp) -> Result<CertificateDer<'static>, Error> {
        let old = x509::parse(leaf)?;
        let old_seconds = old.validity().not_after.timestamp() - old.validity().not_before.timestamp();
        let lifetime = SignedDuration::from_secs(old_seconds).min(self.expires.duration_since(now));
        let mut params = base_params("", Vec::new(), now, lifetime)?;
        params.distinguished_name = subject_name(&old)?;
        params.subject_alt_names = alternative_names(&old).ok_or(Error::NotReissuable)?;
        params.key_usages = key_usages(&old).ok_or(Error::NotReissuable)?;
        params.extended_key_usages = extended_key_usages(&old).ok_or(Error::NotReissuable)?;
        self.sign_leaf(params, &SubjectPublicKeyInfo::from_der(old.public_key().raw)?)
    }
}

fn max_path_length(certificate: &X509Certificate<'_>) -> Option<u8> {
    let extension = certificate.basic_constraints().ok()??;
    extension.value.path_len_constraint?.try_into().ok()
}

fn subject_name(certificate: &X509Certificate<'_>) -> Result<DistinguishedName, Error> {
    let mut name = DistinguishedName::new();
    for attribute in certificate.subject().iter_attributes() {
        let oid: Vec<u64> = attribute.attr_type().iter().ok_or(Error::NotReissuable)?.collect();
        let value = attribute.as_str().map_err(|_| Error::NotReissuable)?;
        add_attribute(&mut name, &oid, value)?;
    }
    Ok(name)
}

/// Returns `None` if any of the names is of a type that cannot be copied.
fn alternative_names(certificate: &X509Certificate<'_>) -> Option<Vec<SanType>> {
    let Some(extension) = certificate.subject_alternative_name().ok()? else { return Some(Vec::new()) };
    let convert = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => name.try_into().ok().map(SanType::DnsName),
        GeneralName::URI(name) => name.try_into().ok().map(SanType::URI),
        GeneralName::RFC822Name(name) => name.try_into().ok().map(SanType::Rfc822Name),
        GeneralName::IPAddress(bytes) => x509::ip_address(bytes).map(SanType::IpAddress),
        _ => None,
    };
    extension.value.general_names.iter().map(convert).collect()
}

fn key_usages(certificate: &X509Certificate<'_>) -> Option<Vec<KeyUsagePurpose>> {
    let Some(extension) = certificate.key_usage().ok()? else { return Some(Vec::new()) };
    let mut usages = Vec::new();
    if extension.value.digital_signature() {
        usages.push(KeyUsagePurpose::DigitalSignature);
    }
    if extension.value.key_encipherment() {
        usages.push(KeyUsagePurpose::KeyEncipherment);
    }
    if extension.value.key_agreement() {
        usages.push(KeyUsagePurpose::KeyAgreement);
    }
    Some(usages)
}

/// Returns `None` if the certificate has a purpose that TLS does not use. Leaving that out could leave the list empty,
/// and an empty list allows every purpose.
fn extended_key_usages(certificate: &X509Certificate<'_>) -> Option<Vec<ExtendedKeyUsagePurpose>> {
    let Some(extension) = certificate.extended_key_usage().ok()? else { return Some(Vec::new()) };
    let old = extension.value;
    if old.code_signing || old.email_protection || old.time_stamping || old.ocsp_signing || !old.other.is_empty() {
        return None;
    }
    let mut usages = Vec::new();
    if old.any {
        usages.push(ExtendedKeyUsagePurpose::Any);
    }
    if old.server_auth {
        usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    }
    if old.client_auth {
        usages.push(ExtendedKeyUsagePurpose::ClientAuth);
    }
    Some(usages)
}

/// Writes an RSA key as PKCS #1, which is the form that Go programs expect.
fn pkcs1_pem(key: &KeyPair) -> Option<String> {
    // rcgen writes PKCS #8, whose third field is the PKCS #1 key.
    let (_, pkcs8) = parse_der(key.serialized_der()).ok()?;
    let pkcs1 = pkcs8.as_sequence().ok()?.get(2)?.as_slice().ok()?;
    Some(pem_text::encode("RSA PRIVATE KEY", pkcs1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate::authority::Subject;
    use crate::certificate::x509::{CertificateInfo, CertifiedUser, host_names, is_issued_by, parse};
    use crate::test_certificates::days;

    fn authority(now: Timestamp) -> Authority {
        Authority::load(&Authority::generate("ca", now).unwrap()).unwrap()
    }

    #[test]
    fn a_reissued_certificate_changes_only_its_issuer() {
        let now = days(0);
        let old = authority(now);
        let new = Authority::load(&old.successor(now).unwrap()).unwrap();
        let user = CertifiedUser { name: "dns".into(), groups: vec!["a".into(), "b".into()] };
        let hosts = ["::1".to_owned(), "api.example".to_owned()].into();
        let client = old.issue_to(&user, SignedDuration::from_hours(9), now).unwrap();
        assert_eq!(CertificateInfo::of(&client.leaf().unwrap()).unwrap().user, Some(user));
        for pair in [client, old.issue(Subject::Server(&hosts), now).unwrap()] {
            let before = pair.leaf().unwrap();
            let after = new.reissue(&before, now).unwrap();
            assert!(is_issued_by(&after, new.certificate()) && !is_issued_by(&after, old.certificate()));
            let before = parse(&before).unwrap();
            let after = parse(&after).unwrap();
            assert_eq!((before.subject(), before.public_key()), (after.subject(), after.public_key()));
            assert_eq!(host_names(&before), host_names(&after));
            assert_eq!(key_usages(&before), key_usages(&after));
            assert_eq!(extended_key_usages(&before), extended_key_usages(&after));
        }
    }

    #[test]
    fn a_client_takes_up_a_successor_and_gives_up_only_what_that_replaced() {
        let now = days(0);
        let first = authority(now);
        let old = to_pem(std::slice::from_ref(first.certificate()));
        let new = first.successor(now).unwrap().certificate;
        let other = Authority::generate("other", now).unwrap().certificate;
        let leaf = first.issue(Subject::LongLivedClient("a"), now).unwrap().certificate;
        let follow = |trusted: &[&str], published: &[&str]| {
            follow_rotation(&trusted.concat(), &published.concat()).map(|pem| from_pem(&pem).unwrap())
        };
        let certificates = |all: &[&str]| from_pem(&all.concat()).ok();
        assert_eq!(follow(&[&other, &old], &[&old, &new, &leaf]), certificates(&[&other, &old, &new]));
        assert_eq!(follow(&[&other, &old, &new], &[&new]), certificates(&[&other, &new]));
        // A replica that still publishes only the old authority does not make the client drop the new one.
        assert_eq!(follow(&[&old, &new], &[&old]), certificates(&[&old, &new]));
        for (trusted, published) in [(&other, &new), (&old, &new), (&leaf, &leaf), (&old, &"junk".to_owned())] {
            assert_eq!(follow(&[trusted], &[published]), None);
        }
    }

    #[test]
    fn a_namesake_is_not_the_issuer_and_a_third_group_is_refused_rather_than_lost() {
        let now = days(0);
        let lifetime = SignedDuration::from_hours(1);
        let user = |groups: &[&str]| CertifiedUser {
            name: "a".into(),
            groups: groups.iter().map(|&group| group.into()).collect(),
        };
        let leaf = authority(now).issue_to(&user(&[]), lifetime, now).unwrap().leaf().unwrap();
        assert!(!is_issued_by(&leaf, authority(now).certificate()));
        assert!(matches!(authority(now).issue_to(&user(&["x", "y", "z"]), lifetime, now), Err(Error::NotReissuable)));
    }
}
