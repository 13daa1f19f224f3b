//! The device authorization grant (RFC 8628): the person logs in on another device, while this polls the issuer.

use super::context::{LoginContext, SCOPE};
use crate::http::RequestError;
use crate::issuer::Tokens;
use crate::terminal::{note, one_line};
use anyhow::{Context, Result, bail};
use portcullis_api::Secret;
use serde::Deserialize;
use std::time::{Duration, Instant};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const SLOW_DOWN_INCREMENT: Duration = Duration::from_secs(5);
const EXPIRED: &str = "the code expired before it was approved; run the command again";

/// RFC 8628, section 3.2.
#[derive(Default, Deserialize)]
struct DeviceAuthorization {
    device_code: Secret,
    user_code: String,
    verification_uri: String,
    verification_uri_complete: Option<String>,
    expires_in: u16,
    interval: Option<u16>,
}

pub(crate) async fn log_in(context: &LoginContext<'_>) -> Result<Tokens> {
    let mut form = vec![("scope", SCOPE)];
    if let Some(provider) = context.provider {
        form.push(("idp", provider));
    }
    let endpoint = &context.discovered.device_authorization_endpoint;
    let body = context.issuer.post(endpoint, &form).await.context("the login cannot start")?;
    let authorization: DeviceAuthorization = serde_json::from_slice(&body).ok().context("the issuer gave no code")?;

    let page = one_line(&authorization.verification_uri);
    let code = one_line(&authorization.user_code);
    let shortcut = match &authorization.verification_uri_complete {
        Some(url) => format!("Or open {}\n", one_line(url)),
        None => String::new(),
    };
    note(format!(
        "In a browser on any device, open {page} and enter the code {code}\n{shortcut}Waiting for your approval..."
    ));

    let grant = [("grant_type", GRANT_TYPE), ("device_code", authorization.device_code.expose())];
    let request_tokens = async || context.issuer.request_tokens(&grant, context.clock.now()).await;
    poll(&authorization, request_tokens, async |pause| tokio::time::sleep(pause).await).await
}

async fn poll<T>(
    authorization: &DeviceAuthorization,
    mut request_tokens: impl AsyncFnMut() -> Result<T, RequestError>,
    mut sleep: impl AsyncFnMut(Duration),
) -> Result<T> {
    let started = Instant::now();
    let mut interval = match authorization.interval {
        Some(seconds) => Duration::from_secs(seconds.max(1).into()),
        None => DEFAULT_INTERVAL,
    };
    let mut last_shown = None;
    while started.elapsed().as_secs() < authorization.expires_in.into() {
        sleep(interval).await;
        let error = match request_tokens().await {
            Ok(tokens) => return Ok(tokens),
            Err(error) => error,
        };
        match &error {
            RequestError::Unavailable(reason) => {
                if last_shown.as_ref() != Some(reason) {
                    note(format!("... the issuer is unavailable: {reason}"));
                    last_shown = Some(reason.clone());
                }
            }
            RequestError::Refused { code, .. } => match code.as_str() {
                "authorization_pending" => {}
                "slow_down" => interval += SLOW_DOWN_INCREMENT,
                "expired_token" => break,
                _ => bail!("the login was refused: {error}"),
            },
        }
    }
    bail!(EXPIRED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the seconds of each pause, and the outcome. Each answer is an error code, or `down`, or `ok`.
    async fn polled(interval: Option<u16>, answers: &str) -> (Vec<u64>, Result<(), String>) {
        let authorization = DeviceAuthorization { expires_in: 600, interval, ..Default::default() };
        let mut answers = answers.split(' ');
        let mut pauses = Vec::new();
        let ask = async || match answers.next().unwrap() {
            "ok" => Ok(()),
            "down" => Err(RequestError::Unavailable("down".to_owned())),
            code => Err(RequestError::Refused { code: code.to_owned(), description: String::new() }),
        };
        let outcome = poll(&authorization, ask, async |pause| pauses.push(pause.as_secs())).await;
        (pauses, outcome.map_err(|error| error.to_string()))
    }

    #[tokio::test]
    async fn polling_keeps_the_servers_pace_and_outlasts_an_outage() {
        assert_eq!(polled(Some(2), "authorization_pending slow_down down ok").await, (vec![2, 2, 7, 7], Ok(())));
        assert_eq!(polled(None, "expired_token").await, (vec![5], Err(EXPIRED.to_owned())));
        assert_eq!(
            polled(Some(0), "access_denied").await,
            (vec![1], Err("the login was refused: access_denied".to_owned()))
        );
    }
}
