//! The console's pages, their addresses, and the right that each needs.

use super::sources;
use portcullis_api::bundle::Bundle;
use portcullis_api::clusters::CLUSTERS;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::people::AUDIT_EVENTS;
use portcullis_api::well_known::{CLUSTER, CONSOLE_PATH, USER_API};
use portcullis_identity::cluster::Action;
use portcullis_replica::Params;

/// This asks for credentials even if the visitor is logged in, and then returns to the page in `then`.
pub(super) const LOGIN_PATH: &str = "/console/login";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Page {
    Home,
    Access,
    Users,
    Person,
    Invite,
    Groups,
    Group,
    Review,
    Audit,
    Providers,
    Clusters,
    Settings,
    Health,
}

impl Page {
    pub const ALL: [Self; 13] = [
        Self::Home,
        Self::Access,
        Self::Users,
        Self::Person,
        Self::Invite,
        Self::Groups,
        Self::Group,
        Self::Review,
        Self::Audit,
        Self::Providers,
        Self::Clusters,
        Self::Settings,
        Self::Health,
    ];

    pub fn path(self) -> &'static str {
        match self {
            Self::Home => CONSOLE_PATH,
            Self::Access => "/console/access",
            Self::Users => "/console/users",
            Self::Person => "/console/user",
            Self::Invite => "/console/invite",
            Self::Groups => "/console/groups",
            Self::Group => "/console/group",
            Self::Review => "/console/review",
            Self::Audit => "/console/audit",
            Self::Providers => "/console/providers",
            Self::Clusters => "/console/clusters",
            Self::Settings => "/console/settings",
            Self::Health => "/console/health",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Home => "My access",
            Self::Access => "Access",
            Self::Users => "Users",
            Self::Person => "User",
            Self::Invite => "Invite",
            Self::Groups => "Groups",
            Self::Group => "Group",
            Self::Review => "Review",
            Self::Audit => "Audit",
            Self::Providers => "Providers",
            Self::Clusters => "Clusters",
            Self::Settings => "Settings",
            Self::Health => "Health",
        }
    }

    /// The entry of the menu under which this page is found.
    pub fn section(self) -> Self {
        match self {
            Self::Person | Self::Invite => Self::Users,
            Self::Group => Self::Groups,
            other => other,
        }
    }

    /// The address of this page about one user or group. `name` may be empty.
    pub fn address(self, name: &str) -> String {
        match name {
            "" => self.path().to_owned(),
            _ => format!("{}?{}", self.path(), Params::default().with("name", name).encode()),
        }
    }

    /// Returns the address of the page that `target` names, or else that of the first page. So it leads nowhere else.
    pub fn checked_address(target: &str) -> String {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        match Self::ALL.into_iter().find(|page| page.path() == path) {
            Some(page) => page.address(Params::parse(query).text("name")),
            None => Self::Home.address(""),
        }
    }

    /// The menu shows a page to those who have this right. What the page reads is checked when it is read.
    pub fn right(self, bundle: &Bundle) -> Option<Action<'static>> {
        let listing = |group, resource| Action { verb: "list", group, resource, name: "" };
        let reading =
            |(kind, name): (ApiKind, _)| Action { verb: "get", group: kind.group, resource: kind.plural, name };
        Some(match self {
            Self::Home | Self::Access => return None,
            Self::Users | Self::Person | Self::Invite => listing(USER_API, "users"),
            Self::Groups | Self::Group => listing(USER_API, "groups"),
            Self::Review => listing(kinds::ROLE_BINDING.group, kinds::ROLE_BINDING.plural),
            Self::Audit => listing(kinds::PORTCULLIS.group, AUDIT_EVENTS),
            Self::Providers => reading((sources::providers_kind(bundle), CLUSTER)),
            Self::Clusters => listing(kinds::PORTCULLIS.group, CLUSTERS),
            Self::Settings => reading((kinds::PORTCULLIS, CLUSTER)),
            Self::Health => reading(sources::summary_object(bundle)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_returns_only_to_a_page_of_the_console() {
        for (target, address) in [
            ("/console/user?name=a%26b&more=1", "/console/user?name=a%26b"),
            ("/console/audit", "/console/audit"),
            ("/console/user?name=a\r\nb", "/console/user?name=a%0D%0Ab"),
            ("//elsewhere.example/console", "/console"),
            ("/console/../logout", "/console"),
            ("", "/console"),
        ] {
            assert_eq!(Page::checked_address(target), address);
        }
    }
}
