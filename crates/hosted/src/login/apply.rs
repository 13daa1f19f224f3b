//! Makes the writes of a guest's plan, in its two clusters. Every write is conditional on what the planner saw.

use super::observe::Observer;
use crate::shared::Shared;
use portcullis_api::hosted::ControlPlane;
use portcullis_health::Finding;
use portcullis_operator::guest::{CONTROL_PLANE_NAMESPACES, with_real_locations};
use portcullis_operator::object::metadata;
use portcullis_operator::{Action, Key, Material, Precondition, RequestError, Write, generate, write_failure};
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Applied {
    /// This is also true if someone else wrote the object first. Either way there is something new to plan from.
    pub has_written: bool,
    pub failures: Vec<Finding>,
    /// The writes that left their objects as they were. The planner does not repeat them.
    pub no_op_writes: Vec<(Key, Value)>,
}

pub(super) async fn apply(
    shared: &Shared,
    control_plane: &ControlPlane,
    observer: &mut Observer<'_>,
    writes: Vec<Write>,
) -> Applied {
    let namespace = &control_plane.namespace;
    let mut applied = Applied::default();
    for write in writes {
        let key = write.key.clone();
        let component = write.component;
        let log_message = write.events.first().map(|event| with_real_locations(&event.message, namespace));
        let sent = if let Action::Put(object) = &write.action { Some(object.clone()) } else { None };
        let stored = match perform(shared, control_plane, observer, write).await {
            Ok(stored) => stored,
            Err(error) => {
                observer.clusters.record_failure(&key, &error);
                applied.failures.push(write_failure(&key, component, &error));
                continue;
            }
        };
        if let Some(stored) = &stored {
            if let Some(sent) = sent
                && metadata(&sent, "resourceVersion") == metadata(stored, "resourceVersion")
            {
                applied.no_op_writes.push((key.clone(), sent));
            } else {
                tracing::info!(namespace, "{}", log_message.unwrap_or_default().escape_debug());
            }
        }
        observer.record_change(&key, stored);
        applied.has_written = true;
    }
    applied
}

/// Returns the object as it is now stored. That is `None` after a deletion, or if the plan turned out to be out of
/// date.
async fn perform(
    shared: &Shared,
    control_plane: &ControlPlane,
    observer: &mut Observer<'_>,
    write: Write,
) -> Result<Option<Value>, RequestError> {
    if let Some(Precondition { key, resource_version }) = &write.precondition {
        let current = observer.read(control_plane, key).await?;
        let current_version = current.get(key.name()).map_or("", |object| metadata(object, "resourceVersion"));
        if current_version != resource_version {
            observer.record_change(key, None);
            return Ok(None);
        }
    }
    let key = &write.key;
    let (client, collection) = observer.locate(control_plane, key)?;
    let mut object = match write.action {
        Action::Put(object) => object,
        Action::Generate(object, material) => generate_keys(shared, object, material).await?,
        Action::Delete { uid } => {
            let path = format!("{collection}/{}", key.name());
            observer.clusters.await_request(key, client.delete(&path, &uid)).await?;
            return Ok(None);
        }
        Action::PutStatus(_) => {
            return Err(RequestError { code: None, message: "a guest has no status objects".to_owned() });
        }
    };
    // What we create in the management cluster is deleted together with the HostedControlPlane.
    let is_new = metadata(&object, "resourceVersion").is_empty();
    if is_new && CONTROL_PLANE_NAMESPACES.contains(&key.namespace) {
        json_patch::merge(&mut object, &json!({"metadata": {"ownerReferences": [control_plane.owner_reference()]}}));
    }
    observer.clusters.await_request(key, client.create_or_update(&collection, &object)).await
}

async fn generate_keys(shared: &Shared, object: Value, material: Material) -> Result<Value, RequestError> {
    let generated = if matches!(material, Material::SigningKey { .. }) {
        // An RSA key takes so long to generate that it would hold up every other guest on this thread.
        let _permit = shared.key_permits.acquire().await;
        let now = shared.clock.now();
        let task = tokio::task::spawn_blocking(move || generate(&object, &material, now));
        task.await.map_err(|error| RequestError::other(&error))?
    } else {
        generate(&object, &material, shared.clock.now())
    };
    generated.map_err(|error| RequestError::other(&error))
}
