//! Writes a kubeconfig's bytes, wherever kubectl could.
//!
//! kubectl overwrites the file, so a crash can cut it short. We rename a new file over it wherever nobody could tell
//! the difference, and overwrite it elsewhere.

use crate::files;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use tempfile::NamedTempFile;

/// `path` is not a symbolic link, and `folder` is its parent.
pub(super) fn write(path: &Path, folder: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return files::replace(path, bytes, files::private_temporary_file(folder)?);
        }
        old => old?,
    };
    let Some(temporary) = stand_in_for(path, folder, &old)? else { return overwrite(path, bytes) };
    match files::replace(path, bytes, temporary) {
        // The file is a mount point, as it is when a container is given only that file.
        Err(error) if matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::CrossesDevices) => {
            overwrite(path, bytes)
        }
        result => result,
    }
}

/// Returns a new file with the old one's owner and permissions, or `None` if it could not take the old one's place.
#[cfg(unix)]
fn stand_in_for(path: &Path, folder: &Path, old: &fs::Metadata) -> io::Result<Option<NamedTempFile>> {
    use std::os::unix::fs::{MetadataExt, fchown};

    if old.nlink() > 1 || has_access_list(path) {
        return Ok(None);
    }
    let temporary = match NamedTempFile::new_in(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
            return Ok(None);
        }
        temporary => temporary?,
    };
    let is_alike = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid())).is_ok()
        && temporary.as_file().set_permissions(old.permissions()).is_ok();
    Ok(is_alike.then_some(temporary))
}

/// A new file would have its folder's access list, and not the old file's.
#[cfg(windows)]
fn stand_in_for(_: &Path, _: &Path, _: &fs::Metadata) -> io::Result<Option<NamedTempFile>> {
    Ok(None)
}

#[cfg(target_os = "linux")]
fn has_access_list(path: &Path) -> bool {
    rustix::fs::getxattr(path, "system.posix_acl_access", &mut [0_u8; 0]).is_ok()
}

/// Here we cannot tell, so we assume that it has.
#[cfg(all(unix, not(target_os = "linux")))]
fn has_access_list(_: &Path) -> bool {
    true
}

/// The file is grown first, so that a full disk is found while the old text is whole.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut end = File::options().append(true).open(path)?;
    let growth = (bytes.len() as u64).saturating_sub(end.metadata()?.len());
    end.write_all(&vec![b'\n'; growth as usize])?;
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}
