//! Reads and edits Groups, without losing anyone else's edit.

use crate::objects::RETRY_PAUSE;
use crate::people_api::{self, status_of};
use anyhow::{Context, Result, bail};
use http::Method;
use portcullis_api::members::Members;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, shell_word};
use portcullis_api::user::Group;
use portcullis_store::ProviderAnnotation;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

const GROUPS: &str = "groups";
/// `oc adm groups sync` marks its Groups with this annotation.
const LDAP_SYNC_ANNOTATION: &str = "openshift.io/ldap.uid";
/// Of several commands that race for a Group, one wins each round.
const MAX_ATTEMPTS: usize = 50;
const CONFLICT: Option<u16> = Some(409);

pub(crate) fn parse_group(text: &str) -> Result<String, &'static str> {
    names::colon_free(text)?;
    Ok(text.to_owned())
}

/// Says what keeps the Group's members in step with a directory, if anything does.
pub(super) fn synced_by(group: &Group) -> Option<String> {
    if let Some(provider) = ProviderAnnotation::owners_of(group).next() {
        return Some(format!("provider {provider}"));
    }
    group.metadata.annotations.contains_key(LDAP_SYNC_ANNOTATION).then(|| "oc adm groups sync".to_owned())
}

pub(super) async fn list(client: &kube::Client) -> Result<Vec<Group>> {
    #[derive(Deserialize)]
    struct GroupList {
        items: Vec<Value>,
    }
    people_api::get::<GroupList>(client, &[GROUPS], &[]).await?.items.iter().map(to_group).collect()
}

/// As in OpenShift, a Group without members has `users: null`. A merge drops such fields.
fn to_group(served: &Value) -> Result<Group> {
    let mut fields = json!({});
    json_patch::merge(&mut fields, served);
    serde_json::from_value(fields).context("the cluster sent a malformed Group")
}

/// Returns false if the Group exists already.
pub(super) async fn create(client: &kube::Client, name: &str) -> Result<bool> {
    Ok(edit(client, name, Missing::Create, Mode::Write, |_| {}).await?.is_none())
}

/// Returns the Group as it was, or `None` if there was none.
pub(super) async fn delete(client: &kube::Client, name: &str) -> Result<Option<Group>> {
    let attempt = async || {
        let Some(group) = find_editable(client, name).await? else { return Ok(None) };
        let options = json!({"preconditions": {"resourceVersion": group.metadata.resource_version}});
        let _: IgnoredAny = people_api::write(client, Method::DELETE, &[GROUPS, name], &[], &options).await?;
        Ok(Some(group))
    };
    retry_conflicts(name, attempt).await
}

/// Changes the members of a Group that exists. Returns them as they were before.
pub(super) async fn change(client: &kube::Client, name: &str, change: impl Fn(&mut Members)) -> Result<Members> {
    Ok(edit(client, name, Missing::Refuse, Mode::Write, change).await?.unwrap_or_default())
}

/// Adds `user` to the Group. Returns true if the Group had to be created.
pub(crate) async fn join(client: &kube::Client, name: &str, user: &str) -> Result<bool> {
    Ok(edit(client, name, Missing::Create, Mode::Write, |members| members.add(user)).await?.is_none())
}

/// Writes nothing. Fails if [`join`] would.
pub(crate) async fn check_joinable(client: &kube::Client, name: &str, user: &str) -> Result<()> {
    edit(client, name, Missing::Create, Mode::DryRun, |members| members.add(user)).await?;
    Ok(())
}

/// What to do if the Group does not exist.
#[derive(Clone, Copy)]
enum Missing {
    Create,
    Refuse,
}

#[derive(Clone, Copy)]
enum Mode {
    Write,
    DryRun,
}

/// Returns the members as they were before, or `None` if the Group was created.
async fn edit(
    client: &kube::Client,
    name: &str,
    missing: Missing,
    mode: Mode,
    change: impl Fn(&mut Members),
) -> Result<Option<Members>> {
    let query: &[(&str, &str)] = match mode {
        Mode::Write => &[],
        Mode::DryRun => &[("dryRun", "All")],
    };
    let attempt = async || {
        let stored = find_editable(client, name).await?;
        let before = stored.as_ref().map(|group| group.users.clone());
        let (mut group, method, path): (_, _, &[&str]) = match (stored, missing) {
            (Some(group), _) => (group, Method::PUT, &[GROUPS, name]),
            (None, Missing::Create) => {
                (Group { metadata: ObjectMeta::named(name), users: Members::default() }, Method::POST, &[GROUPS])
            }
            (None, Missing::Refuse) => {
                bail!("there is no Group {name}; to make it, run: portcullis group create {}", shell_word(name))
            }
        };
        change(&mut group.users);
        if before.as_ref() != Some(&group.users) {
            let written: Result<IgnoredAny> = people_api::write(client, method, path, query, &group).await;
            written.with_context(|| format!("cannot write Group {name}"))?;
        }
        Ok(before)
    };
    retry_conflicts(name, attempt).await
}

async fn find_editable(client: &kube::Client, name: &str) -> Result<Option<Group>> {
    let group = people_api::find(client, &[GROUPS, name]).await.with_context(|| format!("cannot read Group {name}"))?;
    let group = group.as_ref().map(to_group).transpose()?;
    if let Some(owner) = group.as_ref().and_then(synced_by) {
        bail!("Group {name} comes from {owner}, which would undo this; change it at its source, or use another Group");
    }
    Ok(group)
}

async fn retry_conflicts<T>(name: &str, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 0..MAX_ATTEMPTS {
        match attempt().await {
            Err(error) if status_of(&error) == CONFLICT => tokio::time::sleep(RETRY_PAUSE).await,
            result => return result,
        }
    }
    bail!("Group {name} keeps changing; try again")
}
