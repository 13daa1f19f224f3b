//! One page that needs nothing else: no script, and nothing fetched.

use super::{Entry, Report};
use crate::cause::{self, Cause};
use askama::Template;
use portcullis_health::Component;
use std::collections::{BTreeMap, BTreeSet};

const WIDTH: usize = 860;
const BOX_WIDTH: usize = 150;
const BOX_HEIGHT: usize = 30;
const ROW_HEIGHT: usize = 58;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    headline: String,
    nodes: Vec<Node>,
    edges: Vec<[usize; 4]>,
    height: usize,
    bars: Vec<Bar<'a>>,
}

struct Node {
    label: &'static str,
    state: &'static str,
    x: usize,
    y: usize,
}

struct Bar<'a> {
    entry: &'a Entry,
    state: &'static str,
    /// In percent of the whole period.
    start: f64,
    length: f64,
}

fn label(component: Component) -> Option<&'static str> {
    Some(match component {
        Component::ClusterCertificates => "Clocks, cluster certs",
        Component::Etcd => "etcd",
        Component::NodeSetup => "CSRs, network plugin",
        Component::ControlPlaneNodes => "Control-plane nodes",
        Component::WorkerNodes => "Worker nodes",
        Component::Network => "Cluster network",
        Component::ApiServers => "API servers",
        Component::Storage => "Portcullis records",
        Component::Installation => "Portcullis settings",
        Component::IngressConfig => "Apps domain",
        Component::Router => "Router pods",
        Component::RouterCerts => "Router certificates",
        Component::PublicCertificate => "Login certificate",
        Component::Route => "OAuth Route",
        Component::Proxy => "Proxy",
        Component::AppsDns => "Apps DNS",
        Component::OAuthApiServer => "OAuth API server",
        Component::Replicas => "OAuth pods",
        Component::Issuer => "Login address",
        Component::WellKnown => "Well-known document",
        Component::Webhooks => "Token webhook",
        Component::Providers => "Identity providers",
        Component::Console => "Console",
        _ => return None,
    })
}

impl Report {
    pub fn to_html(&self) -> Result<String, askama::Error> {
        let (nodes, edges) = self.graph();
        let height = nodes.iter().map(|node| node.y + BOX_HEIGHT + 2).max().unwrap_or(0);
        Page { report: self, headline: self.headline(), nodes, edges, height, bars: self.timeline() }.render()
    }

    fn state_of(&self, component: Component) -> &'static str {
        let is_among =
            |mut causes: Box<dyn Iterator<Item = Cause> + '_>| causes.any(|cause| cause.component() == component);
        match () {
            () if is_among(Box::new(self.causes.iter().map(|entry| entry.cause))) => "cause",
            () if is_among(Box::new(self.causes.iter().flat_map(|entry| entry.symptom_causes.iter().copied()))) => {
                "symptom"
            }
            () if is_among(Box::new(self.warned.iter().copied())) => "warning",
            () if is_among(Box::new(self.cleared.iter().map(|entry| entry.cause))) => "cleared",
            () => "quiet",
        }
    }

    /// Each part stands just above the highest that depends on it.
    fn graph(&self) -> (Vec<Node>, Vec<[usize; 4]>) {
        let shown: BTreeSet<Component> =
            cause::ALL.iter().map(|cause| cause.component()).filter(|part| label(*part).is_some()).collect();
        let mut heights: BTreeMap<Component, usize> = BTreeMap::new();
        for &part in shown.iter().rev() {
            let below = heights.iter().filter(|(other, _)| other.depends_on(part)).map(|(_, height)| height + 1).max();
            heights.insert(part, below.unwrap_or(0));
        }
        let top = heights.values().copied().max().unwrap_or(0);
        let place = |part: Component| {
            let height = heights.get(&part).copied().unwrap_or(0);
            let row: Vec<Component> =
                shown.iter().copied().filter(|other| heights.get(other) == Some(&height)).collect();
            let column = row.iter().position(|other| *other == part).unwrap_or(0);
            (WIDTH * (2 * column + 1) / (2 * row.len()), (top - height) * ROW_HEIGHT + 2)
        };
        let is_direct = |part: Component, need: Component| {
            part.depends_on(need) && !shown.iter().any(|&between| part.depends_on(between) && between.depends_on(need))
        };
        let pairs = shown
            .iter()
            .flat_map(|&part| shown.iter().map(move |&need| (part, need)))
            .filter(|&(part, need)| is_direct(part, need));
        let edges = pairs
            .map(|(part, need)| (place(need), place(part)))
            .map(|(from, to)| [from.0, from.1 + BOX_HEIGHT, to.0, to.1]);
        let node = |&part: &Component| Node {
            label: label(part).unwrap_or_default(),
            state: self.state_of(part),
            x: place(part).0,
            y: place(part).1,
        };
        (shown.iter().map(node).collect(), edges.collect())
    }

    fn timeline(&self) -> Vec<Bar<'_>> {
        let entries =
            self.cleared.iter().map(|entry| (entry, "cleared")).chain(self.causes.iter().map(|entry| (entry, "cause")));
        let mut timed: Vec<_> = entries.filter_map(|(entry, state)| Some((entry.interval?, entry, state))).collect();
        timed.sort_by_key(|(interval, ..)| *interval);
        let Some(&((origin, _), ..)) = timed.first() else { return Vec::new() };
        let percent = |time: jiff::Timestamp| {
            (100.0 * time.duration_since(origin).as_secs_f64() / self.now.duration_since(origin).as_secs_f64().max(1.0))
                .clamp(0.0, 100.0)
        };
        timed
            .into_iter()
            .map(|((from, to), entry, state)| Bar {
                entry,
                state,
                start: percent(from).min(99.0),
                length: (percent(to) - percent(from)).max(1.0),
            })
            .collect()
    }
}
