//! Drives the planner against a model of a cluster. The invariants are checked at every write, in every test.

mod console;
mod exposure;
mod inputs;
mod invariants;
mod missing_and_misspelt;
mod neighbours;
mod openshift;
mod properties;
mod settings;
mod signing_keys;
mod status;

use super::{Action, Material, Memory, Write, plan};
use crate::object::{condition, metadata, number, secret_value, text};
use crate::snapshot::{Environment, Key, Observed, Selection, Snapshot};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use inputs::Shape;
use jiff::{SignedDuration, Timestamp};
use neighbours::Neighbours;
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER};
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER_OPERATOR, SERVER_NAMESPACE};
use portcullis_pki::signing::Signer;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

struct World {
    shape: Shape,
    objects: BTreeMap<Key, Arc<Value>>,
    revision: u64,
    now: Timestamp,
    neighbours: Neighbours,
    /// How often a watch or a neighbour stands still, or the operator dies before a write, in percent.
    disorder: u8,
    random: fastrand::Rng,
    /// A key whose watch never delivers.
    hidden: Option<Key>,
    snapshot: Snapshot,
    memory: Memory,
    refusal: Option<String>,
    events: Vec<String>,
}

fn operator_key() -> Key {
    Key::new(kinds::CLUSTER_OPERATOR, "", CLUSTER_OPERATOR)
}

impl World {
    /// With none of its inputs.
    fn empty(shape: Shape, seed: u64) -> Self {
        let mut world = Self {
            shape,
            objects: BTreeMap::new(),
            revision: 0,
            now: Timestamp::now(),
            neighbours: Neighbours::default(),
            disorder: 0,
            random: fastrand::Rng::with_seed(seed),
            hidden: None,
            snapshot: Snapshot::default(),
            memory: Memory::default(),
            refusal: None,
            events: Vec::new(),
        };
        world.restart("1");
        world.lay_out_nodes();
        world
    }

    fn new(shape: Shape) -> Self {
        let mut world = Self::empty(shape, 0);
        inputs::all(shape).into_iter().for_each(|arrive| arrive(&mut world));
        world
    }

    fn settled(shape: Shape) -> Self {
        let mut world = Self::new(shape);
        world.settle();
        assert_eq!(world.statuses(), ["True", "False", "False"], "{}", world.status());
        world
    }

    fn restart(&mut self, release: &str) {
        let environment = Environment {
            release: release.into(),
            cluster_url: "https://managed.example".into(),
            ..Default::default()
        };
        self.snapshot = Snapshot { environment: Arc::new(environment), ..Snapshot::default() };
        self.memory = Memory::default();
    }

    fn stalls(&mut self) -> bool {
        self.random.u8(0..100) < self.disorder
    }

    fn get(&self, key: &Key) -> &Value {
        self.objects.get(key).map_or(&Value::Null, |object| object)
    }

    fn store(&mut self, key: &Key, mut object: Value) {
        let old = self.get(key).clone();
        if object == old {
            return;
        }
        self.revision += 1;
        let generation = number(&old, "/metadata/generation") + i64::from(object["spec"] != old["spec"]);
        let uid = old["metadata"]["uid"].as_str().map_or_else(|| format!("uid-{}", self.revision), str::to_owned);
        let stamps = json!({"uid": uid, "generation": generation, "resourceVersion": self.revision.to_string()});
        json_patch::merge(&mut object, &json!({"metadata": stamps}));
        self.objects.insert(key.clone(), Arc::new(object));
    }

    fn set(&mut self, key: &Key, fields: Value) {
        let mut object = self.objects.get(key).map_or_else(|| key.object(&json!({})), |object| (**object).clone());
        json_patch::merge(&mut object, &fields);
        self.store(key, object);
    }

    /// As kube-apiserver would: a write from a stale view is refused, and status is a subresource.
    fn perform(&mut self, Write { key, action, precondition, events, .. }: &Write) {
        let old = self.get(key).clone();
        if precondition.as_ref().is_some_and(|it| metadata(self.get(&it.key), "resourceVersion") != it.resource_version)
        {
            return;
        }
        match action {
            Action::Delete { uid } if uid == metadata(&old, "uid") => drop(self.objects.remove(key)),
            Action::Delete { .. } => return,
            Action::Put(new) | Action::Generate(new, _) | Action::PutStatus(new)
                if metadata(new, "resourceVersion") != metadata(&old, "resourceVersion") =>
            {
                return;
            }
            Action::Put(new) | Action::PutStatus(new) => self.store(key, new.clone()),
            // Making a key for each of thousands of runs would take minutes.
            Action::Generate(new, Material::SigningKey { signs_from }) => {
                static KEY: LazyLock<String> = LazyLock::new(|| STANDARD.encode(Signer::generate().unwrap()));
                let mut new = new.clone();
                json_patch::merge(&mut new, &json!({"data": {signs_from.to_string(): *KEY}}));
                self.store(key, new)
            }
            Action::Generate(new, material) => {
                self.store(key, crate::apply::generate(new, material, self.now).unwrap())
            }
        }
        self.events.extend(events.iter().map(|event| event.message.clone()));
        self.check_invariants(key, &old);
    }

    /// One pass, which is cut short after `most` writes. Returns how many it planned.
    fn pass(&mut self, most: usize) -> usize {
        self.now += SignedDuration::from_millis(500);
        let plan = plan(&self.snapshot, &self.memory, self.now);
        (self.memory, self.refusal) = (plan.memory, plan.refusal);
        for write in plan.writes.iter().take(most) {
            if self.stalls() && self.random.u8(0..8) == 0 {
                self.restart(&self.snapshot.environment.release.clone());
                return plan.writes.len();
            }
            self.perform(write);
        }
        self.move_neighbours();
        let mut earlier = std::mem::take(&mut self.snapshot.observed);
        for key in plan.watches {
            let observed = if self.stalls() { earlier.remove(&key).unwrap_or_default() } else { self.observe(&key) };
            self.snapshot.observed.insert(key, observed);
        }
        if let Some(plan) = plan.probes.filter(|_| !self.stalls()) {
            self.snapshot.probes = Some(Arc::new(self.probe(plan)));
        }
        plan.writes.len()
    }

    fn observe(&self, wanted: &Key) -> Observed {
        let objects = match &wanted.selection {
            Selection::Name(name) => {
                self.objects.get(wanted).map(|object| (name.clone(), object.clone())).into_iter().collect()
            }
            Selection::Labels(selector) => {
                let has = |labels: &Value| match selector.split_once('=') {
                    Some((label, value)) => labels[label] == value,
                    None => selector.is_empty() || !labels[selector].is_null(),
                };
                let found = self
                    .objects
                    .iter()
                    .filter(|(key, object)| key.kind == wanted.kind && has(&object["metadata"]["labels"]));
                found.map(|(key, object)| (key.name().to_owned(), object.clone())).collect()
            }
        };
        Observed { objects: (self.hidden.as_ref() != Some(wanted)).then_some(objects), error: None }
    }

    /// Runs until nothing moves, also once an outage has been confirmed. Returns Available, Progressing and Degraded.
    fn settle(&mut self) -> [&str; 3] {
        self.disorder = 0;
        let mut quiet = 0;
        for _ in 0..100 {
            let before = (self.revision, self.snapshot.observed.len());
            let is_quiet = self.pass(usize::MAX) == 0 && before == (self.revision, self.snapshot.observed.len());
            quiet = if is_quiet { quiet + 1 } else { 0 };
            match quiet {
                1 => self.now += SignedDuration::from_secs(3),
                3 => return self.statuses(),
                _ => {}
            }
        }
        panic!("the planner still writes at rest: {:#?}", self.events.last_chunk::<5>());
    }

    fn bundle_name(&self) -> &str {
        text(self.get(&Key::config_map(SERVER_NAMESPACE, POINTER)), "/data/name")
    }

    fn bundle(&self) -> Bundle {
        Bundle::unpack(&secret_value(self.get(&Key::secret(SERVER_NAMESPACE, self.bundle_name())), DATA_KEY).unwrap())
            .unwrap()
    }

    fn status(&self) -> &Value {
        &self.get(&operator_key())["status"]
    }

    fn statuses(&self) -> [&str; 3] {
        [0, 1, 2].map(|position| text(&self.status()["conditions"][position], "/status"))
    }

    #[track_caller]
    fn leads_with(&self, words: &str) {
        assert!(
            text(self.status(), "/extension/headline").contains(words),
            "wanted {words:?} in {:#}",
            self.status()["conditions"]
        );
    }

    /// The status and reason of one node's condition.
    fn node(&self, kind: &str) -> [&str; 2] {
        let found = condition(self.get(&Key::singleton(kinds::OPERATOR)), "/status/conditions", kind);
        ["/status", "/reason"].map(|field| text(found.unwrap_or(&Value::Null), field))
    }
}
