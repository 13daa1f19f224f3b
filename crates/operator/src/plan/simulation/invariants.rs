//! What must hold after each write. It is checked against the simulated cluster, not the operator's view of it.

use super::world::{Topology, World, operator_key};
use crate::object::{items, text};
use crate::plan::workload::deployment_key;
use crate::snapshot::Key;
use portcullis_api::kinds;
use portcullis_api::well_known::*;
use serde_json::Value;

impl World {
    pub fn check_invariants(&self, written: &Key, old: &Value) {
        let new = self.get(written);
        let exists = |key: Key| self.objects.contains_key(&key);
        let bundle = self.bundle_name();
        assert!(bundle.is_empty() || exists(Key::secret(SERVER_NAMESPACE, bundle)), "the pointer dangles");

        if *written == deployment_key() && !new.is_null() && self.control_plane.is_none() {
            assert!(new["spec"]["template"]["spec"]["volumes"].is_null() && !bundle.is_empty());
            assert!(exists(Key::new(kinds::SERVICE_ACCOUNT, SERVER_NAMESPACE, SERVER)));
            assert!(exists(Key::config_map(SERVER_NAMESPACE, "kube-root-ca.crt")), "a pod would wait on a mount");
            assert!(
                self.topology != Topology::OpenShift
                    || exists(Key::config_map(SERVER_NAMESPACE, "openshift-service-ca.crt"))
            );
        }
        if written.kind == kinds::API_SERVICE && old.is_null() {
            assert!(!self.replicas().is_empty(), "a group was registered without a server");
        }
        if written.name() == CA_SECRET {
            assert!(old.is_null(), "the authority was replaced");
        }
        if *written == operator_key() {
            self.check_status(&old["status"], &new["status"]);
        }
        let completed = |object: &Value| {
            Some(object["status"]["history"][0].clone()).filter(|update| update["state"] == "Completed")
        };
        if let Some(update) = completed(new).filter(|_| completed(old) != completed(new)) {
            for (key, operator) in self.objects.iter().filter(|(key, _)| key.kind == kinds::CLUSTER_OPERATOR) {
                assert_eq!(operator["status"]["versions"][0]["version"], update["version"], "complete without {key}");
            }
        }
    }

    fn check_status(&self, old: &Value, new: &Value) {
        let available = &new["conditions"][0];
        let was_proven = !old["extension"]["provenAt"].is_null();
        let serves =
            matches!(text(self.get(&Key::singleton(kinds::AUTHENTICATION)), "/spec/type"), "" | "IntegratedOAuth");
        if available["status"] == "True"
            && available["reason"] != portcullis_health::Reason::StoodDown.as_str()
            && !was_proven
            && serves
        {
            for server in &self.peers.servers {
                let has_document = self.topology != Topology::OpenShift || !server.document.is_empty();
                assert!(server.is_up && server.has_webhook && has_document, "Available without full evidence");
            }
            assert!(self.issuer_answers() && !self.bundle().providers.is_empty(), "Available while nobody can log in");
        }
        if new["versions"] != old["versions"] && items(new, "/versions").len() > 1 {
            let version = text(new, "/versions/0/version");
            assert!(self.replicas().iter().all(|(_, runs)| runs == version), "version {version} came early");
        }
        for condition in items(new, "/conditions").iter().filter(|condition| condition["reason"] == "AsExpected") {
            assert_eq!(condition["message"], "All is well");
        }
    }
}
