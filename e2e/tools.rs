//! Getting the control plane's programs on a machine that has none. The makers' sites are a local file server here.

use crate::harness::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use portcullis_pki::token::sha256_hex;
use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const NOBODY: u32 = 65534;

fn archive(path: &str, content: &[u8]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    let mut header = tar::Header::new_gnu();
    header.set_size(content.len() as u64);
    builder.append_data(&mut header, path, content).unwrap();
    builder.into_inner().unwrap().finish().unwrap()
}

/// Files by name, laid out as each maker publishes them.
fn releases(program: impl Fn(&str) -> Vec<u8>) -> HashMap<String, Vec<u8>> {
    let arch = if std::env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" };
    let mut files = HashMap::new();
    for name in ["kube-apiserver", "kubectl"] {
        files.insert(format!("{name}.sha256"), sha256_hex(&program(name)).into_bytes());
        files.insert(name.to_owned(), program(name));
    }
    for (name, listing, content) in [
        (format!("etcd-v3.6.5-linux-{arch}.tar.gz"), "SHA256SUMS", archive("etcd-v3.6.5/etcd", &program("etcd"))),
        (format!("openshift-client-linux-{arch}-rhel8-4.20.2.tar.gz"), "sha256sum.txt", archive("oc", &program("oc"))),
    ] {
        files.insert(
            listing.to_owned(),
            format!("{}  another.zip\n{}  {name}\n", "0".repeat(64), sha256_hex(&content)).into_bytes(),
        );
        files.insert(name, content);
    }
    files
}

/// Serves each file once at most, and ends when all are gone or one is asked for again.
fn serve(mut files: HashMap<String, Vec<u8>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        while !files.is_empty() {
            let (mut stream, _) = listener.accept().unwrap();
            let head: Vec<String> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let Some(body) = files.remove(head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap()) else {
                return;
            };
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

/// A home folder whose PATH holds only a conda client that fails, and a kube-apiserver that is too old.
fn bare_machine() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::set_permissions(home.path(), Permissions::from_mode(0o777)).unwrap();
    // Written by a child, so that no other test's fork can hold these programs open for writing.
    let setup = r#"cp "$0" portcullis; printf '#!/bin/sh\necho "$@" > "$HOME/asked"; exit 1\n' > micromamba
        printf '#!/bin/sh\necho Kubernetes v1.29.0\n' > kube-apiserver; chmod 755 portcullis micromamba kube-apiserver"#;
    run(Command::new("/bin/sh").args(["-ec", setup, PORTCULLIS]).current_dir(home.path()), "").ok();
    home
}

/// Returns `portcullis up`, to be run outside the checkout and by someone who is not root.
fn up(home: &Path, mirror: &str) -> Command {
    let mut command = Command::new(home.join("portcullis"));
    command.args(["local", "exec", "--"]).arg(home.join("portcullis")).args(["up", "--dir"]).arg(home).current_dir("/");
    command.env_clear().env("HOME", home).env("PATH", home).env("PORTCULLIS_MIRROR", mirror);
    if rustix::process::getuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[test]
fn when_conda_fails_the_makers_releases_are_downloaded_and_run_without_root() {
    let bin = Path::new(shared().text("binDir"));
    let (home, mirror) = (bare_machine(), serve(releases(|name| fs::read(bin.join(name)).unwrap())));
    let cluster = Cluster::launch(&mut up(home.path(), &mirror), home.path());
    assert!(
        cluster
            .read("asked")
            .contains("--channel conda-forge etcd kubernetes-server=1.34 kubernetes-client=1.34 openshift-cli")
    );
    assert!(cluster.read("stderr").contains("Downloading dl.k8s.io/"));
    cluster.oc_login(&cluster.shell(), &format!("-u kubeadmin -p {}", cluster.read("kubeadmin-password"))).ok();
}

#[test]
fn a_download_that_does_not_match_its_checksum_is_never_kept() {
    for (file, content, text) in [
        ("kubectl", "tampered", "kubectl does not match its published checksum"),
        ("sha256sum.txt", "<html>a captive portal</html>", "has no checksum for openshift-client"),
    ] {
        let mut files = releases(|name| name.into());
        files.insert(file.to_owned(), content.into());
        let home = bare_machine();
        run(&mut up(home.path(), &serve(files)), "").fails_with(text).fails_with("on PATH, or install micromamba");
        let kept: Vec<_> = fs::read_dir(home.path().join(".cache/portcullis"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert_eq!(kept, ["lock"]);
    }
}
