//! The takeover's part in `portcullis uninstall`.

use super::hand_back_plan::{self, Uids};
use super::kubeadmin::KubeadminUids;
use super::losses::{self, Losses};
use super::marker::{self, Holder};
use super::{CONCURRENT_WRITES, built_in, freeze};
use crate::cluster::{self, ClusterOptions};
use crate::last_good::LastGood;
use crate::objects::{self, none_if_not_found, retry};
use crate::published;
use crate::transfer::progress::Progress;
use crate::transfer::report::{Outcome, Report};
use crate::transfer::source::KINDS;
use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use portcullis_api::bundle::Bundle;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::provider::{Egress, ProviderSettings};
use portcullis_api::user_state::ChosenPassword;
use portcullis_api::well_known::{
    BUILT_IN_NAMESPACE, CONFIG_NAMESPACE, HTPASSWD_KEY, SERVER_NAMESPACE, SUPERUSERS_GROUP, TAKEOVER,
};
use portcullis_api::{Kind, Object};
use portcullis_client::terminal::note;
use portcullis_clock::Clock;
use portcullis_identity::Settings;
use portcullis_identity::review::objects_in_force;
use portcullis_providers::HashPool;
use portcullis_store::{ClusterBackend, Store};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// The server's time is known only to the second, and a write takes a moment. A token must not gain by either.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(2);

pub(crate) struct HandBack {
    client: kube::Client,
    /// This acts as the one user for whom the built-in server is not read-only.
    exempt_client: kube::Client,
    clock: Clock,
    began_as_copy: bool,
}

/// What became of one write.
enum Written {
    /// This is the UID that the object has at the built-in server.
    As(String),
    Expired,
    Refused(String),
}

impl HandBack {
    /// Checks what can be checked before anything is changed. Returns `None` if there is nothing to hand back.
    pub async fn prepare(client: &kube::Client, options: &ClusterOptions) -> Result<Option<Self>> {
        let deployment = objects::get(client, kinds::DEPLOYMENT, BUILT_IN_NAMESPACE, built_in::DEPLOYMENT).await?;
        let began_as_copy = match marker::read(client).await? {
            Some(Holder::Portcullis { began_as_copy }) => began_as_copy,
            _ if deployment.is_some() && built_in::groups_served_from(client, SERVER_NAMESPACE).await? > 0 => false,
            _ => return Ok(None),
        };
        require_running(deployment.as_ref())?;

        let mut config = cluster::load(options).await?;
        config.auth_info.impersonate = Some(freeze::EXEMPT_USER.to_owned());
        config.auth_info.impersonate_groups = Some(vec![SUPERUSERS_GROUP.to_owned()]);
        let exempt_client = portcullis_store::connect(config)?;
        let hand_back = Self { client: client.clone(), exempt_client, clock: Clock::system(), began_as_copy };
        hand_back.read_store().await?;
        Ok(Some(hand_back))
    }

    /// Says what the built-in server cannot take.
    pub async fn describe_losses(&self) -> Result<Vec<String>> {
        Ok(self.losses().await?.describe())
    }

    pub async fn require_nobody_suspended(&self) -> Result<()> {
        let suspended = self.losses().await?.suspended;
        ensure!(
            suspended.is_empty(),
            "the built-in server cannot keep out people who are disabled here: {suspended:?}; take their accounts away \
             at their provider, and then give --admit-disabled"
        );
        Ok(())
    }

    async fn losses(&self) -> Result<Losses> {
        let bundle = published::bundle(&self.client).await?.unwrap_or_default();
        let store = self.read_store().await?;
        Ok(Losses::find(&store.last_known_index(), &bundle.newest_spec().mfa, self.clock.now().as_second()))
    }

    async fn write_chosen_passwords(&self, passwords: &[ChosenPassword]) -> Result<()> {
        if passwords.is_empty() {
            return Ok(());
        }
        let oauth = LastGood::read(&self.client).await?.oauth(&self.client).await?;
        for provider in oauth.identity_providers.iter().filter(|provider| provider.is_htpasswd()) {
            let Some(settings) = provider.htpasswd.as_ref().filter(|it| !it.file_data.name.is_empty()) else {
                continue;
            };
            let change = async |secret: &mut Secret| {
                if let Some(file) = objects::secret_value(secret, HTPASSWD_KEY) {
                    let file = losses::with_chosen_passwords(file, &provider.name, passwords)?;
                    objects::set_secret_value(secret, HTPASSWD_KEY, file);
                }
                Ok(())
            };
            let params = PostParams::default();
            objects::edit_secret(&self.client, CONFIG_NAMESPACE, &settings.file_data.name, &params, change).await?;
        }
        Ok(())
    }

    /// The operator and the replicas must have lost their rights, so that the records no longer change. Returns whether
    /// the built-in server took every User, Identity, Group and client.
    pub async fn run(&self) -> Result<bool> {
        note("Handing users, groups, clients and tokens back to the built-in server");
        let handed_back = self.write_all().await;
        let report = handed_back.context(
            "the built-in server's data is out of date, so do not start its operator yet; run this again to go on",
        )?;
        report.lines().into_iter().for_each(note);
        Ok(report.total(Outcome::Invalid) == 0)
    }

    async fn write_all(&self) -> Result<Report> {
        marker::write(&self.client, Holder::Portcullis { began_as_copy: self.began_as_copy }).await?;
        let losses = self.losses().await?;
        self.write_chosen_passwords(&losses.passwords).await?;
        freeze::begin(&self.client).await?;
        built_in::give_both_groups(&self.client).await?;
        freeze::await_effect(&self.client).await?;

        let clock_offset = self.server_time().await?.duration_since(self.clock.now()) + CLOCK_MARGIN;
        let mut report = Report { notes: losses.describe(), ..Report::default() };
        let mut uids = Uids::new();
        let bundle = published::bundle(&self.client).await?;
        if let Some(bundle) = &bundle {
            uids.extend(KubeadminUids::read(&self.client, bundle).await?.map(|uids| (uids.ours, uids.built_in)));
        }
        let in_force = self.read_objects_in_force(bundle, self.clock.now() + clock_offset, &mut report).await?;
        for (kind, api_kind) in KINDS {
            let of_this_kind = in_force.iter().filter(|object| object.kind() == kind);
            let wanted = of_this_kind.flat_map(|object| hand_back_plan::translate(object, &uids)).collect();
            let theirs = built_in::list(&self.client, kind, api_kind).await?;
            let changes = hand_back_plan::changes(wanted, theirs, self.began_as_copy);
            uids.extend(self.apply(api_kind, changes, clock_offset, &mut report).await?);
        }
        ensure!(built_in::has_both_groups(&self.client).await?, "an operator has taken the API groups again");
        marker::write(&self.client, Holder::BuiltIn).await?;
        freeze::end(&self.client).await?;
        Ok(report)
    }

    /// The clock of the admin's machine may be wrong, and would then change the tokens' lifetimes.
    async fn server_time(&self) -> Result<Timestamp> {
        let attempt = async || freeze::try_write(&self.exempt_client, kinds::OAUTH_CLIENT).await;
        let created = retry("write to the built-in server", attempt).await?.creation_timestamp();
        Ok(created.context("the built-in server does not tell the time")?.0)
    }

    async fn read_store(&self) -> Result<Store> {
        let store = Store::new(Arc::new(ClusterBackend::new(self.client.clone())), self.clock.clone());
        let mut changes = store.changes();
        tokio::select! {
            _ = changes.changed() => {}
            _ = tokio::time::timeout(READ_TIMEOUT, store.run()) => bail!("cannot read the records of Portcullis"),
        }
        let index = store.last_known_index();
        // The built-in server would lose whatever seems to be missing here.
        ensure!(!index.has_unreadable_records(), "a record cannot be read; `portcullis export` names it");
        ensure!(
            index.count(Kind::OAuthClient) > 0 || !self.began_as_copy,
            "the records of Portcullis are gone; restore them with `portcullis import`, or delete \
             ConfigMap {SERVER_NAMESPACE}/{TAKEOVER} to go back to the built-in server's old data"
        );
        drop(index);
        Ok(store)
    }

    async fn read_objects_in_force(
        &self,
        bundle: Option<Bundle>,
        now: Timestamp,
        report: &mut Report,
    ) -> Result<Vec<Object>> {
        let hash_pool = HashPool::for_this_machine();
        let make_provider = |settings: &ProviderSettings, egress: &Egress| {
            portcullis_providers::provider(settings, egress, &hash_pool, &self.clock)
        };
        let load = |bundle| Settings::new(String::new(), now.as_second(), bundle, None, &make_provider, now);
        let settings = bundle.map(load).transpose().context("cannot use the bundle")?;
        let store = self.read_store().await?;
        let index = store.last_known_index();
        for removed in index.all::<RemovedUser>().filter(|removed| removed.cause == RemovalCause::Removed) {
            let name = &removed.metadata.name;
            report.notes.push(format!("{name:?} was removed, but the built-in server lets in whoever a provider does"));
        }
        Ok(objects_in_force(&index, settings.as_ref(), now.as_second()))
    }

    async fn apply(
        &self,
        kind: ApiKind,
        changes: hand_back_plan::Changes,
        clock_offset: SignedDuration,
        report: &mut Report,
    ) -> Result<Uids> {
        let deletes = futures::stream::iter(&changes.deletes).map(|object| self.delete(kind, object.name()));
        deletes.buffer_unordered(CONCURRENT_WRITES).try_collect::<()>().await?;
        for name in &changes.kept {
            report.explain(
                kind.kind,
                name,
                Outcome::Kept,
                "only the built-in server has it; delete it if it is obsolete",
            );
        }
        let mut uids = Uids::new();
        for (ours, theirs) in changes.unchanged {
            report.count(kind.kind, Outcome::Unchanged);
            uids.insert(ours, theirs);
        }

        let mut progress = Progress::new(format!("of {} {} written", changes.writes.len(), kind.plural));
        let writes = futures::stream::iter(&changes.writes)
            .map(|object| async move { self.write(kind, object, clock_offset).await.map(|written| (object, written)) });
        let mut results = writes.buffer_unordered(CONCURRENT_WRITES);
        while let Some((object, written)) = results.try_next().await? {
            progress.advance();
            match written {
                Written::As(uid) => {
                    report.count(kind.kind, Outcome::Created);
                    uids.insert(object.meta().uid.clone(), uid);
                }
                Written::Expired => {}
                Written::Refused(why) => {
                    // Its old version may grant what has been taken away since.
                    self.delete(kind, object.name()).await?;
                    let outcome = if object.parties().is_some() { Outcome::Skipped } else { Outcome::Invalid };
                    report.explain(
                        kind.kind,
                        object.name(),
                        outcome,
                        format!("the built-in server refuses it in {why}"),
                    );
                }
            }
        }
        Ok(uids)
    }

    async fn write(&self, kind: ApiKind, object: &Object, clock_offset: SignedDuration) -> Result<Written> {
        let api = objects::api(&self.exempt_client, kind, "");
        let attempt = async || {
            let existing = api.get_opt(object.name()).await?;
            let Some(new) = hand_back_plan::as_new(object, (self.clock.now() + clock_offset).as_second()) else {
                return Ok(Written::Expired);
            };
            let mut body = json!(new);
            json_patch::merge(&mut body, &json!({"apiVersion": kind.api_version(), "kind": kind.kind}));
            let mut body: DynamicObject = serde_json::from_value(body).map_err(kube::Error::SerdeError)?;
            let result = match existing {
                None => api.create(&PostParams::default(), &body).await,
                // The last attempt has made it, although its answer was lost.
                Some(existing) if object.parties().is_some() => Ok(existing),
                Some(existing) => {
                    body.metadata.resource_version = existing.resource_version();
                    api.replace(object.name(), &PostParams::default(), &body).await
                }
            };
            match result {
                Err(kube::Error::Api(status)) if status.code == 422 => {
                    Ok(Written::Refused(refused_fields(&json!(status))))
                }
                other => other.map(|written| Written::As(written.uid().unwrap_or_default())),
            }
        };
        retry(&format!("write {} {:?}", kind.kind, object.name()), attempt).await
    }

    /// Finalizers are removed, because a controller that has them has already seen the object go here.
    async fn delete(&self, kind: ApiKind, name: &str) -> Result<()> {
        let api = objects::api(&self.exempt_client, kind, "");
        let no_finalizers = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        let attempt = async || {
            let deleted = none_if_not_found(api.delete(name, &Default::default()).await)?;
            if deleted.and_then(|deleted| deleted.left()).is_some_and(|left| !left.finalizers().is_empty()) {
                none_if_not_found(api.patch(name, &PatchParams::default(), &no_finalizers).await)?;
            }
            Ok(())
        };
        // The name is left out, because that of a very old token is the token itself.
        retry(&format!("delete one of the built-in server's {}", kind.plural), attempt).await
    }
}

/// Returns only the names of the fields, because the server's message quotes values, which may be secrets.
fn refused_fields(status: &Value) -> String {
    let causes = status.pointer("/details/causes").and_then(Value::as_array);
    let fields: Vec<&str> = causes.into_iter().flatten().filter_map(|cause| cause.get("field")?.as_str()).collect();
    if fields.is_empty() { "admission".to_owned() } else { fields.join(", ") }
}

fn require_running(deployment: Option<&DynamicObject>) -> Result<()> {
    let name = format!("Deployment {BUILT_IN_NAMESPACE}/{}", built_in::DEPLOYMENT);
    let available = deployment.and_then(|deployment| deployment.data.pointer("/status/availableReplicas")?.as_u64());
    ensure!(
        available.is_some_and(|replicas| replicas > 0),
        "{name} has no pod that is available, so the users, groups and tokens cannot be handed back to it, and its old \
         ones would count again; scale it up, or let the built-in operator restore it and then run this again at once"
    );
    Ok(())
}
