//! Reads the entries of accounts that have logged in before, many on one connection, and without their passwords.

use super::entry::{Entry, NO_SUCH_OBJECT, SUCCESS, broke_off, describe, entries};
use super::groups::depth_under;
use super::url::equals;
use super::{Ldap, PROBE_NAME};
use crate::{Account, KnownAccount, Lookup, Verdict};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::StreamExt;
use futures::future::BoxFuture;
use ldap3::{Ldap as Session, Scope, SearchResult};

const SEARCHES_IN_FLIGHT: usize = 8;

impl Ldap {
    pub(super) async fn look_up_all(
        &self,
        mut session: Session,
        known: &[KnownAccount],
    ) -> Result<Vec<Lookup>, String> {
        // This binds, and fails if the base is missing, so a directory that is being restored ends nobody's access.
        self.find(&mut session, PROBE_NAME).await?;
        let mut lookups: Vec<BoxFuture<'_, Lookup>> = Vec::new();
        for account in known {
            lookups.push(Box::pin(self.look_up_one(session.clone(), account)));
        }
        Ok(futures::stream::iter(lookups).buffered(SEARCHES_IN_FLIGHT).collect().await)
    }

    async fn look_up_one(&self, mut session: Session, known: &KnownAccount) -> Result<Option<Account>, String> {
        let entry = self.entry_of(&mut session, known).await?;
        let Some(entry) = entry.filter(|entry| !entry.is_barred(self.clock.now())) else { return Ok(None) };
        match self.admit(&session, &entry, &known.user_name).await? {
            Verdict::Accepted(account) => Ok(Some(account)),
            Verdict::Refused | Verdict::Denied(_) => Ok(None),
        }
    }

    /// The entry that has this ID, if a login could still find it.
    async fn entry_of(&self, session: &mut Session, known: &KnownAccount) -> Result<Option<Entry>, String> {
        let Ok(id) = URL_SAFE_NO_PAD.decode(&known.id) else { return Ok(None) };
        let id_attributes = &self.config.attributes.id;
        let is_dn = |name: &String| name.eq_ignore_ascii_case("dn");
        let is_it = |entry: &Entry| entry.id(id_attributes).as_ref() == Some(&known.id);
        // The URL's attribute can end in a matching rule, which a test for presence cannot have.
        let login_attribute = self.url.attribute.split(':').next().unwrap_or_default();
        let can_log_in = format!("{}({login_attribute}=*)", self.url.filter);

        let dn = str::from_utf8(&id).ok().filter(|dn| id_attributes.iter().any(is_dn) && self.is_in_scope(dn));
        if let Some(dn) = dn {
            let found = self.search(session, dn, Scope::Base, &format!("(&{can_log_in})")).await?;
            return Ok(found.into_iter().find(is_it));
        }
        // An ID can be binary. The user name is tried too, since a directory need not be able to search by the ID.
        let escaped: String = id.iter().map(|byte| format!("\\{byte:02x}")).collect();
        let searchable = id_attributes.iter().filter(|name| !name.is_empty() && !is_dn(name));
        let by_id: String = searchable.map(|name| format!("({name}={escaped})")).collect();
        let filter = format!("(&{can_log_in}(|{by_id}{}))", equals(&self.url.attribute, &known.user_name));
        Ok(self.search(session, &self.url.base, self.url.scope, &filter).await?.into_iter().find(is_it))
    }

    fn is_in_scope(&self, dn: &str) -> bool {
        let is_within = |depth| self.url.scope != Scope::OneLevel || depth == 1;
        dn.contains('=') && depth_under(dn, &self.url.base).is_some_and(is_within)
    }

    async fn search(
        &self,
        session: &mut Session,
        base: &str,
        scope: Scope,
        filter: &str,
    ) -> Result<Vec<Entry>, String> {
        let SearchResult(found, result) =
            session.search(base, scope, filter, self.wanted_attributes()).await.map_err(broke_off)?;
        match result.rc {
            SUCCESS => Ok(entries(found)),
            NO_SUCH_OBJECT if scope == Scope::Base => Ok(Vec::new()),
            _ => Err(format!("the search for an account failed with {}", describe(&result))),
        }
    }
}
