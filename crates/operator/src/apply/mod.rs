//! Carries out a plan. Every write is conditional on what the planner saw, so a stale view changes nothing.

pub(crate) mod lease;

use crate::plan::{Action, Material, Write};
use crate::snapshot::metadata;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Method, Request, header};
use jiff::Timestamp;
use lease::Leadership;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use portcullis_pki::explain;
use portcullis_pki::token::random_text;
use serde_json::{Value, json};
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Outcome {
    pub failures: Vec<String>,
    /// A planned status write did not land.
    pub status_is_behind: bool,
}

enum Failure {
    /// The view was stale, or another operator leads. The watch will bring the truth.
    LostRace,
    Other(String),
}

pub(crate) async fn apply(client: &kube::Client, writes: &[Write], leadership: &Leadership) -> Outcome {
    let mut outcome = Outcome::default();
    for write in writes {
        let result = if leadership.is_held() { perform(client, write).await } else { Err(Failure::LostRace) };
        outcome.status_is_behind |= result.is_err() && matches!(write.action, Action::PutStatus(_));
        match result {
            Ok(()) => tracing::info!(object = %write.key, "written"),
            Err(Failure::LostRace) => {}
            Err(Failure::Other(error)) => {
                tracing::warn!(object = %write.key, ?error, "a write failed");
                outcome.failures.push(format!("{} cannot be written: {error}", write.key));
            }
        }
    }
    outcome
}

async fn perform(client: &kube::Client, Write { key, action }: &Write) -> Result<(), Failure> {
    let collection = key.collection_path();
    let path = format!("{collection}/{}", key.name());
    let put = |object: Value| match metadata(&object, "resourceVersion") {
        "" => (Method::POST, collection.clone(), object),
        _ => (Method::PUT, path.clone(), object),
    };
    let (method, path, body) = match action {
        Action::Put(object) => put(object.clone()),
        Action::Generate(object, material) => {
            let mut object = object.clone();
            json_patch::merge(&mut object, &generate(material).map_err(|error| Failure::Other(explain(&error)))?);
            put(object)
        }
        Action::PutStatus(object) => (Method::PUT, format!("{path}/status"), object.clone()),
        Action::Delete { uid } => (Method::DELETE, path.clone(), json!({"preconditions": {"uid": uid}})),
    };
    let is_create = method == Method::POST;
    let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, "application/json");
    let request = request.body(body.to_string().into_bytes()).map_err(|error| Failure::Other(explain(&error)))?;
    match tokio::time::timeout(DEADLINE, client.request_text(request)).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 || (status.code == 404 && !is_create) => {
            Err(Failure::LostRace)
        }
        Ok(Err(error)) => Err(Failure::Other(describe(error))),
        Err(_) => Err(Failure::Other("no answer in time".to_owned())),
    }
}

/// The fields that hold the material.
pub(crate) fn generate(material: &Material) -> Result<Value, portcullis_pki::Error> {
    let now = Timestamp::now();
    let tls = |pair: KeyedCertificate| json!({"data": {"tls.crt": STANDARD.encode(pair.certificate), "tls.key": STANDARD.encode(pair.key)}});
    Ok(match material {
        Material::Authority => tls(Authority::generate("portcullis", now)?),
        Material::Serving { authority, hosts } => tls(Authority::load(authority)?.issue(Subject::Server(hosts), now)?),
        Material::SealingKey => json!({"data": {crate::plan::SEALING_KEY: STANDARD.encode(random_text()?)}}),
        Material::ClientSecret => json!({"secret": random_text()?}),
    })
}

pub(crate) fn describe(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("{} {}", status.code, status.message.trim()),
        other => explain(&other),
    }
}
