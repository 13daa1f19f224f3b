//! Queues messages, and posts them one at a time. No error quotes the URL or the answer, because the URL is a secret.

use super::notice::Notice;
use crate::telemetry::register;
use http::StatusCode;
use portcullis_api::bundle::Bundle;
use portcullis_api::chat_webhook::{self, ChatWebhook};
use portcullis_identity::Core;
use portcullis_identity::audit::Line;
use portcullis_pki::{explain, outbound};
use prometheus::{IntCounter, IntCounterVec, Opts, Registry};
use serde_json::json;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const MAX_WAITING: usize = 256;
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
/// Slack takes about one message a second.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

/// Where the audit log leaves messages, without ever waiting.
pub(crate) struct Outbox {
    queue: mpsc::Sender<Notice>,
    dropped: IntCounter,
}

pub(crate) struct Courier {
    queue: mpsc::Receiver<Notice>,
    sent: IntCounter,
    failed: IntCounter,
}

struct Failure {
    cause: String,
    may_pass: bool,
}

pub(crate) fn channel(registry: &Registry) -> prometheus::Result<(Outbox, Courier)> {
    let options = Opts::new("portcullis_chat_messages_total", "Messages for the chat webhook, by result");
    let messages = register(registry, IntCounterVec::new(options, &["result"])?)?;
    let [sent, failed, dropped] = ["sent", "failed", "dropped"].map(|result| messages.with_label_values(&[result]));
    let (sender, receiver) = mpsc::channel(MAX_WAITING);
    Ok((Outbox { queue: sender, dropped }, Courier { queue: receiver, sent, failed }))
}

impl Outbox {
    pub fn offer(&self, line: &Line<'_>) {
        if let Some(notice) = Notice::of(line)
            && self.queue.try_send(notice).is_err()
        {
            self.dropped.inc();
            tracing::warn!(event = line.event.as_str(), "a message for the chat webhook is dropped, as too many wait");
        }
    }
}

impl Courier {
    /// After `stop`, this returns once no message waits.
    pub async fn run(mut self, core: &Core, stop: &CancellationToken) {
        while let Some(notice) = self.next(stop).await {
            if let Ok(settings) = core.settings() {
                self.deliver(&notice, &settings.bundle, &RETRY_PAUSES).await;
            }
        }
    }

    async fn next(&mut self, stop: &CancellationToken) -> Option<Notice> {
        stop.run_until_cancelled(self.queue.recv()).await.unwrap_or_else(|| self.queue.try_recv().ok())
    }

    async fn deliver(&self, notice: &Notice, bundle: &Bundle, retry_pauses: &[Duration]) {
        let Some(webhook) = &bundle.chat_webhook else { return };
        let text = notice.text(&bundle.installation.issuer);
        let mut pauses = retry_pauses.iter();
        while let Err(failure) = post(webhook, bundle, &text).await {
            match pauses.next().filter(|_| failure.may_pass) {
                Some(pause) => tokio::time::sleep(*pause).await,
                None => {
                    tracing::warn!(cause = failure.cause, "the chat webhook did not take a message");
                    return self.failed.inc();
                }
            }
        }
        self.sent.inc();
    }
}

/// Messages are rare, so no client is kept between them.
async fn post(webhook: &ChatWebhook, bundle: &Bundle, text: &str) -> Result<(), Failure> {
    let lasting = |cause: String| Failure { cause, may_pass: false };
    let url = chat_webhook::parse_url(webhook.url.expose()).map_err(|fault| lasting(format!("its URL: {fault}")))?;
    let (trust, proxy) = portcullis_providers::trust_and_proxy(&webhook.ca, &bundle.egress).map_err(lasting)?;
    let client = if chat_webhook::is_loopback(&url) {
        outbound::loopback(&trust, REQUEST_DEADLINE)
    } else {
        outbound::provider(&trust, None, proxy, REQUEST_DEADLINE)
    };
    let request = client.map_err(|error| lasting(explain(&error)))?.post(url);
    let request =
        request.header(http::header::CONTENT_TYPE, "application/json").body(json!({"text": text}).to_string());
    let status = match request.send().await {
        Ok(response) => response.status(),
        Err(error) => return Err(Failure { cause: explain(&error.without_url()), may_pass: true }),
    };
    if status.is_success() {
        return Ok(());
    }
    let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    Err(Failure { cause: format!("it answered {status}"), may_pass })
}

#[cfg(test)]
mod tests {
    use super::super::notice::tests::line;
    use super::*;
    use axum::routing::post as on_post;
    use hyper_util::rt::TokioIo;
    use hyper_util::service::TowerToHyperService;
    use portcullis_identity::audit::Change;
    use serde_json::Value;
    use std::sync::{Arc, Mutex};
    use tokio::net::TcpListener;

    fn bundle_for(listener: &TcpListener) -> Bundle {
        let url = format!("http://{}/hooks/s3cret", listener.local_addr().unwrap()).into();
        Bundle { chat_webhook: Some(ChatWebhook { url, ca: String::new() }), ..Bundle::default() }
    }

    /// Delivers one message to a server that gives these answers. Returns the bodies that it got, and whether that worked.
    async fn deliver_to(answers: &'static [u16]) -> (Vec<Value>, bool) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let bundle = bundle_for(&listener);
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let received = bodies.clone();
        let answer = async move |headers: http::HeaderMap, body: String| {
            assert_eq!(headers["content-type"], "application/json");
            let mut bodies = received.lock().unwrap();
            bodies.push(serde_json::from_str(&body).unwrap());
            (StatusCode::from_u16(answers[bodies.len() - 1]).unwrap(), [("location", "/hooks/s3cret")])
        };
        let service = TowerToHyperService::new(axum::Router::new().route("/hooks/s3cret", on_post(answer)));
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let builder = hyper::server::conn::http1::Builder::new();
                builder.serve_connection(TokioIo::new(stream), service.clone()).await.ok();
            }
        });
        let (_, courier) = channel(&Registry::new()).unwrap();
        let notice = Notice::of(&line(Change::AccessDenied, "")).unwrap();
        courier.deliver(&notice, &bundle, &[Duration::ZERO; 2]).await;
        assert_eq!(courier.sent.get() + courier.failed.get(), 1);
        (bodies.lock().unwrap().clone(), courier.sent.get() == 1)
    }

    #[tokio::test]
    async fn only_a_failure_that_may_pass_is_retried_and_no_redirect_is_followed() {
        let message = json!({"text": Notice::of(&line(Change::AccessDenied, "")).unwrap().text("")});
        for (answers, is_sent) in
            [(&[200][..], true), (&[503, 429, 200], true), (&[500; 3], false), (&[404], false), (&[307], false)]
        {
            assert_eq!(deliver_to(answers).await, (vec![message.clone(); answers.len()], is_sent), "{answers:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_never_answers_is_given_up_without_showing_its_url() {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let bundle = bundle_for(&silent);
        let failure = post(bundle.chat_webhook.as_ref().unwrap(), &bundle, "a").await.unwrap_err();
        assert!(failure.cause.contains("timed out") && !failure.cause.contains("s3cret"), "{}", failure.cause);
    }

    #[tokio::test]
    async fn a_full_queue_drops_messages_and_a_stopping_replica_takes_those_that_wait() {
        let (outbox, mut courier) = channel(&Registry::new()).unwrap();
        for _ in 0..MAX_WAITING + 3 {
            outbox.offer(&line(Change::AccessRequested, ""));
        }
        assert_eq!(outbox.dropped.get(), 3);
        let stop = CancellationToken::new();
        stop.cancel();
        for _ in 0..MAX_WAITING {
            assert!(courier.next(&stop).await.is_some());
        }
        assert!(courier.next(&stop).await.is_none());
    }
}
