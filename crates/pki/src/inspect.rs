//! Checks a serving certificate that an admin supplied, and says exactly what is wrong with it.

use crate::certificate::{self, KeyedCertificate, x509};
use crate::crypto_provider::PROVIDER;
use crate::trust::Trust;
use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use x509_parser::prelude::{X509Certificate, X509Error};

/// This limits how many signatures one Secret can make us check.
const MAX_CERTIFICATES: usize = 16;
const MAX_NAMES_SHOWN: usize = 8;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("malformed PEM: no valid certificate was found")]
    MalformedCertificate,
    #[error("malformed PEM: no unencrypted RSA (2048 bits or more), ECDSA or Ed25519 private key was found")]
    MalformedKey,
    #[error("the chain has more than {MAX_CERTIFICATES} certificates")]
    TooLong,
    #[error("key mismatch: the private key belongs to none of the certificates")]
    KeyMismatch,
    #[error("the certificate {0:?} expired at {1}")]
    Expired(String, Timestamp),
    #[error("the certificate {0:?} is not valid before {1}")]
    NotYetValid(String, Timestamp),
    #[error("no SAN: the certificate has no subject alternative name, and clients ignore its common name")]
    NoSan,
    #[error("wrong name: the certificate is for {names}, not {host}")]
    WrongName { host: String, names: String },
    #[error("the certificate's extended key usage does not allow server authentication")]
    NotForServers,
    #[error("incomplete chain: the certificate of the issuer {0:?} is missing")]
    IncompleteChain(String),
}

/// What a serving certificate is checked against.
pub struct Expectation<'a> {
    /// The certificate must be valid for all of these.
    pub hosts: &'a [&'a str],
    /// The CA bundle that clients are given, if it is known. If it is not, the chain need not reach a root.
    pub published: Option<&'a Trust>,
    pub system: &'a Trust,
    pub now: Timestamp,
}

/// Checks the pair, and returns it in the form in which it should be served: with the leaf first, and with no private
/// key among the certificates.
pub fn serving(pair: &KeyedCertificate, expected: &Expectation<'_>) -> Result<KeyedCertificate, Fault> {
    let mut certificates = certificate::from_pem(&pair.certificate).map_err(|_| Fault::MalformedCertificate)?;
    if certificates.len() > MAX_CERTIFICATES {
        return Err(Fault::TooLong);
    }
    for der in &certificates {
        parse(der)?;
    }
    let leaf = find_leaf(pair, &certificates)?;
    check_dates(&leaf, expected.now)?;
    check_names_and_purpose(&leaf, expected.hosts)?;
    certificates.retain(|der| *der != leaf);
    let chain = build_chain(leaf, certificates, expected)?;
    Ok(KeyedCertificate { certificate: certificate::to_pem(&chain), key: pair.key.clone() })
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Fault> {
    x509::parse(der).map_err(|_| Fault::MalformedCertificate)
}

/// Returns the certificate that belongs to the pair's private key. It need not be the first one.
fn find_leaf(
    pair: &KeyedCertificate,
    certificates: &[CertificateDer<'static>],
) -> Result<CertificateDer<'static>, Fault> {
    let key = pair.private_key().map_err(|_| Fault::MalformedKey)?;
    let key = PROVIDER.key_provider.load_private_key(key).map_err(|_| Fault::MalformedKey)?;
    let public_key = key.public_key().ok_or(Fault::MalformedKey)?;
    for der in certificates {
        if parse(der)?.public_key().raw == public_key.as_ref() {
            return Ok(der.clone());
        }
    }
    Err(Fault::KeyMismatch)
}

fn check_dates(der: &CertificateDer<'_>, now: Timestamp) -> Result<(), Fault> {
    let certificate = parse(der)?;
    let not_before = x509::timestamp(certificate.validity().not_before);
    let not_after = x509::timestamp(certificate.validity().not_after);
    if now > not_after {
        Err(Fault::Expired(certificate.subject().to_string(), not_after))
    } else if now < not_before {
        Err(Fault::NotYetValid(certificate.subject().to_string(), not_before))
    } else {
        Ok(())
    }
}

fn check_names_and_purpose(der: &CertificateDer<'_>, hosts: &[&str]) -> Result<(), Fault> {
    let leaf = parse(der)?;
    let names: Vec<String> = x509::host_names(&leaf).into_iter().take(MAX_NAMES_SHOWN).collect();
    if names.is_empty() {
        return Err(Fault::NoSan);
    }
    let parsed = ParsedCertificate::try_from(der).map_err(|_| Fault::MalformedCertificate)?;
    for &host in hosts {
        let is_covered =
            ServerName::try_from(host).is_ok_and(|name| rustls::client::verify_server_name(&parsed, &name).is_ok());
        if !is_covered {
            return Err(Fault::WrongName { host: host.to_owned(), names: names.join(", ") });
        }
    }
    if !x509::allows_server_auth(&leaf) {
        return Err(Fault::NotForServers);
    }
    Ok(())
}

fn has_issued(issuer: &CertificateDer<'_>, certificate: &X509Certificate<'_>) -> bool {
    let Ok(issuer) = parse(issuer) else { return false };
    if issuer.subject() != certificate.issuer() || !x509::may_sign(&issuer) {
        return false;
    }
    // An unsupported algorithm passes, because this module only explains faults. Clients verify the signatures
    // themselves, and they know more algorithms than the parser does.
    let signature = certificate.verify_signature(Some(issuer.public_key()));
    matches!(signature, Ok(()) | Err(X509Error::SignatureUnsupportedAlgorithm))
}

/// Whether a currently valid authority that clients trust has issued the certificate.
fn has_trusted_issuer(certificate: &X509Certificate<'_>, expected: &Expectation<'_>) -> bool {
    let mut trusted = expected.published.into_iter().chain([expected.system]).flat_map(|trust| &trust.0);
    trusted.any(|der| has_issued(der, certificate) && check_dates(der, expected.now).is_ok())
}

/// Removes the certificate's issuer from `unused`, and returns it. If there are several, a valid one is preferred.
fn take_issuer(
    certificate: &X509Certificate<'_>,
    unused: &mut Vec<CertificateDer<'static>>,
    now: Timestamp,
) -> Option<CertificateDer<'static>> {
    let issuers = unused.iter().enumerate().filter(|(_, der)| has_issued(der, certificate));
    let (position, _) = issuers.min_by_key(|(_, der)| check_dates(der, now).is_err())?;
    Some(unused.remove(position))
}

/// Orders the certificates from the leaf up to the root.
fn build_chain(
    leaf: CertificateDer<'static>,
    mut unused: Vec<CertificateDer<'static>>,
    expected: &Expectation<'_>,
) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let mut chain = Vec::new();
    let mut current = leaf;
    let mut reaches_trusted_issuer = false;
    loop {
        chain.push(current.clone());
        let parsed = parse(&current)?;
        reaches_trusted_issuer = reaches_trusted_issuer || has_trusted_issuer(&parsed, expected);
        let is_root = x509::is_self_issued(&parsed);
        let issuer = if is_root { None } else { take_issuer(&parsed, &mut unused, expected.now) };
        let Some(issuer) = issuer else {
            // If certificates are left over below the root, the one that links them to the chain is missing.
            let has_gap = !is_root && !unused.is_empty();
            let is_published = expected.published.is_none_or(|trust| chain.iter().any(|der| trust.contains(der)));
            if !reaches_trusted_issuer && (has_gap || !is_published) {
                return Err(Fault::IncompleteChain(parsed.issuer().to_string()));
            }
            break;
        };
        match check_dates(&issuer, expected.now) {
            Ok(()) => current = issuer,
            // Clients stop at an issuer that they trust, so an expired certificate above that does no harm.
            Err(_) if reaches_trusted_issuer => break,
            Err(fault) => return Err(fault),
        }
    }
    // The remaining certificates may form another path to a root. While a CA rotates, the old one cross-signs the new
    // one for the clients that do not trust that yet.
    chain.extend(unused.into_iter().filter(|der| check_dates(der, expected.now).is_ok()));
    Ok(chain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_certificates::{TestCertificate, days};

    fn check(certificate: &str, key: &str, published: Option<&str>, day: i64) -> Result<String, Fault> {
        let published = published.map(|pem| Trust::from_pem(pem).unwrap());
        let expected = Expectation {
            hosts: &["a.apps.example"],
            published: published.as_ref(),
            system: &Trust::default(),
            now: days(day),
        };
        serving(&KeyedCertificate { certificate: certificate.into(), key: key.into() }, &expected)
            .map(|pair| pair.certificate)
    }

    fn three_level_chain() -> [TestCertificate; 3] {
        let root = TestCertificate::authority("root", None);
        let middle = TestCertificate::authority("middle", Some(&root));
        let leaf = middle.server(&["*.apps.example"]);
        [root, middle, leaf]
    }

    #[test]
    fn a_file_as_people_save_it_is_served_like_a_clean_one() {
        let [root, middle, leaf] = three_level_chain();
        let clean = format!("{}{}", leaf.pem, middle.pem);
        for saved in [
            format!("{clean}{}", leaf.key),
            format!("{}{}{}", leaf.key, middle.pem, leaf.pem),
            format!("{}{}{}", leaf.pem.trim(), middle.pem.trim(), leaf.key.trim()),
            format!("\u{feff}{clean}{}", leaf.key).replace('\n', "\r\n"),
            format!("Bag Attributes\n  {clean}{}{}", leaf.pem, leaf.key).replace('\n', " \n  "),
        ] {
            assert_eq!(check(&saved, &saved, Some(&root.pem), 0).as_ref(), Ok(&clean), "{saved}");
        }
    }

    #[test]
    fn a_leaf_without_its_root_is_accepted_unless_the_chain_is_known_to_break() {
        let [root, middle, leaf] = three_level_chain();
        assert!(check(&leaf.pem, &leaf.key, None, 0).is_ok());
        assert!(check(&leaf.pem, &leaf.key, Some(&leaf.pem), 0).is_ok());
        assert!(check(&leaf.pem, &leaf.key, Some(&middle.pem), 0).is_ok());
        let missing = |name: &str| Err(Fault::IncompleteChain(format!("CN={name}")));
        assert_eq!(check(&leaf.pem, &leaf.key, Some(&root.pem), 0), missing("middle"));
        assert_eq!(check(&format!("{}{}", leaf.pem, root.pem), &leaf.key, None, 0), missing("middle"));
        let impostor = TestCertificate::authority("root", None);
        assert_eq!(check(&format!("{}{}", leaf.pem, middle.pem), &leaf.key, Some(&impostor.pem), 0), missing("root"));
    }

    #[test]
    fn a_certificate_that_bridges_two_authorities_is_served_too() {
        let old = TestCertificate::authority("ca", None);
        let new = TestCertificate::authority("ca", None);
        let leaf = new.server(&["a.apps.example"]);
        let bridge = TestCertificate::authority("ca", Some(&old));
        let chain = format!("{}{}{}", leaf.pem, new.pem, bridge.pem);
        assert_eq!(check(&chain, &leaf.key, Some(&new.pem), 0), Ok(chain));
    }

    #[test]
    fn each_fault_is_named() {
        let [_, middle, leaf] = three_level_chain();
        let fault =
            |certificate: &TestCertificate, day| check(&certificate.pem, &certificate.key, None, day).unwrap_err();
        assert_eq!(fault(&leaf, 31), Fault::Expired("CN=a.apps.example".into(), days(30)));
        assert_eq!(fault(&leaf, -2), Fault::NotYetValid("CN=a.apps.example".into(), days(-1)));
        assert_eq!(fault(&middle.server(&[]), 0), Fault::NoSan);
        assert_eq!(fault(&middle.client(&["a.apps.example"]), 0), Fault::NotForServers);
        assert_eq!(
            fault(&middle.server(&["*.example", "b.apps.example"]), 0).to_string(),
            "wrong name: the certificate is for *.example, b.apps.example, not a.apps.example"
        );
        let chain = format!("{}{}", leaf.pem, middle.pem);
        assert_eq!(check(&chain, &leaf.key, None, 25), Err(Fault::Expired("CN=middle".into(), days(20))));
        assert_eq!(check(&leaf.pem, &middle.key, None, 0), Err(Fault::KeyMismatch));
        assert_eq!(check(&leaf.pem, &leaf.pem, None, 0), Err(Fault::MalformedKey));
        assert_eq!(check(&leaf.pem.repeat(17), &leaf.key, None, 0), Err(Fault::TooLong));
        let truncated = chain.split_at(chain.len() - 90).0;
        let invalid_der = leaf.pem.replacen("MII", "AAA", 1);
        for damaged in ["", "text", truncated, &invalid_der] {
            assert_eq!(check(damaged, &leaf.key, None, 0), Err(Fault::MalformedCertificate));
        }
    }
}
