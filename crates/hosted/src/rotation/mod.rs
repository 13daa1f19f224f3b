//! Rotates authorities without an outage: trust both, reissue, confirm on the wire, and drop the old.
//!
//! Each turn reads everything afresh, so a run that follows a kill is no different from the next turn.

mod plan;
mod record;
mod site;
mod wire;

pub use record::{Ca, Step};

use super::remote::Remote;
use jiff::{SignedDuration, Timestamp};
use plan::Work;
use portcullis_api::installation::Endpoint;
use portcullis_api::kinds;
use portcullis_api::well_known::ROTATION_SECRET;
use portcullis_operator::Error;
use portcullis_operator::object::metadata;
use portcullis_pki::certificate::rotated_at;
use record::Record;
use serde_json::Value;
use site::Site;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use wire::Wire;

const PAUSE: Duration = Duration::from_secs(1);
/// Of one object in one step. More means that somebody undoes them.
const MOST_WRITES: u32 = 3;
/// For this long after a rotation began, a confirmation that finds it over is taken for a repeat of its last run.
const REPEAT_WINDOW: SignedDuration = SignedDuration::from_hours(24);

pub struct Rotation {
    /// A hosted control plane's namespace, or `None` for the cluster's own Portcullis.
    pub namespace: Option<String>,
    /// If empty: those under way, or else the usual ones.
    pub authorities: Vec<Ca>,
    pub servers: Vec<Endpoint>,
    /// How long clients get to load what a step has published. No server can tell us that they have.
    pub settle: Duration,
    pub timeout: Duration,
    /// Steps whose results a person has taken to wherever we cannot see.
    pub confirmed: Vec<Step>,
    pub dry_run: bool,
}

#[derive(Clone, PartialEq, serde::Serialize)]
pub struct Progress {
    pub step: Step,
    /// `began`, `resumed`, `wrote`, `waiting for`, `confirmed` or `finished`; in a dry run, `would write` or `would wait for`.
    pub event: &'static str,
    pub subject: String,
}

enum Turn {
    Moved,
    Awaits(Step, String),
    Finished,
}

struct Run<'a> {
    remote: Remote,
    options: &'a Rotation,
    tell: &'a dyn Fn(&Progress),
    writes: RefCell<BTreeMap<(Step, String), u32>>,
}

pub async fn rotate(cluster: kube::Config, options: &Rotation, tell: &dyn Fn(&Progress)) -> Result<(), Error> {
    let run = Run { remote: Remote::new(kube::Client::try_from(cluster)?), options, tell, writes: RefCell::default() };
    run.finish().await.map_err(Error::Refused)
}

impl Run<'_> {
    fn say(&self, step: Step, event: &'static str, subject: impl ToString) {
        (self.tell)(&Progress { step, event, subject: subject.to_string() });
    }

    async fn observe(&self) -> Result<Site, String> {
        Site::observe(&self.remote, self.options.namespace.as_deref()).await
    }

    async fn finish(&self) -> Result<(), String> {
        let (started, site) = (Instant::now(), self.observe().await?);
        if site.record.is_none() && !self.options.confirmed.is_empty() {
            return self.confirm_finished(&site);
        }
        let record = self.record_for(&site)?;
        // Whatever would stop a later step stops the rotation before its first write.
        let rehearsal = plan::rehearse(&site, &record, Timestamp::now())?;
        if self.options.dry_run {
            for (step, Work { writes, awaited, in_use }) in rehearsal {
                writes.iter().for_each(|holder| self.say(step, "would write", holder));
                awaited
                    .into_iter()
                    .chain(in_use.iter().map(|it| let_go(it)))
                    .for_each(|it| self.say(step, "would wait for", it));
            }
            return Ok(());
        }
        if site.record.is_none() {
            self.save(&site, &record).await?.ok_or("another rotation has just begun")?;
        }
        let names: Vec<_> = record.successions.iter().map(|succession| succession.ca.secret()).collect();
        self.say(record.step, if site.record.is_none() { "began" } else { "resumed" }, names.join(", "));
        let (mut said, mut step) = (String::new(), record.step);
        loop {
            let turn = match self.observe().await {
                Ok(site) => self.turn(&site).await?,
                Err(why) => Turn::Awaits(step, format!("the cluster: {why}")),
            };
            match turn {
                Turn::Finished => {
                    self.say(Step::Drop, "finished", names.join(", "));
                    return Ok(());
                }
                Turn::Moved => said.clear(),
                Turn::Awaits(at, what) => {
                    if what != said {
                        self.say(at, "waiting for", &what);
                    }
                    (step, said) = (at, what);
                    tokio::time::sleep(PAUSE).await;
                }
            }
            if started.elapsed() > self.options.timeout && !said.is_empty() {
                return Err(format!("timed out in step {}, waiting for {said}; run this again to go on", step.name()));
            }
        }
    }

    /// `--confirm` speaks of a rotation that has begun. A script that expects it to begin one must not see a success.
    fn confirm_finished(&self, site: &Site) -> Result<(), String> {
        let began = |ca: &Ca| rotated_at(&ca.pair_in(&site.secret(ca.secret())?.object).leaf().ok()?);
        let is_recent = |ca: &Ca| began(ca).is_some_and(|at| Timestamp::now().duration_since(at) < REPEAT_WINDOW);
        let named = &self.options.authorities;
        let candidates = if named.is_empty() { &[Ca::Root, Ca::Signer, Ca::Portcullis][..] } else { named };
        let rotated: Vec<_> = candidates.iter().filter(|ca| is_recent(ca)).map(|ca| ca.secret()).collect();
        if rotated.is_empty() || rotated.len() < named.len() {
            return Err(
                "no rotation is under way, so there is nothing to confirm; to begin one, leave out --confirm".into()
            );
        }
        self.say(Step::Drop, "finished", format!("{} in an earlier run; nothing was changed", rotated.join(", ")));
        Ok(())
    }

    fn record_for(&self, site: &Site) -> Result<Record, String> {
        let mut wanted = self.options.authorities.clone();
        wanted.sort();
        wanted.dedup();
        if let Some(record) = site.record.as_ref().map(Record::in_secret).transpose()? {
            let under_way = || record.successions.iter().map(|succession| succession.ca);
            if !wanted.is_empty() && !under_way().eq(wanted) {
                let names: Vec<_> = under_way().map(Ca::secret).collect();
                return Err(format!("a rotation of {} is under way; leave out --ca to finish it", names.join(" and ")));
            }
            return Ok(record);
        }
        let wanted = match (wanted.as_slice(), &site.control_plane) {
            ([Ca::Portcullis], _) | ([.., Ca::Root | Ca::Signer], Some(_)) => wanted,
            ([], Some(_)) => vec![Ca::Root, Ca::Signer],
            (_, Some(_)) => return Err("rotate Portcullis's authority apart from the control plane's".to_owned()),
            (_, None) => return Err("give --namespace for a hosted control plane, or --ca portcullis".to_owned()),
        };
        plan::begin(site, &wanted, Timestamp::now())
    }

    async fn save(&self, site: &Site, record: &Record) -> Result<Option<Value>, String> {
        let saved = self.remote.put(&kinds::SECRET.path(&site.namespace), &record.secret(site.record.as_ref())).await;
        saved.map_err(|error| format!("cannot write Secret {ROTATION_SECRET}: {}", error.message))
    }

    async fn turn(&self, site: &Site) -> Result<Turn, String> {
        let stored = site
            .record
            .as_ref()
            .ok_or_else(|| format!("Secret {ROTATION_SECRET} is gone: another run has ended this rotation"))?;
        let (mut record, now) = (Record::in_secret(stored)?, Timestamp::now());
        let (step, work) = (record.step, plan::plan(site, &record, now)?);
        let is_published = work.writes.is_empty() && work.awaited.is_empty();
        match record.published_at {
            // Something old has turned up since the last step was confirmed.
            _ if step == Step::Drop && !work.in_use.is_empty() => {
                (record.step, record.published_at) = (Step::Reissue, None)
            }
            Some(_) if !is_published => record.published_at = None,
            None if !is_published => return self.publish(site, step, work).await,
            None => record.published_at = Some(now),
            Some(published_at) => {
                if let Some(what) = self.awaited(site, &record, &work, published_at).await? {
                    return Ok(Turn::Awaits(step, what));
                }
                let Some(next) = step.next() else {
                    let path = format!("{}/{ROTATION_SECRET}", kinds::SECRET.path(&site.namespace));
                    let deleted = self.remote.delete(&path, metadata(stored, "uid")).await;
                    return deleted
                        .map(|()| Turn::Finished)
                        .map_err(|error| format!("cannot delete Secret {ROTATION_SECRET}: {}", error.message));
                };
                (record.step, record.published_at) = (next, None);
            }
        }
        if self.save(site, &record).await?.is_some() && record.step > step {
            let asked = Wire { site, record: &record, given: &self.options.servers }.asks_servers_in(step);
            self.say(step, "confirmed", if asked { "on the wire" } else { "by the operator's status" });
        }
        Ok(Turn::Moved)
    }

    async fn publish(&self, site: &Site, step: Step, work: Work) -> Result<Turn, String> {
        if let Some(what) = work.awaited.first().filter(|_| work.writes.is_empty()) {
            return Ok(Turn::Awaits(step, what.clone()));
        }
        for holder in &work.writes {
            let key = (step, holder.to_string());
            if self.writes.borrow().get(&key) == Some(&MOST_WRITES) {
                return Err(format!("someone keeps undoing the change to {holder}; stop them, and run this again"));
            }
            match self.remote.put(&holder.kind.path(&site.namespace), &holder.object).await {
                Ok(Some(_)) => {
                    *self.writes.borrow_mut().entry(key).or_default() += 1;
                    self.say(step, "wrote", holder);
                }
                Ok(None) => return Ok(Turn::Awaits(step, format!("someone else to stop writing {holder}"))),
                Err(error) => return Err(format!("cannot write {holder}: {}; run this again to go on", error.message)),
            }
        }
        Ok(Turn::Moved)
    }

    /// What keeps a step that is published from being over. An error is what only a person can do.
    async fn awaited(
        &self,
        site: &Site,
        record: &Record,
        work: &Work,
        published_at: Timestamp,
    ) -> Result<Option<String>, String> {
        let (step, settle) = (record.step, self.options.settle);
        let has_settled =
            Timestamp::now().duration_since(published_at).try_into().is_ok_and(|since: Duration| since >= settle);
        let wire = Wire { site, record, given: &self.options.servers };
        let awaited = match (work.in_use.first(), site.rolling.first(), &site.login_trouble) {
            (Some(holder), ..) if step != Step::Trust => Some(let_go(holder)),
            _ if step != Step::Drop && !has_settled => {
                Some(format!("clients to load this step, for {} s from {published_at:.0}", settle.as_secs()))
            }
            (_, Some(name), _) if step != Step::Drop => Some(format!("Deployment {name} to roll out")),
            (.., Some(trouble)) if record.has(Ca::Portcullis) => Some(format!("login to converge: {trouble}")),
            _ => wire.confirm().await.err(),
        };
        if awaited.is_some() || self.options.confirmed.contains(&step) {
            return Ok(awaited);
        }
        match wire.outsiders(published_at).await {
            Ok(Some(task)) => {
                Err(format!("step {0} needs you: {task}; then run this again with --confirm {0}", step.name()))
            }
            Ok(None) => Ok(None),
            Err(what) => Ok(Some(what)),
        }
    }
}

fn let_go(holder: &str) -> String {
    format!("{holder} to give up an intermediate authority under the old one, which is still in use")
}
