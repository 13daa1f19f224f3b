//! Loads the rules, and compiles their patterns.

#![expect(clippy::expect_used, clippy::panic, reason = "the rules are part of the source, and the tests load them all")]

use super::rule::{Harmless, Rule, StepTemplate};
use super::{network, progress};
use crate::pattern::{Caseless, caseless};
use regex::Regex;
use regex_filtered::Regexes;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The name of a file in the `rules` folder, and its text.
type File = (&'static str, &'static str);

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../rules/", $name, ".yaml")))),*] };
}

/// The order matters where several files have rules for one cause: the more exact come first.
const RULE_FILES: &[File] = files![
    "certificates-and-clocks",
    "hosted",
    "etcd",
    "nodes",
    "cluster-network",
    "api-server/name",
    "api-server/availability",
    "api-server/metadata",
    "api-server/webhook",
    "api-server/oidc",
    "operator-settings",
    "router",
    "login-address/proxies",
    "login-address/certificates",
    "login-address/dns",
    "login-address/connections",
    "oauth-api-server",
    "oauth-server",
    "cluster-link",
    "identity-mapping",
    "providers/entra-id",
    "providers/ldap",
    "providers/oauth",
    "providers/general",
    "failed-logins",
];
const REMEDY_FILES: &[File] = files!["remedies/of-causes", "remedies/shared"];
const HARMLESS_FILES: &[File] = files!["harmless"];

pub(crate) struct Catalogue {
    pub rules: Vec<Rule>,
    /// Steps by name. Each cause has its general remedy under its `detail`.
    pub remedies: BTreeMap<String, Vec<StepTemplate>>,
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests check the entries, and write the manual from them"))]
    pub harmless: Vec<Harmless>,
    /// The patterns of the rules, followed by the other patterns that make a line worth reading.
    patterns: Regexes,
    /// For each of `patterns` that belongs to a rule, the rule's position.
    owners: Vec<usize>,
    exceptions: BTreeMap<usize, Regex>,
    harmless_patterns: Regexes,
}

pub(crate) fn catalogue() -> &'static Catalogue {
    static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::load);
    &CATALOGUE
}

impl Catalogue {
    fn load() -> Self {
        let mut rules: Vec<Rule> = RULE_FILES.iter().flat_map(parse::<Vec<_>>).collect();
        for (position, rule) in rules.iter_mut().enumerate() {
            rule.position = position;
        }
        let harmless: Vec<Harmless> = HARMLESS_FILES.iter().flat_map(parse::<Vec<_>>).collect();
        let (owners, mut patterns): (Vec<usize>, Vec<&str>) =
            rules.iter().flat_map(|rule| rule.patterns.iter().map(|pattern| (rule.position, pattern.as_str()))).unzip();
        patterns.extend(network::FAILURES.iter().map(|&(_, pattern)| pattern));
        patterns.extend(progress::patterns());
        let exception = |rule: &Rule| Some((rule.position, Caseless::compile(rule.unless.as_deref()?)));
        Self {
            patterns: compile_all(patterns),
            owners,
            exceptions: rules.iter().filter_map(exception).collect(),
            harmless_patterns: compile_all(harmless.iter().flat_map(|entry| &entry.patterns).map(String::as_str)),
            remedies: REMEDY_FILES.iter().flat_map(parse::<BTreeMap<_, _>>).collect(),
            harmless,
            rules,
        }
    }

    /// If this is false, the text is of no interest to any rule.
    pub(super) fn may_match(&self, text: &Caseless<'_>) -> bool {
        self.patterns.is_match(text.lowercase())
    }

    /// Returns each rule's first pattern that matches, by the position of the rule.
    pub(super) fn matching_patterns(&self, text: &Caseless<'_>) -> BTreeMap<usize, &Regex> {
        let mut indexes: Vec<usize> = self.patterns.matching(text.lowercase()).map(|(index, _)| index).collect();
        indexes.sort_unstable();
        let mut by_rule = BTreeMap::new();
        for index in indexes {
            if let (Some(&rule), Some(pattern)) = (self.owners.get(index), self.patterns.regexes().get(index)) {
                by_rule.entry(rule).or_insert(pattern);
            }
        }
        by_rule
    }

    pub(super) fn is_exception(&self, rule: &Rule, text: &Caseless<'_>) -> bool {
        self.exceptions.get(&rule.position).is_some_and(|exception| exception.is_match(text.lowercase()))
    }

    pub(super) fn is_harmless(&self, text: &Caseless<'_>) -> bool {
        self.harmless_patterns.is_match(text.lowercase())
    }
}

fn parse<T: DeserializeOwned>((name, text): &File) -> T {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("rules/{name}.yaml: {error}"))
}

/// The set looks for each pattern's literal words first, so a line costs one search however many rules there are.
fn compile_all<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Regexes {
    let builder = regex_filtered::Builder::new().push_all(patterns.into_iter().map(caseless));
    builder.expect("every pattern is valid").build().expect("the patterns are few enough")
}
