//! Searches, and the entries that they find.

use crate::remote::http_client::quoted;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ldap3::{LdapError, LdapResult, ResultEntry, SearchEntry};

pub(super) const SUCCESS: u32 = 0;
pub(super) const SIZE_LIMIT_EXCEEDED: u32 = 4;
pub(super) const REFERRAL: u32 = 10;
pub(super) const NO_SUCH_OBJECT: u32 = 32;
pub(super) const INVALID_CREDENTIALS: u32 = 49;

const AD_FLAGS: &str = "userAccountControl";
const AD_COMPUTED_FLAGS: &str = "msDS-User-Account-Control-Computed";
const AD_EXPIRY: &str = "accountExpires";
const AD_DISABLED_OR_LOCKED: i64 = 0x2 | 0x10;
/// Active Directory counts tenths of a microsecond from 1601.
const AD_EPOCH_SECONDS: i64 = -11_644_473_600;
const DS389_LOCK: &str = "nsAccountLock";
const OPENLDAP_LOCK: &str = "pwdAccountLockedTime";
const PASSWORD_CHANGED: [&str; 3] = ["pwdLastSet", "pwdChangedTime", "krbLastPwdChange"];
/// Those of Active Directory, 389 Directory Server and OpenLDAP. No later entry gets the same.
const UNIQUE_ID: [&str; 3] = ["objectGUID", "nsUniqueId", "entryUUID"];

pub(super) fn status_attributes() -> impl Iterator<Item = &'static str> {
    [AD_FLAGS, AD_COMPUTED_FLAGS, AD_EXPIRY, DS389_LOCK, OPENLDAP_LOCK]
        .into_iter()
        .chain(PASSWORD_CHANGED)
        .chain(UNIQUE_ID)
}

pub(super) fn broke_off(_: LdapError) -> String {
    "the connection broke off".into()
}

pub(super) fn describe(result: &LdapResult) -> String {
    let name = match result.rc {
        1 => " (operations error; the server may need a bindDN)",
        SIZE_LIMIT_EXCEEDED => " (size limit exceeded)",
        8 | 13 => " (the server requires TLS)",
        REFERRAL => " (a referral, which is not followed; use the server that holds the base)",
        NO_SUCH_OBJECT => " (no such object)",
        34 => " (invalid DN)",
        INVALID_CREDENTIALS => " (invalid credentials)",
        50 => " (insufficient access)",
        _ => "",
    };
    let words = if result.text.is_empty() { String::new() } else { format!(": {}", quoted(&result.text)) };
    format!("result {}{name}{words}", result.rc)
}

pub(super) struct Entry {
    pub dn: String,
    attributes: Vec<(String, Vec<Vec<u8>>)>,
}

/// References to other servers are neither counted nor followed.
pub(super) fn entries(found: Vec<ResultEntry>) -> Vec<Entry> {
    let read = |SearchEntry { dn, attrs, bin_attrs }| {
        let texts =
            attrs.into_iter().map(|(name, values)| (name, values.into_iter().map(String::into_bytes).collect()));
        Entry { dn, attributes: texts.chain(bin_attrs).collect() }
    };
    found
        .into_iter()
        .filter(|item| !item.is_ref() && !item.is_intermediate())
        .map(SearchEntry::construct)
        .map(read)
        .collect()
}

impl Entry {
    fn values_where(&self, name: &str, is_same: impl Fn(&str, &str) -> bool) -> Vec<&[u8]> {
        if name.eq_ignore_ascii_case("dn") {
            return vec![self.dn.as_bytes()];
        }
        let found = self.attributes.iter().filter(|(held, _)| is_same(held, name));
        found.flat_map(|(_, values)| values).map(Vec::as_slice).filter(|value| !value.is_empty()).collect()
    }

    pub fn texts(&self, name: &str) -> Vec<&str> {
        self.values_where(name, str::eq_ignore_ascii_case)
            .into_iter()
            .filter_map(|value| str::from_utf8(value).ok())
            .collect()
    }

    pub fn first_text(&self, names: &[impl AsRef<str>]) -> String {
        names.iter().flat_map(|name| self.texts(name.as_ref())).next().unwrap_or_default().to_owned()
    }

    /// OpenShift passes over an attribute that is not spelled as the server spells it. Names depend on doing the same.
    fn first_as_spelled(&self, names: &[String]) -> Option<&[u8]> {
        names.iter().flat_map(|name| self.values_where(name, str::eq)).next()
    }

    pub fn user_name(&self, names: &[String]) -> String {
        self.first_as_spelled(names).and_then(|value| str::from_utf8(value).ok()).unwrap_or_default().to_owned()
    }

    pub fn id(&self, names: &[String]) -> Option<String> {
        let in_any_case = || names.iter().flat_map(|name| self.values_where(name, str::eq_ignore_ascii_case)).next();
        self.first_as_spelled(names).or_else(in_any_case).map(|value| URL_SAFE_NO_PAD.encode(value))
    }

    /// Active Directory sends a long list as `NAME;range=0-1499`.
    pub fn is_cut_short(&self, name: &str) -> bool {
        let prefix = format!("{name};range=").to_ascii_lowercase();
        self.attributes.iter().any(|(held, _)| held.to_ascii_lowercase().starts_with(&prefix))
    }

    pub fn unique_id(&self) -> String {
        self.id(&UNIQUE_ID.map(str::to_owned)).unwrap_or_default()
    }

    pub fn password_changed(&self) -> String {
        self.first_text(&PASSWORD_CHANGED)
    }

    pub fn is_barred(&self, now: Timestamp) -> bool {
        let number = |name: &str| self.first_text(&[name]).parse::<i64>().unwrap_or(0);
        let expiry = number(AD_EXPIRY);
        (number(AD_FLAGS) | number(AD_COMPUTED_FLAGS)) & AD_DISABLED_OR_LOCKED != 0
            || (expiry > 0 && expiry / 10_000_000 + AD_EPOCH_SECONDS < now.as_second())
            || self.first_text(&[DS389_LOCK]).eq_ignore_ascii_case("true")
            || !self.texts(OPENLDAP_LOCK).is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, value: &[u8]) -> Entry {
        Entry { dn: "cn=a".into(), attributes: vec![(name.to_owned(), vec![value.to_vec()])] }
    }

    #[test]
    fn each_kind_of_directory_has_its_own_way_to_bar_an_account() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        for (name, value, is_barred) in [
            (AD_FLAGS, "512", false),
            (AD_FLAGS, "514", true),
            (AD_COMPUTED_FLAGS, "16", true),
            (AD_EXPIRY, "0", false),
            (AD_EXPIRY, "9223372036854775807", false),
            (AD_EXPIRY, "134116992010000000", false),
            (AD_EXPIRY, "134116991990000000", true),
            ("nsaccountlock", "TRUE", true),
            (DS389_LOCK, "false", false),
            (OPENLDAP_LOCK, "000001010000Z", true),
        ] {
            assert_eq!(entry(name, value.as_bytes()).is_barred(now), is_barred, "{name}: {value}");
        }
    }

    #[test]
    fn an_id_is_the_one_that_openshift_gives_wherever_it_gives_one() {
        let guid = entry("objectGUID", b"\xff\xfe\x00");
        let id = |names: &[&str]| guid.id(&names.iter().map(ToString::to_string).collect::<Vec<_>>());
        assert_eq!(id(&["uid", "objectGUID", "dn"]).unwrap(), "__4A");
        assert_eq!(id(&["objectguid", "DN"]).unwrap(), "Y249YQ");
        assert_eq!((id(&["objectguid"]).unwrap(), id(&["uid"])), ("__4A".into(), None));
        assert!(entry("memberOf;range=0-1499", b"cn=b").is_cut_short("memberof") && !guid.is_cut_short("memberOf"));
    }
}
