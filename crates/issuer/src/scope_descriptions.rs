//! What each scope allows, in words for the person who is asked to approve it.

use portcullis_api::scope::{EMAIL, OFFLINE_ACCESS, OPENID, PROFILE, Scope};

pub(crate) fn describe(scope: &str) -> String {
    match Scope::parse(scope) {
        Some(Scope::Full) => "Do everything that you can do, including reading Secrets".to_owned(),
        Some(Scope::Info) => "Read your user name, identities and groups".to_owned(),
        Some(Scope::CheckAccess) => "Check what you are allowed to do".to_owned(),
        Some(Scope::ListProjects) => "List your projects".to_owned(),
        Some(Scope::ListScopedProjects) => "List the projects that its other scopes cover".to_owned(),
        Some(Scope::Role { role, namespace, escalating }) => {
            let place = if namespace == "*" { "every namespace".to_owned() } else { format!("namespace {namespace}") };
            let secrets = if escalating { "including" } else { "but not" };
            format!("Use your rights within role {role} in {place}, {secrets} Secrets and access control")
        }
        Some(Scope::OpenId(scope)) => match scope {
            OPENID => "Know your user name and groups",
            PROFILE => "Know your full name",
            EMAIL => "Know your email address",
            OFFLINE_ACCESS => "Stay logged in without asking you again",
            _ => "Know your groups",
        }
        .to_owned(),
        None => String::new(),
    }
}
