//! The krew manifest and the Homebrew formula of a release, from the checksums of its archives.

use crate::archive;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "Cluster login for Kubernetes and OpenShift";

/// Each system and architecture as Rust names it, and then as krew does.
const PLATFORMS: [[&str; 4]; 5] = [
    ["linux", "x86_64", "linux", "amd64"],
    ["linux", "aarch64", "linux", "arm64"],
    ["macos", "x86_64", "darwin", "amd64"],
    ["macos", "aarch64", "darwin", "arm64"],
    ["windows", "x86_64", "windows", "amd64"],
];

/// `repository` is the URL of the repository on GitHub. Nothing is written unless every platform has a checksum.
pub fn write(dist: &Path, repository: &str) -> Result<()> {
    // The URL goes into YAML and Ruby as it is.
    let is_plain = repository.chars().all(|character| character.is_ascii_alphanumeric() || ":/._-".contains(character));
    ensure!(is_plain && repository.starts_with("https://"), "{repository:?} is not a repository's https URL");
    let release = Release { dist, repository };
    let krew = release.krew()?;
    let homebrew = release.homebrew()?;
    fs::write(dist.join("portcullis.yaml"), krew)?;
    Ok(fs::write(dist.join("portcullis.rb"), homebrew)?)
}

struct Release<'a> {
    dist: &'a Path,
    repository: &'a str,
}

impl Release<'_> {
    /// Returns an archive's URL and its SHA-256.
    fn download(&self, system: &str, architecture: &str) -> Result<(String, String)> {
        let file = format!("{}.tar.gz", archive::name(system, architecture));
        let path = self.dist.join(format!("{file}.sha256"));
        let line = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (checksum, checked) = line.trim_end().split_once(' ').unwrap_or_default();
        let is_checksum = checksum.len() == 64 && checksum.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_checksum && checked.trim_start_matches([' ', '*']) == file, "{file} has no valid checksum");
        Ok((format!("{}/releases/download/v{VERSION}/{file}", self.repository), checksum.to_owned()))
    }

    fn krew(&self) -> Result<String> {
        let mut manifest = format!(
            "apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: portcullis
spec:
  version: v{VERSION}
  homepage: {}
  shortDescription: {SUMMARY}
  description: Logs you in to a cluster that runs Portcullis, and manages its people and their access.
  platforms:
",
            self.repository
        );
        for [system, architecture, krew_system, krew_architecture] in PLATFORMS {
            let (url, checksum) = self.download(system, architecture)?;
            let folder = archive::name(system, architecture);
            let binary = if system == "windows" { "portcullis.exe" } else { "portcullis" };
            manifest += &format!(
                "  - selector:
      matchLabels: {{os: {krew_system}, arch: {krew_architecture}}}
    uri: {url}
    sha256: \"{checksum}\"
    files:
    - {{from: {folder}/{binary}, to: .}}
    - {{from: {folder}/LICENSE, to: .}}
    bin: {binary}
"
            );
        }
        Ok(manifest)
    }

    fn homebrew(&self) -> Result<String> {
        let mut downloads = String::new();
        for system in ["macos", "linux"] {
            downloads += &format!("  on_{system} do\n");
            for (architecture, block) in [("aarch64", "on_arm"), ("x86_64", "on_intel")] {
                let (url, checksum) = self.download(system, architecture)?;
                downloads += &format!("    {block} do\n      url \"{url}\"\n      sha256 \"{checksum}\"\n    end\n");
            }
            downloads += "  end\n\n";
        }
        Ok(format!(
            r##"class Portcullis < Formula
  desc "{SUMMARY}"
  homepage "{}"
  version "{VERSION}"
  license "{}"

{downloads}  def install
    bin.install "portcullis"
    bash_completion.install "completions/portcullis.bash" => "portcullis"
    zsh_completion.install "completions/_portcullis"
    fish_completion.install "completions/portcullis.fish"
  end

  test do
    assert_match version.to_s, shell_output("#{{bin}}/portcullis --version")
  end
end
"##,
            self.repository,
            env!("CARGO_PKG_LICENSE")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    const REPOSITORY: &str = "https://git.example/team/portcullis";

    /// Each archive's checksum is one digit, repeated.
    fn dist() -> tempfile::TempDir {
        let dist = tempfile::tempdir().unwrap();
        for (digit, [system, architecture, ..]) in PLATFORMS.into_iter().enumerate() {
            let file = format!("{}.tar.gz", archive::name(system, architecture));
            let mode = if system == "windows" { '*' } else { ' ' };
            let line = format!("{} {mode}{file}\n", digit.to_string().repeat(64));
            fs::write(dist.path().join(format!("{file}.sha256")), line).unwrap();
        }
        dist
    }

    #[test]
    fn each_platform_gets_its_own_archive_and_checksum() {
        let dist = dist();
        write(dist.path(), REPOSITORY).unwrap();
        let read = |name| fs::read_to_string(dist.path().join(name)).unwrap();
        let downloads = format!("{REPOSITORY}/releases/download/v{VERSION}");

        let krew: Value = serde_saphyr::from_str(&read("portcullis.yaml")).unwrap();
        let folder = format!("portcullis-{VERSION}-x86_64-windows");
        let files = ["portcullis.exe", "LICENSE"].map(|file| json!({"from": format!("{folder}/{file}"), "to": "."}));
        let windows = json!({
            "selector": {"matchLabels": {"os": "windows", "arch": "amd64"}},
            "uri": format!("{downloads}/{folder}.tar.gz"),
            "sha256": "4".repeat(64),
            "files": files,
            "bin": "portcullis.exe",
        });
        assert_eq!(krew["spec"]["platforms"][4], windows);

        let url = format!("{downloads}/portcullis-{VERSION}-aarch64-macos.tar.gz");
        let arm_mac = format!("on_macos do on_arm do url \"{url}\" sha256 \"{}\" end", "3".repeat(64));
        let formula = Vec::from_iter(read("portcullis.rb").split_whitespace()).join(" ");
        assert!(formula.contains(&arm_mac) && formula.matches("sha256").count() == 4, "{formula}");
    }

    #[test]
    fn nothing_is_written_for_a_bad_url_or_a_missing_checksum() {
        let dist = dist();
        for url in ["http://git.example/a", "https://git.example/#{exit}"] {
            assert!(write(dist.path(), url).unwrap_err().to_string().contains("not a repository's https URL"));
        }
        let file = format!("{}.tar.gz", archive::name("macos", "x86_64"));
        let checksum = dist.path().join(format!("{file}.sha256"));
        for line in [String::new(), format!("12  {file}"), format!("{}  other.tar.gz", "0".repeat(64))] {
            fs::write(&checksum, line).unwrap();
            assert!(write(dist.path(), REPOSITORY).unwrap_err().to_string().contains("has no valid checksum"));
        }
        fs::remove_file(checksum).unwrap();
        assert!(write(dist.path(), REPOSITORY).unwrap_err().to_string().contains("cannot read"));
        assert_eq!(fs::read_dir(dist.path()).unwrap().count(), PLATFORMS.len() - 1);
    }
}
