//! The backup file: a header, one JSON object on each line, and a trailer with a checksum.
//!
//! This is a stored format, and every later release must be able to read it.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use portcullis_api::well_known::VERSION;
use portcullis_client::json::text;
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::io::{self, Write};

const FORMAT: u64 = 1;
const HEADER: &str = "PortcullisBackup";
const TRAILER: &str = "PortcullisBackupEnd";

/// Each line's hash includes the previous line's, so the last hash covers the whole file.
fn next_hash(hash: &str, line: &str) -> String {
    sha256_hex(format!("{hash}{line}").as_bytes())
}

pub(super) struct Writer<W> {
    out: W,
    hash: String,
}

impl<W: Write> Writer<W> {
    pub fn start(out: W, now: Timestamp) -> io::Result<Self> {
        let mut writer = Self { out, hash: String::new() };
        writer.add(&json!({"kind": HEADER, "format": FORMAT, "createdAt": now, "release": VERSION}))?;
        Ok(writer)
    }

    pub fn add(&mut self, object: &Value) -> io::Result<()> {
        let line = object.to_string();
        self.hash = next_hash(&self.hash, &line);
        writeln!(self.out, "{line}")
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.out, "{}", json!({"kind": TRAILER, "checksum": self.hash}))?;
        self.out.flush()
    }
}

fn parse_if_kind(line: &str, kind: &str) -> Option<Value> {
    let object: Value = serde_json::from_str(line).ok()?;
    (text(&object, "/kind") == kind).then_some(object)
}

pub(super) fn is_header(line: &str) -> bool {
    parse_if_kind(line, HEADER).is_some()
}

/// Checks that a backup is whole, and returns its time and its objects. Returns `None` if `content` is not a backup.
pub(super) fn open(content: &str) -> Result<Option<(Timestamp, impl Iterator<Item = Result<Value>>)>> {
    let mut lines = content.lines().map(str::trim).filter(|line| !line.is_empty());
    let Some(header) = lines.clone().next().and_then(|line| parse_if_kind(line, HEADER)) else { return Ok(None) };
    match header.get("format").and_then(Value::as_u64) {
        Some(FORMAT) => {}
        Some(later) => bail!("it is a backup of format {later}, and this release reads format {FORMAT}"),
        None => bail!("its first line names no format"),
    }
    let trailer = lines.next_back().and_then(|line| parse_if_kind(line, TRAILER));
    let trailer = trailer.context("the backup is truncated: its last line is missing")?;
    let hash = lines.clone().fold(String::new(), |hash, line| next_hash(&hash, line));
    ensure!(
        trailer.get("checksum") == Some(&hash.into()),
        "the backup is damaged or was edited: its checksum is wrong"
    );
    let created_at = text(&header, "/createdAt").parse().unwrap_or_default();
    let objects = lines.skip(1).map(|line| serde_json::from_str(line).context("a line of the backup is not JSON"));
    Ok(Some((created_at, objects)))
}
