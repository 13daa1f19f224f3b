//! Judges a serving certificate that somebody else issued, and names its fault exactly.

use crate::certificate::{self, KeyedCertificate, host_names, parse, timestamp};
use crate::tls::{PROVIDER, private_key};
use crate::trust::{Trust, is_for_servers, may_sign};
use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use x509_parser::prelude::{X509Certificate, X509Error};

/// Bounds the signatures that one Secret can make us check.
const MAX_CERTIFICATES: usize = 16;
const NAMES_SHOWN: usize = 8;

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

pub struct Expectation<'a> {
    pub hosts: &'a [&'a str],
    /// What clients are given to trust, if that is known. Without it, a chain need not reach a root.
    pub published: Option<&'a Trust>,
    pub system: &'a Trust,
    pub now: Timestamp,
}

/// The pair as it should be served: the leaf first, and no private key among the certificates.
pub fn serving(pair: &KeyedCertificate, expected: &Expectation<'_>) -> Result<KeyedCertificate, Fault> {
    let mut others = certificate::from_pem(&pair.certificate).map_err(|_| Fault::MalformedCertificate)?;
    if others.len() > MAX_CERTIFICATES {
        return Err(Fault::TooLong);
    }
    others.iter().try_for_each(|der| read(der).map(drop))?;
    let key = private_key(pair).ok().and_then(|der| PROVIDER.key_provider.load_private_key(der).ok());
    let public_key = key.as_ref().and_then(|key| key.public_key()).ok_or(Fault::MalformedKey)?;
    let is_leaf =
        |der: &CertificateDer<'_>| read(der).is_ok_and(|parsed| parsed.public_key().raw == public_key.as_ref());
    let leaf = others.remove(others.iter().position(is_leaf).ok_or(Fault::KeyMismatch)?);
    check_dates(&read(&leaf)?, expected.now)?;
    check_names(&leaf, expected.hosts)?;
    others.retain(|der| *der != leaf);
    let chain = build_chain(leaf, others, expected)?;
    Ok(KeyedCertificate { certificate: certificate::to_pem(&chain), key: pair.key.clone() })
}

fn read<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Fault> {
    parse(der).map_err(|_| Fault::MalformedCertificate)
}

fn check_dates(certificate: &X509Certificate<'_>, now: Timestamp) -> Result<(), Fault> {
    match (timestamp(certificate.validity().not_before), timestamp(certificate.validity().not_after)) {
        (_, until) if now > until => Err(Fault::Expired(certificate.subject().to_string(), until)),
        (from, _) if now < from => Err(Fault::NotYetValid(certificate.subject().to_string(), from)),
        _ => Ok(()),
    }
}

fn check_names(der: &CertificateDer<'_>, hosts: &[&str]) -> Result<(), Fault> {
    let leaf = read(der)?;
    let names: Vec<String> = host_names(&leaf).into_iter().take(NAMES_SHOWN).collect();
    if names.is_empty() {
        return Err(Fault::NoSan);
    }
    let parsed = ParsedCertificate::try_from(der).map_err(|_| Fault::MalformedCertificate)?;
    let covers = |host: &str| {
        ServerName::try_from(host).is_ok_and(|name| rustls::client::verify_server_name(&parsed, &name).is_ok())
    };
    match hosts.iter().find(|host| !covers(host)) {
        Some(&host) => Err(Fault::WrongName { host: host.to_owned(), names: names.join(", ") }),
        None => is_for_servers(&leaf).then_some(()).ok_or(Fault::NotForServers),
    }
}

fn has_issued(issuer: &CertificateDer<'_>, certificate: &X509Certificate<'_>) -> bool {
    read(issuer).is_ok_and(|issuer| {
        issuer.subject() == certificate.issuer()
            && may_sign(&issuer)
            // This only names faults. Clients check the signatures, with more algorithms than the parser has.
            && matches!(certificate.verify_signature(Some(issuer.public_key())), Ok(()) | Err(X509Error::SignatureUnsupportedAlgorithm))
    })
}

/// Follows issuers upwards. An expired one is a fault only if clients need it, which they do not above a trusted one.
fn build_chain(
    leaf: CertificateDer<'static>,
    mut others: Vec<CertificateDer<'static>>,
    expected: &Expectation<'_>,
) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let is_current = |der: &CertificateDer<'_>| read(der).and_then(|parsed| check_dates(&parsed, expected.now));
    let (mut chain, mut top, mut is_anchored) = (Vec::new(), leaf, false);
    loop {
        let parsed = read(&top)?;
        let mut trusted = expected.published.into_iter().chain([expected.system]).flat_map(|trust| &trust.0);
        is_anchored = is_anchored || trusted.any(|der| has_issued(der, &parsed) && is_current(der).is_ok());
        let (is_root, issuer_name) = (parsed.subject() == parsed.issuer(), parsed.issuer().to_string());
        let issuers = others.iter().enumerate().filter(|(_, der)| !is_root && has_issued(der, &parsed));
        let next = issuers.min_by_key(|(_, der)| is_current(der).is_err()).map(|(position, _)| position);
        chain.push(top);
        match next.map(|position| others.remove(position)).map(|der| (is_current(&der), der)) {
            Some((Ok(()), issuer)) => top = issuer,
            _ if is_anchored => break,
            Some((Err(fault), _)) => return Err(fault),
            None => {
                let has_gap = !is_root && !others.is_empty();
                let is_trusted = expected.published.is_none_or(|trust| chain.iter().any(|der| trust.holds(der)));
                if has_gap || !is_trusted {
                    return Err(Fault::IncompleteChain(issuer_name));
                }
                break;
            }
        }
    }
    // The rest may be another way up: while an authority rotates, the old one signs the new for clients that lag.
    chain.extend(others.into_iter().filter(|der| is_current(der).is_ok()));
    Ok(chain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimens::{Specimen, days};

    fn judge(certificate: &str, key: &str, published: Option<&str>, day: i64) -> Result<String, Fault> {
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

    fn family() -> [Specimen; 3] {
        let root = Specimen::authority("root", None);
        let middle = Specimen::authority("middle", Some(&root));
        let leaf = middle.server(&["*.apps.example"]);
        [root, middle, leaf]
    }

    #[test]
    fn a_file_as_people_save_it_is_served_like_a_clean_one() {
        let [root, middle, leaf] = family();
        let clean = format!("{}{}", leaf.pem, middle.pem);
        for saved in [
            format!("{clean}{}", leaf.key),
            format!("{}{}{}", leaf.key, middle.pem, leaf.pem),
            format!("{}{}{}", leaf.pem.trim(), middle.pem.trim(), leaf.key.trim()),
            format!("\u{feff}{clean}{}", leaf.key).replace('\n', "\r\n"),
            format!("Bag Attributes\n  {clean}{}{}", leaf.pem, leaf.key).replace('\n', " \n  "),
        ] {
            assert_eq!(judge(&saved, &saved, Some(&root.pem), 0).as_ref(), Ok(&clean), "{saved}");
        }
    }

    #[test]
    fn a_leaf_without_its_root_is_accepted_unless_the_chain_is_known_to_break() {
        let [root, middle, leaf] = family();
        assert!(judge(&leaf.pem, &leaf.key, None, 0).is_ok());
        assert!(judge(&leaf.pem, &leaf.key, Some(&leaf.pem), 0).is_ok());
        assert!(judge(&leaf.pem, &leaf.key, Some(&middle.pem), 0).is_ok());
        let missing = |name: &str| Err(Fault::IncompleteChain(format!("CN={name}")));
        assert_eq!(judge(&leaf.pem, &leaf.key, Some(&root.pem), 0), missing("middle"));
        assert_eq!(judge(&format!("{}{}", leaf.pem, root.pem), &leaf.key, None, 0), missing("middle"));
        let impostor = Specimen::authority("root", None);
        assert_eq!(judge(&format!("{}{}", leaf.pem, middle.pem), &leaf.key, Some(&impostor.pem), 0), missing("root"));
    }

    #[test]
    fn a_certificate_that_bridges_two_authorities_is_served_too() {
        let (old, new) = (Specimen::authority("ca", None), Specimen::authority("ca", None));
        let (leaf, bridge) = (new.server(&["a.apps.example"]), Specimen::authority("ca", Some(&old)));
        let chain = format!("{}{}{}", leaf.pem, new.pem, bridge.pem);
        assert_eq!(judge(&chain, &leaf.key, Some(&new.pem), 0), Ok(chain));
    }

    #[test]
    fn each_fault_is_named() {
        let [_, middle, leaf] = family();
        let fault = |specimen: &Specimen, day| judge(&specimen.pem, &specimen.key, None, day).unwrap_err();
        assert_eq!(fault(&leaf, 31), Fault::Expired("CN=a.apps.example".into(), days(30)));
        assert_eq!(fault(&leaf, -2), Fault::NotYetValid("CN=a.apps.example".into(), days(-1)));
        assert_eq!(fault(&middle.server(&[]), 0), Fault::NoSan);
        assert_eq!(fault(&middle.client(&["a.apps.example"]), 0), Fault::NotForServers);
        assert_eq!(
            fault(&middle.server(&["*.example", "b.apps.example"]), 0).to_string(),
            "wrong name: the certificate is for *.example, b.apps.example, not a.apps.example"
        );
        let chain = format!("{}{}", leaf.pem, middle.pem);
        assert_eq!(judge(&chain, &leaf.key, None, 25), Err(Fault::Expired("CN=middle".into(), days(20))));
        assert_eq!(judge(&leaf.pem, &middle.key, None, 0), Err(Fault::KeyMismatch));
        assert_eq!(judge(&leaf.pem, &leaf.pem, None, 0), Err(Fault::MalformedKey));
        assert_eq!(judge(&leaf.pem.repeat(17), &leaf.key, None, 0), Err(Fault::TooLong));
        let (cut, hollow) = (chain.split_at(chain.len() - 90).0, leaf.pem.replacen("MII", "AAA", 1));
        for damaged in ["", "text", cut, &hollow] {
            assert_eq!(judge(damaged, &leaf.key, None, 0), Err(Fault::MalformedCertificate));
        }
    }
}
