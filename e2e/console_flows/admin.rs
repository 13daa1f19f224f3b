//! An admin's work, from an invitation to the auditor's list.

use super::{ADMIN, MARKUP, NEW_PASSWORD, Site, form};
use crate::harness::*;
use fantoccini::key::Key;
use serde_json::{Value, json};

#[tokio::test]
async fn an_admin_invites_and_suspends_someone_on_a_desktop_and_on_a_phone() {
    let site = Site::take().await;
    for (is_phone, name, group) in [(false, "newcomer", "platform"), (true, "<b>starter", "<b>ops & \"more\"")] {
        let admin = if is_phone { Browser::phone().await } else { Browser::desktop().await };
        site.log_in(&admin, "/groups", ADMIN, PASSWORD).await;
        admin.submit(&form("create"), &[("group", group)]).await;
        admin.submit(&form("add-member"), &[("user", "alice")]).await;
        admin.shows("#members", "alice").await;
        admin.inspect("console-group").await;

        let link = invites(&site, &admin, name, group).await;
        let token = accepts(&site, &link, name).await;
        let pods = |namespace: &str| {
            site.at_gateway(reqwest::Method::GET, &format!("/api/v1/namespaces/{namespace}/pods"), &token)
        };
        assert_eq!([pods("default").answer().await.status, pods("kube-system").answer().await.status], [200, 403]);

        site.open(&admin, "/users").await;
        admin.submit("[role=search]", &[("search", group)]).await;
        admin.shows("#users", "2 people").await;
        admin.inspect("console-users-found").await;
        admin.follow(&format!("#users a[href$='{}']", name.trim_start_matches("<b>"))).await;
        admin.shows("#roles", "view in default").await;
        admin.shows("#groups", group).await;
        admin.fill_in(&form("disable"), &[("reason", MARKUP)]).await;
        admin.inspect("console-person").await;
        admin.submit(&form("disable"), &[]).await;
        admin.shows("#suspension", MARKUP).await;
        site.comes_to_refuse(&token).await;
        assert!(!admin.has(&form("reset-password")).await);
        admin.submit(&form("enable"), &[]).await;
        admin.submit(&form("reset-password"), &[]).await;
        assert_ne!(admin.text("#link").await, link);

        admin.follow("#to-person").await;
        for _ in 0..2 {
            admin.submit("#groups li:first-child details", &[]).await;
        }
        admin.shows("#groups", "in none").await;
        admin.follow("a[href^='/console/audit?user=']").await;
        for words in ["user_added", "invitation_accepted", "user_disabled", MARKUP, ADMIN] {
            admin.shows("#events", words).await;
        }
        admin.inspect("console-audit").await;

        site.open(&admin, "/groups").await;
        admin.inspect("console-groups").await;
        admin.submit("[role=search]", &[("search", &group.to_uppercase())]).await;
        admin.follow("#groups a").await;
        admin.submit(&form("delete"), &[]).await;
        assert!(!site.names(&format!("{USER_API}/groups")).await.contains(&group.to_owned()));
    }
}

/// Returns the link.
async fn invites(site: &Site, admin: &Browser, name: &str, group: &str) -> String {
    let (invite, groups) = (form("invite"), format!("{group}\nnew-{}", name.len()));
    admin.follow("nav a[href='/console/users']").await;
    admin.follow("#invite").await;
    admin.submit(&invite, &[("user", name), ("groups", &groups), ("role", "veiw"), ("namespace", "default")]).await;
    admin.shows("#refusal", "there is no ClusterRole veiw").await;
    assert_eq!(admin.property("[name=user]", "value").await, name);
    assert_eq!(admin.property("[name=groups]", "value").await, groups);
    assert!(!site.names(&format!("{USER_API}/users")).await.contains(&name.to_owned()));
    admin.inspect("console-invite-refused").await;
    admin.submit(&invite, &[("role", "view")]).await;
    admin.shows("#notice", "role view in namespace default").await;
    admin.shows("#notice", "Created new-").await;
    assert!(!admin.has(".error").await, "{}", admin.text("main").await);
    admin.inspect("console-link").await;
    admin.text("#link").await
}

/// Sets a password by the link, and returns a token from it.
async fn accepts(site: &Site, link: &str, name: &str) -> String {
    let mut jar = Jar::new(site.anonymous(), &site.issuer);
    let page = jar.get(link).await;
    let fields = [("csrf", page.field("csrf")), ("code", page.field("code"))];
    let mut fields: Vec<(&str, &str)> = fields.iter().map(|(name, value)| (*name, value.as_str())).collect();
    fields.extend([("password", NEW_PASSWORD), ("password_again", NEW_PASSWORD)]);
    jar.post("/invitation", &fields).await.expect(200);
    parameter(site.attempt_at(0, name, NEW_PASSWORD).await.location(), "access_token").unwrap()
}

#[tokio::test]
async fn access_is_asked_for_on_a_phone_and_approved_by_keyboard() {
    let site = Site::take().await;
    site.add_group("leads", &[ADMIN]).await;
    let (admin, person) = (Browser::desktop().await, Browser::phone().await);
    let (tab, enter) = (Key::Tab, Key::Enter);
    site.log_in(&admin, "/settings", ADMIN, PASSWORD).await;
    admin.tab_to("#new-policy summary").await;
    admin
        .leave_by(
            admin.press(&format!(
                "{enter}{tab}on-call{tab}system:authenticated:oauth{tab}leads{enter}sre{tab}60{enter}"
            )),
        )
        .await;
    admin.shows("#refusal", "it has no unit").await;
    admin.inspect("console-settings-refused").await;
    admin.tab_to("#new-policy [name=longest]").await;
    admin.leave_by(admin.press(&format!("1h{enter}"))).await;
    let policy = site.get(INSTALLATION).await.expect(200)["spec"]["access"]["policies"][0].take();
    assert_eq!((&policy["approvers"], &policy["maxDuration"]), (&json!(["leads", "sre"]), &json!("1h")));
    admin.inspect("console-settings").await;

    site.log_in(&person, "/access", "user1", PASSWORD).await;
    assert!(!person.has(&form("grant")).await);
    person.submit(&form("request"), &[("for", "2h"), ("reason", MARKUP)]).await;
    person.shows("#refusal", "1h").await;
    person.inspect("console-access-refused").await;
    person.submit(&form("request"), &[("for", "10 min")]).await;
    person.shows("#grants", "pending").await;
    assert!(!person.has(&form("approve")).await);

    admin.tab_to("nav a[href='/console/access']").await;
    admin.leave_by(admin.press(&enter)).await;
    admin.shows("#to-decide", MARKUP).await;
    admin.tab_to("[data-form=approve] summary").await;
    admin.press(&enter).await;
    admin.inspect("console-access").await;
    admin.leave_by(admin.press(&format!("{tab}{enter}"))).await;
    admin.shows("#notice", "Granted on-call to user1 for 10m").await;
    site.open(&person, "").await;
    person.shows("#grants", "ends in 10 minutes").await;
    person.inspect("console-with-grant").await;
    person.submit(&form("end"), &[]).await;
    person.shows("#grants", "ended by user1").await;

    site.open(&person, "/access").await;
    person.submit(&form("request"), &[("for", "1h"), ("reason", "again")]).await;
    site.open(&admin, "/access").await;
    admin.submit(&form("deny"), &[]).await;
    admin.shows("#grants", "denied").await;
    admin
        .submit(&form("grant"), &[("user", "user2"), ("group", "on-call"), ("for", "5m"), ("reason", "an outage")])
        .await;
    admin.shows("#grants", "user2 in on-call for 5m active").await;

    site.open(&admin, "/settings").await;
    admin.submit(&form("remove-policy"), &[]).await;
    site.open(&person, "/access").await;
    person.shows("main", "No policy lets you ask").await;
}

#[tokio::test]
async fn lists_are_paged_and_the_review_is_handed_over() {
    let site = Site::take().await;
    site.add_group("leavers", &["=gone"]).await;
    let admin = Browser::phone().await;
    site.log_in(&admin, "/users", ADMIN, PASSWORD).await;
    admin.submit("[role=search]", &[("search", "user")]).await;
    admin.follow("[rel=next]").await;
    admin.shows("#users", "user99").await;
    assert!(!admin.has("[rel=next]").await && !admin.text("#users").await.contains("user10"));

    site.open(&admin, "/review").await;
    admin.shows("#review", MARKUP).await;
    admin.inspect("console-review").await;
    admin.follow("[rel=next]").await;
    admin.shows(".pages", "51 to 100").await;
    admin.click("[name=flagged]").await;
    admin.submit("[role=search]", &[("search", "leavers")]).await;
    admin.shows("#review tbody", "orphaned").await;

    for number in 0..55 {
        site.add_group(&format!("paged-{number:02}"), &[]).await;
    }
    site.open(&admin, "/audit?search=paged-").await;
    admin.shows("#events", "paged-54").await;
    admin.follow("[rel=next]").await;
    admin.shows("#events", "paged-00").await;
    assert!(!admin.has("[rel=next]").await && !admin.text("#events").await.contains("paged-54"));
    admin.follow("[rel=prev]").await;
    admin.shows("#events", "paged-54").await;

    let (mut jar, _) = site.visitor(ADMIN).await;
    let csv = jar.get("/console/review?format=csv").await;
    assert!(csv.header("content-disposition").starts_with("attachment") && csv.text.contains("'=gone"), "{csv:?}");
    let review: Value = jar.get("/console/review?format=json&dormant=1d").await.expect(200);
    assert_eq!(review["dormantAfterSeconds"], 86_400);
    jar.get("/console/review?format=csv&dormant=30").await.expect(400);
}

#[tokio::test]
async fn a_provider_is_tested_added_and_removed() {
    let site = Site::take().await;
    let providers = async || site.get("/apis/config.openshift.io/v1/oauths/cluster").await.expect(200)["spec"].take();
    let before = providers().await;
    site.set_htpasswd("guests", htpasswd_line("-B -C 4", "guest"));
    let admin = Browser::desktop().await;
    site.log_in(&admin, "/providers", ADMIN, PASSWORD).await;
    admin.submit(&form("remove"), &[]).await;
    admin.shows("#refusal", "locked out").await;

    let misspelt =
        "name: hub\ntype: GitHub\ngithub: {clientID: a, clientSecret: {name: b}, hostname: '127.0.0.1:1', orgs: []}";
    admin.submit(&form("add"), &[("provider", misspelt)]).await;
    admin.shows("#refusal", "github.orgs").await;
    assert_eq!(admin.property("[name=provider]", "value").await, misspelt);
    admin.inspect("console-providers-refused").await;
    assert_eq!(providers().await, before);
    admin
        .submit(
            &form("add"),
            &[("provider", "- name: guests\n  type: HTPasswd\n  htpasswd:\n    fileData: {name: guests}")],
        )
        .await;
    admin.shows("#providers li:last-child", "guests healthy").await;

    admin.submit("li:last-child > [data-form=test]", &[("user", "guest"), ("password", PASSWORD)]).await;
    admin.shows("#outcome", "guest").await;
    admin.inspect("console-provider-test").await;
    site.open(&admin, "/providers").await;
    admin.submit("li:last-child > [data-form=test]", &[("user", "guest"), ("password", "wrong")]).await;
    admin.shows("#steps li:last-child", "failed").await;
    site.open(&admin, "/providers").await;
    admin.submit("li:last-child > [data-form=remove]", &[]).await;
    admin.shows("#notice", "Removed provider guests").await;
    assert_eq!(providers().await, before);
}
