//! Reads the fields of a certificate.

use crate::error::Error;
use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, UnixTime};
use std::collections::BTreeSet;
use std::net::IpAddr;
use x509_parser::prelude::{ASN1Time, ExtendedKeyUsage, FromDer, GeneralName, X509Certificate, X509Version};

/// The user in a client certificate. As in Kubernetes, the common name is the user, and the organizations are groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertifiedUser {
    pub name: String,
    pub groups: Vec<String>,
}

/// What a certificate says about itself. Nothing here has been verified.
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

/// Checks the signature as well as the issuer's name, because a CA that is replaced often keeps its name.
pub fn is_issued_by(certificate: &CertificateDer<'_>, issuer: &CertificateDer<'_>) -> bool {
    let Ok(certificate) = parse(certificate) else { return false };
    let Ok(issuer) = parse(issuer) else { return false };
    certificate.issuer() == issuer.subject() && certificate.verify_signature(Some(issuer.public_key())).is_ok()
}

pub(crate) fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    let (_, certificate) = X509Certificate::from_der(der).map_err(|_| Error::MalformedCertificate)?;
    Ok(certificate)
}

/// If there are several, Go takes the last one, and so does kube-apiserver.
pub(super) fn common_name<'a>(certificate: &'a X509Certificate<'_>) -> Option<&'a str> {
    certificate.subject().iter_common_name().last()?.as_str().ok()
}

pub(crate) fn certified_user(der: &CertificateDer<'_>) -> Option<CertifiedUser> {
    let certificate = parse(der).ok()?;
    let name = common_name(&certificate).filter(|name| !name.is_empty())?;
    let groups = certificate.subject().iter_organization().filter_map(|group| group.as_str().ok());
    Some(CertifiedUser { name: name.to_owned(), groups: groups.map(str::to_owned).collect() })
}

/// Returns the DNS names and IP addresses among the subject alternative names.
pub(crate) fn host_names(certificate: &X509Certificate<'_>) -> BTreeSet<String> {
    let Ok(Some(extension)) = certificate.subject_alternative_name() else { return BTreeSet::new() };
    let to_text = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => ip_address(bytes).map(|address| address.to_string()),
        _ => None,
    };
    extension.value.general_names.iter().filter_map(to_text).collect()
}

pub(super) fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    if let Ok(v4) = <[u8; 4]>::try_from(bytes) {
        return Some(IpAddr::from(v4));
    }
    <[u8; 16]>::try_from(bytes).ok().map(IpAddr::from)
}

/// Whether the certificate may issue others. Some old roots have version 1, which cannot mark a certificate as a CA.
pub(crate) fn may_sign(certificate: &X509Certificate<'_>) -> bool {
    certificate.is_ca() || (certificate.version() == X509Version::V1 && is_self_issued(certificate))
}

pub(crate) fn is_self_issued(certificate: &X509Certificate<'_>) -> bool {
    certificate.subject() == certificate.issuer()
}

pub(crate) fn allows_server_auth(certificate: &X509Certificate<'_>) -> bool {
    allows_usage(certificate, |usage| usage.server_auth)
}

pub(crate) fn allows_client_auth(certificate: &X509Certificate<'_>) -> bool {
    allows_usage(certificate, |usage| usage.client_auth)
}

fn allows_usage(certificate: &X509Certificate<'_>, is_listed: fn(&ExtendedKeyUsage<'_>) -> bool) -> bool {
    match certificate.extended_key_usage() {
        Ok(Some(extension)) => extension.value.any || is_listed(extension.value),
        // A certificate without the extension may be used for any purpose.
        Ok(None) => true,
        Err(_) => false,
    }
}

pub(crate) fn timestamp(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

pub(crate) fn unix_time(time: Timestamp) -> UnixTime {
    UnixTime::since_unix_epoch(time.as_duration().try_into().unwrap_or_default())
}
