//! The flags that describe a provider of a common type.

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use portcullis_api::login_settings::section_of;
use serde_json::{Value, json};

/// The attribute that never changes, in OpenLDAP, in Active Directory and in 389 Directory Server.
const LDAP_IDS: [&str; 3] = ["entryUUID", "objectGUID", "nsUniqueId"];
/// An LDAP URL that names no attribute means this one.
const LDAP_LOGIN_ATTRIBUTE: &str = "uid";

#[derive(Args)]
#[group(id = "flags", multiple = true, conflicts_with = "file")]
pub(super) struct ProviderFlags {
    /// The type of provider. The other types need --file
    #[arg(long = "type", value_name = "TYPE", value_enum, ignore_case = true)]
    provider_type: Option<TypeFlag>,
    /// How an account finds its User [default: claim]
    #[arg(long, value_name = "METHOD", value_parser = ["claim", "lookup", "add", "generate"])]
    mapping_method: Option<String>,
    /// LDAP: ldaps://HOST/BASE?ATTRIBUTE. OpenID: the issuer. GitLab: the server
    #[arg(long, visible_alias = "issuer")]
    url: Option<String>,
    /// LDAP: the account that searches for people [default: an anonymous search]
    #[arg(long, value_name = "DN")]
    bind_dn: Option<String>,
    /// LDAP: the attribute that identifies an account for good [default: entryUUID, objectGUID or nsUniqueId]
    #[arg(long, value_name = "NAME")]
    id_attribute: Option<String>,
    /// LDAP: with ldap://, send passwords in the clear
    #[arg(long)]
    insecure: bool,
    /// OpenID, GitHub, GitLab and Google: the client's ID
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// OpenID: a scope beside openid. Repeatable [default: profile and email]
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
    scopes: Vec<String>,
    /// OpenID: the claim with the user name [default: preferred_username]
    #[arg(long, value_name = "NAME")]
    username_claim: Option<String>,
    /// OpenID: the claim with the groups [default: no groups]
    #[arg(long, value_name = "NAME")]
    groups_claim: Option<String>,
    /// GitHub: an organization whose members may log in. Repeatable
    #[arg(long = "organization", value_name = "NAME", value_delimiter = ',')]
    organizations: Vec<String>,
    /// GitHub: a team whose members may log in. Repeatable
    #[arg(long = "team", value_name = "ORGANIZATION/TEAM", value_delimiter = ',')]
    teams: Vec<String>,
    /// GitHub: the host of a GitHub Enterprise Server
    #[arg(long, value_name = "HOST")]
    hostname: Option<String>,
    /// Google: the Workspace domain whose accounts may log in
    #[arg(long, value_name = "DOMAIN")]
    hosted_domain: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
enum TypeFlag {
    Ldap,
    #[value(alias = "oidc")]
    OpenId,
    GitHub,
    GitLab,
    Google,
    Htpasswd,
}

impl TypeFlag {
    fn in_settings(self) -> &'static str {
        match self {
            Self::Ldap => "LDAP",
            Self::OpenId => "OpenID",
            Self::GitHub => "GitHub",
            Self::GitLab => "GitLab",
            Self::Google => "Google",
            Self::Htpasswd => "HTPasswd",
        }
    }
}

impl ProviderFlags {
    /// Returns an entry for `identityProviders`, which names no Secret or ConfigMap yet.
    pub fn to_provider(&self, name: &str) -> Result<Value> {
        let flag = self.provider_type.context("give --type with its flags, or --file")?;
        self.refuse_flags_of_other_types(flag)?;
        let type_name = flag.in_settings();
        let url = || self.url.as_deref().with_context(|| format!("type {type_name} needs --url"));
        let client_id = || self.client_id.as_deref().with_context(|| format!("type {type_name} needs --client-id"));
        let settings = match flag {
            TypeFlag::Ldap => self.ldap(url()?),
            TypeFlag::OpenId => self.open_id(url()?, client_id()?),
            TypeFlag::GitHub => json!({
                "clientID": client_id()?,
                "organizations": unless_empty(&self.organizations),
                "teams": unless_empty(&self.teams),
                "hostname": self.hostname,
            }),
            TypeFlag::GitLab => json!({"url": url()?, "clientID": client_id()?}),
            TypeFlag::Google => json!({"clientID": client_id()?, "hostedDomain": self.hosted_domain}),
            TypeFlag::Htpasswd => json!({}),
        };
        let mut provider = json!({"name": name, "type": type_name});
        // Merging drops the nulls of the flags that were not given.
        let fields = json!({"mappingMethod": self.mapping_method, section_of(type_name.parse()?): settings});
        json_patch::merge(&mut provider, &fields);
        Ok(provider)
    }

    fn ldap(&self, url: &str) -> Value {
        let attributes = url.split('?').nth(1).unwrap_or_default();
        let login_attribute = attributes.split(',').find(|name| !name.is_empty()).unwrap_or(LDAP_LOGIN_ATTRIBUTE);
        let id = self.id_attribute.as_ref().map_or_else(|| json!(LDAP_IDS), |name| json!([name]));
        let attributes =
            json!({"id": id, "preferredUsername": [login_attribute], "name": ["displayName", "cn"], "email": ["mail"]});
        json!({"url": url, "bindDN": self.bind_dn, "insecure": self.insecure, "attributes": attributes})
    }

    fn open_id(&self, issuer: &str, client_id: &str) -> Value {
        let scopes = unless_empty(&self.scopes).map_or_else(|| json!(["profile", "email"]), |scopes| json!(scopes));
        let claims = json!({
            "preferredUsername": [self.username_claim.as_deref().unwrap_or("preferred_username")],
            "name": ["name"],
            "email": ["email"],
            "groups": self.groups_claim.as_ref().map(|claim| [claim]),
        });
        json!({"issuer": issuer, "clientID": client_id, "extraScopes": scopes, "claims": claims})
    }

    /// A flag that was meant to keep people out must not be ignored.
    fn refuse_flags_of_other_types(&self, given: TypeFlag) -> Result<()> {
        use TypeFlag::{GitHub, GitLab, Google, Ldap, OpenId};
        let flags: [(&str, bool, &[TypeFlag]); 12] = [
            ("--url", self.url.is_some(), &[Ldap, OpenId, GitLab]),
            ("--bind-dn", self.bind_dn.is_some(), &[Ldap]),
            ("--id-attribute", self.id_attribute.is_some(), &[Ldap]),
            ("--insecure", self.insecure, &[Ldap]),
            ("--client-id", self.client_id.is_some(), &[OpenId, GitHub, GitLab, Google]),
            ("--scope", !self.scopes.is_empty(), &[OpenId]),
            ("--username-claim", self.username_claim.is_some(), &[OpenId]),
            ("--groups-claim", self.groups_claim.is_some(), &[OpenId]),
            ("--organization", !self.organizations.is_empty(), &[GitHub]),
            ("--team", !self.teams.is_empty(), &[GitHub]),
            ("--hostname", self.hostname.is_some(), &[GitHub]),
            ("--hosted-domain", self.hosted_domain.is_some(), &[Google]),
        ];
        match flags.into_iter().find(|(_, is_given, types)| *is_given && !types.contains(&given)) {
            Some((flag, ..)) => bail!("{flag} is not for the type {}", given.in_settings()),
            None => Ok(()),
        }
    }
}

fn unless_empty(list: &[String]) -> Option<&[String]> {
    (!list.is_empty()).then_some(list)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::Parser;
    use portcullis_api::login_settings::check_provider;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        flags: ProviderFlags,
        #[arg(long)]
        file: Option<String>,
    }

    fn provider(flags: &str) -> Result<Value> {
        Command::try_parse_from(["add"].into_iter().chain(flags.split(' ')))?.flags.to_provider("corp")
    }

    #[test]
    fn each_type_gives_a_valid_provider() {
        for (flags, field, value) in [
            ("--type=LDAP --url=ldaps://a/ou=b,dc=c", "/ldap/attributes/preferredUsername", json!(["uid"])),
            ("--type=ldap --url=ldaps://a/ou=b,dc=c??sub", "/ldap/attributes/preferredUsername", json!(["uid"])),
            (
                "--type=ldap --url=ldaps://a/ou=b,dc=c?mail,cn?sub",
                "/ldap/attributes/preferredUsername",
                json!(["mail"]),
            ),
            (
                "--type=oidc --issuer=https://a --client-id=1 --groups-claim=roles",
                "/openID/claims/groups",
                json!(["roles"]),
            ),
            ("--type=github --client-id=1 --team=a/b,a/c", "/github/teams", json!(["a/b", "a/c"])),
            ("--type=gitlab --client-id=1 --url=https://a", "/gitlab/url", json!("https://a")),
            ("--type=google --client-id=1 --hosted-domain=a.example", "/google/hostedDomain", json!("a.example")),
            ("--type=htpasswd --mapping-method=add", "/mappingMethod", json!("add")),
        ] {
            let provider = provider(flags).unwrap();
            check_provider(&provider).unwrap();
            assert_eq!(provider.pointer(field), Some(&value), "{flags}");
        }
    }

    #[test]
    fn a_flag_that_is_missing_or_would_be_ignored_is_named() {
        for (flags, fault) in [
            ("--url=https://a", "give --type"),
            ("--type=openid --url=https://a", "type OpenID needs --client-id"),
            (
                "--type=gitlab --url=https://a --client-id=1 --organization=a",
                "--organization is not for the type GitLab",
            ),
            ("--file=a --mapping-method=lookup", "cannot be used with"),
        ] {
            let error = provider(flags).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    }
}
