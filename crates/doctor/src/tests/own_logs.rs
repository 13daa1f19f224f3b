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
