//! Finds the cluster and its issuer, from the address that a person typed.

use crate::http::{self, Server};
use crate::issuer::Issuer;
use crate::rotation;
use crate::terminal::one_line;
use crate::trust::ServerVerifier;
use anyhow::{Context, Result, anyhow, bail, ensure};
use portcullis_api::installation::Origin;
use portcullis_api::well_known::{METADATA_PATH, OPENID_PATH};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

pub(crate) struct Discovered {
    pub cluster: Server,
    pub issuer: Issuer,
    pub authorization_endpoint: Url,
    pub device_authorization_endpoint: String,
    /// True if neither server publishes its certificate authority.
    pub has_fixed_authorities: bool,
    /// The issuer of the cluster's hub, if it is a member. This is only ever shown, and never asked.
    pub hub: Option<Origin>,
}

/// Authorization server metadata (RFC 8414), which both the cluster and the issuer serve.
#[derive(Deserialize)]
struct OAuthMetadata {
    issuer: String,
}

#[derive(Deserialize)]
struct OpenIdConfiguration {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    device_authorization_endpoint: String,
    revocation_endpoint: String,
    userinfo_endpoint: String,
    /// The cluster's address. This field and the next are Portcullis's own.
    #[serde(default)]
    kubernetes_server: String,
    #[serde(default)]
    portcullis_hub: String,
}

impl OpenIdConfiguration {
    fn has_all_endpoints_at(&self, origin: &Origin) -> bool {
        let endpoints = [
            &self.authorization_endpoint,
            &self.token_endpoint,
            &self.device_authorization_endpoint,
            &self.revocation_endpoint,
            &self.userinfo_endpoint,
        ];
        // These are used as they are, so none may lack its scheme, as a typed address may.
        let root = format!("{}/", origin.url());
        endpoints.iter().all(|endpoint| Url::parse(endpoint).is_ok_and(|url| url.as_str().starts_with(&root)))
    }
}

/// Any path is dropped, so that the console's address works too. Errors do not quote `typed`, which may hold a password.
pub(crate) fn parse_address(typed: &str) -> Result<Origin> {
    const ADVICE: &str = "give the cluster's address, such as https://cluster.example:6443";
    let typed = typed.trim();
    let with_scheme = if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") };
    let url = Url::parse(&with_scheme).map_err(|error| anyhow!("that is not a URL ({error}); {ADVICE}"))?;
    ensure!(url.scheme() == "https", "the URL must start with https://; {ADVICE}");
    ensure!(url.username().is_empty() && url.password().is_none(), "the URL must hold no name or password; use --user");
    Origin::parse(&url.origin().ascii_serialization()).with_context(|| format!("that is not a URL; {ADVICE}"))
}

/// The server at the address that was typed, and the issuer that it names.
struct FoundIssuer {
    typed_server: Server,
    issuer: Server,
    configuration: OpenIdConfiguration,
}

async fn find_issuer(typed: &Origin, verifier: &mut ServerVerifier<'_>) -> Result<FoundIssuer> {
    let unverified = verifier.connect(typed).await?;
    // Nobody should be asked to trust a server that does not even claim to be Portcullis.
    if let Ok((status, body)) = unverified.get(METADATA_PATH).await {
        parse_document::<OAuthMetadata>(typed, METADATA_PATH, status, &body)?;
    }
    let typed_server = verifier.verify(typed, &unverified)?;
    let metadata: OAuthMetadata = fetch_document(&typed_server, METADATA_PATH).await?;

    let issuer = verifier.connect_and_verify(&origin_named_by(typed, &metadata.issuer)?).await?;
    let configuration: OpenIdConfiguration = fetch_document(&issuer, OPENID_PATH).await?;
    ensure!(
        configuration.issuer == metadata.issuer && configuration.has_all_endpoints_at(&issuer.origin),
        "{} describes another issuer than itself; tell your administrator",
        issuer.origin.url()
    );
    Ok(FoundIssuer { typed_server, issuer, configuration })
}

fn origin_named_by(server: &Origin, url: &str) -> Result<Origin> {
    Origin::parse(url).with_context(|| format!("{} names a bad address: {}", server.url(), one_line(url)))
}

pub(crate) async fn issuer_of(cluster: &Origin, verifier: &mut ServerVerifier<'_>) -> Result<Server> {
    Ok(find_issuer(cluster, verifier).await?.issuer)
}

pub(crate) async fn discover(typed: Origin, verifier: &mut ServerVerifier<'_>) -> Result<Discovered> {
    let FoundIssuer { typed_server, mut issuer, configuration } = find_issuer(&typed, verifier).await?;
    let mut cluster = if configuration.kubernetes_server.is_empty() {
        ensure!(typed != issuer.origin, "that is the login server's address; give the API server's, as for `oc login`");
        typed_server
    } else {
        verifier.connect_and_verify(&origin_named_by(&typed, &configuration.kubernetes_server)?).await?
    };

    let (cluster_may_rotate, issuer_may_rotate) =
        tokio::join!(rotation::follow(&mut cluster), rotation::follow(&mut issuer));
    Ok(Discovered {
        cluster,
        issuer: Issuer {
            url: issuer.origin.url(),
            certificate_authority: issuer.authority,
            token_endpoint: configuration.token_endpoint,
            revocation_endpoint: configuration.revocation_endpoint,
            userinfo_endpoint: configuration.userinfo_endpoint,
        },
        authorization_endpoint: configuration
            .authorization_endpoint
            .parse()
            .context("the issuer names a bad address")?,
        device_authorization_endpoint: configuration.device_authorization_endpoint,
        has_fixed_authorities: !cluster_may_rotate && !issuer_may_rotate,
        hub: Origin::parse(&configuration.portcullis_hub),
    })
}

async fn fetch_document<T: DeserializeOwned>(server: &Server, path: &str) -> Result<T> {
    let url = server.origin.url();
    let request = server.client()?.get(format!("{url}{path}"));
    let response = http::send(request).await.map_err(|error| anyhow!("cannot reach {url}: {error}; try again"))?;
    parse_document(&server.origin, path, response.status, &response.body)
}

fn parse_document<T: DeserializeOwned>(origin: &Origin, path: &str, status: u16, body: &[u8]) -> Result<T> {
    let url = origin.url();
    match (status, serde_json::from_slice(body)) {
        (200, Ok(document)) => Ok(document),
        (429 | 500.., _) => bail!("{url} is not ready (HTTP {status}); try again, or tell your administrator"),
        _ => bail!(
            "{url} is not a Portcullis address (it has no fitting {path}); ask your administrator for the address of \
             the gateway"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_type_it() {
        for (typed, meant) in [
            ("a.example", "https://a.example"),
            (" A.Example:6443/\n", "https://a.example:6443"),
            ("HTTPS://a.example:443/console/sessions?x#y", "https://a.example"),
            ("[::1]:6443", "https://[::1]:6443"),
        ] {
            assert_eq!(parse_address(typed).unwrap().url(), meant);
        }
        for wrong in ["", "http://a.example", "a b", "a.example:99999", "me:hunter2@a.example", "https://"] {
            assert!(!parse_address(wrong).unwrap_err().to_string().contains("hunter2"), "{wrong}");
        }
    }

    #[test]
    fn fuzzed_addresses_give_a_bare_https_origin_and_no_error_quotes_them() {
        let seeds = ["a.example:6443", "HTTPS://A.example/console?x#y", "[::1]:443", "https://me:hunter2@192.0.2.1"];
        portcullis_fuzz::fuzz_text(5000, &seeds, "https://|http://|://|@|?|.|:443|0x7f|\u{3002}", |typed| {
            let origin = match parse_address(typed) {
                Ok(origin) => origin,
                Err(error) => {
                    let shown = format!("{error:#}");
                    assert!(!shown.contains("hunter2") && !shown.contains(char::is_control));
                    return Err(shown);
                }
            };
            let url = origin.url();
            let authority = url.strip_prefix("https://").unwrap();
            assert!(authority.bytes().all(|byte| byte.is_ascii_graphic() && !b"/\\@?#".contains(&byte)));
            assert_eq!(parse_address(&format!("{url}/console?a#b")).unwrap(), origin);
            Ok((origin.port == 443, origin.host.contains(':')))
        });
    }

    fn is_at_a_example(endpoint: &str) -> bool {
        let own = "https://a.example/oauth";
        let document = serde_json::json!({
            "issuer": "https://a.example",
            "authorization_endpoint": endpoint,
            "token_endpoint": own,
            "device_authorization_endpoint": own,
            "revocation_endpoint": own,
            "userinfo_endpoint": own,
        });
        let configuration: OpenIdConfiguration = serde_json::from_value(document).unwrap();
        configuration.has_all_endpoints_at(&Origin::parse("https://a.example").unwrap())
    }

    #[test]
    fn fuzzed_endpoints_are_accepted_only_at_the_issuers_own_origin() {
        let seeds = ["https://a.example:443/authorize", "a.example:443/authorize", "https://a.example.b.example/"];
        assert_eq!(seeds.map(is_at_a_example), [true, false, false]);
        portcullis_fuzz::fuzz_text(3000, &seeds, "https://|http://|@|?|.|b.example|:8443", |endpoint| {
            let url = Url::parse(endpoint).ok();
            let is_accepted = is_at_a_example(endpoint);
            if is_accepted {
                let url = url.as_ref().unwrap();
                assert_eq!((url.scheme(), url.authority()), ("https", "a.example"));
            }
            (is_accepted, url.is_some())
        });
    }
}
