//! Sends a watch over a WebSocket (RFC 6455), as web consoles ask for it. Each event is one message.

use crate::protobuf;
use crate::render::Encoding;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{SinkExt, Stream, StreamExt};
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use portcullis_replica::headers::WEBSOCKET_BEARER_PREFIX;
use portcullis_replica::{ConnectionPermit, Status};
use serde_json::Value;
use std::pin::pin;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_websockets::{Error, Limits, Message, ServerBuilder};

const ACCEPT_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// What the client sends is ignored, so it has no reason to send much.
const MAX_MESSAGE_BYTES: usize = 4096;
const CLOSE_DEADLINE: Duration = Duration::from_secs(5);

/// A request to turn the connection into a WebSocket.
pub(crate) struct Upgrade {
    connection: OnUpgrade,
    permit: Option<ConnectionPermit>,
    accept: String,
    protocol: Option<String>,
}

impl Upgrade {
    /// Returns `None` if the request does not ask for a WebSocket.
    pub fn requested_by(request: &mut Parts) -> Result<Option<Self>, Status> {
        let text = |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if !text(header::UPGRADE).eq_ignore_ascii_case("websocket") {
            return Ok(None);
        }
        let key = text(header::SEC_WEBSOCKET_KEY);
        let is_valid = !key.is_empty() && text(header::SEC_WEBSOCKET_VERSION) == "13";
        let connection = request.extensions.remove::<OnUpgrade>().filter(|_| is_valid).ok_or_else(|| {
            Status::bad_request("a WebSocket needs HTTP/1.1, Sec-WebSocket-Key and Sec-WebSocket-Version: 13")
        })?;
        let accept = digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{key}{ACCEPT_SUFFIX}").as_bytes());
        Ok(Some(Self {
            connection,
            permit: request.extensions.remove(),
            accept: BASE64_STANDARD.encode(accept),
            protocol: choose_protocol(&request.headers),
        }))
    }

    /// Returns the response that switches protocols. The events follow it.
    pub fn send(self, events: impl Stream<Item = Value> + Send + 'static, encoding: Encoding) -> Response {
        let Self { connection, permit, accept, protocol } = self;
        tokio::spawn(async move {
            if let Ok(connection) = connection.await {
                tokio::select! {
                    // An error means that the client has gone, or has broken the protocol. Either ends the watch.
                    _ = send_events(TokioIo::new(connection), events, encoding) => {}
                    () = ConnectionPermit::hold(permit) => {}
                }
            }
        });
        let headers = [(header::CONNECTION, "Upgrade"), (header::UPGRADE, "websocket")];
        let protocol = protocol.map(|name| [(header::SEC_WEBSOCKET_PROTOCOL, name)]);
        (StatusCode::SWITCHING_PROTOCOLS, headers, [(header::SEC_WEBSOCKET_ACCEPT, accept)], protocol, ())
            .into_response()
    }
}

/// A browser that offers subprotocols insists on getting one back. As in Kubernetes, it does not change the messages.
fn choose_protocol(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|line| line.to_str().ok());
    let mut offered = lines.flat_map(|line| line.split(',')).map(str::trim);
    offered.find(|name| !name.is_empty() && !name.starts_with(WEBSOCKET_BEARER_PREFIX)).map(str::to_owned)
}

async fn send_events(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    events: impl Stream<Item = Value>,
    encoding: Encoding,
) -> Result<(), Error> {
    let limits = Limits::default().max_payload_len(Some(MAX_MESSAGE_BYTES));
    let mut socket = ServerBuilder::new().limits(limits).serve(connection);
    let mut events = pin!(events);
    loop {
        tokio::select! {
            event = events.next() => match (event, encoding) {
                (Some(event), Encoding::Json) => socket.send(Message::text(format!("{event}\n"))).await?,
                (Some(event), Encoding::Protobuf) => socket.send(Message::binary(protobuf::encode_event(&event))).await?,
                (None, _) => return tokio::time::timeout(CLOSE_DEADLINE, socket.close()).await.unwrap_or(Ok(())),
            },
            received = socket.next() => match received.transpose()? {
                // Nothing more is read until the answer to a ping has been written, so such answers cannot pile up.
                Some(_) => socket.flush().await?,
                None => return Ok(()),
            },
        }
    }
}

#[cfg(test)]
mod tests;
