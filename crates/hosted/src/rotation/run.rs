//! `portcullis hosted rotate-ca`, which takes a rotation from wherever it stands to its end.

use super::inventory::Inventory;
use super::plan::{self, StepPlan};
use super::record::{Ca, Record, Step};
use super::verify::Verifier;
use crate::api_client::ApiClient;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::installation::Endpoint;
use portcullis_api::kinds;
use portcullis_api::well_known::ROTATION_SECRET;
use portcullis_clock::Clock;
use portcullis_operator::Error;
use portcullis_operator::object::metadata;
use portcullis_pki::certificate::rotated_at;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// If one object needs more writes than this in one step, somebody is undoing them.
const MAX_WRITES_PER_OBJECT: u32 = 3;
/// For this long after a rotation began, `--confirm` on a finished rotation is taken for a repeat of its last run.
const REPEAT_WINDOW: SignedDuration = SignedDuration::from_hours(24);

pub struct RotationOptions {
    /// A hosted control plane's namespace, or `None` for the cluster's own Portcullis.
    pub namespace: Option<String>,
    /// If this is empty, a rotation that is under way is resumed. Without one, the root and the signer are rotated.
    pub authorities: Vec<Ca>,
    /// The addresses at which to confirm each step. If this is empty, the usual ones are used.
    pub servers: Vec<Endpoint>,
    /// How long clients get to load what a step has published. No server can tell us that they have.
    pub settle: Duration,
    pub timeout: Duration,
    /// The steps for which a person says that they have updated the copies that we cannot see.
    pub confirmed: Vec<Step>,
    pub dry_run: bool,
}

/// One line of the command's output. Its JSON is a public interface.
#[derive(Clone, PartialEq, serde::Serialize)]
pub struct Progress {
    pub step: Step,
    /// One of `began`, `resumed`, `wrote`, `waiting for`, `confirmed` and `finished`. A dry run has `would write` and
    /// `would wait for`.
    pub event: &'static str,
    pub subject: String,
}

pub async fn rotate(
    cluster: kube::Config,
    options: &RotationOptions,
    clock: &Clock,
    on_progress: &dyn Fn(&Progress),
) -> Result<(), Error> {
    let client = ApiClient::new(portcullis_store::connect(cluster)?);
    let mut rotation = Rotation { client, options, clock, on_progress, write_counts: BTreeMap::new() };
    rotation.run().await.map_err(Error::Refused)
}

/// The result of one attempt to advance.
enum Outcome {
    Advanced,
    /// The text completes the sentence "waiting for ...".
    Waiting(Step, String),
    Finished,
}

/// In its methods, an error ends the command, and is the message that it prints.
struct Rotation<'a> {
    client: ApiClient,
    options: &'a RotationOptions,
    clock: &'a Clock,
    on_progress: &'a dyn Fn(&Progress),
    /// How often this run has written each object in each step.
    write_counts: BTreeMap<(Step, String), u32>,
}

impl Rotation<'_> {
    async fn run(&mut self) -> Result<(), String> {
        let started = self.clock.instant();
        let inventory = self.read_inventory().await?;
        let record = match &inventory.record_secret {
            Some(secret) => self.record_to_resume(secret)?,
            None if !self.options.confirmed.is_empty() => return self.confirm_already_finished(&inventory),
            None => self.new_record(&inventory)?,
        };
        // Whatever would stop a later step must stop the rotation before its first write.
        let simulated = plan::simulate(&inventory, &record, self.clock.now())?;
        if self.options.dry_run {
            self.report_dry_run(&simulated);
            return Ok(());
        }

        let names = secret_names(&record.authorities()).join(", ");
        if inventory.record_secret.is_some() {
            self.report(record.step, "resumed", &names);
        } else if self.save_record(&inventory, &record).await? {
            self.report(record.step, "began", &names);
        } else {
            return Err("another rotation has just begun".to_owned());
        }
        self.advance_to_end(record.step, started).await?;
        self.report(Step::Drop, "finished", &names);
        Ok(())
    }

    async fn advance_to_end(&mut self, mut step: Step, started: Instant) -> Result<(), String> {
        let mut last_awaited = None;
        loop {
            let outcome = match self.read_inventory().await {
                Ok(inventory) => self.advance(&inventory).await?,
                Err(why) => Outcome::Waiting(step, format!("the cluster: {why}")),
            };
            match outcome {
                Outcome::Finished => return Ok(()),
                Outcome::Advanced => last_awaited = None,
                Outcome::Waiting(current_step, awaited) => {
                    step = current_step;
                    if last_awaited.as_ref() != Some(&awaited) {
                        self.report(step, "waiting for", &awaited);
                    }
                    tokio::time::sleep(POLL_INTERVAL).await;
                    if self.clock.instant().duration_since(started) > self.options.timeout {
                        let step = step.name();
                        return Err(format!(
                            "timed out in step {step}, waiting for {awaited}; run this again to go on"
                        ));
                    }
                    last_awaited = Some(awaited);
                }
            }
        }
    }

    /// Does the one next thing that the rotation needs: it writes objects, updates the record, or finds what to wait
    /// for.
    async fn advance(&mut self, inventory: &Inventory) -> Result<Outcome, String> {
        let Some(record_secret) = &inventory.record_secret else {
            return Err(format!("Secret {ROTATION_SECRET} is gone: another run has ended this rotation"));
        };
        let mut record = Record::from_secret(record_secret)?;
        let step = record.step;
        let now = self.clock.now();
        let plan = plan::plan(inventory, &record, now)?;

        if step == Step::Drop && !plan.using_old_authority.is_empty() {
            // A certificate from the old authority has turned up since the last step was confirmed.
            record.start_step(Step::Reissue);
        } else {
            match (record.published_at, plan.is_published()) {
                (None, false) => return self.publish(inventory, step, &plan).await,
                (None, true) => record.published_at = Some(now),
                // Something has undone a write, so clients need their time to settle all over again.
                (Some(_), false) => record.published_at = None,
                (Some(published_at), true) => {
                    if let Some(awaited) = self.still_awaited(inventory, &record, &plan, published_at).await? {
                        return Ok(Outcome::Waiting(step, awaited));
                    }
                    let Some(next) = step.next() else {
                        self.delete_record(inventory, record_secret).await?;
                        return Ok(Outcome::Finished);
                    };
                    record.start_step(next);
                }
            }
        }

        let is_saved = self.save_record(inventory, &record).await?;
        if is_saved && record.step > step {
            let asked_servers = self.verifier(inventory, &record).contacts_servers_in(step);
            self.report(step, "confirmed", if asked_servers { "on the wire" } else { "by the operator's status" });
        }
        Ok(Outcome::Advanced)
    }

    /// Makes the step's writes. When none of ours is left, it waits for those of other controllers.
    async fn publish(&mut self, inventory: &Inventory, step: Step, plan: &StepPlan) -> Result<Outcome, String> {
        if plan.writes.is_empty()
            && let Some(awaited) = plan.awaited.first()
        {
            return Ok(Outcome::Waiting(step, awaited.clone()));
        }
        for resource in &plan.writes {
            let write_count = self.write_counts.entry((step, resource.to_string())).or_default();
            if *write_count == MAX_WRITES_PER_OBJECT {
                return Err(format!("someone keeps undoing the change to {resource}; stop them, and run this again"));
            }
            match self.client.create_or_update(&resource.kind.path(&inventory.namespace), &resource.object).await {
                Ok(Some(_)) => *write_count += 1,
                Ok(None) => return Ok(Outcome::Waiting(step, format!("someone else to stop writing {resource}"))),
                Err(error) => {
                    return Err(format!("cannot write {resource}: {}; run this again to go on", error.message));
                }
            }
            self.report(step, "wrote", resource);
        }
        Ok(Outcome::Advanced)
    }

    /// Returns what a published step still waits for, or `None` if it is over. It fails if a person must act first.
    async fn still_awaited(
        &self,
        inventory: &Inventory,
        record: &Record,
        plan: &StepPlan,
        published_at: Timestamp,
    ) -> Result<Option<String>, String> {
        if let Some(awaited) = self.awaited_in_namespace(inventory, record, plan, published_at) {
            return Ok(Some(awaited));
        }
        let verifier = self.verifier(inventory, record);
        if let Err(awaited) = verifier.check_servers().await {
            return Ok(Some(awaited));
        }
        if self.options.confirmed.contains(&record.step) {
            return Ok(None);
        }
        let step = record.step.name();
        match verifier.manual_task(published_at).await {
            Ok(None) => Ok(None),
            Ok(Some(task)) => Err(format!("step {step} needs you: {task}; then run this again with --confirm {step}")),
            Err(awaited) => Ok(Some(awaited)),
        }
    }

    /// Returns the first thing to wait for that can be told without asking a server.
    fn awaited_in_namespace(
        &self,
        inventory: &Inventory,
        record: &Record,
        plan: &StepPlan,
        published_at: Timestamp,
    ) -> Option<String> {
        if record.step != Step::Trust
            && let Some(resource) = plan.using_old_authority.first()
        {
            return Some(awaiting_intermediate_in(resource));
        }
        // Nothing depends on how soon clients stop trusting the old authority, so the last step does not wait for them.
        if record.step != Step::Drop {
            let settle = self.options.settle;
            let elapsed = Duration::try_from(self.clock.now().duration_since(published_at));
            if !elapsed.is_ok_and(|elapsed| elapsed >= settle) {
                return Some(format!("clients to load this step, for {} s from {published_at:.0}", settle.as_secs()));
            }
            if let Some(name) = inventory.deployments_rolling_out.first() {
                return Some(format!("Deployment {name} to roll out"));
            }
        }
        if record.rotates(Ca::Portcullis)
            && let Some(why) = &inventory.why_login_has_not_converged
        {
            return Some(format!("login to converge: {why}"));
        }
        None
    }

    fn record_to_resume(&self, secret: &Value) -> Result<Record, String> {
        let record = Record::from_secret(secret)?;
        let named = self.named_authorities();
        if !named.is_empty() && named != record.authorities() {
            let under_way = secret_names(&record.authorities()).join(" and ");
            return Err(format!("a rotation of {under_way} is under way; leave out --ca to finish it"));
        }
        Ok(record)
    }

    fn new_record(&self, inventory: &Inventory) -> Result<Record, String> {
        let mut authorities = self.named_authorities();
        if authorities != [Ca::Portcullis] {
            if inventory.control_plane.is_none() {
                return Err("give --namespace for a hosted control plane, or --ca portcullis".to_owned());
            }
            if authorities.contains(&Ca::Portcullis) {
                return Err("rotate Portcullis's authority apart from the control plane's".to_owned());
            }
        }
        if authorities.is_empty() {
            authorities = vec![Ca::Root, Ca::Signer];
        }
        plan::begin(inventory, &authorities, self.clock.now())
    }

    /// Returns the authorities from `--ca`, in the order in which a record has them.
    fn named_authorities(&self) -> Vec<Ca> {
        let mut authorities = self.options.authorities.clone();
        authorities.sort();
        authorities.dedup();
        authorities
    }

    /// Handles `--confirm` when no rotation is under way. It succeeds only if one has just finished, because a script
    /// that expects `--confirm` to begin a rotation must not see a success.
    fn confirm_already_finished(&self, inventory: &Inventory) -> Result<(), String> {
        let named = &self.options.authorities;
        let mut rotated = if named.is_empty() { vec![Ca::Root, Ca::Signer, Ca::Portcullis] } else { named.clone() };
        let now = self.clock.now();
        rotated.retain(|&ca| last_rotation(inventory, ca).is_some_and(|at| now.duration_since(at) < REPEAT_WINDOW));
        if rotated.is_empty() || rotated.len() < named.len() {
            return Err(
                "no rotation is under way, so there is nothing to confirm; to begin one, leave out --confirm".into()
            );
        }
        let names = secret_names(&rotated).join(", ");
        self.report(Step::Drop, "finished", format!("{names} in an earlier run; nothing was changed"));
        Ok(())
    }

    async fn read_inventory(&self) -> Result<Inventory, String> {
        Inventory::read(&self.client, self.options.namespace.as_deref()).await
    }

    /// Returns false if another run has written the record since the inventory was read.
    async fn save_record(&self, inventory: &Inventory, record: &Record) -> Result<bool, String> {
        let secret = record.to_secret(inventory.record_secret.as_ref());
        match self.client.create_or_update(&kinds::SECRET.path(&inventory.namespace), &secret).await {
            Ok(stored) => Ok(stored.is_some()),
            Err(error) => Err(format!("cannot write Secret {ROTATION_SECRET}: {}", error.message)),
        }
    }

    async fn delete_record(&self, inventory: &Inventory, record_secret: &Value) -> Result<(), String> {
        let path = format!("{}/{ROTATION_SECRET}", kinds::SECRET.path(&inventory.namespace));
        let deleted = self.client.delete(&path, metadata(record_secret, "uid")).await;
        deleted.map_err(|error| format!("cannot delete Secret {ROTATION_SECRET}: {}", error.message))
    }

    fn verifier<'v>(&'v self, inventory: &'v Inventory, record: &'v Record) -> Verifier<'v> {
        Verifier { inventory, record, given_servers: &self.options.servers, clock: self.clock }
    }

    fn report_dry_run(&self, simulated: &[(Step, StepPlan)]) {
        for (step, plan) in simulated {
            for resource in &plan.writes {
                self.report(*step, "would write", resource);
            }
            for awaited in &plan.awaited {
                self.report(*step, "would wait for", awaited);
            }
            for resource in &plan.using_old_authority {
                self.report(*step, "would wait for", awaiting_intermediate_in(resource));
            }
        }
    }

    fn report(&self, step: Step, event: &'static str, subject: impl ToString) {
        (self.on_progress)(&Progress { step, event, subject: subject.to_string() });
    }
}

/// Returns when the rotation that made this authority began, if a rotation made it.
fn last_rotation(inventory: &Inventory, ca: Ca) -> Option<Timestamp> {
    let secret = inventory.secret(ca.secret_name())?;
    rotated_at(&ca.key_pair_in(&secret.object).leaf().ok()?)
}

fn secret_names(authorities: &[Ca]) -> Vec<&'static str> {
    authorities.iter().map(|ca| ca.secret_name()).collect()
}

/// Once every leaf has been reissued, only an intermediate authority can still be from the old one.
fn awaiting_intermediate_in(resource: &str) -> String {
    format!("{resource} to give up an intermediate authority under the old one, which is still in use")
}
