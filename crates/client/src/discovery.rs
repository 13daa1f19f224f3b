//! From the address that a person typed to the cluster and its issuer.

use super::issuer::{self, Issuer};
use super::trust::{Judge, Peer};
use crate::rotation;
use crate::terminal::one_line;
use anyhow::{Context, Result, anyhow, bail, ensure};
use portcullis_api::installation::Origin;
use portcullis_api::well_known::{METADATA_PATH, OPENID_PATH};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

pub(super) struct Site {
    pub cluster: Peer,
    pub issuer: Issuer,
    pub authorization_endpoint: Url,
    pub device_endpoint: String,
    pub has_fixed_authorities: bool,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
}

#[derive(Deserialize)]
struct Configuration {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    device_authorization_endpoint: String,
    revocation_endpoint: String,
    userinfo_endpoint: String,
    #[serde(default)]
    kubernetes_server: String,
}

/// Any path is dropped, so the console's address will do. Errors do not repeat `typed`, which may hold a password.
pub(super) fn origin(typed: &str) -> Result<Origin> {
    const ADVICE: &str = "give the cluster's address, such as https://cluster.example:6443";
    let typed = typed.trim();
    let url = Url::parse(&if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") });
    let url = url.map_err(|fault| anyhow!("that is not a URL ({fault}); {ADVICE}"))?;
    ensure!(url.scheme() == "https", "the URL must start with https://; {ADVICE}");
    ensure!(url.username().is_empty() && url.password().is_none(), "the URL must hold no name or password; use --user");
    Origin::parse(&url.origin().ascii_serialization()).with_context(|| format!("that is not a URL; {ADVICE}"))
}

fn document<T: DeserializeOwned>(origin: &Origin, path: &str, (status, body): (u16, Vec<u8>)) -> Result<T> {
    let url = origin.url();
    match (status, serde_json::from_slice(&body)) {
        (200, Ok(document)) => Ok(document),
        (429 | 500.., _) => bail!("{url} is not ready (HTTP {status}); try again, or tell your administrator"),
        _ => bail!(
            "{url} is not a Portcullis address (it has no fitting {path}); ask your administrator for the address of \
             the gateway"
        ),
    }
}

async fn fetch<T: DeserializeOwned>(peer: &Peer, path: &str) -> Result<T> {
    let url = peer.origin.url();
    let answer = issuer::send(peer.client()?.get(format!("{url}{path}"))).await;
    let answer = answer.map_err(|why| anyhow!("cannot reach {url}: {why}; try again"))?;
    document(&peer.origin, path, (answer.status, answer.body))
}

pub(super) async fn discover(typed: Origin, judge: &mut Judge<'_>) -> Result<Site> {
    let stranger = judge.meet(&typed).await?;
    // Nobody is asked to trust a server that is of no use anyway.
    if let Ok(answer) = stranger.get(METADATA_PATH).await {
        document::<Metadata>(&typed, METADATA_PATH, answer)?;
    }
    let first = judge.weigh(&typed, &stranger)?;
    let named = fetch::<Metadata>(&first, METADATA_PATH).await?.issuer;
    let https = |url: &str| {
        Origin::parse(url).with_context(|| format!("{} names a bad address: {}", typed.url(), one_line(url)))
    };
    let mut peer = judge.peer(&https(&named)?).await?;
    let found: Configuration = fetch(&peer, OPENID_PATH).await?;
    let endpoints = [
        &found.authorization_endpoint,
        &found.token_endpoint,
        &found.device_authorization_endpoint,
        &found.revocation_endpoint,
        &found.userinfo_endpoint,
    ];
    let is_its_own = |endpoint: &&String| origin(endpoint).is_ok_and(|origin| origin == peer.origin);
    ensure!(
        found.issuer == named && endpoints.iter().all(is_its_own),
        "{} describes another issuer than itself; tell your administrator",
        peer.origin.url()
    );
    let mut cluster = if found.kubernetes_server.is_empty() {
        ensure!(typed != peer.origin, "that is the login server's address; give the API server's, as for `oc login`");
        first
    } else {
        judge.peer(&https(&found.kubernetes_server)?).await?
    };
    let may_rotate = tokio::join!(rotation::follow(&mut cluster), rotation::follow(&mut peer));
    let has_fixed_authorities = may_rotate == (false, false);
    let issuer = Issuer {
        url: peer.origin.url(),
        certificate_authority: peer.authority,
        token_endpoint: found.token_endpoint,
        revocation_endpoint: found.revocation_endpoint,
        userinfo_endpoint: found.userinfo_endpoint,
    };
    let authorization_endpoint = found.authorization_endpoint.parse().context("the issuer names a bad address")?;
    Ok(Site {
        cluster,
        issuer,
        authorization_endpoint,
        device_endpoint: found.device_authorization_endpoint,
        has_fixed_authorities,
    })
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
            assert_eq!(origin(typed).unwrap().url(), meant);
        }
        for wrong in ["", "http://a.example", "a b", "a.example:99999", "me:hunter2@a.example", "https://"] {
            assert!(!origin(wrong).unwrap_err().to_string().contains("hunter2"), "{wrong}");
        }
    }
}
