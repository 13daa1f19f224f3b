//! How kube-apiserver tells an aggregated API server to recognise its callers.

use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use portcullis_identity::cluster::UserInfo;
use portcullis_pki::certificate::CertifiedUser;
use portcullis_pki::tls::ClientAuthority;
use rustls::pki_types::CertificateDer;
use std::collections::BTreeMap;

/// The contents of ConfigMap `kube-system/extension-apiserver-authentication`.
pub(crate) struct Authorities {
    front_proxy: Option<ClientAuthority>,
    /// An empty list allows any name.
    front_proxy_names: Vec<String>,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
    clients: Option<ClientAuthority>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CertificateHolder {
    /// This is kube-apiserver, which passes on other people's requests and names them in headers.
    FrontProxy,
    User(CertifiedUser),
    /// There is no certificate, or the cluster's authorities did not sign it.
    Unknown,
}

impl Authorities {
    pub fn new(data: &BTreeMap<String, String>) -> Self {
        let authority = |key: &str| data.get(key).and_then(|pem| ClientAuthority::from_pem(pem).ok());
        let list = |key: &str| match data.get(key) {
            Some(json) => serde_json::from_str::<Vec<String>>(json).ok(),
            None => Some(Vec::new()),
        };
        let headers = |key: &str| list(key).into_iter().flatten().map(|name| name.to_ascii_lowercase()).collect();
        let names = list("requestheader-allowed-names");
        Self {
            // An unreadable list of names must not come to mean "any name".
            front_proxy: authority("requestheader-client-ca-file").filter(|_| names.is_some()),
            front_proxy_names: names.unwrap_or_default(),
            user_headers: headers("requestheader-username-headers"),
            uid_headers: headers("requestheader-uid-headers"),
            group_headers: headers("requestheader-group-headers"),
            extra_prefixes: headers("requestheader-extra-headers-prefix"),
            clients: authority("client-ca-file"),
        }
    }

    pub fn holder_of(&self, chain: &[CertificateDer<'static>], now: Timestamp) -> CertificateHolder {
        let verify = |authority: &Option<ClientAuthority>| authority.as_ref()?.identify(chain, now);
        let has_allowed_name =
            |proxy: CertifiedUser| self.front_proxy_names.is_empty() || self.front_proxy_names.contains(&proxy.name);
        if verify(&self.front_proxy).is_some_and(has_allowed_name) {
            return CertificateHolder::FrontProxy;
        }
        verify(&self.clients).map_or(CertificateHolder::Unknown, CertificateHolder::User)
    }

    /// Reads the user from the front proxy's headers. The caller must have checked the proxy's certificate.
    pub fn user_from_headers(&self, headers: &HeaderMap) -> Option<UserInfo> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let values = |names: &[String]| -> Vec<String> {
            names.iter().flat_map(|name| headers.get_all(name)).filter(|value| !value.is_empty()).map(text).collect()
        };
        let mut extra: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, value) in headers {
            if let Some(key) = self.extra_prefixes.iter().find_map(|prefix| name.as_str().strip_prefix(prefix)) {
                let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy().into_owned();
                extra.entry(key).or_default().push(text(value));
            }
        }
        Some(UserInfo {
            username: values(&self.user_headers).into_iter().next()?,
            uid: values(&self.uid_headers).into_iter().next().unwrap_or_default(),
            groups: values(&self.group_headers),
            extra,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject, from_pem};

    #[test]
    fn only_the_named_certificate_from_the_proxys_authority_is_the_front_proxy() {
        let now = Timestamp::constant(1_800_000_000, 0);
        let [proxy_ca, client_ca, other_ca] = ["a", "b", "c"].map(|name| Authority::generate(name, now).unwrap());
        let holder = |names: &str, signer: &KeyedCertificate, user| {
            let data = [
                ("requestheader-client-ca-file", proxy_ca.certificate.as_str()),
                ("requestheader-allowed-names", names),
                ("client-ca-file", &client_ca.certificate),
            ];
            let leaf = Authority::load(signer).unwrap().issue(Subject::Client { user, group: None }, now).unwrap();
            Authorities::new(&data.map(|(key, value)| (key.to_owned(), value.to_owned())).into())
                .holder_of(&from_pem(&leaf.certificate).unwrap(), now)
        };
        assert_eq!(holder(r#"["proxy"]"#, &proxy_ca, "proxy"), CertificateHolder::FrontProxy);
        assert_eq!(holder("[]", &proxy_ca, "anyone"), CertificateHolder::FrontProxy);
        assert_eq!(holder(r#"["proxy"]"#, &proxy_ca, "another"), CertificateHolder::Unknown);
        assert_eq!(holder("damaged", &proxy_ca, "proxy"), CertificateHolder::Unknown);
        assert_eq!(holder(r#"["proxy"]"#, &other_ca, "proxy"), CertificateHolder::Unknown);
        assert!(matches!(holder(r#"["proxy"]"#, &client_ca, "proxy"), CertificateHolder::User(_)));
    }
}
