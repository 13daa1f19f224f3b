//! Where a person's files are, by each system's conventions.

use std::path::PathBuf;

const OUR_FOLDER: &str = "portcullis";
const KUBECONFIG_IN_HOME: &str = ".kube/config";

/// Returns the files in `$KUBECONFIG`, or else `~/.kube/config`. They need not exist.
pub fn default_kubeconfigs() -> Vec<PathBuf> {
    let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
    if !listed.is_empty() {
        return listed;
    }
    let home = if cfg!(windows) { kubectls_home_on_windows(variable_as_path) } else { std::env::home_dir() };
    Vec::from_iter(home.map(|home| home.join(KUBECONFIG_IN_HOME)))
}

/// Windows has three kinds of home. Like kubectl, this prefers one with a kubeconfig, and then one that exists.
fn kubectls_home_on_windows(variable: impl Fn(&str) -> Option<PathBuf>) -> Option<PathBuf> {
    let home = variable("HOME");
    let profile = variable("USERPROFILE");
    let on_drive = variable("HOMEDRIVE").zip(variable("HOMEPATH")).map(|(drive, path)| drive.join(path));
    let with_kubeconfig =
        [&home, &on_drive, &profile].into_iter().flatten().find(|home| home.join(KUBECONFIG_IN_HOME).exists());
    let in_order = || [&home, &profile, &on_drive].into_iter().flatten();
    with_kubeconfig.or_else(|| in_order().find(|home| home.is_dir())).or_else(|| in_order().next()).cloned()
}

/// Returns the folders that may hold sessions. A new session goes in the first.
pub(crate) fn session_folders() -> Vec<PathBuf> {
    let in_home = |path: &str| Some(std::env::home_dir()?.join(path).join(OUR_FOLDER));
    let folders = if cfg!(windows) {
        // The roaming folder would copy a session to other machines, and a refresh token may be used only once.
        vec![absolute_variable("LOCALAPPDATA").map(|base| base.join(OUR_FOLDER)), in_home(r"AppData\Local")]
    } else if cfg!(target_os = "macos") {
        vec![in_home("Library/Application Support")]
    } else {
        // An editor may have a variable that the shell lacks.
        vec![cache_folder(), in_home(".cache")]
    };
    folders.into_iter().flatten().map(|folder| folder.join("sessions")).collect()
}

pub fn cache_folder() -> Option<PathBuf> {
    xdg_folder("XDG_CACHE_HOME", ".cache")
}

pub fn state_folder() -> Option<PathBuf> {
    xdg_folder("XDG_STATE_HOME", ".local/state")
}

/// The XDG Base Directory Specification says to ignore a variable that holds a relative path.
fn xdg_folder(variable: &str, default_in_home: &str) -> Option<PathBuf> {
    let base = absolute_variable(variable).or_else(|| Some(std::env::home_dir()?.join(default_in_home)))?;
    Some(base.join(OUR_FOLDER))
}

fn absolute_variable(name: &str) -> Option<PathBuf> {
    variable_as_path(name).filter(|path| path.is_absolute())
}

fn variable_as_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn on_windows_the_home_with_a_kubeconfig_comes_before_one_that_only_exists() {
        let root = tempfile::tempdir().unwrap();
        let variable = |name: &str| Some(if name == "HOMEPATH" { "me".into() } else { root.path().join(name) });
        let home = || kubectls_home_on_windows(variable).unwrap();
        assert_eq!(home(), root.path().join("HOME"));
        for (created, chosen) in [
            ("HOMEDRIVE/me", "HOMEDRIVE/me"),
            ("USERPROFILE", "USERPROFILE"),
            ("HOME", "HOME"),
            ("USERPROFILE/.kube/config", "USERPROFILE"),
            ("HOMEDRIVE/me/.kube/config", "HOMEDRIVE/me"),
        ] {
            fs::create_dir_all(root.path().join(created)).unwrap();
            assert_eq!(home(), root.path().join(chosen), "{created}");
        }
        assert_eq!(kubectls_home_on_windows(|_| None), None);
    }
}
