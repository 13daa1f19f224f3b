//! LDAP, against real slapd.

use super::directory::{BIND_PASSWORD, Directory};
use super::stage::Stage;
use crate::harness::*;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use std::net::TcpListener;

pub const SEARCHER: &str = "bindDN: 'cn=searcher,dc=example'\n      bindPassword: {name: bind-password}";

pub fn provider(name: &str, url: &str, fields: &[&str]) -> String {
    format!(
        "
  - name: {name}
    mappingMethod: add
    type: LDAP
    ldap:
      url: '{url}'
      attributes:
        id: [dn]
        email: [mail]
        name: [displayName, cn]
        preferredUsername: [uid]
      {}",
        fields.join("\n      ")
    )
}

pub async fn stage() -> Stage {
    let stage = Stage::take().await;
    stage.secret("bind-password", json!({"bindPassword": BIND_PASSWORD})).await;
    stage
}

#[tokio::test]
async fn a_directory_admits_exactly_the_entry_that_was_named() {
    let (directory, without_tls) = (Directory::start("ldap", true).await, Directory::start("ldap-clear", false).await);
    let dn = directory.add_person("Lena", "Lena", "mail: lena@example.com");
    without_tls.add_person("Lena", "Lena", "");
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    directory.change(&format!(
        "dn: ou=branch,dc=example\nobjectClass: referral\nobjectClass: extensibleObject\nref: ldap://{}/dc=branch\n",
        elsewhere.local_addr().unwrap()
    ));
    let (stage, search, ca) = (stage().await, "/dc=example?uid?sub?(!(title=barred))", "ca: {name: provider-ca}");
    let (ldap, ldaps) = (format!("{}{search}", directory.ldap), format!("{}{search}", directory.ldaps));
    let providers = [
        provider("starttls", &ldap, &[SEARCHER, ca]),
        provider("ldaps", &ldaps, &[SEARCHER, ca]),
        provider("clear", &ldap, &["insecure: true"]),
        provider("folded", &ldap, &["insecure: true"]),
        provider("starttls-untrusted", &ldap, &["ca: {name: other-ca}"]),
        provider("ldaps-untrusted", &ldaps, &["insecure: true"]),
        provider("stripped", &format!("{}{search}", without_tls.ldap), &[SEARCHER, ca]),
        provider("referred", &format!("{}/ou=branch,dc=example", directory.ldap), &[ca]),
    ];
    stage.configure(&providers.concat(), json!({"folded": {"letterCase": "Lower"}})).await;

    assert_eq!(stage.oc_whoami("lena").ok(), "Lena");
    let details = json!({"name": "Lena", "email": "lena@example.com", "preferred_username": "Lena"});
    let identity = |provider| format!("{provider}:{}", URL_SAFE_NO_PAD.encode(&dn));
    for (idp, is_encrypted) in [("starttls", true), ("ldaps", true), ("clear", false)] {
        for typed in ["Lena", "LENA"] {
            assert_eq!(stage.log_in(idp, typed).await.user, "Lena");
        }
        assert_eq!(stage.identity(&identity(idp)).await, (json!("Lena"), details.clone()));
        let log = directory.slapd.log();
        let bind = log.lines().rfind(|line| line.contains(&format!("BIND dn=\"{dn}\" mech=SIMPLE"))).unwrap();
        assert_eq!(bind.ends_with(" ssf=0"), !is_encrypted, "{bind}");
    }
    assert_eq!(stage.user("Lena").await["identities"], json!(["starttls", "ldaps", "clear"].map(identity)));
    assert_eq!(stage.log_in("folded", "LENA").await.user, "lena");

    names_are_text_and_passwords_are_needed(&stage, &directory).await;
    for (idp, fault) in [
        ("starttls-untrusted", "TLS failed: its certificate is from an unknown authority"),
        ("ldaps-untrusted", "TLS failed"),
        ("stripped", "StartTLS failed: the server does not offer it"),
        ("referred", "a referral, which is not followed"),
    ] {
        stage.password(idp, "lena", PASSWORD).await.expect(503);
        stage.blames(idp, fault).await;
    }
    assert_eq!(without_tls.logged("BIND dn=\"cn=searcher") + without_tls.logged("BIND dn=\"cn=Lena"), 0);
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err(), "a referral was followed");
    stage.leaks_no_secret();
}

async fn names_are_text_and_passwords_are_needed(stage: &Stage, directory: &Directory) {
    directory.add_person("Star", r"st*r (\1)", "");
    directory.add_person("Barred", "barred", "title: barred");
    assert_eq!(stage.log_in("ldaps", r"st*r (\1)").await.user, r"st*r (\1)");
    for name in ["Len*", "*", "lena)(uid=*", "barred)(|(uid=barred", r"\4cena", "lena\0", "barred", "nobody"] {
        stage.password("ldaps", name, PASSWORD).await.asks_again();
    }
    for password in ["", "wrong", &format!("{PASSWORD}\0more")] {
        stage.password("ldaps", "lena", password).await.asks_again();
    }
    for cn in ["Twin 1", "Twin 2"] {
        directory.add_person(cn, "twin", "");
    }
    stage.fails_because("more than one entry", stage.password("ldaps", "twin", PASSWORD)).await;
}

#[tokio::test]
async fn filters_and_tls_that_suit_openshift_work_or_status_says_what_to_change() {
    // These are GnuTLS priority strings.
    let start = async |name, priority| Directory::start_with(name, true, &format!("TLSCipherSuite {priority}")).await;
    let p521 = start("ldap-p521", "NORMAL:-GROUP-ALL:+GROUP-SECP521R1").await;
    let cbc = start("ldap-cbc", "NORMAL:-VERS-TLS1.3:-CIPHER-ALL:+AES-256-CBC").await;
    for (name, unit) in [("ines", "ops"), ("omar", "sales")] {
        p521.add_person(name, name, &format!("ou: {unit}"));
    }
    let url = |directory: &Directory, filter| format!("{}/dc=example?uid?sub?{filter}", directory.ldaps);
    let filters = [("spare", "(&((ou=ops))(!ou=sales))"), ("underscore", "(|(ou=ops)(cost_centre=7))")];
    let (stage, ca) = (stage().await, ["ca: {name: provider-ca}"]);
    let providers = filters.map(|(name, filter)| provider(name, &url(&p521, filter), &ca)).concat();
    stage.configure(&(providers + &provider("cbc", &url(&cbc, ""), &ca)), json!({})).await;

    for (idp, _) in filters {
        assert_eq!(stage.log_in(idp, "ines").await.user, "ines");
        stage.password(idp, "omar", PASSWORD).await.asks_again();
    }
    assert!(p521.logged("cost_centre=7") > 0, "{}", p521.slapd.log());
    stage.blames("cbc", "CBC ciphers and RSA key exchange are not supported").await;
}

#[tokio::test]
async fn groups_are_read_at_login_and_again_at_each_refresh() {
    let directory = Directory::start("ldap-groups", false).await;
    let dn = |group: &str| format!("cn={group},ou=groups,dc=example");
    let group = |dn: &str, member: &str| format!("dn: {dn}\nobjectClass: groupOfNames\nmember: {member}\n\n");
    let (jane, many) =
        (directory.add_person(r"Doe\, Jane (123)", "jane", ""), directory.add_person("Many", "many", ""));
    directory.change(
        &[("team", &jane), ("unit", &dn("team")), ("firm", &dn("unit"))]
            .map(|(name, member)| group(&dn(name), member))
            .concat(),
    );
    directory.modify(&dn("team"), "add", "member", &dn("firm"));
    directory.change(&group("cn=outside,ou=people,dc=example", &jane));
    directory.change(&format!("dn: {}\nobjectClass: posixGroup\ngidNumber: 1\nmemberUid: jane\n", dn("wheel")));
    directory.change(&String::from_iter((0..210).map(|number| group(&dn(&format!("page-{number}")), &many))));

    let base = "ou=groups,dc=example";
    let posix = json!({"from": "Search", "memberAttribute": "memberUid", "userAttribute": "uid"});
    let cases = [
        ("member-of", json!({"baseDN": base}), &["team"][..]),
        ("member-of-nested", json!({"baseDN": base, "nested": true}), &["firm", "team", "unit"]),
        ("filtered", json!({"filter": "(cn=out*)"}), &["outside"]),
        ("search", json!({"from": "Search", "baseDN": base}), &["team"]),
        ("search-nested", json!({"from": "Search", "baseDN": base, "nested": true}), &["firm", "team", "unit"]),
        ("posix", posix, &["wheel"]),
    ];
    let (stage, url) = (stage().await, format!("{}/dc=example", directory.ldap));
    let providers =
        String::from_iter(cases.iter().map(|(name, ..)| provider(name, &url, &[SEARCHER, "insecure: true"])));
    let options = cases.iter().map(|(name, groups, _)| (*name, json!({"ldapGroups": groups}))).collect();
    stage.configure(&providers, options).await;
    for (idp, _, expected) in cases {
        assert_eq!(stage.log_in(idp, "jane").await.groups, expected, "{idp}");
        stage.delete_groups(expected).await;
    }
    // More than slapd gives in one answer.
    assert_eq!(stage.log_in("search", "many").await.groups.len(), 210);

    let session = stage.log_in("member-of", "jane").await;
    directory.modify(&dn("team"), "delete", "member", &jane);
    directory.modify(&dn("firm"), "add", "member", &jane);
    let session = stage.renewed(&session).await;
    assert_eq!(session.groups, ["firm"]);
    directory.modify(&jane, "add", "pwdAccountLockedTime", "000001010000Z");
    stage.ends_at_refresh(&session).await;
    a_session_ends_with_its_password_or_its_entry(&stage, &directory).await;

    let session = stage.log_in("posix", "many").await;
    drop(directory);
    stage.fails_because("cannot be reached", stage.refresh(&session)).await;
    assert_eq!(stage.review(0, &session.token).await["authenticated"], true);
}

async fn a_session_ends_with_its_password_or_its_entry(stage: &Stage, directory: &Directory) {
    let dn = directory.add_person("Leaver", "leaver", "");
    directory.change("dn: cn=policy,dc=example\nobjectClass: device\nobjectClass: pwdPolicy\npwdAttribute: userPassword\npwdMaxAge: 86400\n");
    directory.modify(&dn, "add", "pwdPolicySubentry", "cn=policy,dc=example");
    let session = stage.renewed(&stage.log_in("search", "leaver").await).await;
    directory.modify(&dn, "replace", "userPassword", "another");
    stage.ends_at_refresh(&session).await;

    let session = stage.session(stage.password("search", "leaver", "another").await).await;
    directory.change(&format!("dn: {dn}\nchangetype: delete\n"));
    directory.add_person("Namesake", "leaver", "");
    stage.ends_at_refresh(&session).await;
}

#[tokio::test]
async fn a_wrong_bind_password_is_named_and_not_tried_again_and_again() {
    let directory = Directory::start("ldap-bind", false).await;
    directory.add_person("Bina", "bina", "");
    let stage = Stage::take().await;
    stage.secret("bind-password", json!({"bindPassword": format!("{BIND_PASSWORD}\n")})).await;
    let url = format!("{}/dc=example", directory.ldap);
    stage.configure(&provider("corp", &url, &[SEARCHER, "insecure: true"]), json!({})).await;
    stage.blames("corp", "Secret openshift-config/bind-password, key bindPassword: it ends in a newline").await;
    stage.blames("corp", "(invalid credentials); its bindPassword ends in a newline").await;
    let (refusals, connections) = (directory.logged("err=49"), directory.logged("ACCEPT"));
    for _ in 0..5 {
        stage.password("corp", "bina", PASSWORD).await.expect(503);
    }
    eventually("it is probed again", async || directory.logged("ACCEPT") > connections + 5).await;
    // On a slow machine the first pause can end meanwhile.
    assert!((1..=2).contains(&refusals) && directory.logged("err=49") <= refusals + 1, "{}", directory.slapd.log());

    stage.secret("bind-password", json!({"bindPassword": BIND_PASSWORD})).await;
    stage.is_well().await;
    assert_eq!(stage.log_in("corp", "bina").await.user, "bina");
    stage.leaks_no_secret();
}
