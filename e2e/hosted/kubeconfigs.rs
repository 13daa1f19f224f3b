//! The operators' kubeconfigs, and who may write them.

use super::*;
use portcullis_api::hosted::{DISABLE_PKI, NAMES_ANNOTATION, SETTINGS};

async fn replace_authority(plane: Plane, name: &str, new: &portcullis_pki::certificate::KeyedCertificate) {
    plane.patch(kinds::SECRET, name, json!({"stringData": {"ca.crt": new.certificate, "ca.key": new.key}})).await;
}

#[tokio::test]
async fn they_have_hypershifts_form_and_follow_their_authorities() {
    let (pki, next) = (Pki::new(), Pki::new());
    let unlabelled = Plane::without_guest("unlabelled", &pki, json!({"metadata": {"labels": null}})).await;
    let plane = Plane::without_guest("issued", &pki, json!({})).await;
    plane.comes_to(KUBECONFIGS, "True", "AsExpected").await;
    let shell = management().shell();
    for (secret, operator) in [(DNS, "dns-operator"), (INGRESS, "ingress-operator")] {
        assert_eq!(
            plane.get(kinds::SECRET, secret).await["metadata"]["labels"]["hypershift.openshift.io/kubeconfig"],
            "local"
        );
        assert_eq!(plane.entry(secret, "ca.crt").await, pki.signer.certificate);
        let subject =
            shell.pipe(&plane.entry(secret, "tls.crt").await, "openssl x509 -noout -subject -nameopt compat").ok();
        let namespace = format!("openshift-{operator}");
        let groups = format!("O=system:serviceaccounts/O=system:serviceaccounts:{namespace}");
        assert_eq!(subject, format!("subject=/CN=system:serviceaccount:{namespace}:{operator}/{groups}"));
    }

    // The new authorities have the same names, so only the signature tells old from new.
    let first = plane.entry(DNS, "tls.crt").await;
    replace_authority(plane, "root-ca", &next.root).await;
    eventually("the new root is trusted", async || {
        let kubeconfig: Value = serde_json::from_str(&plane.entry(INGRESS, "kubeconfig").await).unwrap();
        decoded(&kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]) == next.root.certificate
    })
    .await;
    assert_eq!(plane.entry(DNS, "tls.crt").await, first);
    replace_authority(plane, "cluster-signer-ca", &next.signer).await;
    eventually("it is reissued", async || plane.entry(INGRESS, "ca.crt").await == next.signer.certificate).await;
    let signer = management().file("issued/signer.crt", &next.signer.certificate);
    shell
        .pipe(&plane.entry(DNS, "tls.crt").await, &format!("openssl verify -purpose sslclient -CAfile '{signer}'"))
        .ok();

    plane.annotate(NAMES_ANNOTATION, Some("old")).await;
    plane.comes_to(KUBECONFIGS, "False", "AnnotationInvalid").await;
    // This is how HyperShift 4.16 and 4.17 leave a copy of a tenant's ConfigMap, once nothing refers to it.
    let copy =
        format!("create configmap {SETTINGS} --field-manager=hypershift-operator-manager --from-literal=login={{}}");
    shell.run(&format!("kubectl -n issued {copy}")).ok();
    let ignores_it = async || plane.comes_to(KUBECONFIGS, "False", "AnnotationInvalid").await.contains("is ignored");
    eventually("a tenant's settings are refused", ignores_it).await;
    shell.run(&format!("kubectl -n issued delete configmap {SETTINGS}")).ok();
    management().create(kinds::CONFIG_MAP, plane.0, SETTINGS, json!({"data": {"kubeconfig-names": "both"}})).await;
    plane.comes_to(KUBECONFIGS, "True", "AsExpected").await;
    let checked = management().portcullis("hosted kubeconfigs -n issued --dry-run").ok();
    assert!(checked.contains("ingress-operator-kubeconfig"), "{checked}");
    assert!(plane.has(kinds::SECRET, "ingress-operator-kubeconfig").await);
    plane.patch(kinds::SECRET, "cluster-signer-ca", json!({"stringData": {"ca.key": pki.signer.key}})).await;
    assert!(plane.comes_to(KUBECONFIGS, "False", "AuthorityInvalid").await.contains("does not belong"));
    // Two Secrets were written three times each, and two others once. No other pass wrote.
    assert_eq!(plane.operators_writes_to_pki(), 8);

    plane.patch(HCP, "guest", json!({"metadata": {"labels": null}})).await;
    eventually("our conditions are withdrawn", async || plane.condition(KUBECONFIGS).await.is_null()).await;
    assert!(plane.has(kinds::SECRET, DNS).await);
    assert_eq!(unlabelled.operators_writes(), [""; 0]);
}

#[tokio::test]
async fn under_the_annotation_with_any_value_they_are_only_judged() {
    let (lab, pki) = (management(), Pki::new());
    for (namespace, value) in [("provider-true", "true"), ("provider-false", "false"), ("provider-empty", "")] {
        let plane =
            Plane::without_guest(namespace, &pki, json!({"metadata": {"annotations": {DISABLE_PKI: value}}})).await;
        assert!(
            plane.comes_to(KUBECONFIGS, "False", "KubeconfigMissing").await.contains(&format!("{namespace}/{DNS}"))
        );
        assert_eq!(plane.operators_writes_to_pki(), 0);
    }
    let (plane, issue) = (Plane("provider-false"), "hosted kubeconfigs -n provider-false");
    assert!(
        lab.portcullis(&format!("{issue} --dry-run")).ok().contains("issued (dry run)")
            && !plane.has(kinds::SECRET, DNS).await
    );
    assert_eq!(lab.portcullis(issue).ok(), format!("{DNS}: issued\n{INGRESS}: issued"));
    assert!(lab.portcullis(&format!("{issue} -o json")).ok().contains(r#""outcome": "unchanged""#));
    plane.comes_to(KUBECONFIGS, "True", "ProviderOwned").await;
    lab.portcullis("hosted kubeconfigs -n default").fails_with("has 0 HostedControlPlanes");

    replace_authority(plane, "root-ca", &Pki::new().root).await;
    plane.comes_to(KUBECONFIGS, "False", "KubeconfigUntrusted").await;
    let saved = lab.shell().run("kubectl get hostedcontrolplanes -n provider-false -o yaml").ok();
    let report: Value = serde_json::from_str(&run(&mut lab.command("doctor - -o json"), &saved).stdout).unwrap();
    assert_eq!(report["causes"][0]["detail"], "hosted-ca-mismatch", "{report:#}");
    assert_eq!(plane.operators_writes_to_pki(), 0);
    plane.annotate(DISABLE_PKI, None).await;
    plane.comes_to(KUBECONFIGS, "True", "AsExpected").await;

    // The provider takes over just as the operator finds work to do.
    for round in 0..10 {
        plane.annotate(DISABLE_PKI, None).await;
        plane.patch(kinds::SECRET, DNS, json!({"stringData": {"tls.crt": "damaged"}})).await;
        plane.annotate(DISABLE_PKI, Some("")).await;
        plane.patch(kinds::SECRET, DNS, json!({"stringData": {"kubeconfig": format!("the provider's {round}")}})).await;
        plane.comes_to(KUBECONFIGS, "False", "KubeconfigInvalid").await;
        assert_eq!(plane.entry(DNS, "kubeconfig").await, format!("the provider's {round}"));
    }
}

#[tokio::test]
async fn what_another_controller_owns_is_reported_and_left_alone() {
    let lab = management();
    let plane = Plane::without_guest("claimed", &Pki::new(), json!({})).await;
    plane.comes_to(KUBECONFIGS, "True", "AsExpected").await;
    let uid = plane.get(HCP, "guest").await["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": HCP.api_version(), "kind": HCP.kind, "name": "guest", "uid": uid, "controller": true});
    plane.patch(kinds::SECRET, DNS, json!({"metadata": {"ownerReferences": [owner]}})).await;
    assert!(plane.comes_to(KUBECONFIGS, "False", "OwnedByAnother").await.contains("HostedControlPlane guest"));
    let theirs = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "vault"}}, "stringData": {"kubeconfig": "theirs", "key": "theirs"}});
    plane.patch(kinds::SECRET, INGRESS, theirs.clone()).await;
    eventually("it is named", async || plane.condition(KUBECONFIGS).await.to_string().contains("belongs to vault"))
        .await;
    plane.entry("portcullis-sealing-key", "key").await;
    plane.patch(kinds::SECRET, "portcullis-sealing-key", theirs).await;
    plane.comes_to("PortcullisLoginDegraded", "True", "OwnedByAnother").await;
    assert_eq!(
        (plane.operators_writes_to_pki(), plane.entry("portcullis-sealing-key", "key").await.as_str()),
        (2, "theirs")
    );

    lab.portcullis("hosted kubeconfigs -n claimed").fails_with(&format!("{DNS}: refused"));
    plane.patch(kinds::SECRET, "root-ca", json!({"metadata": {"ownerReferences": [owner]}})).await;
    plane.rotate("--settle 0").fails_with(DISABLE_PKI);
    assert!(!plane.has(kinds::SECRET, "portcullis-rotation").await);
    // With this annotation HyperShift no longer owns its Secret, but vault still owns the other.
    plane.annotate(DISABLE_PKI, Some("true")).await;
    lab.portcullis("hosted kubeconfigs -n claimed").fails_with(&format!("{DNS}: unchanged\n{INGRESS}: refused"));
    assert!(plane.rotate("--dry-run").ok().contains(&format!("trust: would write Secret {DNS}")));
    assert_eq!(plane.entry(INGRESS, "kubeconfig").await, "theirs");
}
