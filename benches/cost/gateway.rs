//! What the gateway adds to a request, what open watches cost it, and how soon it refuses a revoked token.

use crate::harness::*;
use crate::load::each;
use std::cell::RefCell;
use std::time::Instant;

const REQUESTS: usize = 2000;
const WATCHES: usize = 5000;
const REVOCATIONS: usize = 200;
pub const REPLICAS: usize = 3;
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

pub async fn measure(cluster: &Cluster) {
    cluster.make_admin("user0").await;
    let (token, client) = (cluster.token("user0").await, cluster.anonymous());
    let servers = [cluster.url_of("apiserver-0"), cluster.listener(0, "gateway")];
    let mut times = [Vec::new(), Vec::new()];
    for turn in 0..2 * REQUESTS {
        let started = Instant::now();
        client
            .get(format!("{}/api/v1/namespaces/default", servers[turn % 2]))
            .bearer_auth(&token)
            .answer()
            .await
            .expect(200);
        times[turn % 2].push(started.elapsed());
    }
    let [direct, through] = times.map(|mut times| *times.select_nth_unstable(REQUESTS / 2).1);
    println!("A get, median: {direct:.2?} direct, {through:.2?} through the gateway");

    let (watches, url) = (RefCell::new(Vec::new()), format!("{}{MAPS}?watch=1&resourceVersion=0", servers[1]));
    let open = async |_| {
        let watch = client.get(&url).timeout(std::time::Duration::from_secs(600)).bearer_auth(&token).lines().await;
        watches.borrow_mut().push(watch);
    };
    each(|number| number < WATCHES, open).await;
    cluster.post(MAPS, &serde_json::json!({"metadata": {"name": "news"}})).await.expect(201);
    let mut watches = watches.into_inner();
    for watch in &mut watches {
        assert_eq!(watch.event().await["object"]["metadata"]["name"], "news");
    }
    println!("A replica with {WATCHES} open watches: {:.0} MiB", cluster.memory_mib("server-0", "VmRSS"));
}

/// From just before a token is deleted until each replica's gateway refuses it by itself.
pub async fn revocation(cluster: &Cluster) {
    let (client, mut times) = (cluster.anonymous(), Vec::new());
    let (admin, server) = cluster.client_in("adminKubeconfig");
    for _ in 0..REVOCATIONS {
        let token = cluster.token("user0").await;
        let ask = async |replica| {
            client.get(format!("{}/api", cluster.listener(replica, "gateway"))).bearer_auth(&token).answer().await
        };
        for replica in 0..REPLICAS {
            ask(replica).await.expect(200);
        }
        let started = Instant::now();
        admin
            .delete(format!("{server}{OAUTH_API}/oauthaccesstokens/{}", object_name(&token)))
            .answer()
            .await
            .expect(200);
        for replica in 0..REPLICAS {
            // Only kube-apiserver's answers have an audit ID.
            let is_own_refusal = |answer: Answer| answer.status == 401 && answer.header("audit-id").is_empty();
            eventually("it is refused", async || is_own_refusal(ask(replica).await)).await;
        }
        times.push(started.elapsed());
    }
    times.sort();
    println!(
        "Revoked at all {REPLICAS} gateways: median {:.0?}, worst {:.0?}",
        times[REVOCATIONS / 2],
        times[REVOCATIONS - 1]
    );
}
