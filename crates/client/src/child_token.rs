//! `portcullis token`: a narrower token for a script or an agent.

use crate::discovery;
use crate::http::Server;
use crate::issuer::exchange;
use crate::kubeconfig::{Credentials, Kubeconfig};
use crate::members;
use crate::session::{Subject, exchange_session};
use crate::terminal::{note, say, say_json};
use crate::trust::ServerVerifier;
use crate::wording::local_time;
use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use portcullis_api::Secret;
use portcullis_api::duration::parse_seconds;
use portcullis_api::meta::whole_seconds;
use portcullis_api::names;
use portcullis_api::scope::Scope;
use portcullis_api::token_exchange::ACCESS_TOKEN;
use portcullis_clock::Clock;
use portcullis_pki::trust_on_first_use::Fingerprint;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(Args)]
pub struct TokenOptions {
    /// The ClusterRole, such as view. The token can do only what both this role and you may do
    #[arg(long, value_name = "ROLE")]
    role: String,
    /// The namespace in which the token works. Repeatable [default: everywhere]
    #[arg(short, long, value_name = "NS")]
    namespace: Vec<String>,
    /// How long it lasts, at most 24h. It ends sooner if your session does
    #[arg(long = "for", value_name = "T", default_value = "1h", value_parser = parse_seconds)]
    seconds: i64,
    /// A name for the console and the audit log
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context whose login to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// After `oc login`, trust the issuer's certificate authority if it has this fingerprint. Repeatable
    #[arg(long, value_name = "SHA256")]
    ca_fingerprint: Vec<Fingerprint>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: TokenOutput,
}

#[derive(Clone, Copy, ValueEnum)]
enum TokenOutput {
    /// The token alone
    Text,
    Json,
    /// A whole kubeconfig that holds the token
    Kubeconfig,
}

pub async fn token(options: TokenOptions, clock: &Clock) -> Result<()> {
    let scope = scope(&options.role, &options.namespace)?;
    let kubeconfig = Kubeconfig::read(options.kubeconfig.as_deref())?;
    let credentials = kubeconfig.credentials_of(options.context.as_deref())?;
    let cluster = kubeconfig.server_of(options.context.as_deref())?;
    let seconds = options.seconds.to_string();
    let asked = [("scope", &*scope), ("expires_in", &seconds), ("name", options.name.as_deref().unwrap_or_default())];

    let child = match &credentials {
        Credentials::Session(key) if key.member.is_some() => {
            members::exchange_at_member(key, Subject::RefreshToken, &asked, clock).await?.1
        }
        Credentials::Session(key) => exchange_session(key, Subject::RefreshToken, &asked, clock).await?,
        Credentials::Token { server, token } => {
            let mut verifier = ServerVerifier::new(None, &options.ca_fingerprint, &kubeconfig)?;
            let issuer = discovery::issuer_of(&discovery::parse_address(server)?, &mut verifier).await?;
            exchange(&issuer, ACCESS_TOKEN, token, &asked).await?
        }
    };

    let expires_at = whole_seconds(clock.now() + SignedDuration::from_secs(child.expires_in.into()));
    if i64::from(child.expires_in) < options.seconds {
        note(format!("warning: the token ends with your session, at {}", local_time(expires_at)));
    }
    match options.output {
        TokenOutput::Text => say(child.access_token.expose()),
        TokenOutput::Json => {
            let scopes: Vec<&str> = child.scope.split(' ').collect();
            let server = cluster.origin.url();
            say_json(
                &json!({"token": child.access_token, "expiresAt": expires_at, "scopes": scopes, "server": server}),
            )?;
        }
        TokenOutput::Kubeconfig => {
            let config = kubeconfig_for(&cluster, &child.access_token, options.namespace.first());
            say(serde_saphyr::to_string(&config)?.trim_end());
        }
    }
    Ok(())
}

fn scope(role: &str, namespaces: &[String]) -> Result<String> {
    for namespace in namespaces {
        names::dns_subdomain(namespace).map_err(|rule| anyhow!("--namespace {rule}"))?;
    }
    let everywhere = ["*".to_owned()];
    let namespaces = if namespaces.is_empty() { &everywhere } else { namespaces };
    let scopes: Vec<String> = namespaces.iter().map(|namespace| format!("role:{role}:{namespace}")).collect();
    ensure!(
        scopes.iter().all(|scope| Scope::parse(scope).is_some()),
        "--role must be a ClusterRole's name, such as view"
    );
    Ok(scopes.join(" "))
}

fn kubeconfig_for(cluster: &Server, token: &Secret, namespace: Option<&String>) -> Value {
    let server = cluster.origin.url();
    let name = server.trim_start_matches("https://");
    let mut connection = json!({"server": server});
    let mut context = json!({"cluster": name, "user": name});
    // A merge patch leaves out what is null.
    let authority = cluster.authority.as_ref().map(|pem| STANDARD.encode(pem));
    json_patch::merge(&mut connection, &json!({"certificate-authority-data": authority}));
    json_patch::merge(&mut context, &json!({"namespace": namespace}));
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": connection}],
        "users": [{"name": name, "user": {"token": token}}],
    })
}
