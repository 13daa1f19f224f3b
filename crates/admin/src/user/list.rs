//! `portcullis user list`.
//!
//! The replicas know every person. The password files are read too, because they hold accounts that are not in force
//! yet, and because they can be read while no replica runs.

use super::context::CommandContext;
use super::provider;
use super::wording::explain;
use crate::{people_api, rights};
use anyhow::{Result, ensure};
use portcullis_api::names::encode_account;
use portcullis_api::people::{PEOPLE, PeoplePage, Person};
use portcullis_api::user::Identity;
use portcullis_client::table::Table;
use portcullis_client::terminal::{Output, note, say, say_json};
use portcullis_identity::accounts::admin::AccountFile;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// A line in a password file.
struct Account {
    name: String,
    provider: String,
}

/// There is one for each account in a password file, and one for each person who has no such account.
struct Row<'a> {
    name: &'a str,
    provider: &'a str,
    person: Option<&'a Person>,
}

pub(super) async fn list(context: &CommandContext<'_>) -> Result<()> {
    let (people, accounts) = tokio::join!(read_people(&context.client), read_accounts(context));
    let warn = |what: &str, error: anyhow::Error| {
        note(format!("warning: {what}: {}", portcullis_pki::explain(error.as_ref())));
    };
    let has_people = people.is_ok();
    let (people, accounts) = match (people, accounts) {
        (Ok(people), Ok(accounts)) => (people, accounts),
        (Err(error), Ok(accounts)) => {
            warn("only the accounts in password files are listed", error);
            (Vec::new(), accounts)
        }
        (Ok(people), Err(error)) => {
            // Nothing else has checked the value of `--provider`.
            if context.chosen_provider.is_some() && rows(&people, &[], context.chosen_provider).is_empty() {
                return Err(error);
            }
            warn("the password files were not checked", error);
            (people, Vec::new())
        }
        (Err(people_error), Err(error)) => {
            warn("the replicas did not list anyone", people_error);
            return Err(error);
        }
    };
    let rows = rows(&people, &accounts, context.chosen_provider);
    match context.output {
        Output::Json => say_json(&json!({"users": Vec::from_iter(rows.iter().map(to_json))}))?,
        Output::Text if rows.is_empty() => note("There are no accounts; `portcullis user add NAME` makes one."),
        Output::Text => say(to_table(&rows, has_people).render()?),
    }
    Ok(())
}

async fn read_people(client: &kube::Client) -> Result<Vec<Person>> {
    let page: PeoplePage = people_api::get(client, &[PEOPLE], &[("withBindings", "true")]).await?;
    Ok(page.people)
}

async fn read_accounts(context: &CommandContext<'_>) -> Result<Vec<Account>> {
    if let Some(chosen) = context.chosen_provider {
        let configs = provider::identity_providers(&context.client).await?;
        if configs.iter().any(|config| config.name == chosen && !config.is_htpasswd()) {
            return Ok(Vec::new());
        }
        let names: Vec<&str> = configs.iter().map(|config| config.name.as_str()).collect();
        let is_known = names.is_empty() || names.contains(&chosen);
        ensure!(is_known, "there is no provider {chosen}; the providers are: {}", names.join(", "));
    }
    let mut accounts = Vec::new();
    for provider in provider::all_configured(&context.client).await? {
        if context.chosen_provider.is_some_and(|chosen| chosen != provider.name) {
            continue;
        }
        let file = provider.accounts().await.map_err(explain)?;
        if let Some(faults) = file.describe_faults() {
            note(format!("warning: {}: {faults}", provider.location()));
        }
        accounts
            .extend(file.user_names().map(|name| Account { name: name.to_owned(), provider: provider.name.clone() }));
    }
    Ok(accounts)
}

fn rows<'a>(people: &'a [Person], accounts: &'a [Account], chosen_provider: Option<&'a str>) -> Vec<Row<'a>> {
    let by_name: BTreeMap<&str, &Person> = people.iter().map(|person| (person.name.as_str(), person)).collect();
    let by_identity: BTreeMap<&str, &Person> = people
        .iter()
        .flat_map(|person| person.identities.iter().map(move |identity| (identity.as_str(), person)))
        .collect();
    let mut rows = Vec::new();
    for Account { name, provider } in accounts {
        let id = encode_account(name);
        // An account that was written into its file by hand has no Identity until its first login.
        let namesake = || by_name.get(id.as_str()).filter(|person| person.providers.contains(provider));
        let person = by_identity.get(Identity::name_for(provider, &id).as_str()).or_else(namesake).copied();
        rows.push(Row { name, provider, person });
    }
    let listed: BTreeSet<&str> = rows.iter().filter_map(|row| Some(row.person?.name.as_str())).collect();
    for person in people.iter().filter(|person| !listed.contains(person.name.as_str())) {
        let mut providers = person.providers.iter().map(String::as_str);
        let provider = match chosen_provider {
            Some(chosen) => providers.find(|provider| *provider == chosen),
            None => Some(providers.next().unwrap_or_default()),
        };
        rows.extend(provider.map(|provider| Row { name: &person.name, provider, person: Some(person) }));
    }
    rows.sort_by_key(|row| row.name);
    rows
}

fn to_json(row: &Row<'_>) -> Value {
    let mut json = row.person.map_or_else(|| json!({}), |person| json!(person));
    let user = row.person.map(|person| &person.name);
    json_patch::merge(&mut json, &json!({"name": row.name, "provider": row.provider, "user": user}));
    json
}

fn to_table(rows: &[Row<'_>], has_people: bool) -> Table {
    let details: &[&str] = if has_people { &rights::SUMMARY_HEADINGS } else { &[] };
    let mut table = Table::new(&[&["NAME", "PROVIDER"], details].concat());
    for &Row { name, provider, person } in rows {
        let mut cells = vec![name.to_owned(), provider.to_owned()];
        match person {
            Some(person) => {
                let is_named_alike = person.name == name || person.name == encode_account(name);
                let name = if is_named_alike { name.to_owned() } else { format!("{name} (User {})", person.name) };
                let others = person.providers.iter().map(String::as_str).filter(|other| *other != provider);
                cells = vec![name, [provider].into_iter().chain(others).collect::<Vec<_>>().join(", ")];
                cells.extend(rights::summary(person));
            }
            None => cells.extend(details.iter().map(|_| String::new())),
        }
        table.row(&Vec::from_iter(cells.iter().map(String::as_str)));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_account_and_every_other_person_is_listed_once() {
        let people: Vec<Person> = serde_json::from_value(json!([
            {"name": "b64:YS9i", "providers": ["staff"]},
            {"name": "alice", "providers": ["corp", "staff"], "identities": ["corp:1", "staff:alias"]},
            {"name": "bob", "providers": ["corp"], "identities": ["corp:2"]},
            {"name": "orphan"},
        ]))
        .unwrap();
        let accounts = ["a/b", "alias", "bob"].map(|name| Account { name: name.into(), provider: "staff".into() });
        let listed = |accounts, provider| {
            let fields = |row: Value| json!([row["name"], row["provider"], row["user"]]);
            Value::from_iter(rows(&people, accounts, provider).iter().map(to_json).map(fields))
        };
        let everyone = json!([
            ["a/b", "staff", "b64:YS9i"],
            ["alias", "staff", "alice"],
            ["bob", "staff", null],
            ["bob", "corp", "bob"],
            ["orphan", "", "orphan"],
        ]);
        assert_eq!(listed(&accounts, None), everyone);
        assert_eq!(listed(&[], Some("corp")), json!([["alice", "corp", "alice"], ["bob", "corp", "bob"]]));
    }
}
