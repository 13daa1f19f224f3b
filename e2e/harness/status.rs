//! Reads what the operator publishes.

use super::{Backoff, Cluster, PATIENCE};
use serde_json::Value;

pub const CLUSTER_OPERATOR: &str = "/apis/config.openshift.io/v1/clusteroperators/authentication";
pub const OPERATOR: &str = "/apis/operator.openshift.io/v1/authentications/cluster";
pub const AUTHENTICATION: &str = "/apis/config.openshift.io/v1/authentications/cluster";
pub const INSTALLATION: &str = "/apis/portcullis.dev/v1/portcullises/cluster";
pub const SEALING_KEY: &str = "/api/v1/namespaces/openshift-authentication-operator/secrets/portcullis-sealing-key";

fn condition(object: &Value, kind: &str) -> Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).cloned().unwrap_or_default()
}

impl Cluster {
    pub async fn condition(&self, kind: &str) -> Value {
        condition(&self.get(CLUSTER_OPERATOR).await.expect(200), kind)
    }

    /// Available, Progressing and Degraded.
    pub async fn statuses(&self) -> [Value; 3] {
        let operator = self.get(CLUSTER_OPERATOR).await.expect(200);
        ["Available", "Progressing", "Degraded"].map(|kind| condition(&operator, kind)["status"].take())
    }

    /// The status and reason of one node of the health graph.
    pub async fn node(&self, kind: &str) -> [Value; 2] {
        let node = condition(&self.get(OPERATOR).await.expect(200), kind);
        [node["status"].clone(), node["reason"].clone()]
    }

    /// Asserts that the condition's first line comes to hold `cause` in time, and returns its whole message.
    pub async fn leads_within(&self, seconds: u64, kind: &str, cause: &str) -> String {
        let mut backoff = Backoff::for_seconds(seconds);
        loop {
            // An operator that has only just started may not have created the ClusterOperator yet.
            let answer = self.get(CLUSTER_OPERATOR).await;
            let operator = if answer.status == 404 { Value::Null } else { answer.expect(200) };
            let message = condition(&operator, kind)["message"].as_str().unwrap_or_default().to_owned();
            if message.lines().next().is_some_and(|first| first.contains(cause)) {
                return message;
            }
            assert!(backoff.pause().await, "{kind} does not lead with {cause:?}:\n{message}");
        }
    }

    pub async fn leads(&self, kind: &str, cause: &str) -> String {
        self.leads_within(PATIENCE, kind, cause).await
    }

    /// Asserts that doctor comes to give this first cause; or this verdict, with a warning of `VERDICT WARNING`'s id.
    pub async fn doctor_finds(&self, expected: &str) {
        let mut backoff = Backoff::for_seconds(PATIENCE / 2);
        loop {
            let outcome = self.portcullis("doctor -o json");
            let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}"));
            let (answer, warning) = expected.split_once(' ').unwrap_or((expected, ""));
            let mut warnings = report["warnings"].as_array().unwrap().iter();
            if report["causes"][0]["id"].as_str().or(report["verdict"].as_str()) == Some(answer)
                && (warning.is_empty() || warnings.any(|line| line.as_str().unwrap().starts_with(warning)))
            {
                return;
            }
            assert!(backoff.pause().await, "doctor does not find {expected}: {report:#}");
        }
    }

    /// Oldest first.
    pub async fn events(&self) -> Vec<String> {
        let list = self.get("/api/v1/namespaces/openshift-authentication-operator/events").await.expect(200);
        list["items"].as_array().unwrap().iter().map(|event| event["message"].as_str().unwrap().to_owned()).collect()
    }

    /// Asserts that the operator comes to plan several passes in a row without a write.
    pub async fn rests(&self) {
        let earlier = self.read("logs/operator.log").len();
        super::eventually("the operator writes nothing", async || {
            let log = self.read("logs/operator.log").split_off(earlier);
            let passes: Vec<_> = log.lines().rev().filter(|line| line.contains("a pass was planned")).take(6).collect();
            passes.len() == 6 && passes.iter().all(|line| line.contains("writes=0"))
        })
        .await;
    }
}
