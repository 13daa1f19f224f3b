//! The contract that the store in memory meets in process, against a real kube-apiserver.

use crate::harness::*;
use portcullis_store::ClusterBackend;
use portcullis_store::testing::contract;
use std::sync::Arc;

#[tokio::test]
async fn the_cluster_meets_the_contract_that_memory_does() {
    let kubeconfig = kube::config::Kubeconfig::read_from(shared().text("adminKubeconfig")).unwrap();
    contract::check(Arc::new(ClusterBackend::new(kubeconfig.try_into().unwrap()))).await;
}
