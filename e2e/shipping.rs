//! The Helm chart, the shell completions and the release workflow.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

fn helm(values: &str) -> Outcome {
    let mut command = Command::new("helm");
    run(command.args(["template", "--include-crds", "--set", values]).arg(in_repository("deploy/chart")), "")
}

/// Returns the objects sorted, and without the label and the annotation by which Helm's differ from those of `install`.
fn comparable(yaml: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    for object in objects.iter_mut().filter(|object| object["kind"] != "CustomResourceDefinition") {
        let marks =
            json!({"labels": {"app.kubernetes.io/managed-by": null}, "annotations": {"helm.sh/resource-policy": null}});
        json_patch::merge(&mut object["metadata"], &marks);
    }
    objects.sort_by_key(|it| json!([it["kind"], it["metadata"]["namespace"], it["metadata"]["name"]]).to_string());
    objects
}

/// The chart's files that come from the types, in a scratch folder.
fn write_generated_files(objects: &[Value]) -> PathBuf {
    let folder = scratch("chart");
    let write = |path: &str, content: &Value| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, serde_saphyr::to_string(content).unwrap()).unwrap();
    };
    let of_kind = |kind| objects.iter().filter(move |object| object["kind"].as_str().unwrap().starts_with(kind));
    for definition in of_kind("CustomResourceDefinition") {
        let name = definition["metadata"]["name"].as_str().unwrap();
        let chart = if name.ends_with(".openshift.io") { "charts/openshift-config" } else { "." };
        write(&format!("{chart}/crds/{name}.yaml"), definition);
    }
    let policies: Vec<_> = of_kind("ValidatingAdmissionPolicy").collect();
    write("files/policies.yaml", &json!({"apiVersion": "v1", "kind": "List", "items": policies}));
    folder
}

#[test]
fn the_chart_renders_what_install_applies() {
    for (flags, values) in [
        ("--attach=impersonate --openshift-config", "spec.attachment=impersonate,openshiftConfig=true"),
        (
            "--attach=webhook --replicas=1 --expose=node-port --issuer=https://a.example:30443 --gateway=https://a.example:30444",
            "spec.attachment=webhook,spec.deployment.replicas=1,spec.deployment.exposure=NodePort,\
             spec.issuer=https://a.example:30443,spec.gateway=https://a.example:30444",
        ),
    ] {
        let mut install = Command::new(PORTCULLIS);
        let applied =
            comparable(&run(install.args(["install", "--dry-run", "--image=i:1"]).args(flags.split(' ')), "").ok());
        let fresh = write_generated_files(&applied);
        let rendered = comparable(&helm(&format!("spec.deployment.image=i:1,{values}")).ok());
        let advice = format!("if a type has changed, run: cp -r {}/. deploy/chart", fresh.display());
        assert_eq!(rendered.len(), applied.len(), "{advice}");
        rendered.iter().zip(&applied).for_each(|(rendered, applied)| assert_eq!(rendered, applied, "{advice}"));
    }
    helm("spec.attachment=webhook").fails_with("spec.deployment.image is required");
    helm("spec.deployment.image=i:1,spec.attachment=openshift").fails_with("portcullis install does the rest");
    for misspelt in ["spec.providers.byName.corp.ldapGroups.filtre", "spec.apiServers[0].ulr", "spec.isuer", "sepc"] {
        let named = misspelt.replace("[0]", ".0");
        helm(&format!("spec.deployment.image=i:1,{misspelt}=a")).fails_with(&format!(": {named}"));
    }
    let chart = fs::read_to_string(in_repository("deploy/chart/Chart.yaml")).unwrap();
    assert!(chart.contains(&format!("appVersion: {}\n", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completion bash); COMP_WORDS=(portcullis {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _portcullis portcullis "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        run(Command::new("bash").args(["-c", &script, PORTCULLIS]), "").ok()
    };
    assert_eq!(
        [complete("doc"), complete("up --att"), complete("up --attach imp")],
        ["doctor", "--attach", "impersonate"]
    );
    run(Command::new(PORTCULLIS).args(["completion", "sh"]), "").fails_with("bash, elvish, fish");
}

#[test]
fn the_release_workflow_is_valid_and_only_its_last_jobs_may_write() {
    let workflow = in_repository(".github/workflows/release.yaml");
    run(Command::new("actionlint").arg(&workflow), "").ok();
    let scripts = [".github/release.sh", ".github/try-binary.sh", "deploy/image.sh", "xtask/empty-archiver.sh"];
    run(Command::new("shellcheck").args(scripts.map(in_repository)), "").ok();

    let workflow: Value = serde_saphyr::from_str(&fs::read_to_string(workflow).unwrap()).unwrap();
    let jobs = workflow["jobs"].as_object().unwrap();
    let permissions = Value::from_iter(jobs.iter().map(|(name, job)| (name, job["permissions"].clone())));
    let expected = json!({
        "archive": {"contents": "read"},
        "laptop": {"contents": "read"},
        "manifests": {"contents": "read"},
        "image": {"contents": "read"},
        "push": {"contents": "read", "packages": "write"},
        "release": {"contents": "write"},
    });
    assert_eq!(permissions, expected);
    for action in
        jobs.values().flat_map(|job| job["steps"].as_array().unwrap()).filter_map(|step| step["uses"].as_str())
    {
        assert_eq!(action.split_once('@').unwrap().1.len(), 40, "{action} is not pinned to a commit");
    }
    for job in ["archive", "manifests"] {
        let image = jobs[job]["container"].as_str().unwrap();
        assert!(image.starts_with(&format!("rust:{}-", env!("CARGO_PKG_RUST_VERSION"))), "{image}");
    }
    assert_eq!(jobs["laptop"]["env"]["RUSTUP_TOOLCHAIN"], env!("CARGO_PKG_RUST_VERSION"));
}
