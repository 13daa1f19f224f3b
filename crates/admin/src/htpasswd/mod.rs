//! `--htpasswd FILE`, which `install` and `up` turn into the provider `htpasswd`.

mod file;
mod history;
mod oauth;

pub use file::HtpasswdFile;
pub(crate) use file::MAX_FILE_BYTES;
pub(crate) use oauth::add_provider;
