//! Dumps are read from every kind of archive, and input that is of no use gets a clear error.

use super::*;
use crate::read_path;
use flate2::Compression;
use flate2::write::GzEncoder;
use std::io::Write;

pub(super) const OPERATORS: &str =
    "must-gather.local.1/image/cluster-scoped-resources/config.openshift.io/clusteroperators.yaml";
const LOG: &str = "must-gather.local.1/image/namespaces/openshift-authentication/pods/p/c/c/logs/current.log.gz";

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn dump() -> Vec<(&'static str, Vec<u8>)> {
    let log = "2031-05-06T09:59:00Z a line that says nothing at all\n".repeat(30_000)
        + "2031-05-06T10:00:00Z error binding to cn=a for search phase: LDAP Result Code 49\n";
    vec![
        ("must-gather.local.1/a-note.txt", NO_CERTS.into()),
        (OPERATORS, cluster_operator("authentication", DOWN, NO_DNS).into()),
        ("must-gather.local.1/image/cluster-scoped-resources/core/nodes/broken.yaml", vec![0; 600]),
        ("must-gather.local.1/image/namespaces/team-a/pods/p/c/c/logs/current.log", "etcdserver: no leader".into()),
        ("must-gather.local.1/image/cluster-scoped-resources/core/nodes/garbage.yaml", "}{ garbage".into()),
        (LOG, gzip(log.as_bytes())),
    ]
}

pub(super) fn tar(files: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, name, bytes.as_slice()).unwrap();
    }
    builder.into_inner().unwrap()
}

#[test]
fn a_dump_reads_the_same_in_every_archive_format() {
    let folder = tempfile::tempdir().unwrap();
    let files = dump();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in &files {
        let path = folder.path().join("unpacked").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    std::os::unix::fs::symlink(folder.path(), folder.path().join("unpacked/loop")).unwrap();
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&tar(&files)).unwrap();
    let archives = [
        ("tar", tar(&files)),
        ("gz", gzip(&tar(&files))),
        ("xz", xz.finish().unwrap()),
        ("zip", zip.finish().unwrap().into_inner()),
    ];
    for (name, bytes) in archives {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }

    for name in ["unpacked", "tar", "gz", "xz", "zip"] {
        let mut evidence = Evidence::default();
        read_path(&folder.path().join(name), &mut evidence, &drop).unwrap();
        let found = evidence.diagnose();
        assert_eq!(conclusion(&found), "ingress-dns identity-provider-config", "{name}");
        assert!(found.causes[0].evidence[0].source.ends_with(&format!("{OPERATORS}:8")), "{found:#?}");
        assert!(found.causes[1].evidence[0].source.ends_with(&format!("{LOG}:30001")), "{found:#?}");
        assert!(
            found.warnings.len() == 3
                && ["broken.yaml could not be read", "neither YAML nor JSON", "a-note.txt, do not count"]
                    .iter()
                    .all(|words| found.to_text().contains(words)),
            "{found:#?}"
        );
    }
}

#[test]
fn an_insights_archive_and_an_archive_of_pastes_are_read() {
    let pod = serde_json::json!({"metadata": {"name": "oauth-openshift-1", "namespace": "openshift-authentication"},
        "status": {"phase": "Running", "containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}});
    for text in [pod.to_string(), format!("{pod:#}")] {
        assert_eq!(
            conclusion_from(tar(&[("config/pod/openshift-authentication/oauth-openshift-1.json", text.into())])),
            "oauth-pods-down"
        );
    }
    assert_eq!(conclusion_from(tar(&[("notes/a.txt", NO_CERTS.into())])), "router-certs-missing");
}

#[test]
fn what_was_read_before_an_archive_broke_off_still_counts() {
    let whole = tar(&dump());
    let found = report(&whole[..whole.len() - 2000]);
    assert!(
        conclusion(&found) == "ingress-dns" && found.warnings.iter().any(|warning| warning.text.contains("cut short")),
        "{found:#?}"
    );
}

#[test]
fn a_log_whose_compression_broke_off_still_counts() {
    let mut files = dump();
    let (_, log) = files.last_mut().unwrap();
    log.truncate(log.len() - 4);
    assert_eq!(conclusion_from(tar(&files)), "ingress-dns identity-provider-config");
}

#[test]
fn the_end_of_a_long_log_is_read_in_utf_16() {
    let log = "2031-05-06T09:59:00Z a line that says nothing at all\r\n".repeat(12_000)
        + "2031-05-06T10:00:00Z error binding to cn=a for search phase: LDAP Result Code 49\r\n";
    let found = report(tar(&[(LOG.trim_end_matches(".gz"), utf_16(&log))]));
    assert_eq!(conclusion(&found), "identity-provider-config");
    assert!(found.causes[0].evidence[0].source.ends_with(":12001"), "{found:#?}");
}

#[test]
fn useless_input_gets_a_clear_error() {
    let indented: String = (0..300).map(|depth| format!("{}status:\n", " ".repeat(depth))).collect();
    for (input, error) in [
        (Vec::new(), "it is empty"),
        (b" \n\r\n".to_vec(), "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0".to_vec(), "neither text nor"),
        (gzip(&tar(&dump()))[..20].to_vec(), "incomplete"),
        (tar(&[("namespaces/team-a/core/pods.yaml", b"a: b".to_vec())]), "nothing that concerns login"),
        (tar(&[(&"n".repeat(100_000), NO_DNS.into())]), "header is too large"),
        (b"PK\x03\x04".to_vec(), "only from a file"),
        ("[".repeat(100_000).into(), "nested more than 127"),
        (indented.into(), "nested more than 128"),
        ((0..50).fold(b"text".to_vec(), |inner, _| gzip(&inner)), "nested more than 5"),
    ] {
        let outcome = read_stream("paste", input.as_slice(), &mut Evidence::default(), &drop).unwrap_err().to_string();
        assert!(outcome.contains(error), "wanted {error:?}, got {outcome:?}");
    }
}
