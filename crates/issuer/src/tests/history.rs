//! The stored history of changes and logins.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::people::{AuditQuery, ChangeReport, ReportedEvent};
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::{Caller, Context, history, people};
use std::net::Ipv4Addr;

/// What the second replica knows, which is only what has been stored.
async fn stored(site: &Site, query: AuditQuery) -> Vec<String> {
    let context = Context::new(site.replicas[1].core.clone(), Ipv4Addr::LOCALHOST.into()).unwrap();
    let root = UserInfo { username: site.root().name().to_owned(), ..UserInfo::default() };
    let page = history::query(&Caller::new(&context, &root).unwrap(), &query).await.unwrap();
    page.events.iter().map(|event| format!("{} {} {}", event.actor, event.event, event.user)).collect()
}

fn with_logins() -> AuditQuery {
    AuditQuery { with_logins: true, ..AuditQuery::default() }
}

#[tokio::test(start_paused = true)]
async fn many_logins_are_one_write_and_a_stranger_causes_none() {
    let site = Site::new().await;
    site.token("alice", "").await;
    site.pass(60).await;
    let writes = site.backend.write_count();
    for _ in 0..20 {
        site.token("alice", "").await;
        site.oc_login("nobody", "wrong").await.expect(401);
        site.agent().get("/invitation?code=guess").await.expect(400);
        site.pass(1).await;
    }
    site.pass(600).await;
    assert_eq!(site.backend.write_count(), writes + 20 + 1);
    assert_eq!(stored(&site, with_logins()).await, ["alice login alice"; 11]);
}

#[tokio::test(start_paused = true)]
async fn changes_outlast_an_outage_and_folding_and_go_after_ninety_days() {
    let site = Site::new().await;
    site.token("alice", "").await;
    people::revoke(&site.root(), "alice", "").await.unwrap();
    site.replicas[0].backend.set_down(true);
    site.pass(5).await;
    site.replicas[0].backend.set_down(false);
    site.pass(5).await;
    assert_eq!(stored(&site, AuditQuery::default()).await, ["root user_revoked alice"]);

    for _ in 0..250 {
        people::revoke(&site.root(), "bob", "").await.unwrap();
        site.pass(1).await;
    }
    site.pass(89 * 24 * 60 * 60).await;
    assert_eq!((site.count(Kind::History), stored(&site, with_logins()).await.len()), (2, 252));
    site.pass(2 * 24 * 60 * 60).await;
    assert_eq!((site.count(Kind::History), stored(&site, with_logins()).await.len()), (1, 0));
    assert!(people::show(&site.root(), "alice").await.unwrap().person.last_login.is_some());
}

#[tokio::test(start_paused = true)]
async fn pages_miss_nothing_and_people_read_only_their_own_history() {
    let site = Site::new().await;
    let alice = site.caller(&site.token("alice", "").await).await;
    for reasons in [["a", "b"], ["c", "d"]] {
        site.pass(1).await;
        for reason in reasons {
            people::revoke(&site.root(), "bob", reason).await.unwrap();
        }
    }
    let first = history::query(&site.root(), &AuditQuery { limit: 1, ..AuditQuery::default() }).await.unwrap();
    let second =
        history::query(&site.root(), &AuditQuery { before: first.next, ..AuditQuery::default() }).await.unwrap();
    let details = Vec::from_iter(first.events.iter().chain(&second.events).map(|event| &*event.detail));
    assert_eq!((details, second.next), (vec!["d", "c", "b", "a"], None));

    let about = |user: &str| AuditQuery { user: user.to_owned(), ..with_logins() };
    assert_eq!(history::query(&alice, &about("alice")).await.unwrap().events.len(), 1);
    for user in ["", "bob"] {
        assert!(history::query(&alice, &about(user)).await.is_err());
    }
    let report = ChangeReport { event: ReportedEvent::UserAdded, user: "carol".to_owned(), detail: String::new() };
    assert!(history::report(&alice, &report).await.is_err());
    history::report(&site.root(), &report).await.unwrap();
    site.pass(2).await;
    let search = AuditQuery { search: "CAROL".to_owned(), ..AuditQuery::default() };
    assert_eq!(stored(&site, search).await, ["root user_added carol"]);
}

#[tokio::test(start_paused = true)]
async fn a_large_change_of_members_is_one_entry_in_the_history_and_whole_in_the_log() {
    for (count, entries) in [(100, 101), (101, 1)] {
        let site = Site::new().await;
        let members: Vec<String> = (0..count).map(|number| format!("person{number}")).collect();
        let group = site
            .create(portcullis_api::Kind::Group, serde_json::json!({"metadata": {"name": "staff"}, "users": members}))
            .await;
        site.audit.take();
        portcullis_identity::api_writes::audit(&site.replicas[0].core, "root", None, &group);
        assert_eq!(site.audit.take().len(), count + 1);
        let page = portcullis_identity::history::query(&site.root(), &Default::default()).await.unwrap();
        assert_eq!(page.events.len(), entries);
    }
}
