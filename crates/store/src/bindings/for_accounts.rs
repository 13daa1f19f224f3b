//! The role bindings that come with a new account, and go with it. Each function makes one attempt.

use super::{Binding, api, resource, user_in};
use kube::api::{DeleteParams, DynamicObject, ListParams, PostParams, Preconditions, ResourceExt};
use portcullis_api::Kind;
use portcullis_api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING};
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};

/// This label's value is a digest of the Identity's name, because a label could not hold the name itself.
const ACCOUNT_LABEL: &str = "portcullis.dev/account";
const ACCOUNT_DIGEST_LENGTH: usize = 40;
/// This annotation names the User that the binding was created for, because an admin may add other subjects to it.
const USER_ANNOTATION: &str = "portcullis.dev/user";

impl Binding {
    /// Binds a ClusterRole to the User of the account with this Identity. An empty `namespace` means the whole cluster.
    pub fn for_account(identity: &str, user: &str, role: &str, namespace: &str) -> Self {
        let kind = if namespace.is_empty() { CLUSTER_ROLE_BINDING } else { ROLE_BINDING };
        let digest = account_digest(identity);
        let mut object = DynamicObject::new(&binding_name(user, role, &digest), &resource(kind)).data(json!({
            "roleRef": {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.kind, "name": role},
            "subjects": [{"apiGroup": CLUSTER_ROLE.group, "kind": Kind::User.name(), "name": user}],
        }));
        object.metadata.namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
        object.labels_mut().insert(ACCOUNT_LABEL.to_owned(), digest);
        object.annotations_mut().insert(USER_ANNOTATION.to_owned(), user.to_owned());
        Self { kind, object }
    }

    /// Returns the bindings that were created for the account with this Identity.
    pub async fn created_for_account(client: &kube::Client, identity: &str) -> Result<Vec<Self>, kube::Error> {
        let params = ListParams::default().labels(&format!("{ACCOUNT_LABEL}={}", account_digest(identity)));
        let mut bindings = Vec::new();
        for kind in [CLUSTER_ROLE_BINDING, ROLE_BINDING] {
            let list = api(client, kind, "").list(&params).await?;
            bindings.extend(list.into_iter().map(|object| Self { kind, object }));
        }
        Ok(bindings)
    }

    /// Returns the User that this binding was created for, or `None` if it did not come with an account.
    pub fn original_user(&self) -> Option<&str> {
        self.object.annotations().get(USER_ANNOTATION).map(String::as_str)
    }

    /// An earlier account of the same name may have left this binding, with other subjects that an admin added. The user
    /// is then added to it. Returns false if a binding of this name exists, and says something else.
    pub async fn create_or_join(&self, client: &kube::Client, params: &PostParams) -> Result<bool, kube::Error> {
        let api = api(client, self.kind, self.namespace());
        match api.create(params, &self.object).await {
            Ok(_) => return Ok(true),
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            Err(error) => return Err(error),
        }
        let mut existing = Self { kind: self.kind, object: api.get(self.name()).await? };
        let has_same_role = existing.object.data.get("roleRef") == self.object.data.get("roleRef");
        if !has_same_role || existing.original_user().is_none() {
            return Ok(false);
        }
        let mut subjects: Vec<Value> = existing.subjects().cloned().collect();
        for subject in self.subjects() {
            if !subjects.contains(subject) {
                subjects.push(subject.clone());
            }
        }
        existing.set_subjects(subjects);
        api.replace(self.name(), params, &existing.object).await?;
        Ok(true)
    }

    /// Takes `user` out of the binding. A binding that ends up empty is deleted only if it was created for that User.
    pub async fn remove_user(&self, client: &kube::Client, user: &str) -> Result<(), kube::Error> {
        let api = api(client, self.kind, self.namespace());
        let Some(object) = api.get_opt(self.name()).await? else { return Ok(()) };
        let mut current = Self { kind: self.kind, object };
        let others: Vec<Value> = current.subjects().filter(|subject| user_in(subject) != Some(user)).cloned().collect();
        if current.original_user() == Some(user) {
            if others.is_empty() {
                let unchanged = Preconditions { resource_version: current.object.resource_version(), uid: None };
                api.delete(self.name(), &DeleteParams::default().preconditions(unchanged)).await?;
                return Ok(());
            }
            current.object.labels_mut().remove(ACCOUNT_LABEL);
        }
        current.set_subjects(others);
        api.replace(self.name(), &PostParams::default(), &current.object).await?;
        Ok(())
    }

    fn set_subjects(&mut self, subjects: Vec<Value>) {
        if let Some(fields) = self.object.data.as_object_mut() {
            fields.insert("subjects".to_owned(), subjects.into());
        }
    }
}

fn account_digest(identity: &str) -> String {
    sha256_hex(identity.as_bytes()).chars().take(ACCOUNT_DIGEST_LENGTH).collect()
}

/// The name is readable, and safe in a URL. The digest keeps apart accounts whose names come out alike.
fn binding_name(user: &str, role: &str, digest: &str) -> String {
    let sanitise = |text: &str| text.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    format!("portcullis-{:.60}-{:.60}-{digest:.8}", sanitise(user), sanitise(role))
}
