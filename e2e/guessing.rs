//! Guessing is slowed, and keeps nobody else out. Each party has a loopback address of its own.

use crate::harness::*;
use futures::future::join_all;

const CHALLENGE: &str = "/oauth/authorize?client_id=openshift-challenging-client&response_type=token";

async fn attempt(source: &str, user: &str, password: &str) -> Answer {
    let request = shared().client_at(source).get(format!("{}{CHALLENGE}", shared().listener(0, "issuer")));
    request.basic_auth(user, Some(password)).header("x-csrf-token", "1").answer().await
}

#[tokio::test]
async fn a_burst_of_guesses_is_cut_short_and_bars_neither_the_owner_nor_the_office() {
    let (cluster, office) = (shared(), "127.0.3.1");
    let mut browser = Jar::new(cluster.client_at(office), &cluster.listener(0, "issuer"));
    let login = "/oauth/authorize?client_id=openshift-browser-client&response_type=code";
    assert!(parameter(browser.log_in(login, "user56").await.location(), "code").is_some());

    // Another spelling is the same account to a directory, so it shares the count.
    let answers = join_all((0..60).map(|number| attempt(office, ["user56", "USER56"][number % 2], "wrong"))).await;
    let (checked, turned_away): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 401);
    // This is one replica of two, so it allows half of what the cluster does.
    assert!((5..=12).contains(&checked.len()), "{} were checked", checked.len());
    for answer in turned_away {
        assert_eq!(answer.expect(429)["error"], "slow_down");
        assert!((1..=21).contains(&answer.header("retry-after").parse::<u32>().unwrap()));
    }
    assert!(cluster.audit_of("user56").iter().any(|line| line["reason"] == "throttled" && line["source"] == office));

    attempt(office, "user57", PASSWORD).await.expect(302);
    attempt("127.0.3.2", "user56", PASSWORD).await.expect(302);
    assert!(parameter(browser.log_in(login, "user56").await.location(), "code").is_some());
    eventually("the wait ends", async || attempt(office, "user56", PASSWORD).await.status == 302).await;
}

#[tokio::test]
async fn many_right_passwords_at_once_are_not_taken_for_guessing() {
    for answer in join_all((0..40).map(|_| attempt("127.0.3.3", "user58", PASSWORD))).await {
        answer.expect(302);
    }
}
