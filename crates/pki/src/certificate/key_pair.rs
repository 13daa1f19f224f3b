//! A certificate together with its private key.

use super::pem_text::{from_pem, private_key_from_pem};
use super::x509;
use crate::error::Error;
use rcgen::{KeyPair, PublicKeyData};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// A certificate and its private key, both in PEM. The certificate may be followed by its chain.
#[derive(Clone, PartialEq)]
pub struct KeyedCertificate {
    pub certificate: String,
    pub key: String,
}

impl KeyedCertificate {
    /// Returns the first certificate. Fails if the key does not belong to it.
    pub fn leaf(&self) -> Result<CertificateDer<'static>, Error> {
        let (certificate, _) = self.leaf_and_key()?;
        Ok(certificate)
    }

    /// Returns the first certificate and the key. Fails if they do not belong together.
    pub(super) fn leaf_and_key(&self) -> Result<(CertificateDer<'static>, KeyPair), Error> {
        let certificate = from_pem(&self.certificate)?.into_iter().next().ok_or(Error::MalformedCertificate)?;
        let key = KeyPair::try_from(&self.private_key()?).map_err(|_| Error::MalformedKey)?;
        if x509::parse(&certificate)?.public_key().raw != key.subject_public_key_info() {
            return Err(Error::KeyMismatch);
        }
        Ok((certificate, key))
    }

    pub(crate) fn private_key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        private_key_from_pem(&self.key)
    }
}
