//! What a member may learn of a session, and the handle by which it asks.

use crate::context::Context;
use crate::groups::{active_grants, groups_in_force};
use crate::member::HubView;
use crate::review::{PresentedToken, judge, keep_session_in_use};
use crate::settings::Settings;
use portcullis_api::Secret;
use portcullis_api::clusters::Member;
use portcullis_api::link::HubSession;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_pki::seal::Purpose;
use portcullis_store::Index;
use std::collections::BTreeMap;

/// The token's name, which is no secret, and a proof that this member was given a ticket for it.
pub(super) fn handle(settings: &Settings, member: &Member, token_name: &str) -> String {
    let proof = settings.sealer.derive(Purpose::Ticket, &["handle", member.credential_hash.expose(), token_name]);
    format!("{token_name}~{proof}")
}

/// Returns `None` unless the handle was made for this member.
pub(super) fn token_name<'a>(settings: &Settings, member: &Member, given: &'a str) -> Option<&'a str> {
    let (name, _) = given.rsplit_once('~')?;
    (Secret::from(handle(settings, member, name)) == given.into()).then_some(name)
}

/// kubeadmin is the hub's own account for emergencies, and a workload's rule is for one cluster.
pub(super) fn is_persons(token: &OAuthAccessToken) -> bool {
    token.user_name != KUBEADMIN_USER && token.outsider().is_none() && !token.is_child()
}

/// Returns `None` unless the session is in force. Being asked about does not hold off its inactivity timeout.
pub(super) fn describe(context: &Context, settings: &Settings, index: &Index, token_name: &str) -> Option<HubSession> {
    let now = context.now();
    let valid = judge(index, settings, &HubView::default(), &PresentedToken::established(token_name), now).ok()?;
    let token = valid.outline();
    if !is_persons(token) || settings.bundle.stood_down || !keep_session_in_use(&context.core, settings, &valid.token) {
        return None;
    }
    let groups = groups_in_force(index, &token.user_name, &settings.group_providers);
    let mut grants = BTreeMap::new();
    for grant in active_grants(index, &token.user_name, &token.user_uid, now) {
        if !groups.contains(&grant.group) {
            let end = grants.entry(grant.group.clone()).or_default();
            *end = grant.last_second().max(*end);
        }
    }
    Some(HubSession {
        user: token.user_name.clone(),
        uid: token.user_uid.clone(),
        groups,
        grants,
        methods: token.source.methods.clone(),
        auth_time: valid.token.auth_time,
        expires_at: valid.expires_at,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bundle, settings};

    #[test]
    fn fuzzed_handles_in_a_poll_name_a_session_only_unaltered_and_for_their_own_member() {
        let settings = settings(bundle());
        let member = |hash: &str| Member { credential_hash: hash.into(), ..Member::default() };
        let [ours, theirs] = ["ours", "theirs"].map(member);
        let [given, foreign] =
            [(&ours, "sha256~a"), (&theirs, "sha256~b")].map(|(to, name)| handle(&settings, to, name));
        portcullis_fuzz::fuzz_text(3000, &[&given, &foreign], "~|sha256~|a|b", |text| {
            assert_eq!(token_name(&settings, &ours, text), (text == given).then_some("sha256~a"));
            text.matches('~').count().min(4)
        });
    }
}
