//! Builds certificates for tests, including kinds that our own authority never issues.

use jiff::{SignedDuration, Timestamp};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair};

/// Returns the time that is `count` days after day 0, which is a fixed date.
pub fn days(count: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * count)
}

pub struct TestCertificate {
    pub pem: String,
    pub key: String,
    issuer: Issuer<'static, KeyPair>,
}

impl TestCertificate {
    /// Makes a CA that is valid from day -1 to day 20. Without a parent, it is a root.
    pub fn authority(name: &str, parent: Option<&Self>) -> Self {
        Self::new(name, &[], parent, 20, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    /// Issues a server certificate that is valid from day -1 to day 30.
    pub fn server(&self, names: &[&str]) -> Self {
        Self::new("a.apps.example", names, Some(self), 30, |_| ())
    }

    /// Issues a certificate that is only for clients, and is valid from day -1 to day 30.
    pub fn client(&self, names: &[&str]) -> Self {
        let usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Self::new("client", names, Some(self), 30, |params| params.extended_key_usages = usages)
    }

    fn new(
        name: &str,
        names: &[&str],
        parent: Option<&Self>,
        last_day: i64,
        edit: impl FnOnce(&mut CertificateParams),
    ) -> Self {
        let mut params = CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        let date = |day| time::OffsetDateTime::from_unix_timestamp(days(day).as_second()).unwrap();
        params.not_before = date(-1);
        params.not_after = date(last_day);
        edit(&mut params);
        let key = KeyPair::generate().unwrap();
        let signed = match parent {
            Some(parent) => params.signed_by(&key, &parent.issuer),
            None => params.self_signed(&key),
        };
        Self { pem: signed.unwrap().pem(), key: key.serialize_pem(), issuer: Issuer::new(params, key) }
    }
}
