//! Certificates of every shape, for tests.

use jiff::{SignedDuration, Timestamp};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair};

pub fn days(count: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * count)
}

pub struct Specimen {
    pub pem: String,
    pub key: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Specimen {
    /// Valid from day -1 to day 20.
    pub fn authority(name: &str, parent: Option<&Self>) -> Self {
        Self::new(name, &[], parent, 20, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    /// Valid from day -1 to day 30.
    pub fn server(&self, names: &[&str]) -> Self {
        Self::new("a.apps.example", names, Some(self), 30, |_| ())
    }

    pub fn client(&self, names: &[&str]) -> Self {
        let usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Self::new("client", names, Some(self), 30, |params| params.extended_key_usages = usages)
    }

    fn new(
        name: &str,
        names: &[&str],
        parent: Option<&Self>,
        life: i64,
        edit: impl FnOnce(&mut CertificateParams),
    ) -> Self {
        let mut params = CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        [params.not_before, params.not_after] =
            [-1, life].map(|day| time::OffsetDateTime::from_unix_timestamp(days(day).as_second()).unwrap());
        edit(&mut params);
        let key = KeyPair::generate().unwrap();
        let signed = parent.map_or_else(|| params.self_signed(&key), |parent| params.signed_by(&key, &parent.issuer));
        Self { pem: signed.unwrap().pem(), key: key.serialize_pem(), issuer: Issuer::new(params, key) }
    }
}
