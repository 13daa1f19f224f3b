//! Carries out a guest's plan, in its two clusters. Every write is conditional on what the planner saw.

use super::view::{View, is_in_guest};
use crate::fleet::Commons;
use jiff::Timestamp;
use portcullis_api::hosted::ControlPlane;
use portcullis_health::Finding;
use portcullis_operator::guest::{CONTROL_PLANE_NAMESPACES, with_real_locations};
use portcullis_operator::object::metadata;
use portcullis_operator::{Action, Key, Material, Precondition, RequestError, Write, generate, write_failure};
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Outcome {
    /// Also if someone else had written first: either way there is something new to plan from.
    pub has_written: bool,
    pub failures: Vec<Finding>,
    /// Objects that were written, and stayed as they were.
    pub no_op_writes: Vec<(Key, Value)>,
}

pub(super) async fn apply(
    commons: &Commons,
    control_plane: &ControlPlane,
    view: &mut View,
    writes: Vec<Write>,
) -> Outcome {
    let (mut outcome, namespace) = (Outcome::default(), &control_plane.namespace);
    for write in writes {
        let (key, component) = (write.key.clone(), write.component);
        let told = write.events.first().map(|event| with_real_locations(&event.message, namespace)).unwrap_or_default();
        let sent = if let Action::Put(object) = &write.action { Some(object.clone()) } else { None };
        match perform(commons, control_plane, view, write).await {
            Ok(stored) => {
                let version = stored.as_ref().map(|stored| metadata(stored, "resourceVersion"));
                match sent.filter(|sent| Some(metadata(sent, "resourceVersion")) == version) {
                    Some(sent) => outcome.no_op_writes.push((key.clone(), sent)),
                    None if stored.is_some() => tracing::info!(namespace, "{}", told.escape_debug()),
                    None => {}
                }
                view.replace(&key, stored);
                outcome.has_written = true;
            }
            Err(error) => {
                view.note_failure(&key, &error);
                outcome.failures.push(write_failure(&key, component, &error));
            }
        }
    }
    outcome
}

/// The object as it is stored now, if that is known.
async fn perform(
    commons: &Commons,
    control_plane: &ControlPlane,
    view: &mut View,
    write: Write,
) -> Result<Option<Value>, RequestError> {
    let Write { key, action, precondition, .. } = write;
    if let Some(Precondition { key: other, resource_version: version }) = precondition {
        let present = view.read(commons, control_plane, &other).await?;
        if present.get(other.name()).map_or("", |object| metadata(object, "resourceVersion")) != version {
            view.replace(&other, None);
            return Ok(None);
        }
    }
    let (remote, collection) = view.locate(commons, control_plane, &key)?;
    let mut object = match action {
        Action::Put(object) => object,
        // An RSA key takes long enough to hold up every other guest.
        Action::Generate(object, material @ Material::SigningKey { .. }) => {
            let _turn = commons.key_making.acquire().await;
            let made = tokio::task::spawn_blocking(move || generate(&object, &material, Timestamp::now())).await;
            made.map_err(|error| RequestError::other(&error))?.map_err(|error| RequestError::other(&error))?
        }
        Action::Generate(object, material) => {
            generate(&object, &material, Timestamp::now()).map_err(|error| RequestError::other(&error))?
        }
        Action::Delete { uid } => {
            let path = format!("{collection}/{}", key.name());
            return view.patiently(is_in_guest(&key), remote.delete(&path, &uid)).await.map(|()| None);
        }
        Action::PutStatus(_) => {
            return Err(RequestError { code: None, message: "a guest has no status objects".to_owned() });
        }
    };
    if CONTROL_PLANE_NAMESPACES.contains(&key.namespace) && metadata(&object, "resourceVersion").is_empty() {
        json_patch::merge(&mut object, &json!({"metadata": {"ownerReferences": [control_plane.owner_reference()]}}));
    }
    view.patiently(is_in_guest(&key), remote.put(&collection, &object)).await
}
