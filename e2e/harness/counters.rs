//! What kube-apiserver's own counters say that it was asked.

use super::Cluster;

impl Cluster {
    /// Requests that kube-apiserver has answered, each weighted by its labels.
    pub async fn weigh_requests(&self, weight: impl Fn(&str) -> i64) -> i64 {
        let metrics = self.get("/metrics").await.text;
        let series = metrics.lines().filter_map(|line| line.strip_prefix("apiserver_request_total")?.rsplit_once(' '));
        series.map(|(labels, count)| weight(labels) * count.parse::<i64>().unwrap()).sum()
    }

    pub async fn requests(&self, counts: impl Fn(&str) -> bool) -> u64 {
        self.weigh_requests(|labels| counts(labels).into()).await.unsigned_abs()
    }

    /// Reviews and the replicas' probes of storage store nothing, and the operator's lease is renewed whatever happens.
    pub async fn writes(&self) -> u64 {
        let is_write = |labels: &str| {
            ["POST", "PUT", "PATCH", "APPLY", "DELETE"].iter().any(|verb| labels.contains(&format!("verb=\"{verb}")))
        };
        let uncounted = ["reviews\"", "\"leases\"", "dry_run=\"All\"", "code=\"409\""];
        self.requests(|labels| is_write(labels) && !uncounted.iter().any(|label| labels.contains(label))).await
    }
}
