//! Checks that the crates depend on each other only as CONTRIBUTING.md says.

use crate::command::{cargo, root};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;

/// A crate may import only from earlier rows.
const LAYERS: &[&[&str]] = &[
    &["api", "clock", "template", "fuzz"],
    &["pki", "health"],
    &["store", "providers"],
    &["identity"],
    &["replica"],
    &["issuer", "apiserver", "gateway"],
    &["server", "operator", "doctor", "client"],
    &["hosted"],
    &["admin"],
    &["local"],
    &["portcullis"],
];

/// Each crate, with the packages that it must not depend on, even through others.
const FORBIDDEN: &[(&str, &[&str])] = &[
    ("identity", &["http", "hyper", "reqwest", "axum", "kube", "k8s-openapi"]),
    ("health", &["tokio"]),
    ("client", &["kube"]),
];

pub fn check() -> Result<()> {
    for entry in std::fs::read_dir(root().join("crates"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let own_layer = layer_of(&name)?;
        let dependencies = dependencies_of(&name)?;
        for ours in dependencies.iter().filter_map(|package| package.strip_prefix("portcullis-")) {
            ensure!(layer_of(ours)? < own_layer, "crate {name} must not depend on {ours}");
        }
        for (_, packages) in FORBIDDEN.iter().filter(|(owner, _)| *owner == name) {
            for package in *packages {
                ensure!(!dependencies.contains(*package), "crate {name} must not depend on {package}");
            }
        }
    }
    Ok(())
}

fn layer_of(name: &str) -> Result<usize> {
    let layer = LAYERS.iter().position(|layer| layer.contains(&name));
    layer.with_context(|| format!("crate {name} has no layer in {}", file!()))
}

/// Every package that the crate is built from, without those that only its tests need.
fn dependencies_of(name: &str) -> Result<BTreeSet<String>> {
    let mut command = cargo();
    command.current_dir(root().join("crates").join(name));
    let output = command.args(["tree", "--locked", "--edges=normal", "--prefix=none"]).output()?;
    ensure!(output.status.success(), "cargo tree failed: {}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout)?;
    // The first line is the crate itself.
    Ok(tree.lines().skip(1).filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}
