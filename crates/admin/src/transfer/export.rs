//! `portcullis export`.

use super::backup::{self, Writer};
use super::settings::{self, Address};
use super::{ExportOptions, Progress, cargo};
use crate::cluster::connect;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use portcullis_client::json::text;
use portcullis_client::terminal::Output;
use portcullis_client::terminal::{note, say};
use portcullis_store::transfer::{Entry, Records};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::Path;

const MAX_HEADER_BYTES: u64 = 4096;

#[derive(Default, serde::Serialize)]
struct Summary {
    counts: BTreeMap<String, usize>,
    notes: Vec<String>,
}

pub async fn export(options: ExportOptions) -> Result<()> {
    let (client, is_piped) = (connect(&options.cluster).await?, options.file == Path::new("-"));
    let summary = if is_piped {
        ensure!(!std::io::stdout().is_terminal(), "a backup holds secrets, so it is not written to a terminal");
        write(&client, std::io::stdout()).await?
    } else {
        to_file(&client, &options.file).await.with_context(|| format!("cannot export to {}", options.file.display()))?
    };
    let tell = |line: String| if is_piped { note(line) } else { say(line) };
    if options.output == Output::Json {
        tell(json!(summary).to_string());
    } else {
        summary.counts.iter().for_each(|(kind, count)| tell(format!("{kind:<26}{count}")));
        summary.notes.iter().for_each(|line| tell(format!("note: {line}")));
        tell("Exported. The backup holds secrets.".to_owned());
    }
    Ok(())
}

/// An earlier backup stays whole until the new one is on the disk.
async fn to_file(client: &kube::Client, path: &Path) -> Result<Summary> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    ensure!(path.is_file() || !path.exists(), "it is not a regular file");
    ensure!(!path.exists() || is_replaceable(&path)?, "it exists and is not a backup; remove it, or name another file");
    let folder = path.parent().context("it names no file")?;
    // This is readable by its owner alone.
    let file = tempfile::Builder::new().prefix(".portcullis-export").tempfile_in(folder)?;
    let summary = write(client, file.as_file()).await?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    File::open(folder)?.sync_all()?;
    Ok(summary)
}

/// Whether it is a backup, or empty, as `mktemp` leaves it.
fn is_replaceable(path: &Path) -> Result<bool> {
    let mut first_line = Vec::new();
    BufReader::new(File::open(path)?.take(MAX_HEADER_BYTES)).read_until(b'\n', &mut first_line)?;
    Ok(first_line.is_empty() || backup::is_header(&String::from_utf8_lossy(&first_line)))
}

async fn write(client: &kube::Client, out: impl Write) -> Result<Summary> {
    let (mut backup, mut summary) = (Writer::start(BufWriter::new(out), Timestamp::now())?, Summary::default());
    let mut progress = Progress::new("records exported");
    let take = |record: Value| {
        match Entry::open(&record) {
            Ok(entry) if !cargo::travels(&entry.object) => return Ok(()),
            // A revoked token is kept only so that its code stays spent. Import does not count it either.
            Ok(entry) if entry.tombstone => {}
            Ok(entry) => *summary.counts.entry(entry.object.kind().name().to_owned()).or_default() += 1,
            Err(error) => summary.notes.push(format!("{error}; it is in the backup as it is")),
        }
        progress.advance();
        anyhow::Ok(backup.add(&record)?)
    };
    Records::new(client.clone()).each(take).await.context("cannot copy the records of Portcullis")?;
    // After the records, so that the password file has the account of every token.
    let (objects, missing) =
        settings::gather(client, &[Address::oauth(), Address::installation(), Address::sealing_key()]).await?;
    for object in objects {
        *summary.counts.entry(text(&object, "/kind").to_owned()).or_default() += 1;
        backup.add(&object)?;
    }
    summary.notes.extend(missing);
    backup.finish()?;
    Ok(summary)
}
