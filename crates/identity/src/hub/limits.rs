//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use super::poll::fit_and_encode;
use super::{Call, Members};
use crate::limits::tests::assert_rate;
use portcullis_api::clusters::Member;
use portcullis_api::link::{HubSession, News};

#[tokio::test(start_paused = true)]
async fn a_members_calls() {
    let (members, member, name) = (Members::default(), Member::default(), "prod".to_owned());
    for (what, figures, limiter) in [
        ("logins", [500, 50, 1], members.allowance(Call::Login)),
        ("polls", [100, 30, 1], members.allowance(Call::Poll)),
        ("reports", [40, 1, 1], members.allowance(Call::Report)),
        ("reports that change something", [30, 6, 60], &members.reports),
    ] {
        assert_rate(what, figures, || limiter.try_acquire(&name)).await;
    }
    let _open: Vec<_> = (0..32).map(|_| members.open_poll(&member).unwrap()).collect();
    assert!(members.open_poll(&member).is_err());
}

#[test]
fn an_answer_that_is_too_large_loses_only_its_largest_sessions() {
    let session = |groups| Some(HubSession { groups: vec!["team".to_owned(); groups], ..HubSession::default() });
    let whole = News { sessions: vec![session(1), session(1000), None, session(500)], authority: String::new() };
    let fitted = |max_bytes| {
        let mut news = whole.clone();
        let json = fit_and_encode(&mut news, max_bytes, "prod");
        assert!(json.len() <= max_bytes && json == serde_json::to_vec(&news).unwrap());
        (json.len(), news.sessions)
    };
    let mut max_bytes = serde_json::to_vec(&whole).unwrap().len();
    for left in [whole.sessions.clone(), vec![session(1), None, None, session(500)], vec![session(1), None, None, None]]
    {
        let (bytes, sessions) = fitted(max_bytes);
        assert_eq!(sessions, left);
        assert_eq!(fitted(bytes).1, left);
        max_bytes = bytes - 1;
    }
}
