//! Keystone, against the real one.

use super::peer::{announced, folder, python};
use super::stage::Stage;
use crate::harness::*;
use serde_json::json;

#[tokio::test]
async fn keystone_checks_passwords_in_its_domain_for_a_caller_with_a_certificate() {
    let mut keystone = python(&folder("keystone"), "openstack_identity", &[PASSWORD]);
    let url = announced(&mut keystone, "serving at ").await;
    let provider = |name: &str, domain: &str, pair: &str| {
        format!(
            "
  - name: {name}
    mappingMethod: generate
    type: Keystone
    keystone:
      url: {url}
      domainName: {domain}
      ca: {{name: provider-ca}}
      tlsClientCert: {{name: '{pair}'}}
      tlsClientKey: {{name: '{pair}'}}"
        )
    };
    let providers = [("staff", "Staff", "client-pair"), ("guests", "Guests", "client-pair"), ("bare", "Staff", "")];
    let stage = Stage::take().await;
    stage.configure(&providers.map(|(name, domain, pair)| provider(name, domain, pair)).concat(), json!({})).await;

    assert_eq!(stage.oc_whoami("KIM").ok(), "kim");
    stage.password("guests", "kim", PASSWORD).await.asks_again();
    stage.password("guests", "kim", &format!("guest-{PASSWORD}")).await.location();
    for (domain, user) in [("staff", "kim"), ("guests", "kim2")] {
        let id = announced(&mut keystone, &format!("{domain}/kim has the ID ")).await;
        assert_eq!(stage.identity(&format!("{domain}:{id}")).await.0, user);
    }
    for (name, password) in [("kim", "wrong"), ("kim", ""), ("nobody", PASSWORD), ("disabled", PASSWORD)] {
        stage.password("staff", name, password).await.asks_again();
    }
    stage.password("staff", "careful", PASSWORD).await.says(401, "asks for a second factor");
    stage.password("bare", "kim", PASSWORD).await.expect(503);
    stage.blames("bare", "cannot be reached").await;
    assert_eq!(stage.degraded().await.lines().count(), 1);
    stage.leaks_no_secret();
}
