//! The cluster's proxy: Tinyproxy, with a password, behind TLS from an authority of its own.

use super::rig::{HOST, Rig, issue};
use crate::harness::*;
use portcullis_api::kinds;
use portcullis_pki::certificate::Authority;
use serde_json::json;

const PROXY: &str = "/apis/config.openshift.io/v1/proxies/cluster";
const PROXY_PASSWORD: &str = "proxy-password-4F";

pub async fn the_probe_follows_the_clusters_proxy(rig: &mut Rig) {
    let config = rig.file(
        "tinyproxy.conf",
        &format!("Listen 127.0.0.1\nPort 3128\nLogLevel Connect\nBasicAuth me {PROXY_PASSWORD}\n"),
    );
    let tinyproxy = Daemon::start(&rig.cluster.dir, "tinyproxy", &["tinyproxy", "-d", "-c", &config]);
    let authority = Authority::generate("proxy", now()).unwrap();
    let pair = issue(&authority, &["10.0.0.50"], now());
    let certificate = rig.file("proxy.pem", &format!("{}{}", pair.certificate, pair.key));
    rig.listen("10.0.0.50:3129", &format!("ssl crt {certificate}\n mode tcp\n server proxy 127.0.0.1:3128")).await;

    rig.apply(kinds::PROXY, "", "cluster", json!({"spec": {}}));
    rig.set_status(
        PROXY,
        json!({"httpsProxy": format!("https://me:{PROXY_PASSWORD}@10.0.0.50:3129"), "noProxy": ".svc"}),
    )
    .await;
    let cluster = &rig.cluster;
    cluster
        .leads(
            "Progressing",
            "not through the proxy https://10.0.0.50:3129: it presents a certificate that is not trusted",
        )
        .await;
    assert_eq!(cluster.statuses().await, ["True", "True", "False"]);
    cluster.patch(PROXY, &json!({"spec": {"trustedCA": {"name": "proxy-ca"}}})).await.expect(200);
    cluster.leads("Degraded", "ConfigMap openshift-config/proxy-ca, does not exist").await;
    rig.apply(
        kinds::CONFIG_MAP,
        "openshift-config",
        "proxy-ca",
        json!({"data": {"ca-bundle.crt": authority.certificate}}),
    );
    cluster.converge();
    assert!(tinyproxy.log().contains(&format!("CONNECT {HOST}:443")), "{}", tinyproxy.log());

    drop(tinyproxy);
    cluster.leads("Progressing", "add its host to noProxy").await;
    cluster.doctor_finds("healthy proxy").await;
    rig.set_status(PROXY, json!({"noProxy": ".svc,.apps.test,corp.test"})).await;
    cluster.converge();
    assert!(!format!("{}{:?}", cluster.logs(), cluster.events().await).contains(PROXY_PASSWORD));
}
