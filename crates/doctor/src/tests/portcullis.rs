//! The status that Portcullis's own operators write is read by its reasons, and never by its words.

use super::*;
use portcullis_api::meta::Condition;
use portcullis_health::{LoginState, Reason, warning_remedy};
use serde_json::{Value, json};

/// Messages that say nothing, or that would point to other causes if their words were read.
const REWORDINGS: [&str; 4] = ["something else", "etcdserver: no leader", "the certificate expired at noon", NO_DNS];

fn conditions(available: &str, reason: &str, message: &str) -> Value {
    json!([
        {"type": "Available", "status": available, "reason": reason, "message": message},
        {"type": "Degraded", "status": "True", "reason": reason, "message": message},
    ])
}

/// Returns ClusterOperator `authentication` as Portcullis writes it when it is Degraded.
pub(super) fn our_status(available: &str, reason: &str, message: &str) -> String {
    let status = json!({"conditions": conditions(available, reason, message), "extension": {"headline": message}});
    format!("{:#}", json!({"kind": "ClusterOperator", "metadata": {"name": "authentication"}, "status": status}))
}

pub(super) fn control_plane(condition_type: &str, reason: &str, message: &str) -> String {
    let condition = json!({"type": condition_type, "status": "False", "reason": reason, "message": message});
    let metadata = json!({"name": "a", "namespace": "c-a"});
    format!("{:#}", json!({"kind": "HostedControlPlane", "metadata": metadata, "status": {"conditions": [condition]}}))
}

/// Returns everything that a report concludes, without what it quotes.
fn diagnosis(input: String) -> (String, Vec<Cause>, Vec<Cause>) {
    let found = report(input);
    let symptoms = found.causes.iter().flat_map(|entry| entry.symptom_causes.clone()).collect();
    (conclusion(&found), symptoms, found.warning_causes)
}

#[test]
fn rewording_our_operators_message_does_not_change_the_diagnosis() {
    for reason in Reason::ALL.iter().map(|reason| reason.as_str()) {
        for available in ["True", "False"] {
            let expected = diagnosis(our_status(available, reason, ""));
            for message in REWORDINGS {
                assert_eq!(diagnosis(our_status(available, reason, message)), expected, "{reason}: {message}");
            }
        }
    }
}

#[test]
fn the_reason_names_the_cause_and_the_message_is_quoted() {
    for (reason, expected) in [
        (Reason::APIServerDown.as_str(), "apiserver-down"),
        (Reason::EndpointCertificateNotYetValid.as_str(), "clock-skew"),
        (Reason::EndpointHostNotFound.as_str(), "ingress-dns"),
        (Reason::InvalidServerCertRouterCerts.as_str(), "certificate-untrusted"),
        (Reason::IssuerUnreachable.as_str(), "ingress-unreachable"),
        (Reason::RouterCertsExpired.as_str(), "certificate-expired"),
        (Reason::WriteRefused.as_str(), "portcullis-config"),
        (Reason::HubLost.as_str(), "cluster-link"),
        ("AReasonOfALaterRelease", "portcullis-config"),
    ] {
        let found = report(our_status("False", reason, "the cause\nsymptom: its symptom"));
        assert_eq!(conclusion(&found), expected, "{reason}");
        assert_eq!(found.causes[0].evidence[0].text, "the cause");
    }
}

#[test]
fn the_reasons_about_providers_and_pages_are_not_taken_for_a_fault_of_the_installation() {
    for reason in [Reason::IdentityProviderInvalid, Reason::TemplateInvalid] {
        assert_eq!(conclusion_from(our_status("True", reason.as_str(), "why")), "identity-provider-config", "{reason}");
    }
    for reason in Reason::TOLERATED {
        let found = report(our_status("True", reason.as_str(), "why"));
        assert_eq!(conclusion(&found), "healthy", "{reason}");
        let id = match reason {
            Reason::AccessWebhookInvalid | Reason::TLSProfileNotFollowed => "portcullis-config",
            Reason::HubUnreachable | Reason::MemberDisconnected => "cluster-link",
            _ => "identity-provider-config",
        };
        assert!(found.warnings[0].text.starts_with(id), "{found:#?}");
    }
}

#[test]
fn conditions_that_are_pasted_without_their_object_are_read_by_their_reasons() {
    let excerpt = |reason| format!("{:#}", json!({"conditions": conditions("False", reason, "why")}));
    assert_eq!(conclusion_from(excerpt("LoginNotProven")), "apiserver-webhook");
    assert_eq!(conclusion_from(excerpt("Error")), "unknown");

    let of_another_kind = json!({"kind": "Database", "status": {"conditions": conditions("False", "NoPod", "why")}});
    assert_eq!(conclusion_from(of_another_kind.to_string()), "unknown");
}

#[test]
fn a_table_that_shows_our_message_without_its_reason_gives_the_verdict_but_names_no_part() {
    let row = |available: &str, message: &str| {
        format!("authentication   0.1.0   {available}   False   True   5m   {message}\n")
    };
    for message in ["waiting for master-2: it is not ready", "the third API server does not answer"] {
        let found = report(row("False", message));
        assert_eq!(conclusion(&found), "reason-not-shown");
        assert!(found.causes[0].evidence[0].text.ends_with(message) && steps(&found)[0].contains("-o yaml"));

        // Only the reason says whether Degraded is a warning, so an unrelated warning must not make this look healthy.
        let nodes = "w0 NotReady worker 9d v1\nw1 Ready worker 9d v1\n";
        let found = report(row("True", message) + nodes);
        assert_eq!(conclusion(&found), "unknown");
        assert!(found.warnings[0].text.contains(message), "{found:#?}");

        // The status itself takes precedence when it is pasted too.
        let both = row("False", message) + &our_status("False", "APIServerDown", message);
        assert_eq!(diagnosis(both), ("apiserver-down".to_owned(), Vec::new(), Vec::new()));
    }
    for urls in ["https://a:7444   https://a:7443", ""] {
        let own_row = format!("cluster   {urls}   False   True   False   waiting for a load balancer\n");
        assert_eq!(conclusion_from(own_row), "reason-not-shown");
    }
    // The errors of other programs that our message quotes are still recognised.
    assert_eq!(conclusion_from(row("False", "reworded: etcdserver: mvcc: database space exceeded")), "etcd-full");
    for not_ours in ["SomethingNewAvailable: it is quite odd", "<-- this one is down"] {
        assert_eq!(conclusion_from(row("False", not_ours)), "unknown", "{not_ours}");
    }
}

#[test]
fn rewording_the_message_about_hosted_kubeconfigs_does_not_change_the_diagnosis() {
    for (reason, expected) in [
        ("AuthorityInvalid", "hosted-authority-invalid"),
        ("KubeconfigUntrusted", "hosted-ca-mismatch"),
        ("KubeconfigMissing", "hosted-kubeconfig-unusable"),
        ("KubeconfigExpired", "hosted-kubeconfig-unusable"),
    ] {
        for message in REWORDINGS {
            assert_eq!(conclusion_from(control_plane("PortcullisKubeconfigsValid", reason, message)), expected);
        }
    }
}

#[test]
fn what_leaves_a_hosted_cluster_working_is_only_a_warning() {
    for reason in ["KubeconfigExpiring", "OwnedByAnother"] {
        for message in REWORDINGS {
            let found = report(control_plane("PortcullisKubeconfigsValid", reason, message));
            assert!(found.causes.is_empty() && found.warnings[0].text.starts_with("hosted-pki: "), "{found:#?}");
        }
    }
}

#[test]
fn each_finding_has_the_remedy_that_wait_and_the_console_give() {
    let message = r#"identity provider "ad": Secret openshift-config/bind: it is wrong"#;
    let is_fault = |reason: &&Reason| !matches!(reason, Reason::StoodDown | Reason::Unmanaged);
    for reason in Reason::ALL.iter().filter(is_fault).map(|reason| reason.as_str()) {
        for available in ["True", "False"] {
            let status: Vec<Condition> = serde_json::from_value(conditions(available, reason, message)).unwrap();
            let expected =
                LoginState::of(&status).cause().map_or(warning_remedy(&status), |cause| cause.remedy.clone());
            let found = report(our_status(available, reason, message));
            let steps = found.causes.first().map_or_else(|| &found.warnings[0].next, |cause| &cause.next);
            assert!(*steps == expected && !expected.is_empty(), "{reason}: {found:#?}");
        }
    }
}

#[test]
fn hosted_conditions_are_healthy_only_if_those_of_every_control_plane_are() {
    let hosted = |kind: &str, conditions: &[(&str, &str)]| {
        let condition =
            |&(kind, status): &(&str, &str)| json!({"type": kind, "status": status, "message": "it is odd"});
        let conditions: Vec<_> = conditions.iter().map(condition).collect();
        json!({"kind": kind, "status": {"conditions": conditions}}).to_string()
    };
    let ours = hosted(
        "HostedControlPlane",
        &[
            ("PortcullisKubeconfigsValid", "True"),
            ("PortcullisLoginAvailable", "True"),
            ("PortcullisLoginProgressing", "False"),
            ("PortcullisLoginDegraded", "False"),
        ],
    );
    let hypershifts = |providers| {
        hosted("HostedCluster", &[("Available", "True"), ("Degraded", "False"), ("ValidIDPConfiguration", providers)])
    };
    let down = control_plane("PortcullisLoginAvailable", "InstallationInvalid", "spec.mfa.groups: no such field");
    let not_reported = hosted("HostedControlPlane", &[("PortcullisKubeconfigsValid", "True")]);
    assert_eq!(conclusion_from(&ours), "healthy");
    assert_eq!(conclusion_from(hypershifts("True")), "healthy");
    assert_eq!(report(hypershifts("False")).unrecognised[0].component, "hosted-control-plane");
    assert_eq!(conclusion(&report_on_files(&[&ours, &not_reported])), "unknown");
    let found = report_on_files(&[&ours, &down]);
    assert!(steps(&found)[0].starts_with("kubectl -n c-a edit configmap portcullis-settings"), "{found:#?}");
}

#[test]
fn a_hubs_report_has_each_member_and_its_state() {
    let members =
        json!([{"name": "prod", "connected": true}, {"name": "edge", "connected": false}, {"name": "\u{1b}[2J"}]);
    let status = json!({"conditions": conditions("True", "MemberDisconnected", "why"), "members": members});
    let found =
        report(format!("{:#}", json!({"kind": "Portcullis", "metadata": {"name": "cluster"}, "status": status})));
    assert!(found.to_text().contains("Members\n  edge: disconnected\n  prod: connected"), "{}", found.to_text());
    assert_eq!(json!(found)["members"], json!({"edge": "disconnected", "prod": "connected"}));
}

#[test]
fn a_refused_refresh_in_the_audit_log_is_not_a_providers_fault() {
    let line =
        json!({"time": "2027-01-01T03:19:31Z", "event": "request", "decision": "deny", "reason": "invalid_grant"});
    assert_eq!(conclusion_from(format!("{line}\n").repeat(5)), "unknown");
}
