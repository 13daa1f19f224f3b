//! Asks the replicas about people, grants and the history. The requests go through the cluster's API, which
//! authenticates the caller.

use anyhow::{Context, Result, anyhow, bail};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use kube::core::Status;
use portcullis_api::names;
use portcullis_api::people::{API_PATH, AUDIT_EVENTS, ChangeReport, ReportedEvent};
use portcullis_client::terminal::{note, plain};
use portcullis_pki::explain;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::time::Duration;
use url::Url;

const JSON: &str = "application/json";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Commands that need no replica wait only this long for one.
pub const OPTIONAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Kubernetes says this about a path that nothing serves.
const NO_SUCH_PATH: [&str; 2] = ["the server could not find the requested resource", "404 page not found"];
const NO_REPLICA: &str = "`portcullis doctor` may say why";

/// An answer that is not a success. Its message is fit to show.
#[derive(Debug)]
struct Refused {
    code: u16,
    message: String,
}

impl fmt::Display for Refused {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Refused {}

/// Returns the HTTP status of the answer that caused `error`, if an answer did.
pub(crate) fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.code)
}

/// Reads something that may not exist.
pub(crate) async fn find<T: DeserializeOwned>(client: &kube::Client, path: &[&str]) -> Result<Option<T>> {
    match get(client, path, &[]).await {
        Err(error) if status_of(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// `path` holds the segments below [`API_PATH`]. Parameters whose value is empty are left out.
pub async fn get<T: DeserializeOwned>(client: &kube::Client, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
    parse(&send(client, request(Method::GET, path, query, Vec::new())?, REQUEST_TIMEOUT).await?)
}

/// The request is sent once, because a second one could grant or invite twice.
pub async fn post<T: DeserializeOwned>(client: &kube::Client, path: &[&str], body: &impl Serialize) -> Result<T> {
    write(client, Method::POST, path, &[], body).await
}

pub(crate) async fn write<T: DeserializeOwned>(
    client: &kube::Client,
    method: Method,
    path: &[&str],
    query: &[(&str, &str)],
    body: &impl Serialize,
) -> Result<T> {
    parse(&send(client, request(method, path, query, serde_json::to_vec(body)?)?, REQUEST_TIMEOUT).await?)
}

/// Adds a change that a command has made to the audit history. The change stands either way, so a failure is a warning.
pub async fn report_change(client: &kube::Client, event: ReportedEvent, user: &str, detail: &str) {
    let report = ChangeReport { event, user: user.to_owned(), detail: detail.to_owned() };
    let attempt = async {
        let request = request(Method::POST, &[AUDIT_EVENTS], &[], serde_json::to_vec(&report)?)?;
        send(client, request, OPTIONAL_REQUEST_TIMEOUT).await
    };
    if let Err(error) = attempt.await {
        note(format!("warning: the audit history does not have this change: {}", explain(error.as_ref())));
    }
}

fn request(method: Method, path: &[&str], query: &[(&str, &str)], body: Vec<u8>) -> Result<Request<Vec<u8>>> {
    // Only the path and the query of this URL are used.
    let mut url = Url::parse("https://cluster.invalid")?.join(API_PATH)?;
    for segment in path {
        names::path_segment(segment).map_err(|rule| anyhow!("the name \"{}\" {rule}", plain(segment)))?;
        url.path_segments_mut().ok().context("the API's address has no path")?.push(segment);
    }
    for (name, value) in query.iter().filter(|(_, value)| !value.is_empty()) {
        url.query_pairs_mut().append_pair(name, value);
    }
    let target = match url.query() {
        Some(query) => format!("{}?{query}", url.path()),
        None => url.path().to_owned(),
    };
    Ok(Request::builder().method(method).uri(target).header(ACCEPT, JSON).header(CONTENT_TYPE, JSON).body(body)?)
}

async fn send(client: &kube::Client, request: Request<Vec<u8>>, timeout: Duration) -> Result<String> {
    match tokio::time::timeout(timeout, client.request_text(request)).await {
        Ok(Ok(body)) => Ok(body),
        // This is not a `Refused`, because it must not be taken for a missing person or Group.
        Ok(Err(kube::Error::Api(status))) if is_unserved(&status) => bail!(describe(&status)),
        Ok(Err(kube::Error::Api(status))) => Err(Refused { code: status.code, message: describe(&status) }.into()),
        Ok(Err(error)) => Err(error).context("cannot reach the cluster"),
        Err(_) => bail!("no replica answered within {} s; {NO_REPLICA}", timeout.as_secs()),
    }
}

fn is_unserved(status: &Status) -> bool {
    status.code == 404 && NO_SUCH_PATH.contains(&status.message.trim())
}

/// The replicas' own messages are fit to show. Those from the servers in front of them need explaining.
pub(crate) fn describe(status: &Status) -> String {
    let message = plain(status.message.trim());
    match status.code {
        401 => "the cluster does not accept your credentials; log in again".to_owned(),
        _ if is_unserved(status) => {
            "this address does not serve Portcullis's API for people; install or upgrade Portcullis, or on a hosted \
             cluster, use the gateway's address"
                .to_owned()
        }
        500.. => format!("Portcullis cannot answer ({message}); {NO_REPLICA}"),
        _ => message,
    }
}

fn parse<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).context("cannot read the cluster's answer; its Portcullis may be of another version")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_a_search_cannot_change_the_request() {
        let target = |path: &[&str], query: &[(&str, &str)]| {
            request(Method::GET, path, query, Vec::new()).map(|request| request.uri().to_string())
        };
        assert_eq!(
            target(&["people", "a b?#é"], &[("search", "a&b=c"), ("after", "")]).unwrap(),
            format!("{API_PATH}/people/a%20b%3F%23%C3%A9?search=a%26b%3Dc")
        );
        for name in ["", "..", "alice/disable", "a%2Fb", "a\nb"] {
            assert!(target(&["people", name], &[]).unwrap_err().to_string().starts_with("the name"), "{name}");
        }
    }

    #[test]
    fn an_error_from_a_server_in_front_of_the_replicas_is_explained() {
        let described = |code, message| describe(&Status::failure(message, "").with_code(code));
        assert_eq!(described(404, "there is no\nuser bob"), "there is no user bob");
        assert!(described(404, NO_SUCH_PATH[0]).contains("upgrade"));
        assert!(described(503, "service unavailable\n").contains("portcullis doctor"));
    }
}
