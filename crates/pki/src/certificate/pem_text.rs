//! Reads and writes PEM.

use crate::error::Error;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use zeroize::Zeroizing;

/// Returns every certificate in the text. Fails if there is none, or if one is damaged.
pub fn from_pem(pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(normalize(pem).as_bytes()).collect();
    match certificates {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Error::MalformedCertificate),
    }
}

pub fn to_pem(certificates: &[CertificateDer<'_>]) -> String {
    certificates.iter().map(|der| encode("CERTIFICATE", der)).collect()
}

pub(super) fn private_key_from_pem(pem: &str) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_slice(normalize(pem).as_bytes()).map_err(|_| Error::MalformedKey)
}

pub(super) fn encode(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

/// Undoes what editors and `cat` do to PEM. The parser needs each marker at the start of a line, so it would miss one
/// after a byte order mark, after indentation, or after the previous block's end marker.
fn normalize(pem: &str) -> Zeroizing<String> {
    let with_line_breaks = Zeroizing::new(pem.replace("-----BEGIN ", "\n-----BEGIN "));
    Zeroizing::new(with_line_breaks.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}
