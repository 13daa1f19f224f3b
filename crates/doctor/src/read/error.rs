//! Why an input, or a file inside it, could not be read.

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is neither text nor a tar, gzip, xz or zip archive")]
    Binary,
    #[error("it is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("a zip archive can be read only from a file of its own")]
    ZipInStream,
    #[error("it is neither YAML nor JSON")]
    NoObjects,
    #[error("it holds nothing that concerns login")]
    NothingOfUse,
}
