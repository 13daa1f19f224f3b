//! `portcullis export`.

use super::backup::{self, Writer};
use super::gather::gather;
use super::progress::Progress;
use super::sealing::{self, Resealer};
use super::settings::SettingRef;
use super::source::is_transferable;
use crate::cluster::{self, ClusterOptions};
use crate::{people_api, published};
use anyhow::{Context, Result, ensure};
use portcullis_api::Secret;
use portcullis_api::people::ReportedEvent;
use portcullis_client::json::text;
use portcullis_client::terminal::{Output, note, say};
use portcullis_clock::Clock;
use portcullis_store::{Entry, Records};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

const MAX_HEADER_BYTES: u64 = 4096;

#[derive(clap::Args)]
pub struct ExportOptions {
    /// The file to write, or - for standard output. It holds secrets
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the summary
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Default, serde::Serialize)]
struct Summary {
    counts: BTreeMap<String, usize>,
    notes: Vec<String>,
}

impl Summary {
    fn count(&mut self, kind: &str) {
        *self.counts.entry(kind.to_owned()).or_default() += 1;
    }
}

pub async fn export(options: ExportOptions, clock: &Clock) -> Result<()> {
    let client = cluster::connect(&options.cluster).await?;
    let is_to_stdout = options.file == Path::new("-");
    let summary = if is_to_stdout {
        ensure!(!std::io::stdout().is_terminal(), "a backup holds secrets, so it is not written to a terminal");
        write(&client, std::io::stdout(), clock).await?
    } else {
        let written = write_file(&client, &options.file, clock).await;
        written.with_context(|| format!("cannot export to {}", options.file.display()))?
    };
    people_api::report_change(&client, ReportedEvent::Exported, "", "").await;
    let print = |line: String| if is_to_stdout { note(line) } else { say(line) };
    if options.output == Output::Json {
        print(json!(summary).to_string());
        return Ok(());
    }
    for (kind, count) in &summary.counts {
        print(format!("{kind:<26}{count}"));
    }
    for line in &summary.notes {
        print(format!("note: {line}"));
    }
    print("Exported. The backup holds secrets.".to_owned());
    Ok(())
}

/// An earlier backup stays whole until the new one is on the disk.
async fn write_file(client: &kube::Client, path: &Path, clock: &Clock) -> Result<Summary> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    if path.exists() {
        ensure!(path.is_file(), "it is not a regular file");
        ensure!(is_replaceable(&path)?, "it exists and is not a backup; remove it, or name another file");
    }
    let folder = path.parent().context("it names no file")?;
    // A temporary file is readable only by its owner.
    let file = tempfile::Builder::new().prefix(".portcullis-export").tempfile_in(folder)?;
    let summary = write(client, file.as_file(), clock).await?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    portcullis_client::files::sync_folder(folder)?;
    Ok(summary)
}

/// Returns whether the file is a backup, or is empty, as `mktemp` leaves it.
fn is_replaceable(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
    let (content, _, _) = encoding_rs::UTF_8.decode(&start);
    Ok(start.is_empty() || content.lines().next().is_some_and(backup::is_header))
}

async fn write(client: &kube::Client, out: impl Write, clock: &Clock) -> Result<Summary> {
    let mut backup = Writer::start(BufWriter::new(out), clock.now())?;
    let mut summary = Summary::default();
    let mut progress = Progress::new("records exported");
    let sealing_key = read_sealing_key(client).await?;
    // The replicas may have yet to reseal some TOTP secrets, and the backup holds only one key.
    let old_keys = published::bundle_unless_damaged(client).await?.as_ref().map(sealing::keys_in_force);
    let resealer = Resealer::new(&old_keys.unwrap_or_default(), sealing_key.as_ref(), clock.now());
    let add_record = |mut record: Value| {
        match Entry::open(&record) {
            Ok(entry) if !is_transferable(&entry.object) => return Ok(()),
            // A revoked token is kept only so that its code stays spent, so neither export nor import counts it.
            Ok(entry) if entry.tombstone => {}
            Ok(entry) => {
                summary.count(entry.object.kind().name());
                if let Some(object) = resealer.as_ref().and_then(|resealer| resealer.reseal(&entry.object)) {
                    record = Entry { object, ..entry }.to_record()?;
                }
            }
            Err(error) => summary.notes.push(format!("{error}; it is in the backup as it is")),
        }
        progress.advance();
        anyhow::Ok(backup.add(&record)?)
    };
    Records::in_cluster(client, clock).each(add_record).await.context("cannot copy the records of Portcullis")?;
    // The settings are read after the records, so that the password file has the account of every token.
    let settings = gather(client, &SettingRef::roots()).await?;
    ensure!(sealing_key_among(&settings.objects) == sealing_key, "the sealing key has just changed; run this again");
    for object in &settings.objects {
        summary.count(text(object, "/kind"));
        backup.add(object)?;
    }
    summary.notes.extend(settings.notes);
    backup.finish()?;
    Ok(summary)
}

async fn read_sealing_key(client: &kube::Client) -> Result<Option<Secret>> {
    Ok(sealing_key_among(&gather(client, &[SettingRef::sealing_key()]).await?.objects))
}

fn sealing_key_among(settings: &[Value]) -> Option<Secret> {
    settings.iter().find(|object| SettingRef::of(object) == Some(SettingRef::sealing_key())).and_then(sealing::key_in)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_file_or_a_backup_is_replaced_however_it_was_saved() {
        let may_replace = |content: &[u8]| {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            file.write_all(content).unwrap();
            is_replaceable(file.path()).unwrap()
        };
        let as_utf16 = |text: &str| -> Vec<u8> {
            format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
        };
        let mut backup = Vec::new();
        Writer::start(&mut backup, jiff::Timestamp::UNIX_EPOCH).unwrap().finish().unwrap();
        let backup = String::from_utf8(backup).unwrap();
        let kubeconfig = "apiVersion: v1\nkind: Config\n";

        assert!(may_replace(b""));
        assert!(may_replace(backup.as_bytes()));
        assert!(may_replace(&as_utf16(&backup)));
        assert!(!may_replace(kubeconfig.as_bytes()));
        assert!(!may_replace(&as_utf16(kubeconfig)));
    }
}
