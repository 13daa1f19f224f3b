//! A session is found, and a kubeconfig is used, however a person's machine is arranged.

use super::{Person, WHOAMI, fails_in_one_line};
use crate::harness::{PORTCULLIS, shared};
use std::fs;

/// Runs a command as someone who is not root.
const AS_OWNER: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";

#[test]
fn an_editor_with_other_variables_finds_the_session() {
    let person = Person::at(shared());
    let login = person.login_line("-u user88");
    person.with_password(&format!("XDG_CACHE_HOME=$HOME/shell {login}")).ok();
    for variables in ["", "XDG_CACHE_HOME=$HOME/editor", "HOME=$HOME/sandbox"] {
        assert_eq!(person.shell.run(&format!("{variables} {WHOAMI}")).ok(), "user88");
    }
    // A login from the editor's terminal replaces that session, and leaves no second one.
    person.with_password(&login).ok();
    assert_eq!(person.cache(), None);
    assert!(person.shell.run("portcullis logout").ok().starts_with("Logged user88 out"));

    // Release 0.1.0 recorded no folder.
    person.log_in("user88");
    person.shell.run("sed -i /--session-folder=/d kubeconfig").ok();
    assert_eq!(person.shell.run(&format!("XDG_CACHE_HOME=$HOME/editor {WHOAMI}")).ok(), "user88");
}

#[test]
fn kubectl_finds_the_program_after_krew_has_upgraded_it() {
    let person = Person::at(shared());
    let install = format!("rm portcullis && mkdir 1 && cp '{PORTCULLIS}' 1 && ln -s 1/portcullis kubectl-portcullis");
    person.shell.run(&install).ok();
    person.with_password(&format!("kubectl {}", person.login_line("-u user89"))).ok();
    person.shell.run("mv 1 2 && ln -sf 2/portcullis kubectl-portcullis").ok();
    assert_eq!(person.whoami(), "user89");
    person.shell.run("kubectl portcullis logout").ok();
    fails_in_one_line(person.credential(), "log in again: kubectl portcullis login https://");
}

#[test]
#[ignore = "needs root"]
fn what_root_writes_in_a_persons_home_stays_theirs() {
    let person = Person::at(shared());
    person.shell.run(&format!("rm portcullis && cp '{PORTCULLIS}' . && chown -R 65534:65534 .")).ok();
    let owned_by_root = || person.shell.run("find . -user root");
    person.log_in("user90");
    assert_eq!(owned_by_root().ok(), "");

    // sudo may keep the home folder, or set root's.
    for variables in ["", "HOME=/nonexistent"] {
        let old = person.token();
        super::renewal::age(&person, &["renewAt"]);
        person.shell.run(&format!("{variables} portcullis whoami")).ok();
        assert_ne!(person.token(), old);
        assert_eq!(owned_by_root().ok(), "");
        assert!(person.shell.run(&format!("{AS_OWNER} portcullis whoami")).ok().contains("user90"));
    }

    // The kubeconfig is a link to a file that the person may write, but neither replace nor own.
    for mode in ["755", "777"] {
        let place = format!("mkdir -m {mode} {mode} && install -m 666 kubeconfig {mode} && ln -sf {mode}/kubeconfig .");
        person.shell.run(&format!("{place} && kubectl config unset current-context")).ok();
        person.with_password(&format!("{AS_OWNER} portcullis login {} -u user90", shared().text("server"))).ok();
        assert_eq!(person.shell.run(&format!("stat -c %U {mode}/kubeconfig")).ok(), "root");
        assert_eq!(person.whoami(), "user90");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_kubeconfig_may_be_a_mount_point() {
    let person = Person::at(shared());
    let login = person.login_line("-u user91");
    let mounted = format!("unshare --map-root-user --mount sh -c 'mount --bind outside kubeconfig && {login}'");
    person.with_password(&format!("touch outside kubeconfig && {mounted}")).ok();
    assert_eq!(person.shell.run(&format!("KUBECONFIG=outside {WHOAMI}")).ok(), "user91");
}

#[test]
fn an_admin_command_reads_what_kubectl_reads() {
    let person = Person::at(shared());
    let admin = shared().admin_shell().run("kubectl config view --raw --flatten").ok();
    let home = person.shell.home.path();
    fs::write(home.join("first"), "current-context: ''\nusers:\n- name: unused\n  user: {exec: null}\n").unwrap();
    for text in [
        format!("kind: Config\nusers: []\n{admin}\n"),
        format!("{admin}\n---\ncurrent-context: unread\nusers: 1\n"),
        admin.replace("  user:\n", "  user:\n    tokenFile: ''\n    client-key: ''\n    username: ''\n    as: ''\n"),
        admin.replace("contexts:\n", "contexts:\n- context: {namespace: a}\n  name: unfinished\n"),
        admin.replace("-data: LS0t", "-data: |\n      LS0t\n      "),
    ] {
        assert_ne!(text, admin);
        fs::write(home.join("second"), text).unwrap();
        for command in ["kubectl get namespace default", "portcullis group list"] {
            person.shell.run(&format!("KUBECONFIG=first:missing:second {command}")).ok();
        }
    }
    fs::write(home.join("second"), admin.replace("  user:\n", "  user:\n    as-groups: hunter2\n")).unwrap();
    let refused = person.shell.run("portcullis group list --kubeconfig second").fails_with("has the wrong type");
    assert!(!refused.stderr.contains("hunter2"));
}
