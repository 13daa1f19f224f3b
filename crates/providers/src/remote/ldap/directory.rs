//! One configured directory: how to connect to it, find a user's entry, and turn that entry into an account.

use super::backoff::Backoff;
use super::connection;
use super::entry::{Entry, read_entries, status_attributes};
use super::groups::GroupReader;
use super::result::{INVALID_CREDENTIALS, SIZE_LIMIT_EXCEEDED, SUCCESS, connection_lost, describe};
use super::url::LdapUrl;
use crate::contract::{Account, MAX_GROUPS, Verdict};
use crate::remote::account::{encode_renewal, normalize_and_accept};
use crate::remote::limiter::Limiter;
use crate::remote::message::quoted;
use crate::remote::trust::trust_for_provider;
use ldap3::{Ldap as Session, SearchOptions, SearchResult};
use portcullis_api::Secret;
use portcullis_api::config::LdapConfig;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use portcullis_pki::{explain, tls};
use rustls::ClientConfig;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

/// The login name that a test search looks for. It need not exist, and nothing binds as it.
const PROBE_NAME: &str = "portcullis-probe";

pub(crate) struct Ldap {
    pub(super) url: LdapUrl,
    pub(super) config: LdapConfig,
    pub(super) groups: Option<GroupReader>,
    pub(super) limiter: Limiter,
    pub(super) clock: Clock,
    bind_password: Secret,
    bind_backoff: Backoff,
    case: LetterCase,
    ca: String,
    egress: Egress,
    /// Built at the first connection, so that validating the settings reads no files.
    tls: OnceLock<Result<Arc<ClientConfig>, String>>,
}

/// The contents of [`Account::renewal`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Renewal {
    pub login: String,
    pub id: String,
    /// When the password last changed, if the directory shows that. A session ends when this changes.
    pub password_changed: String,
}

impl Ldap {
    pub fn new(config: &LdapConfig, settings: &External, egress: &Egress, clock: &Clock) -> Result<Self, String> {
        let url = LdapUrl::parse(&config.url).map_err(|fault| format!("ldap.url: {fault}"))?;
        if config.attributes.id.iter().all(String::is_empty) {
            return Err("ldap.attributes.id must name an attribute, such as dn".into());
        }
        if !config.bind_dn.is_empty() && settings.secret.is_empty() {
            return Err("ldap.bindDN needs ldap.bindPassword".into());
        }
        let groups = settings.extras.ldap_groups.as_ref().map(|options| GroupReader::new(options, &url.base));
        Ok(Self {
            config: config.clone(),
            groups: groups.transpose().map_err(|fault| format!("the option ldapGroups: {fault}"))?,
            limiter: Limiter::new(url.server()),
            clock: clock.clone(),
            bind_password: if config.bind_dn.is_empty() { Secret::default() } else { settings.secret.clone() },
            bind_backoff: Backoff::default(),
            case: settings.extras.letter_case,
            ca: settings.ca.clone(),
            egress: egress.clone(),
            tls: OnceLock::new(),
            url,
        })
    }

    /// Runs `work` on a new connection. An error starts with the server's address.
    pub(super) async fn with_session<T, Work: Future<Output = Result<T, String>>>(
        &self,
        work: impl FnOnce(Session) -> Work,
    ) -> Result<T, String> {
        let needs_tls = self.url.is_ldaps || !self.config.insecure;
        let tls = if needs_tls { Some(self.tls.get_or_init(|| self.build_tls_config()).clone()?) } else { None };
        let result = connection::with_session(&self.url, tls, work).await;
        result.map_err(|fault| format!("{}: {fault}", self.url.server()))
    }

    fn build_tls_config(&self) -> Result<Arc<ClientConfig>, String> {
        let has_proxy = false;
        let trust = trust_for_provider(&self.ca, &self.egress, has_proxy)?;
        tls::client(&trust, None).map(Arc::new).map_err(|error| explain(&error))
    }

    /// Binds as `bindDN`. If none is configured, this makes the session anonymous.
    pub(super) async fn bind_for_search(&self, session: &mut Session) -> Result<(), String> {
        let dn = &self.config.bind_dn;
        let password = self.bind_password.expose();
        self.bind_backoff.start_attempt(self.clock.instant())?;
        let result = session.simple_bind(dn, password).await.map_err(connection_lost)?;
        if result.rc == SUCCESS {
            self.bind_backoff.record_success();
            return Ok(());
        }
        let hint =
            if password.ends_with('\n') { "; its bindPassword ends in a newline, which is sent too" } else { "" };
        let fault = format!("the bind as {} failed with {}{hint}", quoted(dn), describe(&result));
        if result.rc == INVALID_CREDENTIALS {
            return Err(self.bind_backoff.record_refusal(&fault, self.clock.instant()));
        }
        Err(fault)
    }

    /// Returns the attributes to request with a user's entry.
    pub(super) fn user_attributes(&self) -> Vec<&str> {
        let mapping = &self.config.attributes;
        let mut attributes: BTreeSet<&str> = status_attributes().collect();
        for names in [&mapping.id, &mapping.preferred_username, &mapping.name, &mapping.email] {
            attributes.extend(names.iter().map(String::as_str).filter(|name| !name.is_empty()));
        }
        if let Some(groups) = &self.groups {
            attributes.extend(groups.user_attributes());
        }
        Vec::from_iter(attributes)
    }

    /// Binds, and searches for the entry with this login name. Fails if more than one entry has it.
    pub(super) async fn find_user(&self, session: &mut Session, login: &str) -> Result<Option<Entry>, String> {
        if !self.config.bind_dn.is_empty() {
            self.bind_for_search(session).await?;
        }
        let filter = self.url.filter_for(login);
        let SearchResult(found, result) = session
            .with_search_options(SearchOptions::new().sizelimit(2))
            .search(&self.url.base, self.url.scope, &filter, self.user_attributes())
            .await
            .map_err(connection_lost)?;
        let mut entries = read_entries(found);
        if entries.len() > 1 || result.rc == SIZE_LIMIT_EXCEEDED {
            return Err(format!("more than one entry has the {} {}", self.url.attribute, quoted(login)));
        }
        if result.rc != SUCCESS {
            return Err(format!("the search under {} failed with {}", quoted(&self.url.base), describe(&result)));
        }
        // An entry without a DN is ignored, because a bind with an empty name can succeed as an anonymous bind.
        Ok(entries.pop().filter(|entry| !entry.dn.is_empty()))
    }

    /// Binds, and fails unless a search for users works. In particular, it fails if the base DN does not exist.
    pub(super) async fn test_search(&self, session: &mut Session) -> Result<(), String> {
        self.find_user(session, PROBE_NAME).await.map(drop)
    }

    /// Builds the account for an entry, and reads its groups. The caller has established that the entry may log in.
    pub(super) async fn read_account(&self, session: &Session, entry: &Entry, login: &str) -> Result<Verdict, String> {
        let mapping = &self.config.attributes;
        let id = entry.id(&mapping.id).ok_or_else(|| format!("{} has none of attributes.id", quoted(&entry.dn)))?;
        let groups = match &self.groups {
            Some(reader) => reader.groups_of(session, entry, self.case).await?,
            None => None,
        };
        if self.groups.is_some() && groups.is_none() {
            return Ok(Verdict::Denied(format!("your account is in more than {MAX_GROUPS} groups, which is too many")));
        }
        let renewal = Renewal { login: login.to_owned(), id: id.clone(), password_changed: entry.password_changed() };
        let account = Account {
            id,
            preferred_username: entry.user_name(&mapping.preferred_username),
            name: entry.first_text(&mapping.name),
            email: entry.first_text(&mapping.email),
            email_verified: None,
            groups,
            renewal: encode_renewal(&renewal),
            // An entry may have no such time until its first change of password. The prefix keeps the fingerprint from
            // being empty then, so that the first change is noticed too.
            password_fingerprint: format!("changed:{}", renewal.password_changed),
            origin: entry.unique_id(),
        };
        Ok(normalize_and_accept(account, self.case))
    }
}
