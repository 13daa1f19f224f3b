//! What a member that has been taken over can do with all that it holds, and what a ticket is good for.

use super::*;
use portcullis_api::Kind;
use portcullis_api::clusters::MEMBERS_PATH;
use portcullis_api::link::{JOIN_PATH, LEAVE_PATH, MAX_SESSIONS, POLL_PATH, REDEEM_PATH, REPORT_PATH};
use portcullis_api::token_exchange::JWT;
use portcullis_identity::InvalidToken;
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn a_token_or_a_ticket_is_good_for_one_cluster_only() {
    let hub = Site::new().await;
    let [prod, test] = [hub.member("prod").await, hub.member("test").await];
    let session = hub.session("alice").await;
    let ticket = hub.ticket(&session.access, "test").await;
    prod.token_exchange(TICKET, &ticket, &[]).await.expect_error(400, "invalid_request", "another cluster");
    hub.token_exchange(TICKET, &ticket, &[]).await.expect_error(400, "invalid_request", "not a member");
    hub.token_exchange(JWT, &ticket, &[]).await.expect(400);
    let token = test.token_exchange(TICKET, &ticket, &[]).await.tokens().access;
    test.token_exchange(TICKET, &ticket, &[]).await.expect_error(400, "invalid_request", "been used");

    let credential = test.link().await.credential.expose().to_owned();
    for held in [&ticket, &token, &credential, &format!("test.{credential}")] {
        for elsewhere in [&hub, &prod] {
            assert_eq!(elsewhere.review(held).await, Err(InvalidToken::Unknown));
        }
        hub.ask_for_ticket(held, "prod").await.expect(400);
        hub.holding(held).get(MEMBERS_PATH).await.expect(401);
    }
    assert_eq!(test.review(&session.access).await, Err(InvalidToken::Unknown));
    test.ask_for_ticket(&token, "prod").await.expect(400);

    let late = hub.ticket(&session.access, "prod").await;
    hub.pass(60).await;
    prod.token_exchange(TICKET, &late, &[]).await.expect_error(400, "invalid_request", "has expired");
    let of_ended_session = hub.ticket(&session.access, "prod").await;
    hub.log_out(&session.refresh).await;
    prod.token_exchange(TICKET, &of_ended_session, &[]).await.expect(400);
}

#[tokio::test(start_paused = true)]
async fn only_a_persons_own_full_login_gets_a_ticket() {
    let mut hub = Site::new().await;
    let _prod = hub.member("prod").await;
    hub.set_rules(&[json!({})]).await;
    let child = hub.child(&hub.session("alice").await.access, "role:view:*").await;
    let applications = hub.tokens("alice", "").await.access;
    let scoped = hub.authorize("alice", "client_id=portcullis-cli&response_type=token&scope=user:info").await;
    for token in [child, applications, scoped.parameter("access_token"), hub.job(json!({})).await.tokens().access] {
        hub.ask_for_ticket(&token, "prod").await.expect_error(400, "invalid_request", "only a person's own login");
        assert_eq!(hub.holding(&token).get(MEMBERS_PATH).await.text, "[]");
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_learns_only_of_the_sessions_that_came_to_it() {
    let hub = Site::new().await;
    let [prod, test] = [hub.member("prod").await, hub.member("test").await];
    let session = hub.session("alice").await;
    let redeemed = prod.call(&hub, REDEEM_PATH, json!({"ticket": hub.ticket(&session.access, "prod").await})).await;
    let redeemed = redeemed.unwrap();
    let (session_name, secret) = session.access.split_once('.').unwrap();
    assert!(!redeemed.to_string().contains(secret));
    let handle = redeemed["handle"].as_str().unwrap();
    assert_eq!(hub.review(handle).await, Err(InvalidToken::Unknown));

    let poll = json!({"handles": [handle, session_name, format!("{session_name}~"), ""]});
    let sessions = |answer: Result<Value, HubError>| answer.unwrap()["news"]["sessions"].take();
    assert_eq!(sessions(test.call(&hub, POLL_PATH, poll.clone()).await), json!([null, null, null, null]));
    assert_eq!(
        sessions(prod.call(&hub, POLL_PATH, poll.clone()).await),
        json!([redeemed["session"], null, null, null])
    );

    // A later member of the same name inherits neither handles nor tickets.
    let ticket = hub.ticket(&session.access, "prod").await;
    let old_bearer = format!("prod.{}", prod.link().await.credential.expose());
    clusters::remove(&prod.root(), "prod").await.unwrap();
    assert_eq!(hub.call_with(&old_bearer, POLL_PATH, json!({})).await, Err(HubError::Removed));
    prod.join(&hub.invitation("prod").await).await.unwrap();
    assert_eq!(hub.call_with(&old_bearer, POLL_PATH, json!({})).await, Err(HubError::UnknownMember));
    assert_eq!(sessions(prod.call(&hub, POLL_PATH, poll).await)[0], Value::Null);
    assert_refused(prod.call(&hub, REDEEM_PATH, json!({"ticket": ticket})).await, "another cluster");
}

#[tokio::test(start_paused = true)]
async fn a_stranger_can_call_nothing_and_causes_no_write() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    hub.invitation("invited").await;
    hub.pass(30).await;
    let revision = || hub.replicas[0].core.store.index().unwrap().revision();
    let before = revision();
    let credential = prod.link().await.credential.expose().to_owned();
    for bearer in ["", "prod", "prod.", "prod.wrong", "invited.", "nobody.x", &format!("invited.{credential}")] {
        for path in [REDEEM_PATH, POLL_PATH, REPORT_PATH, LEAVE_PATH] {
            assert_eq!(hub.call_with(bearer, path, Value::Null).await, Err(HubError::UnknownMember), "{bearer} {path}");
        }
        assert_refused(hub.call_with(bearer, JOIN_PATH, json!({})).await, "the invitation");
    }
    assert_refused(prod.call(&hub, JOIN_PATH, json!({})).await, "the invitation");
    hub.pass(30).await;
    assert_eq!(revision(), before);
}

#[tokio::test(start_paused = true)]
async fn what_a_member_sends_is_bounded_and_cannot_move_its_address() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let too_many: Vec<String> = (0..=MAX_SESSIONS).map(|number| number.to_string()).collect();
    for handles in [json!(too_many), json!(["twice", "twice"])] {
        assert_refused(
            prod.call(&hub, POLL_PATH, json!({"handles": handles})).await,
            "at most 10000 sessions, each once",
        );
    }
    for (report, words) in [
        (json!({"serverAuthority": "not PEM"}), "certificate authority"),
        (json!({"version": "1".repeat(65)}), "the version"),
        (json!({"version": "1".repeat(300_000)}), "larger than"),
        (json!({"people": vec![json!({}); 2000]}), "a report must be at most"),
        (json!({"people": vec![json!({}); 2001]}), "not the JSON that is expected"),
    ] {
        assert_refused(prod.call(&hub, REPORT_PATH, report).await, words);
    }

    let mut written = 0;
    let report = |number: usize| json!({"version": number.to_string(), "server": "https://elsewhere.example"});
    while prod.call(&hub, REPORT_PATH, report(written)).await.is_ok() {
        written += 1;
    }
    assert!((25..=30).contains(&written), "{written}");
    assert_eq!(json!(hub.get(Kind::Member, "prod").await)["server"], "https://prod.example:6443");

    // Reports that are refused count too, because reading them is what costs.
    let mut faults = Vec::new();
    for _ in 0..100 {
        faults.push(prod.call(&hub, REPORT_PATH, json!({"people": 1})).await.unwrap_err().to_string());
    }
    assert!(faults.iter().filter(|fault| fault.contains("not the JSON")).count() < 50, "{faults:?}");
}
