//! Providers are asked again about their accounts, and only their own "no" ends anything.

use super::harness::*;
use portcullis_identity::InvalidToken;
use portcullis_identity::review::{PresentedToken, stream_may_continue};
use portcullis_identity::testing::providers::{FakeProvider, Kind};

/// The provider `corp` has `carol` and `dave`, who are both in `engineers`.
async fn site_with(kind: Kind) -> (Site, FakeProvider) {
    let mut site = Site::new().await;
    let provider = FakeProvider::new(kind);
    for name in ["carol", "dave"] {
        provider.add_account(name, &format!("{name}-password"), &["engineers"]);
    }
    site.set_fake_provider("corp", &provider).await;
    (site, provider)
}

/// The manual promises an end within five minutes.
async fn pass_five_minutes(site: &Site) {
    for _ in 0..3 {
        site.pass(100).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_directorys_tokens_end_with_their_entry_or_password_and_not_with_its_outage() {
    let (site, directory) = site_with(Kind::Directory).await;
    let tokens = [site.tokens("carol", "").await, site.tokens("dave", OFFLINE).await];
    directory.state().accounts.remove("carol");
    directory.add_account("dave", "another", &[]);
    directory.state().is_down = true;
    pass_five_minutes(&site).await;
    assert!(site.user_of(&tokens[0]).await.is_ok() && site.user_of(&tokens[1]).await.is_ok());
    site.audit.take();

    directory.state().is_down = false;
    pass_five_minutes(&site).await;
    let mut lines = site.audit.take_summaries();
    lines.sort();
    assert_eq!(lines, ["token_revoked allow account_refused", "token_revoked allow password_changed"]);
    assert!(site.user_of(&tokens[0]).await.is_err() && site.user_of(&tokens[1]).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn tokens_end_when_the_names_of_an_accounts_groups_grow_too_long() {
    let (site, directory) = site_with(Kind::Directory).await;
    let tokens = [site.tokens("carol", "").await, site.tokens("dave", "").await];
    let groups: Vec<String> = (0..201).map(|number| format!("{number:g>1000}")).collect();
    directory.add_account("carol", "carol-password", &Vec::from_iter(groups.iter().map(String::as_str)));
    pass_five_minutes(&site).await;
    assert!(site.user_of(&tokens[0]).await.is_err() && site.user_of(&tokens[1]).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn groups_follow_the_provider_without_a_new_login() {
    for kind in [Kind::Directory, Kind::Redirects] {
        let (site, provider) = site_with(kind).await;
        let tokens = match kind {
            Kind::Directory => site.tokens("carol", "").await,
            _ => site.tokens_from("corp", "carol", "").await,
        };
        assert_eq!(site.review(&tokens.access).await.unwrap().groups, ["engineers", "system:authenticated:oauth"]);
        provider.add_account("carol", "carol-password", &["managers"]);
        pass_five_minutes(&site).await;
        assert_eq!(site.review(&tokens.access).await.unwrap().groups, ["managers", "system:authenticated:oauth"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_providers_one_use_token_survives_many_rounds_at_two_replicas_until_it_is_refused() {
    let (site, provider) = site_with(Kind::Redirects).await;
    let tokens = [site.tokens_from("corp", "carol", "").await, site.tokens_from("corp", "dave", "").await];
    for _ in 0..2 {
        pass_five_minutes(&site).await;
    }
    provider.state().accounts.remove("carol");
    pass_five_minutes(&site).await;
    assert_eq!(site.user_of(&tokens[0]).await, Err(InvalidToken::Unknown));
    assert!(site.user_of(&tokens[1]).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_refresh_asks_the_provider_and_survives_a_race_and_an_outage() {
    let (site, provider) = site_with(Kind::Redirects).await;
    let first = site.tokens_from("corp", "carol", OFFLINE).await;
    site.settle().await;
    let refresh_at = async |replica| site.agent_at(replica).refresh(&first).await.tokens();
    let (second, same) = tokio::join!(refresh_at(0), refresh_at(1));
    assert_eq!(second.access, same.access);

    provider.state().is_down = true;
    site.agent().refresh(&second).await.expect_error(503, "temporarily_unavailable", "\"corp\" cannot be used");
    provider.state().is_down = false;
    let third = site.agent().refresh(&second).await.tokens();

    provider.state().accounts.remove("carol");
    site.audit.take();
    site.agent().refresh(&third).await.expect_error(400, "invalid_grant", "no longer accepts");
    assert_eq!(site.audit.take_summaries(), ["token_revoked allow account_refused"]);
    assert_eq!(site.user_of(&third).await, Err(InvalidToken::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_session_that_only_an_open_stream_uses_is_rechecked_too() {
    let (site, provider) = site_with(Kind::Redirects).await;
    let session = site.tokens_from("corp", "carol", OFFLINE).await;
    let name = PresentedToken::parse(&session.access).unwrap().object_name;
    // The gateway asks this several times a second while the stream is open.
    let stays_open_for = async |seconds| {
        for _ in 0..seconds {
            site.pass(1).await;
            if !stream_may_continue(&site.replicas[0].core, &name, &mut Default::default()) {
                return false;
            }
        }
        true
    };
    site.pass(900).await;
    assert!(stays_open_for(130).await);
    provider.state().accounts.remove("carol");
    assert!(!stays_open_for(130).await);
}

#[tokio::test(start_paused = true)]
async fn no_provider_is_sent_the_password_of_anothers_account() {
    let (site, directory) = site_with(Kind::Directory).await;
    directory.add_account("alice", "someone else's", &[]);
    site.tokens("alice", "").await;
    site.agent().with_password("alice", "mistyped").get(CODE_FOR_APP).await;
    site.agent().with_password("nobody", "mistyped").get(CODE_FOR_APP).await;
    site.tokens("carol", "").await;
    assert_eq!(directory.state().passwords_sent_for, ["carol"]);
}

#[tokio::test(start_paused = true)]
async fn access_still_ends_while_the_published_bundle_cannot_be_read() {
    for kind in [Kind::Directory, Kind::Redirects] {
        let (site, provider) = site_with(kind).await;
        let mut tokens = Vec::new();
        for more in ["", OFFLINE] {
            tokens.push(match kind {
                Kind::Directory => site.tokens("carol", more).await,
                _ => site.tokens_from("corp", "carol", more).await,
            });
        }
        site.cluster.state().bundles_are_unreachable = true;
        provider.state().accounts.remove("carol");
        site.agent().refresh(&tokens[1]).await.expect_error(400, "invalid_grant", "no longer accepts");
        pass_five_minutes(&site).await;
        assert_eq!(site.user_of(&tokens[0]).await, Err(InvalidToken::Unknown), "{kind:?}");
    }
}
