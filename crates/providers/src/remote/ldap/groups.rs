//! A user's groups, from `memberOf` or from a search. The result is the whole list or an error, never a part.

use super::entry::{Entry, NO_SUCH_OBJECT, REFERRAL, SUCCESS, broke_off, describe, entries};
use super::url::{attribute, checked_filter, equals};
use crate::remote::account::{MAX_GROUPS, lower};
use futures::future::try_join_all;
use ldap3::controls::{Control, ControlType, PagedResults};
use ldap3::{Ldap, Scope, SearchResult};
use portcullis_api::provider_options::{GroupSource, LdapGroups};
use std::collections::BTreeSet;

const MEMBER_OF: &str = "memberOf";
const PAGE_SIZE: i32 = 200;
/// Reads in flight at once, and members named in one filter.
const BATCH: usize = 16;

pub(super) struct Groups(LdapGroups);

impl Groups {
    pub fn new(options: &LdapGroups, user_base: &str) -> Result<Self, String> {
        Ok(Self(LdapGroups {
            base_dn: if options.base_dn.is_empty() { user_base } else { &options.base_dn }.to_owned(),
            filter: checked_filter(&options.filter)?,
            name_attribute: attribute(&options.name_attribute, "cn")?,
            member_attribute: attribute(&options.member_attribute, "member")?,
            user_attribute: attribute(&options.user_attribute, "dn")?,
            ..*options
        }))
    }

    /// What must be read of the user's entry.
    pub fn user_attribute(&self) -> &str {
        match self.0.from {
            GroupSource::MemberOf => MEMBER_OF,
            GroupSource::Search => &self.0.user_attribute,
        }
    }

    pub async fn of(&self, ldap: &Ldap, user: &Entry) -> Result<Vec<String>, String> {
        let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
        let mut leads = values(user, self.user_attribute())?;
        // Each lead is followed once, so a cycle ends.
        let mut followed: BTreeSet<String> = leads.iter().cloned().collect();
        while !leads.is_empty() {
            let batch = leads.split_off(leads.len().saturating_sub(BATCH));
            let found = match self.0.from {
                GroupSource::MemberOf => self.read(ldap, &batch).await?,
                GroupSource::Search => self.search(ldap.clone(), &batch).await?,
            };
            for group in found.into_iter().filter(|group| seen.insert(group.dn.clone())) {
                names.push(group.first_text(&[&self.0.name_attribute]));
                let further = match self.0.from {
                    _ if !self.0.nested => Vec::new(),
                    GroupSource::MemberOf => values(&group, MEMBER_OF)?,
                    GroupSource::Search => vec![group.dn],
                };
                leads.extend(further.into_iter().filter(|lead| followed.insert(lead.clone())));
            }
            if names.len() > MAX_GROUPS {
                return Err(format!("an account is in more than {MAX_GROUPS} groups; narrow the option ldapGroups"));
            }
        }
        Ok(names)
    }

    async fn read(&self, ldap: &Ldap, dns: &[String]) -> Result<Vec<Entry>, String> {
        let mut reads = Vec::new();
        for dn in dns.iter().filter(|dn| is_under(dn, &self.0.base_dn)) {
            reads.push(self.read_one(ldap.clone(), dn));
        }
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn read_one(&self, mut ldap: Ldap, dn: &str) -> Result<Vec<Entry>, String> {
        let wanted = [self.0.name_attribute.as_str(), MEMBER_OF];
        let SearchResult(found, result) =
            ldap.search(dn, Scope::Base, &self.0.filter, wanted).await.map_err(broke_off)?;
        match result.rc {
            SUCCESS | NO_SUCH_OBJECT | REFERRAL => Ok(entries(found)),
            _ => Err(format!("reading a group failed with {}", describe(&result))),
        }
    }

    async fn search(&self, mut ldap: Ldap, members: &[String]) -> Result<Vec<Entry>, String> {
        let any_member: String = members.iter().map(|member| equals(&self.0.member_attribute, member)).collect();
        let filter = format!("(&{}(|{any_member}))", self.0.filter);
        let (mut groups, mut cookie) = (Vec::new(), Vec::new());
        loop {
            let paged = ldap.with_controls(PagedResults { size: PAGE_SIZE, cookie });
            let page = paged.search(&self.0.base_dn, Scope::Subtree, &filter, [&self.0.name_attribute]).await;
            let SearchResult(found, result) = page.map_err(broke_off)?;
            if result.rc != SUCCESS {
                return Err(format!("the search for groups failed with {}", describe(&result)));
            }
            groups.extend(entries(found));
            let next = |Control(kind, raw): &Control| {
                matches!(kind, Some(ControlType::PagedResults)).then(|| raw.parse::<PagedResults>().cookie)
            };
            cookie = result.ctrls.iter().find_map(next).unwrap_or_default();
            if cookie.is_empty() {
                return Ok(groups);
            }
        }
    }
}

fn values(entry: &Entry, attribute: &str) -> Result<Vec<String>, String> {
    if entry.is_cut_short(attribute) {
        return Err(format!("the server sent only part of {attribute}; set the option ldapGroups.from to Search"));
    }
    Ok(entry.texts(attribute).into_iter().map(str::to_owned).collect())
}

/// How many levels `dn` is below `base`; `None` if it is not under it.
///
/// Compares whole components: whoever may name a group could end its name in `\,ou=trusted`.
pub(super) fn depth_under(dn: &str, base: &str) -> Option<usize> {
    let components = |dn: &str| -> Vec<String> {
        let plain = lower(dn).replace(r"\\", r"\5c").replace(r"\,", r"\2c");
        let tidy = |component: &str| Vec::from_iter(component.split('=').map(str::trim)).join("=");
        plain.split_terminator(',').map(tidy).collect()
    };
    components(dn).strip_suffix(components(base).as_slice()).map(<[_]>::len)
}

fn is_under(dn: &str, base: &str) -> bool {
    depth_under(dn, base).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_under_a_base_only_by_whole_components() {
        for (dn, base, expected) in [
            ("CN=a,OU=Groups,DC=example", "ou=groups, dc = example", true),
            (r"cn=a,ou=Doe\2C Inc,dc=example", r"ou=Doe\, Inc,dc=example", true),
            (r"cn=a\\,ou=groups,dc=example", "ou=groups,dc=example", true),
            ("cn=a,dc=example", "", true),
            (r"cn=a\,ou=groups,dc=example", "ou=groups,dc=example", false),
            ("cn=a,xou=groups,dc=example", "ou=groups,dc=example", false),
            ("cn=a,ou=\u{212a}ube,dc=example", "ou=kube,dc=example", false),
            ("dc=example", "ou=groups,dc=example", false),
        ] {
            assert_eq!(is_under(dn, base), expected, "{dn}");
        }
    }
}
