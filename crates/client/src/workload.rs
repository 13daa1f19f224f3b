//! A job's login, with an ID token from a file or from GitHub Actions.

use crate::files::read_limited;
use crate::http::{self, proxy_for};
use crate::issuer::{Issuer, Tokens, exchange};
use anyhow::{Context, Result, bail, ensure};
use portcullis_api::Secret;
use portcullis_api::chat_webhook::is_loopback;
use portcullis_api::installation::Origin;
use portcullis_api::token_exchange::JWT;
use portcullis_clock::Clock;
use portcullis_pki::{Trust, outbound};
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::{Path, PathBuf};
use url::Url;

const MAX_TOKEN_BYTES: usize = 16 * 1024;
/// GitHub's runner sets these two in a job that has the permission `id-token: write`.
const GITHUB_URL: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";
const GITHUB_TOKEN: &str = "ACTIONS_ID_TOKEN_REQUEST_TOKEN";
const NO_PERMISSION: &str = "GitHub gives this job no ID token; add `permissions: {id-token: write}` to it";

/// Where to get an ID token, now and at each renewal. This is stored in the session cache.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum IdTokenSource {
    File(PathBuf),
    /// The audience is never one that the cluster chooses, or it could ask for a token that works elsewhere.
    GitHub {
        audience: String,
    },
    /// The token came through a pipe, which cannot be read again.
    Spent,
}

pub(crate) fn is_in_github_actions() -> bool {
    std::env::var_os(GITHUB_URL).is_some() || std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

impl IdTokenSource {
    pub fn file(path: &Path) -> Result<Self> {
        Ok(Self::File(if path == "-" { path.to_owned() } else { std::path::absolute(path)? }))
    }

    /// What a renewal can use, once the first token has been read.
    pub fn for_renewal(self) -> Self {
        match self {
            Self::File(path) if path == Path::new("-") || path.starts_with("/dev") || !path.is_file() => Self::Spent,
            other => other,
        }
    }

    pub async fn log_in(&self, issuer: &Issuer, clock: &Clock) -> Result<Tokens> {
        let id_token = match self {
            Self::File(path) if path == Path::new("-") => read(std::io::stdin()).context("cannot use the ID token")?,
            Self::File(path) => {
                let token = std::fs::File::open(path).map_err(Into::into).and_then(read);
                token.with_context(|| format!("cannot use the ID token in {}", path.display()))?
            }
            Self::GitHub { audience } => ask_github(audience).await?,
            Self::Spent => bail!("its ID token came through a pipe; for a job that runs longer, put it in a file"),
        };
        let now = clock.now();
        let token = exchange(&issuer.server()?, JWT, &id_token, &[]).await.context("the job's login was refused")?;
        Ok(Tokens::new(token.access_token, Secret::default(), token.expires_in, now))
    }
}

/// Nothing but a JWT is sent to the cluster, so that a wrong path cannot give away another secret.
fn read(source: impl Read) -> Result<Secret> {
    let bytes = read_limited(source, MAX_TOKEN_BYTES)?.context("it is larger than 16 KiB")?;
    let token = Secret::from(encoding_rs::UTF_8.decode(&bytes).0.trim());
    ensure!(!token.is_empty(), "it is empty");
    let is_base64url = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte));
    let parts: Vec<&str> = token.expose().split('.').collect();
    ensure!(parts.len() == 3 && parts.into_iter().all(is_base64url), "it must hold one JWT, and nothing else");
    Ok(token)
}

async fn ask_github(audience: &str) -> Result<Secret> {
    #[derive(Deserialize)]
    struct Answer {
        value: Secret,
    }
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty()).context(NO_PERMISSION);
    let url = variable(GITHUB_URL)?;
    let request_token = Secret::from(variable(GITHUB_TOKEN)?);
    let mut url = Url::parse(&url).with_context(|| format!("${GITHUB_URL} is not a URL"))?;
    url.query_pairs_mut().append_pair("audience", audience);
    let client = if is_loopback(&url) {
        outbound::loopback(&Trust::system(), http::ATTEMPT_TIMEOUT)?
    } else {
        let origin = Origin::parse(&url.origin().ascii_serialization());
        let origin = origin.with_context(|| format!("${GITHUB_URL} is not an https URL"))?;
        outbound::unpooled(&Trust::system(), proxy_for(&origin)?.as_ref(), http::ATTEMPT_TIMEOUT)?
    };
    let body = http::send_with_retries(|| client.get(url.clone()).bearer_auth(request_token.expose())).await;
    let body = body.context("cannot get an ID token from GitHub")?;
    let answer: Answer = serde_json::from_slice(&body).ok().context("GitHub's answer holds no ID token")?;
    Ok(answer.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_read_as_shells_and_editors_save_it() {
        let utf16: Vec<u8> = "\u{feff}a.b-c.d_e\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [b"a.b-c.d_e".to_vec(), b" a.b-c.d_e\n\n".to_vec(), "\u{feff}a.b-c.d_e\r\n".into(), utf16] {
            assert_eq!(read(saved.as_slice()).unwrap().expose(), "a.b-c.d_e");
        }
    }

    #[test]
    fn what_is_no_token_is_refused_without_being_quoted() {
        let large = "a".repeat(MAX_TOKEN_BYTES + 1);
        for (saved, why) in [("\n", "empty"), ("hunter2", "one JWT"), ("a.b.c\nd.e.f", "one JWT"), (&large, "16 KiB")] {
            let message = read(saved.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_token_may_have_16_kib() {
        let token = |bytes: usize| format!("a.b.{}", "c".repeat(bytes - "a.b.".len()));
        let longest = token(16 << 10);
        assert_eq!(read(longest.as_bytes()).unwrap().expose(), longest);
        let message = read(token((16 << 10) + 1).as_bytes()).unwrap_err().to_string();
        assert_eq!(message, "it is larger than 16 KiB");
    }
}
