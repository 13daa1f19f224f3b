//! Works out the cluster, user and context of a login. Ours are known by what they hold, never by their names.

use super::file::File;
use super::splice::Edit;
use super::{CLUSTERS, CONTEXTS, CURRENT, Entry, Kubeconfig, USERS};
use crate::credential::API_VERSION;
use crate::options::CredentialOptions;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const AUTHORITY_DATA: &str = "certificate-authority-data";
/// The extension that marks a cluster as ours, and remembers what verifies its issuer.
pub(super) const MARKER: &str = "portcullis.dev/login";
const INSTALL_HINT: &str = "portcullis has moved or is gone. Run `portcullis login` again to mend this kubeconfig.";

pub(crate) struct Login<'a> {
    pub key: &'a CredentialOptions,
    pub program: &'a str,
    pub server_authority: Option<&'a str>,
    pub issuer_authority: Option<&'a str>,
}

fn extensions(cluster: Entry<'_>) -> impl Iterator<Item = &Value> {
    cluster.value.pointer("/cluster/extensions").and_then(Value::as_array).into_iter().flatten()
}

pub(super) fn marker(cluster: Entry<'_>) -> Option<&Value> {
    extensions(cluster).find(|extension| extension["name"] == MARKER)?.get("extension")
}

pub(super) fn session_in(user: Entry<'_>) -> Option<CredentialOptions> {
    CredentialOptions::from_arguments(&Vec::deserialize(user.value.pointer("/user/exec/args")?).ok()?)
}

struct Plan<'a> {
    kubeconfig: &'a Kubeconfig,
    home: &'a File,
    edits: Vec<(&'a File, Edit)>,
}

impl<'a> Plan<'a> {
    /// Merges `fields` into our entry, so that what its owner has added stays, or makes one. Returns its name.
    fn put(&mut self, list: &'static str, ours: Option<Entry<'a>>, name: &str, fields: &Value) -> String {
        let mut value = ours.map_or_else(|| json!({"name": self.free_name(list, name)}), |entry| entry.value.clone());
        json_patch::merge(&mut value, fields);
        let name = crate::json::text(&value, "/name").to_owned();
        match ours {
            Some(entry) if *entry.value == value => {}
            Some(entry) => self.edits.push((entry.file, Edit::Replace { list, position: entry.position, value })),
            None => self.edits.push((self.home, Edit::Append { list, value })),
        }
        name
    }

    fn free_name(&self, list: &'static str, wanted: &str) -> String {
        let mut names = [wanted.to_owned()].into_iter().chain((2..).map(|number| format!("{wanted}-{number}")));
        names.find(|name| self.kubeconfig.named(list, name).is_none()).unwrap_or_default()
    }
}

/// The name of the context, and each edit with its file.
pub(super) fn plan<'a>(kubeconfig: &'a Kubeconfig, login: &Login<'_>) -> Result<(String, Vec<(&'a File, Edit)>)> {
    let (key, mut plan) = (login.key, Plan { kubeconfig, home: kubeconfig.home()?, edits: Vec::new() });
    let host = key.server.trim_start_matches("https://");
    let name = format!("{}@{host}", key.user);

    let ours = kubeconfig
        .entries(CLUSTERS)
        .find(|&entry| entry.text("/cluster/server") == key.server && marker(entry).is_some());
    let mut about_issuer = json!({"issuer": key.issuer});
    json_patch::merge(
        &mut about_issuer,
        &json!({AUTHORITY_DATA: login.issuer_authority.map(|pem| STANDARD.encode(pem))}),
    );
    let others = ours.into_iter().flat_map(extensions).filter(|extension| extension["name"] != MARKER).cloned();
    let cluster = json!({"cluster": {
        "server": key.server,
        AUTHORITY_DATA: login.server_authority.map(|pem| STANDARD.encode(pem)),
        "certificate-authority": null,
        "insecure-skip-tls-verify": null,
        "extensions": others.chain([json!({"name": MARKER, "extension": about_issuer})]).collect::<Vec<_>>(),
    }});
    let cluster = plan.put(CLUSTERS, ours, host, &cluster);

    let is_ours = |held: CredentialOptions| held.server == key.server && held.user == key.user;
    let ours = kubeconfig.entries(USERS).find(|&entry| session_in(entry).is_some_and(is_ours));
    let user = json!({"user": {"exec": {
        "apiVersion": API_VERSION,
        "command": login.program,
        "args": key.arguments(),
        "interactiveMode": "IfAvailable",
        "installHint": INSTALL_HINT,
    }}});
    let user = plan.put(USERS, ours, &name, &user);

    // People copy a context for each namespace, and one who logs in again stays where they were.
    let fitting = kubeconfig.entries(CONTEXTS);
    let fitting =
        fitting.filter(|entry| entry.text("/context/cluster") == cluster && entry.text("/context/user") == user);
    let ours = fitting.min_by_key(|entry| Some(entry.text("/name")) != kubeconfig.current());
    let context = plan.put(CONTEXTS, ours, &name, &json!({"context": {"cluster": cluster, "user": user}}));
    if kubeconfig.current() != Some(&context) {
        plan.edits.push((plan.home, Edit::Set { key: CURRENT, value: context.as_str().into() }));
    }
    Ok((context, plan.edits))
}
