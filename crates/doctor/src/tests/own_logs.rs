//! A message from Portcullis's own log gets Portcullis's remedies, and not OpenShift's.

use super::*;

const REFUSED_SECRET: &str = r#"an identity provider failed provider="corp" cause="it answered \"invalid_client\"""#;

fn logged(message: &str) -> String {
    format!("2031-05-06T10:00:00.123456Z  WARN portcullis_identity::outage: {message}\n")
}

#[test]
fn no_step_is_about_openshifts_own_parts() {
    for (message, expected) in [
        (REFUSED_SECRET, "identity-provider-config"),
        ("the index is not being fed error=etcdserver: no leader", "etcd"),
        ("the server is currently unable to handle the request (get users.user.openshift.io)", "oauth-apiserver-down"),
        ("it is odd", "unknown"),
    ] {
        let found = report(logged(message));
        let text = found.to_text();
        assert_eq!(conclusion(&found), expected, "{text}");
        assert!(text.contains("\n  portcullis ") && !text.contains("\n  oc "), "{text}");
        assert!(!text.contains("INSTALL_DIR"), "{text}");
    }
}

#[test]
fn a_providers_error_is_explained_and_the_first_step_names_the_provider() {
    let found = report(logged(REFUSED_SECRET));
    assert!(found.causes[0].summary.contains("The provider refuses the client ID"), "{found:#?}");
    assert!(steps(&found)[0].starts_with("portcullis provider test corp "), "{found:#?}");
}

#[test]
fn a_line_of_our_log_does_not_make_a_stale_status_believed() {
    let found = report(format!("{GREEN_ROW}m0 NotReady master 9d v1\nw0 Ready worker 9d v1\n{}", logged("it is odd")));
    assert_eq!(conclusion(&found), "control-plane-node");
    assert!(found.warnings[0].text.contains("is not believed"), "{found:#?}");
}

#[test]
fn a_hub_that_cannot_be_asked_is_a_fault_of_the_link_whatever_its_address() {
    for host in ["oauth.hub.example", "login.apps.hub.example", "api.hub.example:6443", "hub.example"] {
        for error in [
            "error sending request: tcp connect error: Connection refused (os error 111)",
            "error sending request: operation timed out",
            "error sending request: dns error: failed to lookup address information",
            "error sending request: invalid peer certificate: UnknownIssuer",
            "the hub's address answers with status 503",
            "the hub has removed this member",
        ] {
            let found = report(logged(&format!(r#"the hub cannot be asked hub="https://{host}" error="{error}""#)));
            assert_eq!(conclusion(&found), "cluster-link", "{}", found.to_text());
            assert!(steps(&found)[0].starts_with("portcullis doctor --context HUB "), "{found:#?}");
        }
    }
}
