//! The desktop in front of the person, and its browser.

use std::path::Path;
use std::process::{Command, Stdio};

fn is_set(variable: &&str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}

/// Over SSH, a browser or a keychain's question would appear on a screen that the person cannot see.
pub(crate) fn is_remote() -> bool {
    ["SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"].iter().any(is_set)
}

/// Returns whether a browser that is started here would appear in front of the person.
pub(crate) fn has_browser() -> bool {
    let always_has_desktop = cfg!(any(target_os = "macos", windows));
    !is_remote() && (always_has_desktop || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().any(is_set))
}

/// Tries each command in `$BROWSER`, in which `%s` may stand for the URL, and then the system's own way. No shell is
/// involved. A failure is ignored, because the person has been shown the URL.
pub(crate) fn open_browser(url: &str) {
    let browsers = std::env::var_os("BROWSER").unwrap_or_default();
    if !std::env::split_paths(&browsers).any(|browser| start(&browser.to_string_lossy(), url)) {
        open_default_browser(url);
    }
}

#[cfg(unix)]
fn open_default_browser(url: &str) {
    start(if cfg!(target_os = "macos") { "/usr/bin/open" } else { "xdg-open" }, url);
}

#[cfg(windows)]
fn open_default_browser(url: &str) {
    opener::open(url).ok();
}

fn start(browser: &str, url: &str) -> bool {
    // A path may contain spaces.
    let words: Vec<&str> =
        if Path::new(browser).is_file() { vec![browser] } else { browser.split_whitespace().collect() };
    let Some((program, arguments)) = words.split_first() else { return false };
    let mut command = Command::new(program);
    command.args(arguments.iter().map(|argument| argument.replace("%s", url)));
    if !browser.contains("%s") {
        command.arg(url);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
}
