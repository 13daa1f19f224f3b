//! Reads the current entries of accounts that have logged in before. One connection serves many accounts, and none of
//! their passwords is needed.

use super::directory::Ldap;
use super::dn::depth_under;
use super::entry::{Entry, read_entries};
use super::filter::{binary_filter, equality_filter, presence_filter};
use super::result::{NO_SUCH_OBJECT, SUCCESS, connection_lost, describe};
use crate::contract::{KnownAccount, Lookup, Verdict};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::StreamExt;
use futures::future::BoxFuture;
use ldap3::{Ldap as Session, Scope, SearchResult};

const SEARCHES_IN_FLIGHT: usize = 8;

pub(super) async fn look_up_accounts(
    ldap: &Ldap,
    mut session: Session,
    accounts: &[KnownAccount],
) -> Result<Vec<Lookup>, String> {
    // While a directory is being restored, its base DN and all its entries are missing. That must be an error here, and
    // must not end everybody's access.
    ldap.test_search(&mut session).await?;
    let mut lookups: Vec<BoxFuture<'_, Lookup>> = Vec::new();
    for account in accounts {
        lookups.push(Box::pin(ldap.look_up_account(session.clone(), account)));
    }
    let mut lookups: Vec<Lookup> = futures::stream::iter(lookups).buffered(SEARCHES_IN_FLIGHT).collect().await;
    // OpenLDAP follows one paged search on a connection, so groups that fill several pages must be read alone.
    for (account, lookup) in accounts.iter().zip(&mut lookups) {
        if lookup.is_err() {
            *lookup = ldap.look_up_account(session.clone(), account).await;
        }
    }
    Ok(lookups)
}

impl Ldap {
    async fn look_up_account(&self, mut session: Session, known: &KnownAccount) -> Lookup {
        let Some(entry) = self.find_by_id(&mut session, known).await? else { return Ok(None) };
        if entry.is_disabled(self.clock.now()) {
            return Ok(None);
        }
        match self.read_account(&session, &entry, &known.user_name).await? {
            Verdict::Accepted(account) => Ok(Some(account)),
            Verdict::Refused | Verdict::Denied(_) => Ok(None),
        }
    }

    /// Returns the entry with the account's ID, but only if the search at a login would still find it.
    async fn find_by_id(&self, session: &mut Session, known: &KnownAccount) -> Result<Option<Entry>, String> {
        let Ok(id) = URL_SAFE_NO_PAD.decode(&known.id) else { return Ok(None) };
        let id_attributes = &self.config.attributes.id;
        let can_log_in = format!("{}{}", self.url.filter, presence_filter(&self.url.attribute));

        let candidates = if let Ok(dn) = str::from_utf8(&id)
            && id_attributes.iter().any(|name| name.eq_ignore_ascii_case("dn"))
            && self.is_in_scope(dn)
        {
            self.search(session, dn, Scope::Base, &format!("(&{can_log_in})")).await?
        } else {
            // Some directories cannot search by the ID attribute, so the filter also matches the user name.
            let by_id = id_filters(id_attributes, &id);
            let by_name = equality_filter(&self.url.attribute, &known.user_name);
            let filter = format!("(&{can_log_in}(|{by_id}{by_name}))");
            self.search(session, &self.url.base, self.url.scope, &filter).await?
        };
        Ok(candidates.into_iter().find(|entry| entry.id(id_attributes).as_ref() == Some(&known.id)))
    }

    /// Whether `dn` is a DN that lies within the URL's base and scope.
    fn is_in_scope(&self, dn: &str) -> bool {
        let Some(depth) = depth_under(dn, &self.url.base) else { return false };
        dn.contains('=') && (self.url.scope != Scope::OneLevel || depth == 1)
    }

    async fn search(
        &self,
        session: &mut Session,
        base: &str,
        scope: Scope,
        filter: &str,
    ) -> Result<Vec<Entry>, String> {
        let SearchResult(found, result) =
            session.search(base, scope, filter, self.user_attributes()).await.map_err(connection_lost)?;
        match result.rc {
            SUCCESS => Ok(read_entries(found)),
            NO_SUCH_OBJECT if scope == Scope::Base => Ok(Vec::new()),
            _ => Err(format!("the search for an account failed with {}", describe(&result))),
        }
    }
}

/// Returns one equality filter for each attribute that can be searched.
fn id_filters(id_attributes: &[String], id: &[u8]) -> String {
    let searchable = id_attributes.iter().filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("dn"));
    searchable.map(|name| binary_filter(name, id)).collect()
}
