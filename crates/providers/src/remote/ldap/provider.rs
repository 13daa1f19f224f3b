//! Logs in, rechecks and probes at a directory.

use super::connection::TOO_MUCH;
use super::directory::{Ldap, Renewal};
use super::lookup::look_up_accounts;
use super::result::{
    CONSTRAINT_VIOLATION, INAPPROPRIATE_AUTHENTICATION, INVALID_CREDENTIALS, SUCCESS, UNWILLING_TO_PERFORM,
    connection_lost, describe,
};
use crate::QueueRank;
use crate::contract::{
    Credentials, Directory, KnownAccount, Lookup, PasswordProvider, Pending, Provider, ProviderError, RotatedRenewal,
    Verdict,
};
use crate::remote::account::{decode_renewal, is_safe_to_send};
use crate::remote::message::quoted;
use ldap3::Ldap as Session;
use portcullis_api::Secret;

/// The results of a user's bind that refuse the login. Any other failure is a fault of the directory.
const REFUSALS: [u32; 4] = [
    INVALID_CREDENTIALS,
    // The entry has no password.
    INAPPROPRIATE_AUTHENTICATION,
    // 389 Directory Server sends this for a locked account.
    CONSTRAINT_VIOLATION,
    // 389 Directory Server sends this for an inactive account.
    UNWILLING_TO_PERFORM,
];

impl Ldap {
    /// Returns `None` if no entry has the name.
    async fn log_in(&self, mut session: Session, credentials: Credentials<'_>) -> Result<Option<Verdict>, String> {
        let Some(entry) = self.find_user(&mut session, credentials.name).await? else { return Ok(None) };
        let result = session.simple_bind(&entry.dn, credentials.password.expose()).await.map_err(connection_lost)?;
        if REFUSALS.contains(&result.rc) {
            return Ok(Some(Verdict::Refused));
        }
        if result.rc != SUCCESS {
            return Err(format!("the bind as {} failed with {}", quoted(&entry.dn), describe(&result)));
        }
        // A recheck has no password, and reads groups with the search account. A login must see the same groups.
        if self.groups.is_some() {
            self.bind_for_search(&mut session).await?;
        }
        self.read_account(&session, &entry, credentials.name).await.map(Some)
    }

    async fn recheck_account(&self, mut session: Session, at_login: Renewal) -> Result<Verdict, String> {
        let Some(entry) = self.find_user(&mut session, &at_login.login).await? else { return Ok(Verdict::Refused) };
        let is_same_account = entry.id(&self.config.attributes.id).as_ref() == Some(&at_login.id);
        let has_same_password = entry.password_changed() == at_login.password_changed;
        if !is_same_account || !has_same_password || entry.is_disabled(self.clock.now()) {
            return Ok(Verdict::Refused);
        }
        self.read_account(&session, &entry, &at_login.login).await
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
        let probe = self.with_session(move |mut session| async move { self.test_search(&mut session).await });
        self.limiter.run_probe(probe)
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, _rotated: &'a RotatedRenewal) -> Pending<'a, Verdict> {
        let Some(at_login) = decode_renewal(renewal) else { return Box::pin(async { Ok(Verdict::Refused) }) };
        let recheck = self.with_session(move |session| self.recheck_account(session, at_login));
        self.limiter.run(QueueRank::default(), recheck)
    }
}

impl PasswordProvider for Ldap {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        Box::pin(async move {
            let verdict = self.check_if_known(credentials).await?;
            Ok(verdict.unwrap_or(Verdict::Refused))
        })
    }
}

impl Directory for Ldap {
    fn check_if_known<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Option<Verdict>> {
        if !is_safe_to_send(credentials) {
            return Box::pin(async { Ok(Some(Verdict::Refused)) });
        }
        let login = self.with_session(move |session| self.log_in(session, credentials));
        self.limiter.run(credentials.queue_rank, login)
    }

    fn look_up<'a>(&'a self, accounts: &'a [KnownAccount]) -> Pending<'a, Vec<Lookup>> {
        Box::pin(async move {
            let lookup = self.with_session(move |session| look_up_accounts(self, session, accounts));
            match self.limiter.run(QueueRank::default(), lookup).await {
                // A connection carries only as much as one login may, so people with many groups need several.
                Err(ProviderError::Failed(fault)) if fault.ends_with(TOO_MUCH) && accounts.len() > 1 => {
                    let (first_half, second_half) = accounts.split_at(accounts.len() / 2);
                    let mut lookups = self.look_up(first_half).await?;
                    lookups.extend(self.look_up(second_half).await?);
                    Ok(lookups)
                }
                outcome => outcome,
            }
        })
    }
}
