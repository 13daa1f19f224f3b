//! A directory: search for exactly one entry, and then bind as it. Each login has a connection of its own.

mod backoff;
mod entry;
mod groups;
mod lookup;
mod url;
mod wire;

use crate::remote::account::{accept, is_plausible, pack_renewal, unpack_renewal};
use crate::remote::gate::Gate;
use crate::remote::http_client::{quoted, trust};
use crate::{
    Account, Credentials, Directory, KnownAccount, Lookup, PasswordProvider, Pending, Provider, Rotated, Verdict,
};
use backoff::Backoff;
use entry::{
    Entry, INVALID_CREDENTIALS, SIZE_LIMIT_EXCEEDED, SUCCESS, broke_off, describe, entries, status_attributes,
};
use groups::Groups;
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
use url::LdapUrl;

/// No password, and a wrong one; then 389 Directory Server's words for a locked and an inactive account.
const REFUSALS: [u32; 4] = [48, INVALID_CREDENTIALS, 19, 53];
/// Searched for by probes, and never bound as.
const PROBE_NAME: &str = "portcullis-probe";

pub(crate) struct Ldap {
    url: LdapUrl,
    config: LdapConfig,
    bind_password: Secret,
    backoff: Backoff,
    groups: Option<Groups>,
    case: LetterCase,
    ca: String,
    egress: Egress,
    tls: OnceLock<Result<Arc<ClientConfig>, String>>,
    gate: Gate,
    clock: Clock,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Renewal {
    login: String,
    id: String,
    /// So that a session does not outlive a change of password, where the directory shows one.
    password_changed: String,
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
        let groups = settings.extras.ldap_groups.as_ref().map(|options| Groups::new(options, &url.base));
        Ok(Self {
            config: config.clone(),
            bind_password: if config.bind_dn.is_empty() { Secret::default() } else { settings.secret.clone() },
            backoff: Backoff::default(),
            groups: groups.transpose().map_err(|fault| format!("the option ldapGroups: {fault}"))?,
            case: settings.extras.letter_case,
            ca: settings.ca.clone(),
            egress: egress.clone(),
            tls: OnceLock::new(),
            gate: Gate::new(url.place()),
            url,
            clock: clock.clone(),
        })
    }

    async fn converse<T, Work: Future<Output = Result<T, String>>>(
        &self,
        work: impl FnOnce(Session) -> Work,
    ) -> Result<T, String> {
        let configure = || {
            let trust = trust(&self.ca, &self.egress, false)?;
            tls::client(&trust, None).map(Arc::new).map_err(|error| explain(&error))
        };
        let needs_tls = self.url.is_ldaps || !self.config.insecure;
        let tls = needs_tls.then(|| self.tls.get_or_init(configure).clone()).transpose()?;
        wire::converse(&self.url, tls, work).await.map_err(|fault| format!("{}: {fault}", self.url.place()))
    }

    /// Without a bindDN, this makes the session anonymous.
    async fn bind_as_searcher(&self, session: &mut Session) -> Result<(), String> {
        let (dn, password) = (&self.config.bind_dn, self.bind_password.expose());
        self.backoff.claim(self.clock.instant())?;
        let result = session.simple_bind(dn, password).await.map_err(broke_off)?;
        if result.rc == SUCCESS {
            self.backoff.accepted();
            return Ok(());
        }
        let hint =
            if password.ends_with('\n') { "; its bindPassword ends in a newline, which is sent too" } else { "" };
        let fault = format!("the bind as {} failed with {}{hint}", quoted(dn), describe(&result));
        Err(if result.rc == INVALID_CREDENTIALS { self.backoff.refused(&fault, self.clock.instant()) } else { fault })
    }

    fn wanted_attributes(&self) -> Vec<&str> {
        let mapping = &self.config.attributes;
        let mut wanted: BTreeSet<&str> = status_attributes().collect();
        for names in [&mapping.id, &mapping.preferred_username, &mapping.name, &mapping.email] {
            wanted.extend(names.iter().map(String::as_str).filter(|name| !name.is_empty()));
        }
        wanted.extend(self.groups.as_ref().map(Groups::user_attribute));
        Vec::from_iter(wanted)
    }

    async fn find(&self, session: &mut Session, login: &str) -> Result<Option<Entry>, String> {
        if !self.config.bind_dn.is_empty() {
            self.bind_as_searcher(session).await?;
        }
        let filter = self.url.filter_for(login);
        let search = session.with_search_options(SearchOptions::new().sizelimit(2));
        let SearchResult(found, result) = search
            .search(&self.url.base, self.url.scope, &filter, self.wanted_attributes())
            .await
            .map_err(broke_off)?;
        let mut found = entries(found);
        if found.len() > 1 || result.rc == SIZE_LIMIT_EXCEEDED {
            return Err(format!("more than one entry has the {} {}", self.url.attribute, quoted(login)));
        }
        if result.rc != SUCCESS {
            return Err(format!("the search under {} failed with {}", quoted(&self.url.base), describe(&result)));
        }
        // A bind with an empty name can succeed as anonymous.
        Ok(found.pop().filter(|entry| !entry.dn.is_empty()))
    }

    async fn admit(&self, session: &Session, entry: &Entry, login: &str) -> Result<Verdict, String> {
        let mapping = &self.config.attributes;
        let id = entry.id(&mapping.id).ok_or_else(|| format!("{} has none of attributes.id", quoted(&entry.dn)))?;
        let renewal = Renewal { login: login.to_owned(), id: id.clone(), password_changed: entry.password_changed() };
        let account = Account {
            id,
            preferred_username: entry.user_name(&mapping.preferred_username),
            name: entry.first_text(&mapping.name),
            email: entry.first_text(&mapping.email),
            groups: match &self.groups {
                Some(groups) => Some(groups.of(session, entry).await?),
                None => None,
            },
            renewal: pack_renewal(&renewal),
            // Never empty, so that the first change shows too.
            password: format!("changed:{}", renewal.password_changed),
            origin: entry.unique_id(),
        };
        Ok(accept(account, self.case))
    }

    async fn log_in(&self, mut session: Session, credentials: Credentials<'_>) -> Result<Option<Verdict>, String> {
        let Some(entry) = self.find(&mut session, credentials.name).await? else { return Ok(None) };
        let result = session.simple_bind(&entry.dn, credentials.password.expose()).await.map_err(broke_off)?;
        if REFUSALS.contains(&result.rc) {
            return Ok(Some(Verdict::Refused));
        }
        if result.rc != SUCCESS {
            return Err(format!("the bind as {} failed with {}", quoted(&entry.dn), describe(&result)));
        }
        // Groups must be the same as at a recheck, which has no password.
        if self.groups.is_some() {
            self.bind_as_searcher(&mut session).await?;
        }
        self.admit(&session, &entry, credentials.name).await.map(Some)
    }

    async fn look_again(&self, mut session: Session, before: Renewal) -> Result<Verdict, String> {
        let is_unchanged = |entry: &Entry| {
            entry.id(&self.config.attributes.id).as_ref() == Some(&before.id)
                && entry.password_changed() == before.password_changed
                && !entry.is_barred(self.clock.now())
        };
        match self.find(&mut session, &before.login).await?.filter(is_unchanged) {
            Some(entry) => self.admit(&session, &entry, &before.login).await,
            None => Ok(Verdict::Refused),
        }
    }
}

impl Provider for Ldap {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    fn directory(&self) -> Option<&dyn Directory> {
        Some(self)
    }

    fn gives_groups(&self) -> bool {
        self.groups.is_some()
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.gate
            .probe(self.converse(move |mut session| async move { self.find(&mut session, PROBE_NAME).await.map(drop) }))
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, _rotated: &'a Rotated) -> Pending<'a, Verdict> {
        let Some(before) = unpack_renewal(renewal) else { return Box::pin(async { Ok(Verdict::Refused) }) };
        self.gate.login(0, self.converse(move |session| self.look_again(session, before)))
    }
}

impl PasswordProvider for Ldap {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        Box::pin(async move { Ok(self.check_if_known(credentials).await?.unwrap_or(Verdict::Refused)) })
    }
}

impl Directory for Ldap {
    fn check_if_known<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Option<Verdict>> {
        if !is_plausible(credentials) {
            return Box::pin(async { Ok(Some(Verdict::Refused)) });
        }
        self.gate.login(credentials.suspicion, self.converse(move |session| self.log_in(session, credentials)))
    }

    fn look_up<'a>(&'a self, accounts: &'a [KnownAccount]) -> Pending<'a, Vec<Lookup>> {
        self.gate.login(0, self.converse(move |session| self.look_up_all(session, accounts)))
    }
}
