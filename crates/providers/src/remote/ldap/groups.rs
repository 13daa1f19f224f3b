//! Reads a user's groups, by following `memberOf` or by searching. If any step fails, the result is an error and never
//! a partial list.

use super::dn::is_under;
use super::entry::{AD_PRIMARY_GROUP, AD_SID, Entry, read_entries};
use super::filter::{binary_filter, checked_attribute, checked_filter, equality_filter};
use super::result::{NO_SUCH_OBJECT, REFERRAL, SUCCESS, connection_lost, describe};
use crate::contract::MAX_GROUPS;
use crate::remote::account::lowercase;
use futures::future::try_join_all;
use ldap3::controls::{Control, ControlType, PagedResults};
use ldap3::{Ldap as Session, LdapResult, Scope, SearchResult};
use portcullis_api::provider_options::{GroupSource, LdapGroups, LetterCase};
use std::collections::BTreeSet;

const MEMBER_OF: &str = "memberOf";
const MEMBER: &str = "member";
const PAGE_SIZE: i32 = 200;
/// How many groups are read at once, or how many members one search filter names.
const BATCH_SIZE: usize = 16;

pub(super) struct GroupReader {
    /// The option `ldapGroups`, checked and with its defaults filled in.
    options: LdapGroups,
}

impl GroupReader {
    pub fn new(options: &LdapGroups, user_base: &str) -> Result<Self, String> {
        let base_dn = if options.base_dn.is_empty() { user_base } else { &options.base_dn };
        let options = LdapGroups {
            base_dn: base_dn.to_owned(),
            filter: checked_filter(&options.filter)?,
            name_attribute: checked_attribute(&options.name_attribute, "cn")?,
            member_attribute: checked_attribute(&options.member_attribute, MEMBER)?,
            user_attribute: checked_attribute(&options.user_attribute, "dn")?,
            ..*options
        };
        Ok(Self { options })
    }

    /// The attributes of the user's entry from which the groups are found.
    pub fn user_attributes(&self) -> [&str; 3] {
        [self.user_attribute(), AD_SID, AD_PRIMARY_GROUP]
    }

    fn user_attribute(&self) -> &str {
        match self.options.from {
            GroupSource::MemberOf => MEMBER_OF,
            GroupSource::Search => &self.options.user_attribute,
        }
    }

    /// Returns the names of the user's groups, and of those groups' own groups if `nested` is set. Returns `None`
    /// as soon as there are too many. That is no error, because an error would leave the user's tokens in force.
    pub async fn groups_of(
        &self,
        session: &Session,
        user: &Entry,
        case: LetterCase,
    ) -> Result<Option<Vec<String>>, String> {
        // Entries that get the same name are one group, and count once.
        let mut names = BTreeSet::new();
        let mut seen_groups = BTreeSet::new();
        // With `MemberOf`, the queue holds DNs of groups to read. With `Search`, it holds members to search for.
        let mut queue = all_values(user, self.user_attribute())?;
        // Nothing is queued twice, so groups that contain each other do not cause an endless loop.
        let mut ever_queued: BTreeSet<String> = queue.iter().cloned().collect();
        let mut groups = self.read_primary_group(session.clone(), user).await?;
        loop {
            for group in groups {
                if !seen_groups.insert(group.dn.clone()) {
                    continue;
                }
                let name = group.first_text(&[&self.options.name_attribute]);
                if !name.is_empty() {
                    names.insert(if case == LetterCase::Lower { lowercase(&name) } else { name });
                }
                if !self.options.nested {
                    continue;
                }
                let next_items = match self.options.from {
                    GroupSource::MemberOf => all_values(&group, MEMBER_OF)?,
                    GroupSource::Search => vec![group.dn],
                };
                for item in next_items {
                    if ever_queued.insert(item.clone()) {
                        queue.push(item);
                    }
                }
            }
            if names.len() > MAX_GROUPS {
                return Ok(None);
            }
            if queue.is_empty() {
                return Ok(Some(Vec::from_iter(names)));
            }
            let batch = queue.split_off(queue.len().saturating_sub(BATCH_SIZE));
            groups = match self.options.from {
                GroupSource::MemberOf => self.read_groups(session, &batch).await?,
                GroupSource::Search => self.search_by_members(session.clone(), &batch).await?,
            };
        }
    }

    /// Active Directory leaves a user's primary group out of both `memberOf` and `member`.
    async fn read_primary_group(&self, session: Session, user: &Entry) -> Result<Vec<Entry>, String> {
        let options = &self.options;
        // Another attribute, such as `memberUid` or `managedBy`, asks about something other than this membership.
        let without_matching_rule = options.member_attribute.split(':').next().unwrap_or_default();
        let asks_for_members =
            options.from == GroupSource::MemberOf || without_matching_rule.eq_ignore_ascii_case(MEMBER);
        let Some(sid) = user.primary_group_sid().filter(|_| asks_for_members) else { return Ok(Vec::new()) };
        let filter = format!("(&{}{})", options.filter, binary_filter(AD_SID, &sid));
        self.read_group(session, &options.base_dn, Scope::Subtree, &filter).await
    }

    /// Reads those of the groups that are under the base DN and match the filter.
    async fn read_groups(&self, session: &Session, dns: &[String]) -> Result<Vec<Entry>, String> {
        let mut reads = Vec::new();
        for dn in dns {
            if is_under(dn, &self.options.base_dn) {
                reads.push(self.read_group(session.clone(), dn, Scope::Base, &self.options.filter));
            }
        }
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn read_group(
        &self,
        mut session: Session,
        base: &str,
        scope: Scope,
        filter: &str,
    ) -> Result<Vec<Entry>, String> {
        let attributes = [self.options.name_attribute.as_str(), MEMBER_OF];
        let SearchResult(found, result) =
            session.search(base, scope, filter, attributes).await.map_err(connection_lost)?;
        match result.rc {
            SUCCESS | NO_SUCH_OBJECT | REFERRAL => Ok(read_entries(found)),
            _ => Err(format!("reading a group failed with {}", describe(&result))),
        }
    }

    /// Returns the groups that list any of these members.
    async fn search_by_members(&self, mut session: Session, members: &[String]) -> Result<Vec<Entry>, String> {
        let options = &self.options;
        let any_member: String =
            members.iter().map(|member| equality_filter(&options.member_attribute, member)).collect();
        let filter = format!("(&{}(|{any_member}))", options.filter);
        let mut groups = Vec::new();
        let mut cookie = Vec::new();
        loop {
            let SearchResult(found, result) = session
                .with_controls(PagedResults { size: PAGE_SIZE, cookie })
                .search(&options.base_dn, Scope::Subtree, &filter, [&options.name_attribute])
                .await
                .map_err(connection_lost)?;
            if result.rc != SUCCESS {
                return Err(format!("the search for groups failed with {}", describe(&result)));
            }
            groups.extend(read_entries(found));
            cookie = next_page_cookie(&result);
            if cookie.is_empty() {
                return Ok(groups);
            }
        }
    }
}

/// Returns the cookie that requests the next page (RFC 2696). It is empty after the last page.
fn next_page_cookie(result: &LdapResult) -> Vec<u8> {
    for Control(control_type, control) in &result.ctrls {
        if matches!(control_type, Some(ControlType::PagedResults)) {
            return control.parse::<PagedResults>().cookie;
        }
    }
    Vec::new()
}

/// Fails if the server sent only some of the attribute's values.
fn all_values(entry: &Entry, attribute: &str) -> Result<Vec<String>, String> {
    if entry.is_truncated(attribute) {
        return Err(format!("the server sent only part of {attribute}; set the option ldapGroups.from to Search"));
    }
    Ok(entry.texts(attribute).into_iter().map(str::to_owned).collect())
}
