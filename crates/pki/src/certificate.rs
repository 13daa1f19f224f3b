//! Issuing and inspecting certificates. Keys are ECDSA P-256.

mod succession;

pub use succession::{CertificateInfo, follow_rotation, is_issued_by, rotated_at};

use crate::Error;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::collections::BTreeSet;
use std::net::IpAddr;
use x509_parser::prelude::{ASN1Time, FromDer, GeneralName, X509Certificate};
use zeroize::Zeroizing;

const AUTHORITY_LIFETIME: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const LEAF_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_WITHIN: SignedDuration = SignedDuration::from_hours(90 * 24);
/// Lets a peer whose clock is behind accept a new certificate.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

/// A certificate and its private key, in PEM.
#[derive(Clone, PartialEq)]
pub struct KeyedCertificate {
    pub certificate: String,
    pub key: String,
}

/// Who a certificate is for.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// A server, by DNS names and IP addresses.
    Server(&'a BTreeSet<String>),
    /// A server that also calls its peers with the same certificate, as etcd does.
    Peer(&'a BTreeSet<String>),
    Client {
        user: &'a str,
        group: Option<&'a str>,
    },
    /// A client whose certificate is copied to where nothing renews it. It lasts as long as the authority.
    LongLivedClient(&'a str),
}

/// A user named by a client certificate, in Kubernetes' convention.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertifiedUser {
    pub name: String,
    pub groups: Vec<String>,
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    pub expires: Timestamp,
}

impl Authority {
    pub fn generate(name: &str, now: Timestamp) -> Result<KeyedCertificate, Error> {
        let mut params = parameters(name, Vec::new(), now, AUTHORITY_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = new_key()?;
        Ok(KeyedCertificate { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn load(pair: &KeyedCertificate) -> Result<Self, Error> {
        let (certificate, key) = matched(pair)?;
        let parsed = parse(&certificate)?;
        if !parsed.is_ca() {
            return Err(Error::NotAnAuthority);
        }
        let expires = timestamp(parsed.validity().not_after);
        Ok(Self { issuer: Issuer::from_ca_cert_der(&certificate, key)?, certificate, expires })
    }

    pub fn issue(&self, subject: Subject<'_>, now: Timestamp) -> Result<KeyedCertificate, Error> {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
        let (name, hosts, usages) = match subject {
            Subject::Server(hosts) => ("server", hosts.iter().cloned().collect(), vec![ServerAuth]),
            Subject::Peer(hosts) => ("peer", hosts.iter().cloned().collect(), vec![ServerAuth, ClientAuth]),
            Subject::Client { user, .. } | Subject::LongLivedClient(user) => (user, Vec::new(), vec![ClientAuth]),
        };
        let is_lasting = matches!(subject, Subject::LongLivedClient(_));
        let life = if is_lasting { self.expires.duration_since(now) } else { LEAF_LIFETIME };
        let mut params = parameters(name, hosts, now, life)?;
        if let Subject::Client { group: Some(group), .. } = subject {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = usages;
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let leaf = params.signed_by(&key, &self.issuer)?;
        // rcgen merges repeated attributes, as in DC=example, DC=com, and no client would find that issuer.
        if parse(leaf.der())?.issuer() != parse(&self.certificate)?.subject() {
            return Err(Error::UnusableAuthorityName);
        }
        Ok(KeyedCertificate { certificate: leaf.pem(), key: key.serialize_pem() })
    }

    /// Whether `leaf` is this authority's, names exactly `subject`, and is not yet due for renewal.
    pub fn is_up_to_date(&self, leaf: &KeyedCertificate, subject: Subject<'_>, now: Timestamp) -> bool {
        let Ok((der, _)) = matched(leaf) else { return false };
        let (Ok(leaf), Ok(authority)) = (parse(&der), parse(&self.certificate)) else { return false };
        let outlasts =
            |least: SignedDuration| now.as_second() + least.as_secs() < leaf.validity().not_after.timestamp();
        let is_for = |user: &str| certified_user(&der).is_some_and(|certified| certified.name == user);
        leaf.verify_signature(Some(authority.public_key())).is_ok()
            && leaf.issuer() == authority.subject()
            && match subject {
                Subject::Server(hosts) | Subject::Peer(hosts) => host_names(&leaf) == *hosts && outlasts(RENEW_WITHIN),
                Subject::Client { user, .. } => is_for(user) && outlasts(RENEW_WITHIN),
                Subject::LongLivedClient(user) => is_for(user) && outlasts(SignedDuration::ZERO),
            }
    }
}

/// Every certificate in a PEM text; an error if there is none.
pub fn from_pem(pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(tidy(pem).as_bytes()).collect();
    certificates.ok().filter(|found| !found.is_empty()).ok_or(Error::MalformedCertificate)
}

pub fn to_pem(certificates: &[CertificateDer<'_>]) -> String {
    let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    certificates.iter().map(|der| pem::encode_config(&pem::Pem::new("CERTIFICATE", der.to_vec()), style)).collect()
}

/// Undoes what editors and `cat` do to PEM: a byte order mark, indentation, and two markers on one line.
pub(crate) fn tidy(pem: &str) -> Zeroizing<String> {
    let parted = Zeroizing::new(pem.replace("-----BEGIN ", "\n-----BEGIN "));
    Zeroizing::new(parted.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

pub(crate) fn certified_user(der: &CertificateDer<'_>) -> Option<CertifiedUser> {
    let certificate = parse(der).ok()?;
    let subject = certificate.subject();
    // Go, and so kube-apiserver, takes the last of several common names.
    let name = subject.iter_common_name().last()?.as_str().ok().filter(|name| !name.is_empty())?.to_owned();
    let groups = subject.iter_organization().filter_map(|group| group.as_str().ok()).map(str::to_owned).collect();
    Some(CertifiedUser { name, groups })
}

fn new_key() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

pub(crate) fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    X509Certificate::from_der(der).map(|(_, certificate)| certificate).map_err(|_| Error::MalformedCertificate)
}

fn matched(pair: &KeyedCertificate) -> Result<(CertificateDer<'static>, KeyPair), Error> {
    let certificate = from_pem(&pair.certificate)?.into_iter().next().ok_or(Error::MalformedCertificate)?;
    let key = KeyPair::try_from(&crate::tls::private_key(pair)?).map_err(|_| Error::MalformedKey)?;
    if parse(&certificate)?.public_key().raw != key.subject_public_key_info() {
        return Err(Error::KeyMismatch);
    }
    Ok((certificate, key))
}

fn parameters(
    name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    life: SignedDuration,
) -> Result<CertificateParams, Error> {
    let after = |offset: SignedDuration| {
        time::OffsetDateTime::from_unix_timestamp(now.as_second() + offset.as_secs()).map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = after(-BACKDATE)?;
    params.not_after = after(life)?;
    Ok(params)
}

pub(crate) fn host_names(certificate: &X509Certificate<'_>) -> BTreeSet<String> {
    let Ok(Some(extension)) = certificate.subject_alternative_name() else { return BTreeSet::new() };
    let text = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => ip_address(bytes).map(|address| address.to_string()),
        _ => None,
    };
    extension.value.general_names.iter().filter_map(text).collect()
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

pub(crate) fn timestamp(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_is_renewed_when_old_renamed_or_from_another_authority() {
        let now = Timestamp::now();
        let authority = || Authority::load(&Authority::generate("ca", now).unwrap()).unwrap();
        let (ours, other) = (authority(), authority());
        let hosts = BTreeSet::from(["127.0.0.1".to_owned(), "::1".to_owned(), "login.example".to_owned()]);
        let leaf = ours.issue(Subject::Server(&hosts), now).unwrap();
        let days = |count: i64| now + SignedDuration::from_hours(24 * count);
        assert!(ours.is_up_to_date(&leaf, Subject::Server(&hosts), days(274)));
        assert!(!ours.is_up_to_date(&leaf, Subject::Server(&hosts), days(276)));
        assert!(!ours.is_up_to_date(&leaf, Subject::Server(&["login.example".to_owned()].into()), now));
        assert!(!other.is_up_to_date(&leaf, Subject::Server(&hosts), now));
        let lasting = ours.issue(Subject::LongLivedClient("caller"), now).unwrap();
        assert!(ours.is_up_to_date(&lasting, Subject::LongLivedClient("caller"), days(3649)));
        assert!(!ours.is_up_to_date(&lasting, Subject::LongLivedClient("another"), now));
    }

    #[test]
    fn a_broken_authority_is_named_by_its_fault() {
        let now = Timestamp::now();
        let (pair, other) = (Authority::generate("ca", now).unwrap(), Authority::generate("ca", now).unwrap());
        let load = |certificate: &str, key: &str| {
            Authority::load(&KeyedCertificate { certificate: certificate.into(), key: key.into() }).err()
        };
        assert!(matches!(load("junk", &pair.key), Some(Error::MalformedCertificate)));
        assert!(matches!(load(&pair.certificate, "junk"), Some(Error::MalformedKey)));
        assert!(matches!(load(&pair.certificate, &other.key), Some(Error::KeyMismatch)));
        let leaf = Authority::load(&pair).unwrap().issue(Subject::Client { user: "a", group: None }, now).unwrap();
        assert!(matches!(load(&leaf.certificate, &leaf.key), Some(Error::NotAnAuthority)));
    }
}
