//! The backup file: a header, one JSON object a line, and a last line with a checksum. Released formats must always open.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use portcullis_api::well_known::VERSION;
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::io::{self, Write};

const FORMAT: u64 = 1;
const HEADER: &str = "PortcullisBackup";
const TRAILER: &str = "PortcullisBackupEnd";

/// Each line's hash covers the one before, so the last covers them all.
fn chained(hash: &str, line: &str) -> String {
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
        self.hash = chained(&self.hash, &line);
        writeln!(self.out, "{line}")
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.out, "{}", json!({"kind": TRAILER, "checksum": self.hash}))?;
        self.out.flush()
    }
}

fn line_of_kind(line: &str, kind: &str) -> Option<Value> {
    serde_json::from_str(line).ok().filter(|value: &Value| value.get("kind").is_some_and(|given| given == kind))
}

pub(super) fn is_header(line: &str) -> bool {
    line_of_kind(line.trim_start_matches('\u{feff}'), HEADER).is_some()
}

/// The time and the objects of a whole backup, or `None` if `text` is something else.
pub(super) fn open(text: &str) -> Result<Option<(Timestamp, impl Iterator<Item = Result<Value>>)>> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let Some(header) = lines.clone().next().and_then(|line| line_of_kind(line, HEADER)) else { return Ok(None) };
    match header.get("format").and_then(Value::as_u64) {
        Some(FORMAT) => {}
        Some(later) => bail!("it is a backup of format {later}, and this release reads format {FORMAT}"),
        None => bail!("its first line names no format"),
    }
    let trailer = lines.next_back().and_then(|line| line_of_kind(line, TRAILER));
    let trailer = trailer.context("the backup is truncated: its last line is missing")?;
    let hash = lines.clone().fold(String::new(), |hash, line| chained(&hash, line));
    ensure!(
        trailer.get("checksum") == Some(&hash.into()),
        "the backup is damaged or was edited: its checksum is wrong"
    );
    let created_at = portcullis_client::json::text(&header, "/createdAt").parse().unwrap_or_default();
    let objects = lines.skip(1).map(|line| serde_json::from_str(line).context("a line of the backup is not JSON"));
    Ok(Some((created_at, objects)))
}
