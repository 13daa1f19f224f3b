//! Reads the sources: files, and a live cluster.

use super::cargo::{self, Cargo};
use super::settings::{self, Address};
use super::{Progress, backup};
use crate::objects;
use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::api::ListParams;
use portcullis_api::kinds::RECORD;
use portcullis_client::json::text;
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: usize = 512 * 1024 * 1024;
const PAGE_SIZE: u32 = 500;

pub(super) fn read_file(cargo: &mut Cargo, path: &Path) -> Result<()> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut saved = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut saved)?;
    ensure!(saved.len() <= MAX_FILE_BYTES, "it is larger than 512 MiB");
    read(cargo, &saved)
}

pub(super) fn read(cargo: &mut Cargo, saved: &[u8]) -> Result<()> {
    let content = encoding_rs::UTF_8.decode(saved).0;
    let was_mended = content.contains(char::REPLACEMENT_CHARACTER) && std::str::from_utf8(saved).is_err();
    ensure!(!was_mended && !content.contains('\0'), "it is not text in UTF-8; if it is compressed, unpack it first");
    if let Some((created_at, objects)) = backup::open(&content)? {
        cargo.backed_up_at = cargo.backed_up_at.max(Some(created_at));
        for object in objects {
            let object = object?;
            if text(&object, "/kind") == RECORD.kind { cargo.add_record(&object) } else { cargo.add_setting(&object) }
        }
        return Ok(());
    }
    let documents = documents(&content)?;
    ensure!(!documents.is_empty(), "it is empty");
    let (mut is_relevant, mut has_objects) = (false, false);
    for document in documents {
        for object in unlisted(document)? {
            has_objects = true;
            is_relevant |= cargo.add(object);
        }
    }
    ensure!(is_relevant || !has_objects, "it holds no users, groups, OAuth objects or login settings");
    Ok(())
}

/// The parsers' messages are left out, because they quote the input.
fn documents(content: &str) -> Result<Vec<Value>> {
    let json = serde_json::Deserializer::from_str(content).into_iter().collect::<Result<Vec<Value>, _>>();
    match json {
        Ok(documents) => return Ok(documents),
        Err(error) if error.is_eof() => bail!("its JSON is truncated at line {}", error.line()),
        Err(error) if content.trim_start().starts_with('{') && !content.contains("\n---") => {
            bail!("its JSON is malformed at line {}", error.line())
        }
        Err(_) => {}
    }
    // Limits that grow with the file leave aliases little to expand.
    let most = 2 * content.len() + 1024;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: most, max_nodes: most, max_documents: most, max_total_scalar_bytes: most },
        strict_booleans: true,
        with_snippet: false,
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(content, options).map_err(|error| {
        let place = error.location().map(|place| format!(" (line {})", place.line())).unwrap_or_default();
        anyhow!("it is not a backup, JSON or well-formed YAML{place}")
    })?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// `oc` writes a list's `kind` after its items, so a list that was cut short has none.
fn unlisted(mut document: Value) -> Result<Vec<Value>> {
    let (kind, version) = (text(&document, "/kind").to_owned(), text(&document, "/apiVersion").to_owned());
    ensure!(text(&document, "/metadata/continue").is_empty(), "it holds only one page of a list");
    let (items, item_kind) = match (document.get_mut("items").map(Value::take), kind.strip_suffix("List")) {
        (None, None) if !kind.is_empty() && !version.is_empty() => return Ok(vec![document]),
        (Some(Value::Array(items)), Some(item_kind)) => (items, item_kind),
        (Some(Value::Null), Some(_)) => return Ok(Vec::new()),
        (Some(_), None) => bail!("it is truncated: its list of items is not followed by `kind: List`"),
        _ => bail!("it is truncated, or is not a backup or the output of `oc get -o json` or `-o yaml`"),
    };
    // In the API's own lists, items do not repeat their kind.
    let with_kind = |mut item: Value| {
        ensure!(item.is_object() && !(text(&item, "/kind").is_empty() && item_kind.is_empty()), "an item has no kind");
        if !item_kind.is_empty() {
            json_patch::merge(&mut item, &json!({"apiVersion": version, "kind": item_kind}));
        }
        Ok(item)
    };
    items.into_iter().map(with_kind).collect()
}

pub(super) async fn read_cluster(cargo: &mut Cargo, client: &kube::Client) -> Result<()> {
    let mut progress = Progress::new("objects read from the source");
    // Tokens first, so that someone who logs in meanwhile does not leave a token without its User.
    for (_, kind) in cargo::KINDS.iter().rev() {
        let (api, mut params) = (objects::api(client, *kind, ""), ListParams::default().limit(PAGE_SIZE));
        loop {
            let list = async || objects::or_absent(api.list(&params).await);
            let page = objects::persist(&format!("list {}", kind.resource()), list).await?;
            let page = page.with_context(|| format!("it does not serve {}", kind.resource()))?;
            for item in page.items {
                cargo.add(objects::object(*kind, "", "", &json!(item)));
                progress.advance();
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
    }
    for object in settings::gather(client, &[Address::oauth()]).await?.0 {
        cargo.add(object);
    }
    Ok(())
}
