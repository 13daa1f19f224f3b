//! Finds etcd, kube-apiserver, kubectl and oc: in the cache or on PATH, else from conda-forge, else from their makers.

mod conda;
mod download;
mod programs;
mod provide;

pub use programs::Tool;
pub use provide::provide;
