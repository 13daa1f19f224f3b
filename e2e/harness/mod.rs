mod background;
mod browser;
mod cluster;
mod counters;
mod http;
mod issuer;
mod jar;
pub mod machine;
mod policy;
mod program;
pub mod sockets;
mod status;
mod waiting;

pub use background::{Daemon, LoginLoop};
pub use browser::Browser;
pub use cluster::{
    Cluster, PASSWORD, PORTCULLIS, cluster_folder, htpasswd_line, incompressible_accounts, programs, scratch, shared,
};
#[allow(unused_imports, reason = "a benchmark uses it")]
pub use http::client_from;
pub use http::{Answer, OAUTH_API, RECORDS, Send, USER_API, await_ready, is_ready, object_name, parameter};
pub use issuer::access_token;
pub use jar::Jar;
pub use machine::{free_port, in_repository, lasting_port};
#[allow(unused_imports, reason = "the benchmarks do not use it")]
pub use policy::deny_unless;
pub use program::{Outcome, Shell, run};
pub use status::{AUTHENTICATION, CLUSTER_OPERATOR, INSTALLATION, OPERATOR, SEALING_KEY};
pub use waiting::{Backoff, PATIENCE, START_PATIENCE, eventually, within};

/// The programs under test are separate processes, so these tests share the system's clock with them.
pub fn now() -> jiff::Timestamp {
    portcullis_clock::Clock::system().now()
}
