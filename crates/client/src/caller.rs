//! The process that runs `credential`. kubectl tells a plugin neither which kubeconfig it read, nor that it asks again.

use std::ffi::OsString;
use std::path::PathBuf;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub(crate) struct Caller {
    pub id: u32,
    name: String,
    arguments: Vec<OsString>,
}

impl Caller {
    /// Returns `None` if the system does not say.
    pub fn find() -> Option<Self> {
        let mut system = System::new().ok()?;
        let own = Pid::from_u32(std::process::id());
        let basics = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, basics);
        let id = system.process(own)?.parent()?;
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, basics.with_cmd(UpdateKind::Always));
        let parent = system.process(id)?;
        let name = parent.name().to_string_lossy().to_lowercase();
        Some(Self { id: id.as_u32(), name, arguments: parent.cmd().to_vec() })
    }

    /// Returns the caller's name if it is kubectl or `oc`.
    pub fn kubectl_name(&self) -> Option<&str> {
        // Some installations start as `kubectl`, and then execute a kubectl that has its version in its name.
        let is_kubectl = self.name.starts_with("kubectl") || self.name.trim_end_matches(".exe") == "oc";
        is_kubectl.then_some(&self.name)
    }

    /// Returns the value of the caller's `--kubeconfig`.
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        let mut words = self.arguments.iter().take_while(|word| *word != "--");
        let rest = words.find_map(|word| word.to_str()?.strip_prefix("--kubeconfig"))?;
        Some(if rest.is_empty() { words.next()?.into() } else { rest.strip_prefix('=')?.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(line: &str) -> Caller {
        let name = line.split(' ').next().unwrap().to_owned();
        Caller { id: 1, name, arguments: line.split(' ').map(OsString::from).collect() }
    }

    #[test]
    fn the_callers_kubeconfig_is_found_in_either_form_of_the_flag() {
        for (line, path) in [
            ("kubectl get pods --kubeconfig a=b", Some("a=b")),
            ("oc --kubeconfig=/a get pods", Some("/a")),
            ("kubectl exec pod -- kubectl --kubeconfig=/inside", None),
            ("kubectl --kubeconfig", None),
        ] {
            assert_eq!(caller(line).kubeconfig(), path.map(PathBuf::from), "{line}");
        }
    }

    #[test]
    fn kubectl_is_known_by_its_name_on_every_system() {
        for (name, is_kubectl) in [("kubectl.exe", true), ("kubectl1.34", true), ("oc.exe", true), ("ocaml", false)] {
            assert_eq!(caller(name).kubectl_name().is_some(), is_kubectl, "{name}");
        }
    }
}
