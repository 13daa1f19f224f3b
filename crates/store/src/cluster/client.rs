//! The client through which every part of Portcullis reaches kube-apiserver.

use http::{Response, StatusCode, header};
use kube::client::{AuthError, ClientBuilder};
use std::time::Duration;
use tower::BoxError;
use tower::util::{AndThenLayer, MapErrLayer};

/// kube-apiserver asks for at most 32 s. A longer wait would be another server's mistake.
const LONGEST_WAIT: Duration = Duration::from_secs(32);

/// Makes a client that obeys `Retry-After`.
///
/// Callers have their own deadlines and retries, which kube's long back-off would outlast. So this client repeats nothing,
/// and instead holds a 429 back until the server's time has passed. No caller can then try again too soon.
pub fn connect(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    config.default_retry = false;
    let builder = ClientBuilder::try_from(config).map_err(|error| match error {
        kube::Error::Auth(error) => kube::Error::Auth(without_plugin_output(error)),
        other => other,
    })?;
    // A plugin runs again when its token is about to expire.
    let hide_output = MapErrLayer::new(|error: BoxError| match error.downcast::<AuthError>() {
        Ok(error) => without_plugin_output(*error).into(),
        Err(other) => other,
    });
    Ok(builder.with_layer(&hide_output).with_layer(&AndThenLayer::new(wait_as_asked)).build())
}

/// kube's messages quote a credential plugin's environment and its standard output, which can hold a token.
fn without_plugin_output(error: AuthError) -> AuthError {
    let fault = match error {
        AuthError::AuthExecRun { out, .. } => format!("failed\n{}", String::from_utf8_lossy(&out.stderr)),
        AuthError::AuthExecParse(_) => "printed no valid ExecCredential".to_owned(),
        other => return other,
    };
    AuthError::AuthExec(format!("the kubeconfig's credential plugin {}", fault.trim_end()))
}

async fn wait_as_asked<B>(response: Response<B>) -> Result<Response<B>, BoxError> {
    if response.status() == StatusCode::TOO_MANY_REQUESTS
        && let Some(seconds) =
            response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok())
    {
        tokio::time::sleep(Duration::from_secs(seconds).min(LONGEST_WAIT)).await;
    }
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::time::Instant;

    #[tokio::test(start_paused = true)]
    async fn only_a_429_is_held_back_and_for_a_bounded_time() {
        for (status, asked, seconds) in
            [(429, "4", 4), (429, "9999", 32), (429, "soon", 0), (503, "4", 0), (200, "4", 0)]
        {
            let started = Instant::now();
            let response = Response::builder().status(status).header(header::RETRY_AFTER, asked).body(()).unwrap();
            assert_eq!(wait_as_asked(response).await.unwrap().status(), status);
            assert_eq!(started.elapsed().as_secs(), seconds, "{status} {asked}");
        }
    }

    #[tokio::test]
    async fn the_client_reports_a_429_only_after_the_time_that_was_asked_for() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let client = connect(kube::Config::new(url.parse().unwrap())).unwrap();
        let started = Instant::now();
        let answer_once = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream
                .write_all(b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 0\r\n\r\n")
                .await
                .unwrap();
        };
        let (outcome, ()) = tokio::join!(client.apiserver_version(), answer_once);
        assert!(matches!(outcome, Err(kube::Error::Api(status)) if status.code == 429));
        assert!(started.elapsed() >= Duration::from_secs(1));
    }

    #[tokio::test]
    async fn a_failed_plugins_output_is_never_quoted() {
        let expired = r#"{"status": {"token": "first", "expirationTimestamp": "2001-01-01T00:00:00Z"}}"#;
        let used = std::env::temp_dir().join(format!("portcullis-plugin-{}", std::process::id()));
        let works_twice =
            format!("echo >> {0}; [ $(wc -l < {0}) -le 2 ] && echo '{expired}' && exit; ", used.display());
        for script in [
            "echo $SECRET; echo broken >&2; false",
            "echo \"{status: [$SECRET\"",
            &format!("{works_twice}echo $SECRET; false"),
        ] {
            let exec = serde_json::json!({"command": "sh", "args": ["-c", script], "env": [{"name": "SECRET", "value": "Marker"}]});
            let mut config = kube::Config::new("http://127.0.0.1:1".parse().unwrap());
            config.auth_info.exec = Some(serde_json::from_value(exec).unwrap());
            let error = async { connect(config)?.apiserver_version().await }.await.unwrap_err();
            let message = portcullis_pki::explain(&error);
            assert!(message.contains("credential plugin") && !message.contains("Marker"), "{message}");
        }
        std::fs::remove_file(used).unwrap();
    }
}
