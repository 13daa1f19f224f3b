//! Folders, archives and compression, told apart by their first bytes and never by their names.

use super::layout::{self, Role};
use super::{Unreadable, text};
use crate::evidence::{Evidence, Party};
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;

const HEAD_BYTES: u64 = 512;
const BUFFER_BYTES: usize = 256 * 1024;
/// Enough for a gzipped log in a compressed archive in a zip file.
const MAX_WRAPPINGS: usize = 5;
const MAX_TAR_HEADER_BYTES: u64 = 16 * 1024;
const MAX_FOLDER_DEPTH: usize = 32;
/// What `xz -9` needs, and a little more.
const XZ_MEMORY_KIB: u32 = 72 * 1024;
/// Of a log in a dump, only so much from its end is read.
const LOG_TAIL_BYTES: usize = 1024 * 1024;

/// Of a file that lies in a folder or an archive, and not where a dump has anything.
const MAX_LOOSE_BYTES: u64 = 16 * 1024 * 1024;

struct Reading<'a> {
    evidence: &'a mut Evidence,
    progress: &'a dyn Fn(u64),
    /// Once a dump has been recognised, what else lies in it is not somebody's paste.
    is_dump: bool,
    /// The evidence as it was before any file that might be a paste, in case this turns out to be a dump.
    before_pastes: Option<Evidence>,
    files_read: usize,
    /// A file in or beside a dump that looks as if somebody put it there to be read.
    passed_over: Option<String>,
}

/// `progress` is told of each further stretch of bytes.
pub fn read_path(path: &Path, evidence: &mut Evidence, progress: &dyn Fn(u64)) -> Result<(), Unreadable> {
    let (name, mut reading) = (path.display().to_string(), Reading::new(evidence, progress));
    let outcome = if path.metadata()?.is_dir() { reading.folder(path) } else { reading.file(path, &name, None) };
    reading.conclude(&name, outcome)
}

pub fn read_stream(
    name: &str,
    stream: impl Read,
    evidence: &mut Evidence,
    progress: &dyn Fn(u64),
) -> Result<(), Unreadable> {
    let mut reading = Reading::new(evidence, progress);
    let outcome = reading.stream(&mut Counted(stream, progress), name, None, 0);
    reading.conclude(name, outcome)
}

impl<'a> Reading<'a> {
    fn new(evidence: &'a mut Evidence, progress: &'a dyn Fn(u64)) -> Self {
        Self { evidence, progress, is_dump: false, before_pastes: None, files_read: 0, passed_over: None }
    }

    /// What was read before a fault still counts.
    fn conclude(self, name: &str, outcome: Result<(), Unreadable>) -> Result<(), Unreadable> {
        if let Some(file) = self.passed_over.filter(|_| self.is_dump) {
            self.evidence.note(&format!(
                "Files that are not part of the dump, such as {file}, do not count; name them by themselves"
            ));
        }
        match outcome {
            Ok(()) if self.files_read == 0 => Err(Unreadable::NothingOfUse),
            Err(error) if self.files_read > 0 => {
                self.evidence.note(&format!("{name} is cut short or damaged, so evidence may be missing: {error}"));
                Ok(())
            }
            other => other,
        }
    }

    fn folder(&mut self, root: &Path) -> Result<(), Unreadable> {
        let anchor = std::path::absolute(root)?;
        for entry in walkdir::WalkDir::new(root).max_depth(MAX_FOLDER_DEPTH).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let inner = entry.path().strip_prefix(root).unwrap_or(entry.path());
                    // The folder may itself be a part of a dump.
                    let role = match (
                        layout::role(&inner.to_string_lossy()),
                        layout::role(&anchor.join(inner).to_string_lossy()),
                    ) {
                        (Role::Loose, role @ (Role::Objects(_) | Role::Log(_))) | (role, _) => role,
                    };
                    let name = entry.path().display().to_string();
                    self.member(&name, role, |reading| reading.file(entry.path(), &name, Some(role)));
                }
                Err(error) if error.depth() == 0 => return Err(io::Error::from(error).into()),
                Err(error) => self.evidence.note(&error.to_string()),
                Ok(_) => {}
            }
        }
        Ok(())
    }

    /// One bad file among many is a warning.
    fn member(&mut self, name: &str, role: Role, read: impl FnOnce(&mut Self) -> Result<(), Unreadable>) {
        let is_note = role == Role::Loose && name.ends_with(".txt");
        let is_archive =
            role == Role::Loose && [".tgz", ".tar", ".tar.gz", ".tar.xz", ".zip"].iter().any(|end| name.ends_with(end));
        if is_note || (is_archive && self.is_dump) {
            self.passed_over.get_or_insert_with(|| name.to_owned());
        }
        match role {
            Role::Skipped => return,
            Role::Loose if self.is_dump => return,
            Role::Loose if self.before_pastes.is_none() => self.before_pastes = Some(self.evidence.clone()),
            Role::Loose => {}
            Role::Objects(_) | Role::Log(_) => {
                self.is_dump = true;
                if let Some(earlier) = self.before_pastes.take() {
                    (*self.evidence, self.files_read) = (earlier, 0);
                }
            }
        }
        match read(self) {
            Ok(()) | Err(Unreadable::Empty) => {}
            Err(error) => self.evidence.note(&format!("{name} could not be read: {error}")),
        }
    }

    fn file(&mut self, path: &Path, name: &str, role: Option<Role>) -> Result<(), Unreadable> {
        let mut file = File::open(path)?;
        let head = head_of(&mut file)?;
        if !head.starts_with(b"PK\x03\x04") || file.rewind().is_err() {
            return self.stream(&mut Counted(Cursor::new(head).chain(file), self.progress), name, role, 0);
        }
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(io::Error::other)?;
        for index in 0..archive.len() {
            let inner = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().replace('\\', "/");
            let role = if inner.ends_with('/') { Role::Skipped } else { layout::role(&inner) };
            self.member(&inner, role, |reading| {
                let entry = archive.by_index(index).map_err(io::Error::other)?;
                reading.stream(&mut Counted(entry, reading.progress), &inner, Some(role), 1)
            });
        }
        Ok(())
    }

    /// `role` is `None` for what the user named, which is read whole.
    fn stream(
        &mut self,
        stream: &mut dyn Read,
        name: &str,
        role: Option<Role>,
        depth: usize,
    ) -> Result<(), Unreadable> {
        if depth > MAX_WRAPPINGS {
            return Err(Unreadable::TooDeep(MAX_WRAPPINGS));
        }
        let head = head_of(stream)?;
        let mut whole = BufReader::with_capacity(BUFFER_BYTES, head.as_slice().chain(stream));
        match head.as_slice() {
            [] => Err(Unreadable::Empty),
            [0x1f, 0x8b, ..] => self.stream(&mut flate2::bufread::MultiGzDecoder::new(whole), name, role, depth + 1),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                self.stream(&mut lzma_rust2::XzReader::new_mem_limit(whole, true, XZ_MEMORY_KIB), name, role, depth + 1)
            }
            [b'P', b'K', 3, 4, ..] => Err(Unreadable::ZipInStream),
            _ if head.get(257..262) == Some(b"ustar") => self.tar(&mut whole, depth),
            _ if !text::is_text(&head) => Err(Unreadable::Binary),
            _ => {
                let source = |party, kind| text::Source { file: Arc::from(name), party, kind, first_line: 1 };
                match role {
                    Some(Role::Log(party)) => {
                        let (mut tail, mut first_line) = (Vec::new(), 1);
                        let ending = keep_tail(&mut whole, &mut tail, &mut first_line);
                        text::read(
                            &mut tail.as_slice(),
                            text::Source { first_line, ..source(party, "") },
                            self.evidence,
                        )?;
                        ending?;
                    }
                    Some(Role::Objects(kind)) => text::read(&mut whole, source(Party::Unknown, kind), self.evidence)?,
                    Some(_) => {
                        text::read(
                            &mut whole.by_ref().take(MAX_LOOSE_BYTES),
                            source(Party::Unknown, ""),
                            self.evidence,
                        )?;
                        if !head_of(&mut whole)?.is_empty() {
                            self.evidence
                                .note(&format!("Only the start of {name} was read; name it by itself to read it all"));
                        }
                    }
                    None => text::read(&mut whole, source(Party::Unknown, ""), self.evidence)?,
                }
                self.files_read += 1;
                Ok(())
            }
        }
    }

    fn tar(&mut self, stream: &mut dyn Read, depth: usize) -> Result<(), Unreadable> {
        // The library holds an entry's long name and attributes whole, so it may read only so much between entries.
        let allowance = Cell::new(MAX_TAR_HEADER_BYTES);
        for entry in tar::Archive::new(Rationed(stream, &allowance)).entries()? {
            let mut entry = entry?;
            allowance.set(u64::MAX);
            let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            let role = if entry.header().entry_type().is_file() { layout::role(&name) } else { Role::Skipped };
            self.member(&name, role, |reading| reading.stream(&mut entry, &name, Some(role), depth + 1));
            io::copy(&mut entry, &mut io::sink())?;
            allowance.set(MAX_TAR_HEADER_BYTES);
        }
        Ok(())
    }
}

fn head_of(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// Leaves the last whole lines in `tail`, and the number of the first of them in `first_line`, also if reading fails.
fn keep_tail(stream: &mut dyn Read, tail: &mut Vec<u8>, first_line: &mut usize) -> io::Result<()> {
    while stream.take(LOG_TAIL_BYTES as u64).read_to_end(tail)? > 0 {
        let surplus = tail.len().saturating_sub(LOG_TAIL_BYTES);
        if surplus > 0 {
            let end = tail
                .get(surplus..)
                .and_then(|rest| memchr::memchr(b'\n', rest))
                .map_or(surplus, |offset| surplus + offset + 1);
            *first_line += memchr::memchr_iter(b'\n', tail.get(..end).unwrap_or_default()).count();
            tail.drain(..end);
        }
    }
    Ok(())
}

struct Counted<'a, R>(R, &'a dyn Fn(u64));

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| (self.1)(count as u64))
    }
}

struct Rationed<'a>(&'a mut dyn Read, &'a Cell<u64>);

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.set(
            self.1.get().checked_sub(count as u64).ok_or_else(|| io::Error::other("an entry's header is too large"))?,
        );
        Ok(count)
    }
}
