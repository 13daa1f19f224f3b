//! The role bindings that `add --role` makes and `remove` deletes.

use super::provider::Provider;
use crate::objects::{self, REQUEST_DEADLINE, text};
use anyhow::{Result, anyhow, bail, ensure};
use kube::api::{DeleteParams, DynamicObject, ListParams, PostParams, Preconditions};
use portcullis_api::Kind;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::names::{self, encode_account};
use portcullis_api::user::Identity;
use portcullis_api::well_known::USER_API;
use portcullis_pki::token::sha256_hex;
use portcullis_store::transfer::Records;
use serde_json::{Value, json};

/// Its value is a digest of the Identity's name, which a label could not hold.
const LABEL: &str = "portcullis.dev/account";
const LABEL_LENGTH: usize = 40;
/// The User that the binding was made for, since an admin may add others to it.
const USER_ANNOTATION: &str = "portcullis.dev/user";
const USER: (Kind, &str) = (Kind::User, "users");
const IDENTITY: (Kind, &str) = (Kind::Identity, "identities");

pub(super) struct Binding {
    kind: ApiKind,
    object: DynamicObject,
}

fn identity(provider: &Provider, account: &str) -> String {
    Identity::name_for(&provider.name, &encode_account(account))
}

fn label(provider: &Provider, account: &str) -> String {
    sha256_hex(identity(provider, account).as_bytes()).chars().take(LABEL_LENGTH).collect()
}

/// Null if there is no such object. Not knowing is an error.
async fn read(client: &kube::Client, (kind, plural): (Kind, &str), name: &str) -> Result<Value> {
    // kube's own `get` takes no escaped name.
    let encoded: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let path = format!("/apis/{USER_API}/v1/{plural}/{}", encoded.replace('+', "%20"));
    let request = hyper::Request::get(path).body(Vec::new())?;
    let failure = match tokio::time::timeout(REQUEST_DEADLINE, client.request(request)).await {
        Ok(Ok(object)) => return Ok(object),
        Ok(Err(kube::Error::Api(status)))
            if status.code == 404 && status.details.as_ref().is_some_and(|it| it.name == name) =>
        {
            return Ok(Value::Null);
        }
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => portcullis_pki::explain(&error),
        Err(elapsed) => elapsed.to_string(),
    };
    // Just after `install`, or with the replicas down, only the records can be read.
    let stored = Records::new(client.clone()).object(kind, name).await;
    let doubt =
        |_| anyhow!("--role: cannot tell who would get it, since {} {name} cannot be read: {failure}", kind.name());
    stored.map(|object| json!(object)).map_err(doubt)
}

/// The User that the account will log in as. A binding names a User, and must not reach someone else's.
async fn user_of(client: &kube::Client, provider: &Provider, account: &str) -> Result<String> {
    let (identity, name) = (identity(provider, account), encode_account(account));
    let mapped = read(client, IDENTITY, &identity).await?;
    if !text(&mapped, "/user/name").is_empty() {
        return Ok(text(&mapped, "/user/name").to_owned());
    }
    ensure!(
        provider.mapping_method != "lookup",
        "--role: the provider's mappingMethod is lookup, and Identity {identity} is not mapped to a User yet"
    );
    match text(&read(client, USER, &name).await?, "/identities/0") {
        other if other.is_empty() || other == identity || provider.mapping_method == "add" => Ok(name),
        other => bail!("--role: User {name} belongs to Identity {other}, who would get the role; choose another name"),
    }
}

impl Binding {
    /// Writes nothing, and fails if the binding could not be made.
    pub async fn plan(
        client: &kube::Client,
        (provider, account): (&Provider, &str),
        role: &str,
        namespace: &str,
    ) -> Result<Self> {
        names::path_segment(role).map_err(|rule| anyhow!("--role {rule}"))?;
        ensure!(
            objects::get(client, kinds::CLUSTER_ROLE, "", role).await?.is_some(),
            "--role: there is no ClusterRole {role}; the usual ones are view, edit, admin and cluster-admin"
        );
        ensure!(
            namespace.is_empty() || objects::get(client, kinds::NAMESPACE, "", namespace).await?.is_some(),
            "--namespace: there is no namespace {namespace}"
        );
        let (user, label) = (user_of(client, provider, account).await?, label(provider, account));
        let kind = if namespace.is_empty() { kinds::CLUSTER_ROLE_BINDING } else { kinds::ROLE_BINDING };
        let fields = json!({
            "metadata": {"labels": {LABEL: label}, "annotations": {USER_ANNOTATION: user}},
            "roleRef": {"apiGroup": kind.group, "kind": kinds::CLUSTER_ROLE.kind, "name": role},
            "subjects": [{"apiGroup": kind.group, "kind": Kind::User.name(), "name": user}],
        });
        let object = objects::object(kind, namespace, &name(&user, role, &label), &fields);
        let binding = Self { kind, object: serde_json::from_value(object)? };
        binding.post(client, &PostParams { dry_run: true, ..PostParams::default() }).await?;
        Ok(binding)
    }

    pub async fn create(&self, client: &kube::Client) -> Result<()> {
        self.post(client, &PostParams::default()).await
    }

    async fn post(&self, client: &kube::Client, params: &PostParams) -> Result<()> {
        let api = objects::api(client, self.kind, self.namespace());
        let attempt = async || match api.create(params, &self.object).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => api.get(self.name()).await,
            other => other,
        };
        let held = objects::persist(&format!("grant {}", self.role()), attempt).await?;
        ensure!(
            ["roleRef", "subjects"].iter().all(|field| held.data.get(field) == self.object.data.get(field)),
            "{} {} exists, and says something else; delete it first",
            self.kind.kind,
            self.name()
        );
        Ok(())
    }

    pub async fn made_for(client: &kube::Client, provider: &Provider, account: &str) -> Result<Vec<Self>> {
        let params = ListParams::default().labels(&format!("{LABEL}={}", label(provider, account)));
        let mut found = Vec::new();
        for kind in [kinds::CLUSTER_ROLE_BINDING, kinds::ROLE_BINDING] {
            let api = objects::api(client, kind, "");
            let list = objects::persist(&format!("list {}", kind.plural), async || api.list(&params).await).await?;
            found.extend(list.into_iter().map(|object| Self { kind, object }));
        }
        Ok(found)
    }

    /// Anyone whom an admin has added to it keeps the role.
    pub async fn withdraw(&self, client: &kube::Client) -> Result<()> {
        let api = objects::api(client, self.kind, self.namespace());
        let user = self.object.metadata.annotations.as_ref().and_then(|all| all.get(USER_ANNOTATION));
        let is_ours =
            |subject: &Value| subject["kind"] == Kind::User.name() && user.is_some_and(|user| subject["name"] == *user);
        let attempt = async || {
            let Some(mut object) = api.get_opt(self.name()).await? else { return Ok(()) };
            let subjects = object.data.get("subjects").and_then(Value::as_array).into_iter().flatten();
            let others: Vec<_> = subjects.filter(|subject| !is_ours(subject)).cloned().collect();
            if others.is_empty() {
                let unchanged = Preconditions { resource_version: object.metadata.resource_version, uid: None };
                return api.delete(self.name(), &DeleteParams::default().preconditions(unchanged)).await.map(drop);
            }
            json_patch::merge(&mut object.data, &json!({"subjects": others}));
            object.metadata.labels.get_or_insert_default().remove(LABEL);
            api.replace(self.name(), &PostParams::default(), &object).await.map(drop)
        };
        objects::persist(&format!("delete {} {}", self.kind.kind, self.name()), attempt).await
    }

    fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.object.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn role(&self) -> &str {
        text(&self.object.data, "/roleRef/name")
    }

    pub fn describe(&self) -> String {
        match self.namespace() {
            "" => format!("role {} in the whole cluster", self.role()),
            namespace => format!("role {} in namespace {namespace}", self.role()),
        }
    }

    pub fn json(&self) -> Value {
        json!({"kind": self.kind.kind, "name": self.name(), "namespace": self.object.metadata.namespace, "role": self.role()})
    }
}

/// Readable, and safe in a URL. The digest keeps apart accounts whose names come out alike.
fn name(user: &str, role: &str, label: &str) -> String {
    let plain = |text: &str| text.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    format!("portcullis-{:.60}-{:.60}-{label:.8}", plain(user), plain(role))
}
