//! What admins do with the links, and see of them.

use super::*;
use serde_json::json;

fn states(hub: &Cluster) -> Vec<String> {
    let list = json_of(hub.portcullis("cluster list -o json"));
    let describe =
        |member: &Value| format!("{} {}", member["name"].as_str().unwrap(), member["state"].as_str().unwrap());
    list["members"].as_array().unwrap().iter().map(describe).collect()
}

pub(super) async fn two_clusters_join_with_an_invitation_each(clusters: &Clusters) {
    let Clusters { hub, prod, edge } = clusters;
    assert!(hub.portcullis("cluster list").ok().contains("no members and no hub"));
    let printed = hub.portcullis("cluster invite prod").ok();
    let join = printed.lines().last().unwrap().strip_prefix("portcullis ").unwrap();
    assert_eq!(states(hub), ["prod invited"]);
    hub.portcullis(join).fails_with("this is the hub itself");
    prod.portcullis(join.split_at(200).0).fails_with("cut short or damaged");
    assert!(prod.portcullis(join).ok().contains("now the member prod"));
    edge.portcullis(join).fails_with("has been used");

    let invitation = json_of(hub.portcullis("cluster invite edge -o json"))["invitation"].take();
    let admin = crate::kubectl_login::terminal::with_portcullis(edge.admin_shell());
    admin.pipe(invitation.as_str().unwrap(), "portcullis cluster join - --offline-for 1s").fails_with("10 seconds");
    admin.pipe(invitation.as_str().unwrap(), "portcullis cluster join - --offline-for 20s").ok();

    let published = json!([{"name": "edge", "connected": true}, {"name": "prod", "connected": true}]);
    eventually("status has both", async || hub.get(INSTALLATION).await.expect(200)["status"]["members"] == published)
        .await;
    assert_eq!(states(hub), ["edge connected", "prod connected"]);
    assert_eq!(json_of(prod.portcullis("cluster list -o json"))["hub"]["state"], "connected");
    assert!(hub.portcullis("doctor").ok().contains("Members\n  edge: connected\n  prod: connected"));
    clusters.laptop_of("user1", PASSWORD).run("portcullis cluster invite mine").fails_with("cannot invite");

    for (_, member) in clusters.members() {
        kubectl(member, "create namespace shop");
        kubectl(member, "create rolebinding developers -n shop --clusterrole edit --group developers");
        kubectl(member, "create clusterrolebinding own-alice --clusterrole cluster-admin --user alice");
    }
}

pub(super) async fn the_review_and_the_console_cover_every_member(Clusters { hub, prod, .. }: &Clusters) {
    kubectl(prod, "create clusterrolebinding just-now --clusterrole view --user hub:careful");
    let row_of = |name: &str| {
        let csv = hub.portcullis("access review -o csv").ok();
        csv.lines().filter(|line| line.starts_with(&format!("\"{name}\""))).collect::<Vec<_>>().join("\n")
    };
    eventually("the new binding is reported", async || row_of("careful").contains("view on prod")).await;
    assert!(row_of("careful").contains("edit in shop on edge through developers"));
    assert!(row_of("alice").contains("\"cluster-admin on prod\",\"prod\""), "{}", row_of("alice"));
    assert!(hub.portcullis("access review").ok().contains("This includes 2 members."));
    kubectl(prod, "delete clusterrolebinding just-now");

    hub.make_admin("user0").await;
    let browser = Browser::desktop().await;
    browser.client.goto(&format!("{}/console/clusters", hub.text("issuer"))).await.unwrap();
    browser.leave_by(browser.log_in("user0", PASSWORD)).await;
    browser.shows("#members", prod.text("server")).await;
    assert_eq!(browser.text("#members").await.matches("connected").count(), 2);
    browser.inspect("console-clusters").await;

    let backup = hub.dir.join("backup.jsonl");
    hub.portcullis(&format!("export {}", backup.display())).ok();
    assert_eq!(hub.read("backup.jsonl").matches(r#""holds":"Member""#).count(), 2);
    prod.portcullis(&format!("export {}", prod.dir.join("backup.jsonl").display())).ok();
    assert!(!prod.read("backup.jsonl").contains("HubLink") && !prod.read("backup.jsonl").contains("linkUID"));
}

pub(super) async fn a_member_that_loses_its_hub_says_so_and_recovers(clusters: &Clusters) {
    let Clusters { hub, prod, edge } = clusters;
    let laptop = clusters.laptop_of("user2", PASSWORD);
    for context in ["prod", "edge"] {
        whoami(&laptop, &format!("--context {context}"));
    }
    for replica in ["server-0", "server-1"] {
        hub.local("stop", replica).ok();
    }
    prod.leads("Degraded", "their tokens work for at most 5m").await;
    prod.doctor_finds("healthy cluster-link").await;
    edge.leads("Degraded", "is lost, so its people are refused").await;
    edge.doctor_finds("cluster-link").await;
    laptop.run("kubectl --context edge auth whoami").fails_with("hub");
    assert_eq!(whoami(&laptop, "--context prod")["username"], "hub:user2");
    assert_eq!(edge.gateway_status(&edge.token("alice").await).await, 200);

    edge.local("stop", "server-0").ok();
    hub.local("start", "server-0").ok();
    hub.local("start", "server-1").ok();
    hub.converge();
    eventually("the hub misses one", async || {
        hub.portcullis("doctor").stdout.contains("edge: disconnected\n  prod: connected")
    })
    .await;
    assert_eq!(states(hub), ["edge disconnected", "prod connected"]);
    edge.local("start", "server-0").ok();
    eventually("the token works again", async || laptop.run("kubectl --context edge auth whoami").code == Some(0))
        .await;
    // The admin commands go through kube-apiserver, which needs some seconds to find the restarted replica.
    edge.converge();
}

pub(super) async fn either_side_ends_a_link(clusters: &Clusters) {
    let Clusters { hub, prod, edge } = clusters;
    let laptop = clusters.laptop_of("user3", PASSWORD);
    let [at_prod, at_edge] = ["prod", "edge"].map(|context| people::token_of(&laptop, context));
    assert!(hub.portcullis("cluster remove prod").ok().contains("Removed prod"));
    assert!(edge.portcullis("cluster remove").ok().contains("has left the hub"));
    prod.comes_to_refuse(&at_prod).await;
    edge.comes_to_refuse(&at_edge).await;
    laptop.run("kubectl --context prod get pods").fails_with("prod is no longer a member");
    eventually("prod hears of it", async || prod.portcullis("cluster list").ok().contains("no members and no hub"))
        .await;

    // The backup is from while both were members.
    hub.portcullis(&format!("import {}", hub.dir.join("backup.jsonl").display())).ok();
    assert_eq!(states(hub), [""; 0]);
    // The replica that heard of edge's leaving takes about a second to store that.
    eventually("the history has each step", async || {
        let history = hub.portcullis("audit").ok();
        ["cluster_invited", "cluster_joined", "edge has left"].iter().all(|word| history.contains(word))
    })
    .await;
}
