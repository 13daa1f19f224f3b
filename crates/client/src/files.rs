//! Reads and replaces whole files.

use std::io::{self, Read, Write};
use std::path::Path;
use tempfile::NamedTempFile;

/// Reads `source` to its end. Returns `None` if it holds more than `max_bytes`.
pub fn read_limited(source: impl Read, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= max_bytes).then_some(bytes))
}

/// Writes `bytes` to `temporary` and renames that to `path`, so that a crash leaves the old file or the new one.
pub fn replace(path: &Path, bytes: &[u8], mut temporary: NamedTempFile) -> io::Result<()> {
    temporary.write_all(bytes)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}
