//! Reads and replaces whole files, and creates private ones.
//!
//! What is created here belongs to the owner of its folder, so that a command under sudo locks nobody out of their own
//! files. On Windows it inherits its folder's access list, which in a person's profile admits no other user.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;
use tempfile::NamedTempFile;

/// Windows refuses to replace a file while another process, such as a virus scanner, has it open.
const RENAME_RETRIES: u32 = 50;
const RENAME_PAUSE: Duration = Duration::from_millis(20);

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
    for _ in 0..RENAME_RETRIES {
        match temporary.persist(path) {
            Err(failure) if cfg!(windows) && failure.error.kind() == ErrorKind::PermissionDenied => {
                temporary = failure.file
            }
            result => return Ok(result.map(drop)?),
        }
        std::thread::sleep(RENAME_PAUSE);
    }
    Ok(temporary.persist(path).map(drop)?)
}

/// Makes a rename in `folder` outlast a crash. Windows cannot open a folder for this.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(folder)?.sync_all() }
}

/// Creates `folder` and its missing parents. One that exists is left as it is.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    create_private_folder(parent_of(folder))?;
    match system::create_folder(folder) {
        Err(_) if folder.is_dir() => Ok(()),
        result => result,
    }
}

/// Fails if `path` exists, so it never follows a symbolic link.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    let file = system::create_file(path)?;
    system::give_to_owner_of(parent_of(path), &file);
    Ok(file)
}

pub(crate) fn private_temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    let temporary = NamedTempFile::new_in(folder)?;
    system::give_to_owner_of(folder, temporary.as_file());
    Ok(temporary)
}

pub(crate) use system::restrict_folder;

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

#[cfg(unix)]
mod system {
    use super::{File, Path, fs, io, parent_of};
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown};

    pub fn create_folder(folder: &Path) -> io::Result<()> {
        fs::DirBuilder::new().mode(0o700).create(folder)?;
        if let Some((user, group)) = owner_of(parent_of(folder)) {
            lchown(folder, Some(user), Some(group)).ok();
        }
        Ok(())
    }

    pub fn restrict_folder(folder: &Path) -> io::Result<()> {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
    }

    pub fn create_file(path: &Path) -> io::Result<File> {
        File::options().create_new(true).write(true).mode(0o600).open(path)
    }

    /// Only root may give a file away, so a failure is ignored.
    pub fn give_to_owner_of(folder: &Path, file: &File) {
        if let Some((user, group)) = owner_of(folder) {
            fchown(file, Some(user), Some(group)).ok();
        }
    }

    /// A folder in which anyone may write, such as `/tmp`, is not its owner's own.
    fn owner_of(folder: &Path) -> Option<(u32, u32)> {
        let metadata = fs::metadata(Path::new(".").join(folder)).ok()?;
        (metadata.mode() & 0o002 == 0).then(|| (metadata.uid(), metadata.gid()))
    }
}

#[cfg(windows)]
mod system {
    use super::{File, Path, fs, io};

    pub fn create_folder(folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)
    }

    pub fn restrict_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn create_file(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn give_to_owner_of(_: &Path, _: &File) {}
}
