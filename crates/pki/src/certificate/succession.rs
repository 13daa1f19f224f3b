//! What rotating an authority takes: a successor, and the same certificates again under it.

use super::{AUTHORITY_LIFETIME, Authority, CertifiedUser, KeyedCertificate};
use super::{certified_user, from_pem, ip_address, matched, new_key, parameters, parse, timestamp, to_pem};
use crate::Error;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PublicKeyData, RsaKeySize, SanType, SubjectPublicKeyInfo,
};
use rustls::pki_types::CertificateDer;
use x509_parser::der_parser::parse_der;
use x509_parser::prelude::{GeneralName, X509Certificate};
use x509_parser::public_key::PublicKey;

const ORGANIZATION: [u64; 4] = [2, 5, 4, 10];

/// What is read off one certificate.
pub struct CertificateInfo {
    pub is_authority: bool,
    pub expires: Timestamp,
    pub user: Option<CertifiedUser>,
}

impl CertificateInfo {
    pub fn of(der: &CertificateDer<'_>) -> Result<Self, Error> {
        let parsed = parse(der)?;
        let expires = timestamp(parsed.validity().not_after);
        Ok(Self { is_authority: parsed.is_ca(), expires, user: certified_user(der) })
    }
}

impl KeyedCertificate {
    /// The first certificate, if the key belongs to it.
    pub fn leaf(&self) -> Result<CertificateDer<'static>, Error> {
        matched(self).map(|(certificate, _)| certificate)
    }
}

/// By signature as well as by name: an authority that is made anew often keeps its name.
pub fn is_issued_by(certificate: &CertificateDer<'_>, issuer: &CertificateDer<'_>) -> bool {
    let (Ok(certificate), Ok(issuer)) = (parse(certificate), parse(issuer)) else { return false };
    certificate.issuer() == issuer.subject() && certificate.verify_signature(Some(issuer.public_key())).is_ok()
}

/// An authority's name as a successor takes it over, and the second that a successor adds to it.
fn lineage(certificate: &CertificateDer<'_>) -> Option<(String, Option<i64>)> {
    let parsed = parse(certificate).ok()?;
    let name = parsed.subject().iter_common_name().last().and_then(|name| name.as_str().ok()).unwrap_or("ca");
    let (stem, second) = name.split_once('@').unwrap_or((name, ""));
    Some((format!("{stem:.50}"), second.parse().ok()))
}

/// When the rotation that made this authority began. `None` if it is the first of its name.
pub fn rotated_at(authority: &CertificateDer<'_>) -> Option<Timestamp> {
    Timestamp::from_second(lineage(authority)?.1?).ok()
}

fn succeeds(new: &CertificateDer<'_>, old: &CertificateDer<'_>) -> bool {
    lineage(new).zip(lineage(old)).is_some_and(|(new, old)| new.0 == old.0 && new.1 > old.1)
}

/// What a client that trusts `trusted` should trust next, given the authorities that its server has `published` over a
/// verified connection: those too, and no longer one that they have succeeded. All are PEM.
///
/// `None` if the two have no authority in common, as when the server's certificate is from someone else.
pub fn follow_rotation(trusted: &str, published: &str) -> Option<String> {
    let mut published = from_pem(published).ok()?;
    published.retain(|certificate| CertificateInfo::of(certificate).is_ok_and(|it| it.is_authority));
    let mut next = from_pem(trusted).ok()?;
    next.iter().find(|held| published.contains(held))?;
    next.retain(|held| published.contains(held) || !published.iter().any(|new| succeeds(new, held)));
    published.retain(|new| !next.contains(new));
    Some(to_pem(&[next, published].concat()))
}

impl Authority {
    pub fn certificate(&self) -> &CertificateDer<'static> {
        &self.certificate
    }

    /// A client in at most two groups.
    pub fn issue_to(
        &self,
        user: &CertifiedUser,
        life: SignedDuration,
        now: Timestamp,
    ) -> Result<KeyedCertificate, Error> {
        let mut params = parameters(&user.name, Vec::new(), now, life)?;
        for group in &user.groups {
            add_attribute(&mut params.distinguished_name, &ORGANIZATION, group)?;
        }
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let key = new_key()?;
        Ok(KeyedCertificate { certificate: to_pem(&[self.sign(params, &key)?]), key: key.serialize_pem() })
    }

    /// A new root with a key of the same family, since other programs sign with it too. Its name differs, so that an
    /// error shows which of the two is meant.
    pub fn successor(&self, now: Timestamp) -> Result<KeyedCertificate, Error> {
        let old = parse(&self.certificate)?;
        let (stem, _) = lineage(&self.certificate).ok_or(Error::MalformedCertificate)?;
        let name = format!("{stem}@{}", now.as_second());
        let mut params = parameters(&name, Vec::new(), now, AUTHORITY_LIFETIME)?;
        let depth = old.basic_constraints().ok().flatten().and_then(|found| found.value.path_len_constraint);
        let depth = depth.and_then(|depth| depth.try_into().ok());
        params.is_ca = IsCa::Ca(depth.map_or(BasicConstraints::Unconstrained, BasicConstraints::Constrained));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        if !matches!(old.public_key().parsed(), Ok(PublicKey::RSA(_))) {
            let key = new_key()?;
            return Ok(KeyedCertificate { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() });
        }
        let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048)?;
        Ok(KeyedCertificate {
            certificate: params.self_signed(&key)?.pem(),
            key: pkcs1(&key).ok_or(Error::MalformedKey)?,
        })
    }

    /// `leaf` under this authority: the same key, subject, names, usages and length of life.
    pub fn reissue(&self, leaf: &CertificateDer<'_>, now: Timestamp) -> Result<CertificateDer<'static>, Error> {
        let old = parse(leaf)?;
        let life =
            SignedDuration::from_secs(old.validity().not_after.timestamp() - old.validity().not_before.timestamp());
        let mut params = parameters("", Vec::new(), now, life.min(self.expires.duration_since(now)))?;
        params.distinguished_name = DistinguishedName::new();
        for attribute in old.subject().iter_attributes() {
            let oid: Vec<u64> = attribute.attr_type().iter().ok_or(Error::NotReissuable)?.collect();
            add_attribute(&mut params.distinguished_name, &oid, attribute.as_str().map_err(|_| Error::NotReissuable)?)?;
        }
        params.subject_alt_names = alternative_names(&old).ok_or(Error::NotReissuable)?;
        (params.key_usages, params.extended_key_usages) = usages(&old).ok_or(Error::NotReissuable)?;
        self.sign(params, &SubjectPublicKeyInfo::from_der(old.public_key().raw)?)
    }

    fn sign(&self, mut params: CertificateParams, key: &impl PublicKeyData) -> Result<CertificateDer<'static>, Error> {
        // The default is derived from the key, which several certificates can share.
        let mut serial = [0; 16];
        aws_lc_rs::rand::fill(&mut serial).map_err(|_| Error::Random)?;
        params.serial_number = Some(serial.to_vec().into());
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        let leaf = params.signed_by(key, &self.issuer)?.der().clone();
        is_issued_by(&leaf, &self.certificate).then_some(leaf).ok_or(Error::UnusableAuthorityName)
    }
}

/// rcgen keeps one value for each type, and tells a well-known type from the same one spelled out. That makes two.
fn add_attribute(name: &mut DistinguishedName, oid: &[u64], value: &str) -> Result<(), Error> {
    let spellings = [DnType::from_oid(oid), DnType::CustomDnType(oid.to_vec())];
    let free = spellings.into_iter().find(|spelling| name.get(spelling).is_none()).ok_or(Error::NotReissuable)?;
    name.push(free, value);
    Ok(())
}

fn alternative_names(certificate: &X509Certificate<'_>) -> Option<Vec<SanType>> {
    let Some(extension) = certificate.subject_alternative_name().ok()? else { return Some(Vec::new()) };
    let convert = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => name.try_into().ok().map(SanType::DnsName),
        GeneralName::URI(name) => name.try_into().ok().map(SanType::URI),
        GeneralName::RFC822Name(name) => name.try_into().ok().map(SanType::Rfc822Name),
        GeneralName::IPAddress(bytes) => ip_address(bytes).map(SanType::IpAddress),
        _ => None,
    };
    extension.value.general_names.iter().map(convert).collect()
}

/// `None` for a purpose outside TLS: leaving it out could leave no purpose, which allows every one.
fn usages(certificate: &X509Certificate<'_>) -> Option<(Vec<KeyUsagePurpose>, Vec<ExtendedKeyUsagePurpose>)> {
    let (mut basic, mut extended) = (Vec::new(), Vec::new());
    if let Some(usage) = certificate.key_usage().ok()?.map(|found| found.value) {
        basic.extend(usage.digital_signature().then_some(KeyUsagePurpose::DigitalSignature));
        basic.extend(usage.key_encipherment().then_some(KeyUsagePurpose::KeyEncipherment));
        basic.extend(usage.key_agreement().then_some(KeyUsagePurpose::KeyAgreement));
    }
    if let Some(usage) = certificate.extended_key_usage().ok()?.map(|found| found.value) {
        if usage.code_signing
            || usage.email_protection
            || usage.time_stamping
            || usage.ocsp_signing
            || !usage.other.is_empty()
        {
            return None;
        }
        extended.extend(usage.any.then_some(ExtendedKeyUsagePurpose::Any));
        extended.extend(usage.server_auth.then_some(ExtendedKeyUsagePurpose::ServerAuth));
        extended.extend(usage.client_auth.then_some(ExtendedKeyUsagePurpose::ClientAuth));
    }
    Some((basic, extended))
}

/// The form in which Go programs keep RSA keys. PKCS #8 wraps it as its third field.
fn pkcs1(key: &KeyPair) -> Option<String> {
    let (_, wrapper) = parse_der(key.serialized_der()).ok()?;
    let inner = pem::Pem::new("RSA PRIVATE KEY", wrapper.as_sequence().ok()?.get(2)?.as_slice().ok()?);
    Some(pem::encode_config(&inner, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate::{Subject, host_names};

    fn authority(now: Timestamp) -> Authority {
        Authority::load(&Authority::generate("ca", now).unwrap()).unwrap()
    }

    #[test]
    fn a_reissued_certificate_changes_only_its_issuer() {
        let now = Timestamp::now();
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
            let (before, after) = (parse(&before).unwrap(), parse(&after).unwrap());
            assert_eq!((before.subject(), before.public_key()), (after.subject(), after.public_key()));
            assert_eq!((host_names(&before), usages(&before)), (host_names(&after), usages(&after)));
        }
    }

    #[test]
    fn a_client_takes_up_a_successor_and_gives_up_only_what_that_replaced() {
        let now = Timestamp::now();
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
        // A replica that is behind takes nothing away.
        assert_eq!(follow(&[&old, &new], &[&old]), certificates(&[&old, &new]));
        for (trusted, published) in [(&other, &new), (&old, &new), (&leaf, &leaf), (&old, &"junk".to_owned())] {
            assert_eq!(follow(&[trusted], &[published]), None);
        }
    }

    #[test]
    fn a_namesake_is_not_the_issuer_and_a_third_group_is_refused_rather_than_lost() {
        let (now, life) = (Timestamp::now(), SignedDuration::from_hours(1));
        let user =
            |groups: &[&str]| CertifiedUser { name: "a".into(), groups: groups.iter().map(|&it| it.into()).collect() };
        let leaf = authority(now).issue_to(&user(&[]), life, now).unwrap().leaf().unwrap();
        assert!(!is_issued_by(&leaf, authority(now).certificate()));
        assert!(matches!(authority(now).issue_to(&user(&["x", "y", "z"]), life, now), Err(Error::NotReissuable)));
    }
}
