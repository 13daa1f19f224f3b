//! The router's certificate and a custom one, made by OpenSSL as an admin would.

use super::rig::{CUSTOM_HOST, ROUTE, Rig, issue};
use crate::harness::*;
use jiff::SignedDuration;
use portcullis_pki::certificate::Authority;
use serde_json::json;

const INGRESS: &str = "/apis/config.openshift.io/v1/ingresses/cluster";

pub struct RouterPki(Shell);

impl RouterPki {
    pub fn new(rig: &Rig) -> Self {
        let shell = rig.cluster.shell();
        let request = "openssl req -x509 -noenc -days 2 -newkey";
        let (curve, leaf) = (
            "ec -pkeyopt ec_paramgen_curve:P-256",
            "-CA middle.crt -CAkey middle.key -addext basicConstraints=CA:FALSE",
        );
        for (name, options) in [
            ("root", format!("{curve} -subj /CN=root")),
            ("middle", format!("{curve} -subj /CN=middle -CA root.crt -CAkey root.key")),
            ("good", format!("rsa:2048 -subj /CN=router {leaf} -addext 'subjectAltName=DNS:*.apps.test'")),
            ("wrong", format!("{curve} -subj /CN=router {leaf} -addext 'subjectAltName=DNS:*.other.test'")),
            ("bare", format!("{curve} -subj '/CN=*.apps.test' {leaf}")),
            ("custom", format!("{curve} -subj /CN=custom {leaf} -addext subjectAltName=DNS:{CUSTOM_HOST}")),
        ] {
            shell.run(&format!("{request} {options} -keyout {name}.key -out {name}.crt")).ok();
        }
        shell.run("openssl rsa -traditional -in good.key -out good.rsa").ok();
        Self(shell)
    }

    fn join(&self, files: &str) -> String {
        self.0.run(&format!("cat {files}")).ok()
    }

    /// A leaf with no root, and with no newline before its key, as the ingress operator has long written it.
    pub fn publish_good(&self, rig: &Rig) {
        rig.publish_router_certificate(&(self.join("good.crt") + &self.join("good.rsa")), &self.join("good.crt"));
    }
}

pub async fn each_fault_is_named_and_the_last_good_one_serves(rig: &Rig, pki: &RouterPki) {
    let long_ago = now() - SignedDuration::from_hours(24 * 400);
    let expired = issue(&Authority::generate("old", long_ago).unwrap(), &["*.apps.test"], long_ago);
    let invalid = "InvalidServerCertRouterCerts";
    for (pem, fault, reason) in [
        (expired.certificate + &expired.key, r#"the certificate "CN=server" expired at"#, invalid),
        (
            pki.join("wrong.crt middle.crt wrong.key"),
            "wrong name: the certificate is for *.other.test, not oauth-openshift.apps.test",
            invalid,
        ),
        (pki.join("bare.crt middle.crt bare.key"), "no SAN", invalid),
        (pki.join("good.crt middle.crt wrong.key"), "key mismatch", invalid),
        (
            pki.join("good.crt good.key"),
            r#"incomplete chain: the certificate of the issuer "CN=middle" is missing"#,
            invalid,
        ),
        (pki.join("good.crt good.key").replacen("MII", "!!!", 1), "malformed PEM", "MalformedRouterCertsPEM"),
    ] {
        rig.publish_router_certificate(&pem, &pki.join("root.crt"));
        rig.cluster
            .leads("Degraded", &format!("Secret openshift-config-managed/router-certs, key apps.test: {fault}"))
            .await;
        assert_eq!(rig.cluster.node("RouterCertsDegraded").await, ["True", reason]);
        assert_eq!(rig.cluster.statuses().await, ["True", "False", "True"]);
        let cause = match fault {
            "malformed PEM" => "router-certs-missing",
            _ if fault.contains("expired") => "certificate-expired",
            _ => "certificate-untrusted",
        };
        rig.cluster.doctor_finds(cause).await;
    }
    rig.log_in().await;
    rig.publish_router_certificate(&pki.join("good.crt middle.crt good.key"), &pki.join("root.crt"));
    rig.cluster.converge();
    rig.log_in().await;
    assert!(!rig.cluster.logs().contains(pki.join("good.key").lines().nth(3).unwrap()));
    rig.set_secret(
        "openshift-config",
        "custom",
        &[("tls.crt", &pki.join("custom.crt middle.crt")), ("tls.key", &pki.join("custom.key"))],
    );
}

pub async fn a_custom_host_gets_its_own_certificate(rig: &mut Rig) {
    let entry = |secret: &str| {
        let route = json!({"namespace": "openshift-authentication", "name": "oauth-openshift", "hostname": CUSTOM_HOST,
            "servingCertKeyPairSecret": {"name": secret}});
        json!({"spec": {"componentRoutes": [route]}})
    };
    rig.cluster.patch(INGRESS, &entry("typo")).await.expect(200);
    rig.cluster.leads("Degraded", "Secret openshift-config/typo does not exist").await;
    assert_eq!(rig.cluster.node("CustomRouteControllerDegraded").await, ["True", "CustomRouteError"]);
    rig.log_in().await;

    rig.cluster.patch(INGRESS, &entry("custom")).await.expect(200);
    eventually("the Route moves", async || rig.cluster.get(ROUTE).await.expect(200)["spec"]["host"] == CUSTOM_HOST)
        .await;
    let refusal =
        json!({"type": "Admitted", "status": "False", "reason": "HostAlreadyClaimed", "message": "it is older"});
    rig.set_status(ROUTE, json!({"ingress": [{"host": CUSTOM_HOST, "conditions": [refusal]}]})).await;
    rig.cluster.leads("Degraded", "HostAlreadyClaimed: it is older").await;
    rig.admit(CUSTOM_HOST).await;
    rig.route(CUSTOM_HOST).await;
    eventually("the document moves", async || rig.document().await.contains(CUSTOM_HOST)).await;
    for number in 0..3 {
        rig.serve_document(number, Some(&rig.document().await)).await;
    }
    rig.cluster.converge();
    rig.log_in().await;
    let reported = rig.cluster.get(INGRESS).await.expect(200)["status"]["componentRoutes"][0].take();
    assert_eq!(
        (&reported["currentHostnames"], &reported["conditions"][1]["status"]),
        (&json!([CUSTOM_HOST]), &json!("False"))
    );
}
