//! A certificate authority that issues certificates for servers and clients. New keys are ECDSA P-256.

use super::key_pair::KeyedCertificate;
use super::pem_text::to_pem;
use super::x509::{self, CertifiedUser, is_issued_by};
use crate::error::Error;
use crate::token::random_bytes;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::CertificateDer;
use std::collections::BTreeSet;

const AUTHORITY_LIFETIME: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const LEAF_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_BEFORE_EXPIRY: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A new certificate is valid from this long ago, so that a peer whose clock is behind accepts it.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);
const ORGANIZATION_OID: [u64; 4] = [2, 5, 4, 10];

/// Who a certificate is for.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// A server with these DNS names and IP addresses.
    Server(&'a BTreeSet<String>),
    /// A server that also uses its certificate as a client of its peers, as etcd does.
    Peer(&'a BTreeSet<String>),
    Client {
        user: &'a str,
        group: Option<&'a str>,
    },
    /// A client whose certificate is copied to a place where nothing renews it. It is valid as long as the authority.
    LongLivedClient(&'a str),
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    pub expires: Timestamp,
}

impl Authority {
    /// Makes a new self-signed CA, which can issue certificates to servers and clients but not to other CAs.
    pub fn generate(name: &str, now: Timestamp) -> Result<KeyedCertificate, Error> {
        let params = authority_params(name, BasicConstraints::Constrained(0), now)?;
        let key = generate_key()?;
        Ok(KeyedCertificate { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn load(pair: &KeyedCertificate) -> Result<Self, Error> {
        let (certificate, key) = pair.leaf_and_key()?;
        let parsed = x509::parse(&certificate)?;
        if !parsed.is_ca() {
            return Err(Error::NotAnAuthority);
        }
        let expires = x509::timestamp(parsed.validity().not_after);
        Ok(Self { issuer: Issuer::from_ca_cert_der(&certificate, key)?, certificate, expires })
    }

    pub fn certificate(&self) -> &CertificateDer<'static> {
        &self.certificate
    }

    pub fn issue(&self, subject: Subject<'_>, now: Timestamp) -> Result<KeyedCertificate, Error> {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
        let (name, hosts, usages) = match subject {
            Subject::Server(hosts) => ("server", hosts.iter().cloned().collect(), vec![ServerAuth]),
            Subject::Peer(hosts) => ("peer", hosts.iter().cloned().collect(), vec![ServerAuth, ClientAuth]),
            Subject::Client { user, .. } | Subject::LongLivedClient(user) => (user, Vec::new(), vec![ClientAuth]),
        };
        let lifetime = match subject {
            Subject::LongLivedClient(_) => self.expires.duration_since(now),
            _ => LEAF_LIFETIME,
        };
        let mut params = base_params(name, hosts, now, lifetime)?;
        if let Subject::Client { group: Some(group), .. } = subject {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = usages;
        params.use_authority_key_identifier_extension = true;
        let key = generate_key()?;
        let leaf = params.signed_by(&key, &self.issuer)?;
        // rcgen merges repeated attributes in the issuer's name, such as `DC=example, DC=com`. No client would then
        // find the issuer.
        if x509::parse(leaf.der())?.issuer() != x509::parse(&self.certificate)?.subject() {
            return Err(Error::UnusableAuthorityName);
        }
        Ok(KeyedCertificate { certificate: leaf.pem(), key: key.serialize_pem() })
    }

    /// Issues a client certificate with the given lifetime. Fails if the user is in more than two groups.
    pub fn issue_to(
        &self,
        user: &CertifiedUser,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<KeyedCertificate, Error> {
        let mut params = base_params(&user.name, Vec::new(), now, lifetime)?;
        for group in &user.groups {
            add_attribute(&mut params.distinguished_name, &ORGANIZATION_OID, group)?;
        }
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let key = generate_key()?;
        let certificate = self.sign_leaf(params, &key)?;
        Ok(KeyedCertificate { certificate: to_pem(&[certificate]), key: key.serialize_pem() })
    }

    /// Whether `pair` can be kept: this authority issued it, it is for `subject`, and it is not yet due for renewal.
    pub fn is_up_to_date(&self, pair: &KeyedCertificate, subject: Subject<'_>, now: Timestamp) -> bool {
        let Ok(der) = pair.leaf() else { return false };
        let Ok(leaf) = x509::parse(&der) else { return false };
        let is_for_subject = match subject {
            Subject::Server(hosts) | Subject::Peer(hosts) => x509::host_names(&leaf) == *hosts,
            Subject::Client { user, .. } | Subject::LongLivedClient(user) => {
                x509::certified_user(&der).is_some_and(|certified| certified.name == user)
            }
        };
        let margin = match subject {
            Subject::LongLivedClient(_) => SignedDuration::ZERO,
            _ => RENEW_BEFORE_EXPIRY,
        };
        let lasts_long_enough = now.as_second() + margin.as_secs() < leaf.validity().not_after.timestamp();
        is_for_subject && lasts_long_enough && is_issued_by(&der, &self.certificate)
    }

    pub(super) fn sign_leaf(
        &self,
        mut params: CertificateParams,
        key: &impl PublicKeyData,
    ) -> Result<CertificateDer<'static>, Error> {
        // By default rcgen derives the serial number from the key, but several certificates can have the same key.
        params.serial_number = Some(random_bytes::<16>()?.to_vec().into());
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        let leaf = params.signed_by(key, &self.issuer)?.der().clone();
        if !is_issued_by(&leaf, &self.certificate) {
            return Err(Error::UnusableAuthorityName);
        }
        Ok(leaf)
    }
}

pub(super) fn generate_key() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

pub(super) fn authority_params(
    common_name: &str,
    constraints: BasicConstraints,
    now: Timestamp,
) -> Result<CertificateParams, Error> {
    let mut params = base_params(common_name, Vec::new(), now, AUTHORITY_LIFETIME)?;
    params.is_ca = IsCa::Ca(constraints);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

/// Sets the names and the dates, which every certificate has.
pub(super) fn base_params(
    common_name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<CertificateParams, Error> {
    let from_now = |offset: SignedDuration| {
        time::OffsetDateTime::from_unix_timestamp(now.as_second() + offset.as_secs()).map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = from_now(-BACKDATE)?;
    params.not_after = from_now(lifetime)?;
    Ok(params)
}

/// Adds an attribute that may occur twice in the name, and fails at the third.
///
/// rcgen keeps only one value for each type of attribute. But it treats a well-known type and the same type given as a
/// custom OID as different, which makes room for two.
pub(super) fn add_attribute(name: &mut DistinguishedName, oid: &[u64], value: &str) -> Result<(), Error> {
    let types = [DnType::from_oid(oid), DnType::CustomDnType(oid.to_vec())];
    let unused = types.into_iter().find(|dn_type| name.get(dn_type).is_none()).ok_or(Error::NotReissuable)?;
    name.push(unused, value);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_certificates::days;

    #[test]
    fn a_leaf_is_renewed_when_old_renamed_or_from_another_authority() {
        let now = days(0);
        let authority = || Authority::load(&Authority::generate("ca", now).unwrap()).unwrap();
        let ours = authority();
        let other = authority();
        let hosts = BTreeSet::from(["127.0.0.1".to_owned(), "::1".to_owned(), "login.example".to_owned()]);
        let leaf = ours.issue(Subject::Server(&hosts), now).unwrap();
        assert!(ours.is_up_to_date(&leaf, Subject::Server(&hosts), days(274)));
        assert!(!ours.is_up_to_date(&leaf, Subject::Server(&hosts), days(276)));
        assert!(!ours.is_up_to_date(&leaf, Subject::Server(&["login.example".to_owned()].into()), now));
        assert!(!other.is_up_to_date(&leaf, Subject::Server(&hosts), now));
        let long_lived = ours.issue(Subject::LongLivedClient("caller"), now).unwrap();
        assert!(ours.is_up_to_date(&long_lived, Subject::LongLivedClient("caller"), days(3649)));
        assert!(!ours.is_up_to_date(&long_lived, Subject::LongLivedClient("another"), now));
    }

    #[test]
    fn a_broken_authority_is_named_by_its_fault() {
        let now = days(0);
        let pair = Authority::generate("ca", now).unwrap();
        let other = Authority::generate("ca", now).unwrap();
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
