//! A remedy has this cluster's names in it, suits its platform, and is safe to paste.

use super::*;
use portcullis_health::remedy::Effect;

pub(super) fn claimed_by(identity: &str) -> String {
    format!(
        r#"AuthenticationError: user "alice" cannot be claimed by identity "new:alice" because it is already mapped to [{identity}]"#
    )
}

#[test]
fn the_report_names_the_object_and_puts_the_fix_first() {
    let found = report(claimed_by("old:alice"));
    assert!(found.causes[0].summary.contains("The User alice already belongs to another Identity, old:alice,"));
    let steps = steps(&found);
    assert!(steps[0].starts_with("oc delete identity old:alice && oc patch user alice "), "{steps:?}");
    assert!(
        steps[0].contains("# [changes the cluster] ") && steps.last().unwrap().contains("# [confirms the repair] ")
    );

    let found = report(format!("{NO_DNS}\n$ oc whoami --show-server\nhttps://api.c.example:6443"));
    let script = super::steps(&found).join("\n");
    for words in
        ["apps domain apps.c.example", "dig +short oauth-openshift.apps.c.example", "https://api.c.example:6443"]
    {
        assert!(script.contains(words), "{words}: {script}");
    }
}

#[test]
fn a_step_takes_no_name_from_a_message_about_another_person() {
    let found = report(claimed_by("old:alice") + "\nAuthenticationError: users.user.openshift.io bob not found");
    let for_bob = steps(&found).into_iter().find(|step| step.contains("makes both anew")).unwrap();
    assert!(for_bob.starts_with("oc delete identity IDENTITY "), "{for_bob}");
}

#[test]
fn the_login_settings_give_the_secret_of_the_provider_that_fails() {
    let provider =
        |name: &str| serde_json::json!({"name": name, "ldap": {"bindPassword": {"name": format!("{name}-bind")}}});
    let oauth = serde_json::json!({"kind": "OAuth", "spec": {"identityProviders": [provider("ad"), provider("ipa")]}});
    let error =
        r#"Error authenticating "a" with provider "ipa": error binding to cn=b for search phase: LDAP Result Code 49"#;
    assert!(steps(&report_on_files(&[error, &oauth.to_string()]))[1].contains("set data secret/ipa-bind "));
    assert_eq!(conclusion_from(format!("{GREEN_ROW}{oauth}")), "healthy");
}

#[test]
fn a_value_from_the_input_reaches_a_command_as_one_argument_or_not_at_all() {
    for (identity, expected) in [
        ("a;touch${IFS}x", "a;touch${IFS}x"),
        ("$(id)`id`'x'|y&", "$(id)`id`'x'|y&"),
        ("{user}", "{user}"),
        ("--all", "OLD_IDENTITY"),
        ("a\u{7}b", "OLD_IDENTITY"),
        (&"a.".repeat(200), "OLD_IDENTITY"),
    ] {
        let step = &steps(&report(claimed_by(identity)))[0];
        // Here oc only prints its third argument, and then fails, which ends the line.
        let script = format!("oc() {{ printf '%s %s' \"$#\" \"$3\"; return 1; }}\n{step}");
        let run = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(run.stdout).unwrap(), format!("3 {expected}"), "{step}");
    }
}

#[test]
fn a_comment_has_no_value_that_a_shell_could_run() {
    let found = report(r#"Unable to authenticate the request: oidc: expected audience "$(id)" got ["b"]"#);
    assert!(found.causes[0].summary.contains("the audience $(id),"));
    assert!(steps(&found)[0].contains("from the client EXPECTED.") && !steps(&found).concat().contains("$(id)"));
}

#[test]
fn a_value_that_is_a_secret_is_hidden() {
    for secret in ["sha256~S3CRETS3CRETS3CRETS3CRET", "password=S3CRET", "S3CRE-TS3CR-ETS3C-RETS3"] {
        let found = report(format!(r#"error binding to {secret} for search phase: LDAP Result Code 49"#));
        let shown = serde_json::to_string(&found).unwrap();
        assert!(shown.contains("ldapwhoami -x -H LDAP_URL -D DN") && !shown.contains("S3CRE"), "{shown}");
    }
}

#[test]
fn the_steps_suit_the_platform_and_the_version() {
    let closed = "RouteHealthDegraded: failed to GET route: EOF";
    let refused = "error binding to cn=a for search phase: LDAP Result Code 49";
    let no_password = "AuthenticationError: Client not allowed for direct access grants";
    let single = "kind: Infrastructure\nstatus:\n  controlPlaneTopology: SingleReplica";
    for (message, platform, present, absent) in [
        (closed, "", "INSTALL_DIR/auth/kubeconfig", "hcp create"),
        (closed, "$ oc get hostedcluster", "hcp create kubeconfig", "clusteroperator/authentication"),
        (closed, single, "A single node needs no load balancer", "mode tcp"),
        (closed, "m0 Ready master,worker 9d v1", "A single node needs no load balancer", "mode tcp"),
        (closed, "m0 Ready master,worker 9d v1\nm1 Ready master,worker 9d v1", "mode tcp", "A single node"),
        (closed, "https://api.crc.testing:6443", "~/.crc/machines/crc/kubeconfig", "INSTALL_DIR"),
        (refused, "", "oc edit oauth cluster", "KUBECONFIG"),
        (refused, "$ oc get hostedcluster", "edit hostedcluster", "oc edit oauth"),
        (refused, "$ kubectl logs deploy/dex", "edit configmap dex", "oc edit oauth"),
        (no_password, "Server Version: 4.16.3", "oc login --web", "KUBECONFIG"),
        (no_password, "Server Version: 4.10.3", "/oauth/token/request", "--web"),
        ("error: x509: certificate signed by unknown authority", "", "--certificate-authority", "KUBECONFIG"),
    ] {
        let text = report_on_files(&[message, &format!("{platform}\nthe end")]).to_text();
        assert!(text.contains(present) && !text.contains(absent), "{platform}: {text}");
    }
}

#[test]
fn evidence_that_fits_several_causes_says_so_and_leads_with_the_command_that_tells_them_apart() {
    let alternatives = |found: &Report| found.causes[0].alternatives.iter().map(|other| other.id).collect::<Vec<_>>();
    let found = report("error: EOF");
    assert_eq!(alternatives(&found), ["apiserver-down", "proxy"]);
    assert!(found.causes[0].summary.contains("also fits apiserver-down or proxy"));
    assert!(steps(&found)[0].starts_with("oc login --loglevel=6") && found.causes[0].next[0].effect == Effect::None);
    // The API has served this table, and a more exact message leaves no doubt at all.
    assert_eq!(alternatives(&report(format!("error: EOF\n{GREEN_ROW}"))), ["proxy"]);
    assert_eq!(alternatives(&report("error: EOF\nRouteHealthDegraded: failed to GET route: EOF")), [""; 0]);

    for (host, expected) in [("api.c.example", "api-dns"), ("oauth-openshift.apps.c.example", "ingress-dns")] {
        let found = report(format!("error: dial tcp: lookup {host} on 192.0.2.1:53: no such host"));
        assert_eq!((&*conclusion(&found), alternatives(&found).len()), (expected, 0));
    }
}
