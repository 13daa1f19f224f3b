//! Reads what is to be imported, from files or from a live cluster.

use super::backup;
use super::gather::gather;
use super::progress::Progress;
use super::settings::SettingRef;
use super::source::{self, Source};
use super::takeover::is_handed_back;
use crate::{documents, objects};
use anyhow::{Context, Result, bail, ensure};
use kube::api::{ListParams, TypeMeta};
use portcullis_api::Kind;
use portcullis_api::kinds::{CRD, RECORD};
use portcullis_client::json::text;
use portcullis_clock::Clock;
use portcullis_store::Records;
use serde_json::{Value, json};
use std::path::Path;

const MAX_FILE_MIB: usize = 512;
const PAGE_SIZE: u32 = 500;

pub(super) fn from_file(source: &mut Source, path: &Path) -> Result<()> {
    from_bytes(source, &read_file(path, MAX_FILE_MIB)?)
}

fn read_file(path: &Path, max_mib: usize) -> Result<Vec<u8>> {
    documents::read(path, max_mib * 1024 * 1024)?.with_context(|| format!("it is larger than {max_mib} MiB"))
}

pub(super) fn from_bytes(source: &mut Source, bytes: &[u8]) -> Result<()> {
    let (content, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!had_errors && !content.contains('\0'), "it is not text in UTF-8; if it is compressed, unpack it first");
    if let Some((created_at, objects)) = backup::open(&content)? {
        source.backed_up_at = source.backed_up_at.max(Some(created_at));
        for object in objects {
            let object = object?;
            if text(&object, "/kind") == RECORD.kind {
                source.add_record(&object);
            } else {
                source.add_setting(&object);
            }
        }
        return Ok(());
    }
    let documents = documents::parse(&content)?;
    ensure!(!documents.is_empty(), "it is empty");
    let mut has_objects = false;
    let mut has_importable_objects = false;
    for document in documents {
        for object in objects_in(document)? {
            has_objects = true;
            has_importable_objects |= source.add(object);
        }
    }
    ensure!(has_importable_objects || !has_objects, "it holds no users, groups, OAuth objects or login settings");
    Ok(())
}

/// Returns the items of a list, or else the document itself.
fn objects_in(mut document: Value) -> Result<Vec<Value>> {
    ensure!(text(&document, "/metadata/continue").is_empty(), "it holds only one page of a list");
    let kind = text(&document, "/kind").to_owned();
    let api_version = text(&document, "/apiVersion").to_owned();
    let (mut items, item_kind) = match (document.get_mut("items").map(Value::take), kind.strip_suffix("List")) {
        (None, None) if !kind.is_empty() && !api_version.is_empty() => return Ok(vec![document]),
        (Some(Value::Array(items)), Some(item_kind)) => (items, item_kind),
        (Some(Value::Null), Some(_)) => return Ok(Vec::new()),
        // `oc` writes a list's `kind` after its items, so a list that was cut short has none, or only its start.
        (Some(_), None) if "List".starts_with(&kind) => {
            bail!("it is truncated: its list of items is not followed by `kind: List`")
        }
        (Some(_), None) => bail!("it has `items`, but its `kind` is not `List`"),
        _ => bail!("it is truncated, or is not a backup or the output of `oc get -o json` or `-o yaml`"),
    };
    for item in &mut items {
        // In the API's own lists, such as a UserList, the items do not repeat their kind.
        if item.is_object() && !item_kind.is_empty() {
            json_patch::merge(item, &json!({"apiVersion": api_version, "kind": item_kind}));
        }
        ensure!(!text(item, "/kind").is_empty(), "an item has no kind");
    }
    Ok(items)
}

pub(super) async fn from_cluster(source: &mut Source, client: &kube::Client) -> Result<()> {
    refuse_if_it_has_user_states(client).await?;
    let mut progress = Progress::new("objects read from the source");
    // Tokens are read first, so that someone who logs in meanwhile does not leave a token without its User.
    for (_, kind) in source::KINDS.iter().rev() {
        let api = objects::api(client, *kind, "");
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let list = async || objects::none_if_not_found(api.list(&params).await);
            let page = objects::retry(&format!("list {}", kind.resource()), list).await?;
            let page = page.with_context(|| format!("it does not serve {}", kind.resource()))?;
            for mut item in page.items {
                item.types = Some(TypeMeta { api_version: kind.api_version(), kind: kind.kind.to_owned() });
                source.add(json!(item));
                progress.advance();
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
    }
    for object in gather(client, &[SettingRef::oauth()]).await?.objects {
        source.add(object);
    }
    Ok(())
}

/// The API does not show a person's state, so Users that were read through it would lose their factors and suspensions.
async fn refuse_if_it_has_user_states(client: &kube::Client) -> Result<()> {
    if objects::get(client, CRD, "", &RECORD.resource()).await?.is_none() || is_handed_back(client).await? {
        return Ok(());
    }
    let refuse_state = |record: Value| {
        ensure!(
            text(&record, "/holds") != Kind::UserState.name(),
            "it runs Portcullis, and has second factors, passwords or suspensions that only a backup carries; run \
             `portcullis export` there, and import that"
        );
        Ok(())
    };
    Records::in_cluster(client, &Clock::system()).each(refuse_state).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_have_512_mib() {
        assert_eq!(MAX_FILE_MIB, 512);
        // The real size is too slow to read, so a smaller limit stands in for it.
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 20).unwrap();
        assert_eq!(read_file(file.path(), 1).unwrap().len(), 1 << 20);
        file.as_file().set_len((1 << 20) + 1).unwrap();
        assert_eq!(read_file(file.path(), 1).unwrap_err().to_string(), "it is larger than 1 MiB");
    }
}
