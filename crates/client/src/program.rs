//! How kubectl and people call this program.

use anyhow::{Context, Result};
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

const NAME: &str = "portcullis";
/// krew links the program under this name, and kubectl runs it for `kubectl portcullis`.
const PLUGIN_NAME: &str = "kubectl-portcullis";

fn invoked_as() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

/// Returns what this person types to run the program.
pub(crate) fn command_name() -> &'static str {
    if invoked_as().file_stem().is_some_and(|name| name == PLUGIN_NAME) { "kubectl portcullis" } else { NAME }
}

/// Returns the path for kubectl to run. It is absolute, because an editor may have another `PATH` than the shell.
pub(crate) fn lasting_path() -> Result<String> {
    let running = std::env::current_exe().context("cannot find this program's own path")?;
    let search_path = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let path = link_to(&running, &invoked_as(), &search_path).unwrap_or(running);
    path.into_os_string().into_string().ok().context("this program's path is not UTF-8")
}

/// A package manager keeps each version in a folder of its own, and an upgrade moves a link and deletes the old folder.
/// This looks for that link, and takes only one that leads to the running program.
fn link_to(running: &Path, invoked_as: &Path, search_path: &[PathBuf]) -> Option<PathBuf> {
    let real = running.canonicalize().ok()?;
    let mut names = Vec::from([NAME, PLUGIN_NAME].map(|name| PathBuf::from(format!("{name}{EXE_SUFFIX}"))));
    let mut candidates = Vec::new();
    if invoked_as.components().count() > 1 {
        candidates.extend(std::path::absolute(invoked_as));
    } else {
        names.insert(0, invoked_as.to_owned());
    }
    for folder in search_path.iter().filter(|folder| folder.is_absolute()) {
        candidates.extend(names.iter().map(|name| folder.join(name)));
    }
    candidates.retain(|path| path.canonicalize().is_ok_and(|target| target == real));
    let link = candidates.iter().find(|path| path.is_symlink());
    link.or_else(|| candidates.iter().find(|path| path.ancestors().any(Path::is_symlink))).cloned()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn only_a_link_to_the_running_program_is_recorded() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["1.0", "other", "bin", "krew"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let running = root.join("1.0/portcullis");
        fs::write(&running, "").unwrap();
        fs::write(root.join("other/portcullis"), "").unwrap();
        for link in ["bin/portcullis", "bin/pc", "krew/kubectl-portcullis"] {
            symlink(&running, root.join(link)).unwrap();
        }
        symlink("1.0", root.join("current")).unwrap();

        for (invoked_as, search_path, recorded) in [
            ("portcullis", "other:bin", Some("bin/portcullis")),
            ("pc", "bin", Some("bin/pc")),
            ("krew/kubectl-portcullis", "bin", Some("krew/kubectl-portcullis")),
            ("1.0/portcullis", "1.0:krew", Some("krew/kubectl-portcullis")),
            ("portcullis", "current", Some("current/portcullis")),
            ("other/portcullis", "other:1.0", None),
        ] {
            let invoked = if invoked_as.contains('/') { root.join(invoked_as) } else { invoked_as.into() };
            let search_path = Vec::from_iter(search_path.split(':').map(|folder| root.join(folder)));
            assert_eq!(link_to(&running, &invoked, &search_path), recorded.map(|path| root.join(path)), "{invoked_as}");
        }
    }
}
