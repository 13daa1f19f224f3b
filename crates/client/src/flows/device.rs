//! The device flow of RFC 8628: the person logs in elsewhere, while this asks whether they have.

use super::{Flow, SCOPE};
use crate::issuer::{Failure, Tokens};
use crate::terminal::note;
use crate::terminal::one_line;
use anyhow::{Context, Result, bail};
use portcullis_api::Secret;
use serde::Deserialize;
use std::time::{Duration, Instant};

const GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
/// The RFC's default interval, and also what `slow_down` adds.
const STEP: Duration = Duration::from_secs(5);
const EXPIRED: &str = "the code expired before it was approved; run the command again";

#[derive(Deserialize)]
struct Offer {
    device_code: Secret,
    user_code: String,
    verification_uri: String,
    verification_uri_complete: Option<String>,
    expires_in: u16,
    interval: Option<u16>,
}

impl Flow<'_> {
    pub(super) async fn by_device(&self) -> Result<Tokens> {
        let form: Vec<_> = [("scope", SCOPE)].into_iter().chain(self.provider.map(|name| ("idp", name))).collect();
        let body = self.line.post(&self.site.device_endpoint, &form).await.context("the login cannot start")?;
        let offer: Offer = serde_json::from_slice(&body).ok().context("the issuer gave no code")?;
        let (page, code) = (one_line(&offer.verification_uri), one_line(&offer.user_code));
        let shortcut = offer.verification_uri_complete.as_deref().map(|url| format!("Or open {}\n", one_line(url)));
        note(format!(
            "In a browser on any device, open {page} and enter the code {code}\n{}Waiting for your approval...",
            shortcut.unwrap_or_default()
        ));
        let form = [("grant_type", GRANT), ("device_code", offer.device_code.expose())];
        poll(&offer, async || self.line.grant(&form).await, async |pause| tokio::time::sleep(pause).await).await
    }
}

async fn poll<T>(
    offer: &Offer,
    mut ask: impl AsyncFnMut() -> Result<T, Failure>,
    mut sleep: impl AsyncFnMut(Duration),
) -> Result<T> {
    let started = Instant::now();
    let mut interval = offer.interval.map_or(STEP, |seconds| Duration::from_secs(seconds.max(1).into()));
    let mut trouble = None;
    while started.elapsed().as_secs() < offer.expires_in.into() {
        sleep(interval).await;
        match ask().await {
            Ok(tokens) => return Ok(tokens),
            Err(Failure::Unavailable(why)) => {
                if trouble.replace(why.clone()).as_ref() != Some(&why) {
                    note(format!("... the issuer is unavailable: {why}"));
                }
            }
            Err(ref refusal @ Failure::Refused { ref code, .. }) => match code.as_str() {
                "authorization_pending" => {}
                "slow_down" => interval += STEP,
                "expired_token" => break,
                _ => bail!("the login was refused: {refusal}"),
            },
        }
    }
    bail!(EXPIRED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of each pause, and the outcome. An answer is an error code, or `down`, or `ok`.
    async fn polled(interval: Option<u16>, answers: &str) -> (Vec<u64>, Result<(), String>) {
        let (device_code, user_code, verification_uri, verification_uri_complete) = Default::default();
        let offer =
            Offer { device_code, user_code, verification_uri, verification_uri_complete, expires_in: 600, interval };
        let (mut answers, mut pauses) = (answers.split(' '), Vec::new());
        let ask = async || match answers.next().unwrap() {
            "ok" => Ok(()),
            "down" => Err(Failure::Unavailable("down".to_owned())),
            code => Err(Failure::Refused { code: code.to_owned(), description: String::new() }),
        };
        let outcome = poll(&offer, ask, async |pause| pauses.push(pause.as_secs())).await;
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
