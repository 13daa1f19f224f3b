//! Walks through folders, archives and layers of compression to the text inside. A format is recognised by its first
//! bytes, and never by the file's name.

use super::dump_layout::{FileRole, role_of};
use super::streams::{HeaderLimit, ProgressReader, Tail, read_head};
use crate::evidence::Evidence;
use crate::read::error::Unreadable;
use crate::read::text::{self, TextFile};
use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

const BUFFER_BYTES: usize = 256 * 1024;
/// This is enough for a gzipped log in a compressed archive in a zip file.
const MAX_LAYERS: usize = 5;
const MAX_TAR_HEADER_BYTES: u64 = 16 * 1024;
const MAX_FOLDER_DEPTH: usize = 32;
/// This is a little more than an archive from `xz -9` needs.
const XZ_MEMORY_KIB: u32 = 72 * 1024;
/// Only this much is read from the end of each log in a dump.
const LOG_TAIL_BYTES: usize = 1024 * 1024;
/// Only this much is read from the start of a file in a folder or an archive that is not a dump.
const MAX_OTHER_FILE_BYTES: u64 = 16 * 1024 * 1024;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const ARCHIVE_EXTENSIONS: [&str; 5] = [".tgz", ".tar", ".tar.gz", ".tar.xz", ".zip"];

/// Reads a file or a folder. `progress` is called with the number of bytes in each read.
pub fn read_path(path: &Path, evidence: &mut Evidence, progress: &dyn Fn(u64)) -> Result<(), Unreadable> {
    let name = path.display().to_string();
    let mut walk = Walk::new(evidence, progress);
    let outcome = if path.metadata()?.is_dir() { walk.read_folder(path) } else { walk.read_file(path, &name, None) };
    walk.finish(&name, outcome)
}

/// Reads a stream such as standard input. `name` is what the report calls it.
pub fn read_stream(
    name: &str,
    stream: impl Read,
    evidence: &mut Evidence,
    progress: &dyn Fn(u64),
) -> Result<(), Unreadable> {
    let mut walk = Walk::new(evidence, progress);
    let outcome = walk.read_stream(&mut ProgressReader { inner: stream, progress }, name, None, 0);
    walk.finish(name, outcome)
}

/// The state of reading one input that the user named.
///
/// In its methods, `role` is `None` for that input itself, which is read whole. `layers` counts the archives and the
/// compressions around a stream.
struct Walk<'a> {
    evidence: &'a mut Evidence,
    progress: &'a dyn Fn(u64),
    /// Once the input is known to be a dump, only the dump's own files count.
    is_dump: bool,
    /// A copy from before the first file that is not of a dump. It is restored if the input turns out to be a dump.
    evidence_before_other_files: Option<Evidence>,
    files_read: usize,
    /// A file that somebody seems to have added to be read. If the input is a dump, the report says that it was not.
    added_file: Option<String>,
}

impl<'a> Walk<'a> {
    fn new(evidence: &'a mut Evidence, progress: &'a dyn Fn(u64)) -> Self {
        Self { evidence, progress, is_dump: false, evidence_before_other_files: None, files_read: 0, added_file: None }
    }

    /// An error after some files have been read is only a warning, because those files still count.
    fn finish(self, name: &str, outcome: Result<(), Unreadable>) -> Result<(), Unreadable> {
        if self.is_dump
            && let Some(file) = self.added_file
        {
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

    fn read_folder(&mut self, root: &Path) -> Result<(), Unreadable> {
        let absolute_root = std::path::absolute(root)?;
        let mut too_deep = None;
        for entry in walkdir::WalkDir::new(root).max_depth(MAX_FOLDER_DEPTH).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let path = entry.path();
                    let role = role_in_folder(&absolute_root, path.strip_prefix(root).unwrap_or(path));
                    let name = path.display().to_string();
                    self.read_entry(&name, role, |walk| walk.read_file(path, &name, Some(role)));
                }
                Ok(entry) if entry.file_type().is_dir() && entry.depth() == MAX_FOLDER_DEPTH => {
                    too_deep.get_or_insert(entry.into_path());
                }
                Ok(_) => {}
                Err(error) if error.depth() == 0 => return Err(io::Error::from(error).into()),
                Err(error) => self.evidence.note(&error.to_string()),
            }
        }
        // The note comes last, because the first file of a dump can discard earlier notes.
        if let Some(folder) = too_deep {
            if self.files_read == 0 {
                return Err(Unreadable::TooDeep(MAX_FOLDER_DEPTH));
            }
            let folder = folder.display();
            self.evidence
                .note(&format!("Folders more than {MAX_FOLDER_DEPTH} levels deep were not read, such as {folder}"));
        }
        Ok(())
    }

    /// Calls `read` if this entry of a folder or an archive counts. If that fails, the other entries are still read.
    fn read_entry(&mut self, name: &str, role: FileRole, read: impl FnOnce(&mut Self) -> Result<(), Unreadable>) {
        match role {
            FileRole::Irrelevant => return,
            FileRole::NotOfADump => {
                let is_archive = ARCHIVE_EXTENSIONS.iter().any(|extension| name.ends_with(extension));
                if name.ends_with(".txt") || (is_archive && self.is_dump) {
                    self.added_file.get_or_insert_with(|| name.to_owned());
                }
                if self.is_dump {
                    return;
                }
                self.evidence_before_other_files.get_or_insert_with(|| self.evidence.clone());
            }
            FileRole::Objects(_) | FileRole::Log(_) => {
                self.is_dump = true;
                if let Some(earlier) = self.evidence_before_other_files.take() {
                    *self.evidence = earlier;
                    self.files_read = 0;
                }
            }
        }
        match read(self) {
            Ok(()) | Err(Unreadable::Empty) => {}
            Err(error) => self.evidence.note(&format!("{name} could not be read: {error}")),
        }
    }

    fn read_file(&mut self, path: &Path, name: &str, role: Option<FileRole>) -> Result<(), Unreadable> {
        let mut file = File::open(path)?;
        let head = read_head(&mut file)?;
        // A zip archive has its index at the end, so it cannot be read from a named pipe.
        if head.starts_with(ZIP_MAGIC) && file.rewind().is_ok() {
            return self.read_zip(file);
        }
        let mut stream = ProgressReader { inner: head.as_slice().chain(file), progress: self.progress };
        self.read_stream(&mut stream, name, role, 0)
    }

    fn read_zip(&mut self, file: File) -> Result<(), Unreadable> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(io::Error::other)?;
        for index in 0..archive.len() {
            let name = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().replace('\\', "/");
            let role = if name.ends_with('/') { FileRole::Irrelevant } else { role_of(&name) };
            self.read_entry(&name, role, |walk| {
                let entry = archive.by_index(index).map_err(io::Error::other)?;
                walk.read_stream(&mut ProgressReader { inner: entry, progress: walk.progress }, &name, Some(role), 1)
            });
        }
        Ok(())
    }

    fn read_tar(&mut self, stream: &mut dyn Read, layers: usize) -> Result<(), Unreadable> {
        // The tar crate holds an entry's long name and attributes in memory, so what it reads between entries is
        // limited.
        let remaining = Cell::new(MAX_TAR_HEADER_BYTES);
        for entry in tar::Archive::new(HeaderLimit { inner: stream, remaining: &remaining }).entries()? {
            let mut entry = entry?;
            remaining.set(u64::MAX);
            let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            let role = if entry.header().entry_type().is_file() { role_of(&name) } else { FileRole::Irrelevant };
            self.read_entry(&name, role, |walk| walk.read_stream(&mut entry, &name, Some(role), layers + 1));
            // The rest of the entry is skipped here, so that it does not count as part of the next header.
            io::copy(&mut entry, &mut io::sink())?;
            remaining.set(MAX_TAR_HEADER_BYTES);
        }
        Ok(())
    }

    fn read_stream(
        &mut self,
        stream: &mut dyn Read,
        name: &str,
        role: Option<FileRole>,
        layers: usize,
    ) -> Result<(), Unreadable> {
        if layers > MAX_LAYERS {
            return Err(Unreadable::TooDeep(MAX_LAYERS));
        }
        let head = read_head(stream)?;
        let mut whole = BufReader::with_capacity(BUFFER_BYTES, head.as_slice().chain(stream));
        if head.is_empty() {
            Err(Unreadable::Empty)
        } else if head.starts_with(GZIP_MAGIC) {
            self.read_stream(&mut MultiGzDecoder::new(whole), name, role, layers + 1)
        } else if head.starts_with(XZ_MAGIC) {
            self.read_stream(&mut XzReader::new_mem_limit(whole, true, XZ_MEMORY_KIB), name, role, layers + 1)
        } else if head.starts_with(ZIP_MAGIC) {
            Err(Unreadable::ZipInStream)
        } else if is_tar(&head) {
            self.read_tar(&mut whole, layers)
        } else {
            self.read_text(&mut DecodeReaderBytes::new(whole), name, role)
        }
    }

    fn read_text(&mut self, decoded: &mut dyn Read, name: &str, role: Option<FileRole>) -> Result<(), Unreadable> {
        let head = read_head(decoded)?;
        if is_binary(&head) {
            return Err(Unreadable::Binary);
        }
        let mut whole = head.as_slice().chain(decoded);
        match role {
            None => text::read(&mut whole, &TextFile::paste(name), self.evidence)?,
            Some(FileRole::Objects(kind)) => text::read(&mut whole, &TextFile::objects(name, kind), self.evidence)?,
            Some(FileRole::Log(reporter)) => {
                let mut tail = Tail::default();
                let outcome = tail.read_from(&mut whole, LOG_TAIL_BYTES);
                let file = TextFile::log(name, reporter, tail.lines_before + 1);
                text::read(&mut tail.bytes.as_slice(), &file, self.evidence)?;
                outcome?;
            }
            Some(FileRole::NotOfADump | FileRole::Irrelevant) => {
                read_start(&mut whole, name, MAX_OTHER_FILE_BYTES, self.evidence)?;
            }
        }
        self.files_read += 1;
        Ok(())
    }
}

/// Reads at most `max_bytes` of a text, and leaves a note if it has more.
fn read_start(stream: &mut dyn Read, name: &str, max_bytes: u64, evidence: &mut Evidence) -> Result<(), Unreadable> {
    text::read(&mut Read::take(&mut *stream, max_bytes), &TextFile::paste(name), evidence)?;
    if !read_head(stream)?.is_empty() {
        evidence.note(&format!("Only the start of {name} was read; name it by itself to read it all"));
    }
    Ok(())
}

/// The user may have named a folder inside a dump. A file's place in that dump then shows only in its absolute path.
fn role_in_folder(absolute_root: &Path, relative_path: &Path) -> FileRole {
    let role = role_of(&relative_path.to_string_lossy());
    if role != FileRole::NotOfADump {
        return role;
    }
    match role_of(&absolute_root.join(relative_path).to_string_lossy()) {
        FileRole::Irrelevant => FileRole::NotOfADump,
        role => role,
    }
}

fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

/// Text has at most 5% control characters besides those that terminals write. It can have a zero byte, since Active
/// Directory ends its errors with one.
fn is_binary(head: &[u8]) -> bool {
    let is_unusual_control = |byte: &&u8| byte.is_ascii_control() && !b"\t\n\r\x1b\x08\x07\x0c".contains(byte);
    head.iter().filter(is_unusual_control).count() * 20 > head.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_fuzz::assert_limit;

    #[test]
    fn the_first_16_mib_of_another_file_are_read() {
        assert_eq!(MAX_OTHER_FILE_BYTES, 16 << 20);
        // The real size is too slow to read, so a smaller limit stands in for it.
        assert_limit(1000, |bytes| {
            let mut evidence = Evidence::default();
            read_start(&mut "a".repeat(bytes).as_bytes(), "notes", 1000, &mut evidence).unwrap();
            !evidence.notes.iter().any(|note| note.starts_with("Only the start of notes"))
        });
    }

    #[test]
    fn the_whole_lines_in_the_last_mib_of_a_log_are_kept() {
        for earlier in ["", "earlier\n"] {
            assert_limit(1 << 20, |bytes| {
                let log = format!("{earlier}first\n{}\n", "a".repeat(bytes - "first\n\n".len()));
                let mut tail = Tail::default();
                tail.read_from(&mut log.as_bytes(), LOG_TAIL_BYTES).unwrap();
                let has_first_line = tail.bytes.starts_with(b"first\n");
                assert_eq!(tail.lines_before, earlier.lines().count() + usize::from(!has_first_line));
                has_first_line
            });
        }
    }
}
