//! Carries out a plan. Every write is conditional on what the planner saw, so a stale view changes nothing.

mod events;
pub(crate) mod lease;
pub(crate) mod request;

use crate::object::{items, metadata};
use crate::plan::{Action, Material, SEALING_KEY, Write};
use crate::snapshot::{Key, RequestError};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use jiff::Timestamp;
use kube::core::params::ListParams;
use lease::LeaderElection;
use portcullis_api::well_known::{OPERATOR, OPERATOR_NAMESPACE, WEBHOOK_CALLER};
use portcullis_clock::Clock;
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use portcullis_pki::signing::Signer;
use portcullis_pki::token::random_text;
use serde_json::{Value, json};

pub(crate) struct Executor {
    client: kube::Client,
    pub election: LeaderElection,
    events: events::Recorder,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub failures: Vec<Finding>,
    /// Objects that were written, and stayed as they were.
    pub no_op_writes: Vec<(Key, Value)>,
    /// A planned status write did not land.
    pub status_is_behind: bool,
}

impl Executor {
    pub fn new(client: kube::Client, identity: String, clock: Clock) -> Self {
        Self {
            election: LeaderElection::new(client.clone(), OPERATOR_NAMESPACE, OPERATOR, identity, clock),
            events: events::Recorder::new(client.clone()),
            client,
        }
    }

    pub async fn apply(&mut self, writes: &[Write]) -> Outcome {
        let mut outcome = Outcome::default();
        for write in writes {
            let result = self.perform(write).await;
            outcome.status_is_behind |= !matches!(result, Ok(Some(_))) && matches!(write.action, Action::PutStatus(_));
            match result {
                Ok(Some(stored)) => match &write.action {
                    Action::Put(sent) if metadata(sent, "resourceVersion") == metadata(&stored, "resourceVersion") => {
                        outcome.no_op_writes.push((write.key.clone(), sent.clone()));
                    }
                    _ => write.events.iter().for_each(|event| self.events.record(event)),
                },
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!(object = %write.key, error = ?error.message, "a write failed");
                    outcome.failures.push(write_failure(&write.key, write.component, &error));
                }
            }
        }
        outcome
    }

    /// `None` if the view was stale, or another operator leads. The watch will bring the truth.
    async fn perform(&self, Write { key, action, precondition, .. }: &Write) -> Result<Option<Value>, RequestError> {
        if let Some(precondition) = precondition.as_ref().filter(|_| self.election.is_leader())
            && self.version_of(&precondition.key).await? != precondition.resource_version
        {
            return Ok(None);
        }
        if !self.election.is_leader() {
            return Ok(None);
        }
        let collection = key.collection_path();
        let path = format!("{collection}/{}", key.name());
        let put = |object: Value| match metadata(&object, "resourceVersion") {
            "" => (Method::POST, collection.clone(), object),
            _ => (Method::PUT, path.clone(), object),
        };
        let (method, path, body) = match action {
            Action::Put(object) => put(object.clone()),
            Action::Generate(object, material) => {
                put(generate(object, material, Timestamp::now()).map_err(|error| RequestError::other(&error))?)
            }
            Action::PutStatus(object) => (Method::PUT, format!("{path}/status"), object.clone()),
            Action::Delete { uid } => (Method::DELETE, path.clone(), json!({"preconditions": {"uid": uid}})),
        };
        let is_create = method == Method::POST;
        match request::send(&self.client, method, &path, &body).await {
            Err(error) if error.code == Some(409) || (error.code == Some(404) && !is_create) => Ok(None),
            other => other.map(Some),
        }
    }

    /// By a list, which is what the operator's access rules allow.
    async fn version_of(&self, key: &Key) -> Result<String, RequestError> {
        let params = ListParams::default().fields(&format!("metadata.name={}", key.name()));
        let list =
            request::within(&self.client, kube::core::Request::new(key.collection_path()).list_metadata(&params));
        Ok(items(&list.await?, "/items").first().map_or("", |object| metadata(object, "resourceVersion")).to_owned())
    }
}

/// A write that the cluster refuses for its content needs a person. Any other may yet succeed.
pub fn write_failure(key: &Key, component: Component, error: &RequestError) -> Finding {
    let message = format!("{key} cannot be written: {}", error.message);
    match error.code {
        Some(400 | 413 | 422) => Finding::invalid(component, Reason::WriteRefused, message),
        _ => Finding::waiting(component, Reason::WriteFailed, message),
    }
}

/// `object`, with the material in it.
pub fn generate(object: &Value, material: &Material, now: Timestamp) -> Result<Value, portcullis_pki::Error> {
    let tls = |pair: KeyedCertificate| json!({"data": {"tls.crt": STANDARD.encode(pair.certificate), "tls.key": STANDARD.encode(pair.key)}});
    let fields = match material {
        Material::Authority => tls(Authority::generate("portcullis", now)?),
        Material::Serving { authority, hosts } => tls(Authority::load(authority)?.issue(Subject::Server(hosts), now)?),
        Material::WebhookCaller { authority } => {
            tls(Authority::load(authority)?.issue(Subject::LongLivedClient(WEBHOOK_CALLER), now)?)
        }
        Material::SealingKey => json!({"data": {SEALING_KEY: STANDARD.encode(random_text()?)}}),
        Material::SigningKey { signs_from } => {
            json!({"data": {signs_from.to_string(): STANDARD.encode(Signer::generate()?)}})
        }
        Material::ClientSecret => json!({"secret": random_text()?}),
    };
    let mut object = object.clone();
    json_patch::merge(&mut object, &fields);
    Ok(object)
}
