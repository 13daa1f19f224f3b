//! The flags that all of these commands share.

use crate::terminal::Output;
use clap::Args;
use portcullis_pki::trust_on_first_use::Fingerprint;
use std::path::PathBuf;

#[derive(Args)]
pub struct AccountOptions {
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The context whose login to use
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
    /// After `oc login`, trust the issuer's certificate authority if it has this fingerprint. Repeatable
    #[arg(long, value_name = "SHA256")]
    pub(super) ca_fingerprint: Vec<Fingerprint>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: Output,
}
