//! Sprayed passwords, and guessed client secrets.

use super::harness::*;
use futures::future::join_all;
use serde_json::json;
use tokio::time::Instant;

async fn introspect(mut agent: Agent, client: &str, secret: &str) -> u16 {
    agent.post("/oauth/introspect", &[("client_id", client), ("client_secret", secret), ("token", "none")]).await.status
}

fn elsewhere(site: &Site) -> Agent {
    let mut agent = site.agent();
    agent.address = [192, 0, 2, 200];
    agent
}

#[tokio::test(start_paused = true)]
async fn a_sprayer_writes_nothing_and_holds_up_nobody_whom_the_history_knows_at_its_address() {
    let site = Site::new().await;
    // Only the history can tell the first replica of this login.
    site.oc_login_at(1, "alice", "alice-password").await.expect(302);
    site.pass(600).await;
    let written = site.backend.write_count();

    let answers = join_all(
        (0..300).map(async |number| site.oc_login(&format!("user{number}"), &format!("leaked-{number}")).await.status),
    )
    .await;
    let checked = answers.iter().filter(|&&status| status == 401).count();
    assert!((100..=102).contains(&checked), "{checked}");
    assert_eq!(answers.iter().filter(|&&status| status == 429).count(), 300 - checked);
    assert_eq!(site.backend.write_count(), written);

    // This guess takes the address's next turn.
    assert_eq!(site.oc_login("another", "Winter2027").await.status, 401);
    let arrived = Instant::now();
    site.token("alice", "").await;
    assert!(arrived.elapsed().as_millis() < 100);
}

#[tokio::test(start_paused = true)]
async fn guesses_at_a_clients_secret_are_bounded_and_shut_out_no_application() {
    let site = Site::new().await;
    let [long, shorter] = [32, 31].map(|length| "x".repeat(length));
    site.add_client("strong", json!({"secret": long})).await;
    site.add_client("nearly", json!({"secret": shorter})).await;
    let written = site.backend.write_count();
    for client in ["app", "strong", "nearly", "absent"] {
        let mut checked = 0;
        while introspect(site.agent(), client, &format!("guess-{checked}")).await != 429 {
            checked += 1;
            assert!(checked < 25, "guesses at {client} are not slowed");
        }
        assert_eq!(site.last_audit_summary(), "request deny slow_down");
        if client == "nearly" {
            assert_eq!(introspect(site.agent(), client, &shorter).await, 429, "the answer tells a guesser");
        } else if client == "strong" {
            assert_eq!(introspect(site.agent(), client, &long).await, 200);
        }
    }
    assert_eq!(introspect(elsewhere(&site), "app", SECRET).await, 200);
    assert_eq!(site.backend.write_count(), written);
}

#[tokio::test(start_paused = true)]
async fn a_sprayer_at_the_admins_address_does_not_hold_up_kubeadmin() {
    let mut site = Site::new().await;
    let hash = portcullis_identity::testing::providers::line("kubeadmin", "a-password-of-over-23-bytes");
    let password_hash = hash.trim().split_once(':').unwrap().1.into();
    site.bundle.kubeadmin = Some(portcullis_api::bundle::Kubeadmin { password_hash, fingerprint: "1".to_owned() });
    site.publish().await;
    site.token("alice", "").await;
    join_all((0..200).map(async |number| site.oc_login(&format!("user{number}"), &format!("leaked-{number}")).await))
        .await;
    assert_eq!(site.oc_login("another", "Winter2027").await.status, 401);
    let arrived = Instant::now();
    site.oc_login("kubeadmin", "a-password-of-over-23-bytes").await.expect(302);
    assert!(arrived.elapsed().as_millis() < 100);
}

#[tokio::test(start_paused = true)]
async fn one_password_sprayed_from_an_office_holds_up_nobody_there() {
    let site = Site::new().await;
    site.token("alice", "").await;
    let spray = async |number| site.oc_login(&format!("user{number}"), "Winter2027").await.status;
    let checked = join_all((0..300).map(spray)).await.into_iter().filter(|&status| status == 401).count();
    assert!((20..=22).contains(&checked), "{checked}");
    let arrived = Instant::now();
    site.token("bob", "").await;
    assert!(arrived.elapsed().as_millis() < 100);
}

#[tokio::test(start_paused = true)]
async fn a_password_that_is_tried_again_and_again_on_one_name_stays_good_for_its_owner() {
    let site = Site::new().await;
    site.token("alice", "").await;
    for _ in 0..60 {
        site.oc_login("alcie", "alice-password").await;
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        let arrived = Instant::now();
        site.token("alice", "").await;
        assert!(arrived.elapsed().as_millis() < 100);
    }
}
