//! Writes the cluster, the user and the context of a login.

use super::document::{CLUSTERS, CONTEXTS, CURRENT_CONTEXT, USERS};
use super::entry::{AUTHORITY_DATA, Entry, LOGIN_EXTENSION};
use super::file::File;
use super::merged::{Edits, Kubeconfig};
use super::splice::Edit;
use crate::session_key::SessionKey;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub(crate) const EXEC_API_VERSION: &str = "client.authentication.k8s.io/v1";
const INSTALL_HINT: &str = "portcullis has moved or is gone. Run `portcullis login` again to mend this kubeconfig.";

pub(crate) struct Login<'a> {
    pub key: &'a SessionKey,
    /// The path of this program.
    pub program: &'a str,
    pub server_authority: Option<&'a str>,
    pub issuer_authority: Option<&'a str>,
}

impl Login<'_> {
    fn cluster_name(&self) -> &str {
        self.key.member.as_deref().unwrap_or(self.key.server.trim_start_matches("https://"))
    }

    fn user_name(&self) -> String {
        format!("{}@{}", self.key.user, self.cluster_name())
    }

    /// A member has the name that the hub's admin gave it.
    fn context_name(&self) -> String {
        self.key.member.clone().unwrap_or_else(|| self.user_name())
    }
}

/// The names of the contexts of a login.
pub(crate) struct Contexts {
    pub current: String,
    /// One for each member, in order.
    pub of_members: Vec<String>,
}

impl Kubeconfig {
    /// Records a login, and the same session's login at each of `members`. Its context becomes the current one, unless
    /// that is one of the members'.
    pub async fn record(&self, login: &Login<'_>, members: &[Login<'_>]) -> Result<Contexts> {
        self.edit(|kubeconfig| {
            let file_for_new_entries = kubeconfig.file_for_new_entries()?;
            let mut planner = Planner { kubeconfig, file_for_new_entries, edits: Edits::new(), added: BTreeSet::new() };
            let own = planner.put_login(login);
            let of_members: Vec<String> = members.iter().map(|member| planner.put_login(member)).collect();
            let is_current = |context: &&String| kubeconfig.current_context() == Some(context);
            let current = of_members.iter().find(is_current).cloned().unwrap_or(own);
            if !is_current(&&current) {
                planner.add(file_for_new_entries, Edit::Set { key: CURRENT_CONTEXT, value: current.as_str().into() });
            }
            Ok((Contexts { current, of_members }, planner.edits))
        })
        .await
    }
}

/// Each `put` method plans to create or update one entry, and returns that entry's name.
struct Planner<'a> {
    kubeconfig: &'a Kubeconfig,
    file_for_new_entries: &'a File,
    edits: Edits,
    /// The list and the name of each entry that the edits add.
    added: BTreeSet<(&'static str, String)>,
}

impl Planner<'_> {
    fn put_login(&mut self, login: &Login<'_>) -> String {
        let cluster = self.put_cluster(login);
        let user = self.put_user(login);
        self.put_context(login, &cluster, &user)
    }

    fn put_cluster(&mut self, login: &Login<'_>) -> String {
        // Each hub gets its own entry for a member. The authority that it names must not replace one that the person
        // has confirmed, or one that another hub has named.
        let hub = login.key.member.as_ref().map(|_| login.key.issuer.as_str());
        let existing = self.kubeconfig.our_clusters(&login.key.server).into_iter().find(|cluster| cluster.hub() == hub);
        let mut extension = json!({"issuer": login.key.issuer});
        let authority = login.issuer_authority.map(|pem| STANDARD.encode(pem));
        json_patch::merge(&mut extension, &json!({AUTHORITY_DATA: authority, "member": login.key.member}));
        let mut extensions: Vec<Value> = existing.into_iter().flat_map(Entry::extensions).cloned().collect();
        extensions.retain(|other| other["name"] != LOGIN_EXTENSION);
        extensions.push(json!({"name": LOGIN_EXTENSION, "extension": extension}));
        // In a merge patch, null removes a field.
        let patch = json!({"cluster": {
            "server": login.key.server,
            AUTHORITY_DATA: login.server_authority.map(|pem| STANDARD.encode(pem)),
            "certificate-authority": null,
            "insecure-skip-tls-verify": null,
            "extensions": extensions,
        }});
        self.put(CLUSTERS, existing, login.cluster_name(), &patch)
    }

    fn put_user(&mut self, login: &Login<'_>) -> String {
        let is_same_session = |key: SessionKey| key.is_same_login(login.key);
        let users = self.kubeconfig.entries(USERS);
        let existing = users.into_iter().find(|user| user.session_key().is_some_and(is_same_session));
        let patch = json!({"user": {"exec": {
            "apiVersion": EXEC_API_VERSION,
            "command": login.program,
            "args": login.key.to_arguments(),
            "interactiveMode": "IfAvailable",
            "installHint": INSTALL_HINT,
        }}});
        self.put(USERS, existing, &login.user_name(), &patch)
    }

    fn put_context(&mut self, login: &Login<'_>, cluster: &str, user: &str) -> String {
        let mut contexts = self.kubeconfig.entries(CONTEXTS);
        contexts.retain(|context| context.text("/context/cluster") == cluster && context.text("/context/user") == user);
        // People copy a context for each namespace. Someone who logs in again stays in the one that they were using.
        let current = contexts.iter().find(|context| Some(context.name()) == self.kubeconfig.current_context());
        let existing = current.or(contexts.first()).copied();
        self.put(CONTEXTS, existing, &login.context_name(), &json!({"context": {"cluster": cluster, "user": user}}))
    }

    /// An existing entry is patched and not replaced, so that what its owner has added stays.
    fn put(&mut self, list: &'static str, existing: Option<Entry<'_>>, new_name: &str, patch: &Value) -> String {
        let Some(entry) = existing else {
            let name = self.unused_name(list, new_name);
            self.added.insert((list, name.clone()));
            let mut value = json!({"name": name});
            json_patch::merge(&mut value, patch);
            self.add(self.file_for_new_entries, Edit::Append { list, value });
            return name;
        };
        let mut value = entry.value.clone();
        json_patch::merge(&mut value, patch);
        if value != *entry.value {
            self.add(entry.file, Edit::Replace { list, position: entry.position, value });
        }
        entry.name().to_owned()
    }

    fn unused_name(&self, list: &'static str, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while self.kubeconfig.entry(list, &name).is_some() || self.added.contains(&(list, name.clone())) {
            number += 1;
            name = format!("{wanted}-{number}");
        }
        name
    }

    fn add(&mut self, file: &File, edit: Edit) {
        self.edits.entry(file.path.clone()).or_default().push(edit);
    }
}
