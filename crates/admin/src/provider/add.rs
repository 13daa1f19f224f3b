//! `portcullis provider add`.

use super::file;
use super::flags::ProviderFlags;
use super::references::{self, ContentFlags, Reference};
use super::settings::{self, Installation, WaitOptions};
use crate::{login_settings, people_api};
use anyhow::{Context, Result, anyhow};
use clap::Args;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::IdentityProvider;
use portcullis_api::login_settings::{Addition, add_provider, check_provider, providers};
use portcullis_api::names::shell_word;
use portcullis_api::people::ReportedEvent;
use portcullis_api::provider::{External, Provider, ProviderSettings};
use portcullis_api::provider_options::Extras;
use portcullis_client::json::text;
use portcullis_client::terminal::{Output, note};
use portcullis_clock::Clock;
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_providers::saved_text;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct AddOptions {
    /// The provider's name. People see it when they log in, and it starts the name of each Identity
    #[arg(required_unless_present = "file")]
    name: Option<String>,
    /// One provider in YAML or JSON, as in spec.identityProviders, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: ProviderFlags,
    #[command(flatten)]
    content: ContentFlags,
    /// Replace the provider that has this name
    #[arg(long)]
    replace: bool,
    /// Check everything, print the provider, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitOptions,
}

pub(super) async fn add(client: &kube::Client, options: &AddOptions, output: Output, clock: &Clock) -> Result<()> {
    let mut provider = match &options.file {
        Some(path) => file::read_provider(path, options.name.as_deref())?,
        None => options.flags.to_provider(options.name.as_deref().unwrap_or_default())?,
    };
    if text(&provider, "/mappingMethod").is_empty() && provider.get("mappingMethod").is_none_or(Value::is_string) {
        json_patch::merge(&mut provider, &json!({"mappingMethod": "claim"}));
    }
    let config = check_provider(&provider).map_err(invalid)?;
    let name = config.name.clone();
    let listed = login_settings::require(client).await?.settings();
    let existing = providers(&listed).iter().find(|listed| text(listed, "/name") == name);
    let installation = Installation::read(client).await?;
    let extras = installation.options_of(&name).unwrap_or_default();
    // This comes before anyone is asked for a secret.
    portcullis_providers::require_limited_audience(&config, &extras).map_err(invalid)?;

    let references = references::resolve(client, &mut provider, &config, &options.content, existing).await?;
    let config = check_provider(&provider).map_err(invalid)?;
    let expected = as_published(&config, extras, &references)?;
    let change = |spec: &mut Value| {
        add_provider(spec, &provider, options.replace).map_err(|fault| format!("{fault}; --replace replaces it"))
    };
    let mut addition = settings::edit(client, true, change).await?;
    let new_objects: Vec<&Reference> = references.iter().filter(|reference| reference.is_new).collect();
    let mut is_in_force = false;
    if !options.dry_run {
        for object in &new_objects {
            object.create(client).await?;
        }
        addition = settings::edit(client, false, change).await?;
        if addition != Addition::Unchanged {
            let detail = format!("{name} ({}) {addition}", config.r#type);
            people_api::report_change(client, ReportedEvent::ProviderAdded, "", &detail).await;
            name_unused_objects(existing, &provider);
        }
        let has_change = |bundle: &Bundle| bundle.providers.iter().any(|published| is_same(published, &expected));
        is_in_force = options.wait.await_in_force(client, has_change, clock).await;
    }

    let created: Vec<String> = new_objects.into_iter().map(Reference::describe).collect();
    let callback_url = installation.callback_url(&config);
    let mut lines = if options.dry_run {
        vec![serde_saphyr::to_string(&provider)?, "This was a dry run: nothing was written.".to_owned()]
    } else {
        describe(&config, addition, &created)
    };
    lines.extend(callback_url.iter().map(|url| format!("Register this redirect URI at the provider: {url}")));
    let result = json!({
        "name": name,
        "result": addition.to_string(),
        "dryRun": options.dry_run,
        "provider": provider,
        "created": created,
        "callbackURL": callback_url,
        "inForce": is_in_force,
    });
    output.print(&result, lines.join("\n"))
}

fn invalid(fault: String) -> anyhow::Error {
    anyhow!("the provider is invalid: {fault}")
}

/// Returns the provider as the operator will publish it, and checks it as the operator will.
fn as_published(config: &IdentityProvider, extras: Extras, references: &[Reference]) -> Result<Provider> {
    let mut external = External { config: config.clone(), extras, ..External::default() };
    let mut password_file = None;
    for reference in references {
        let unusable = || format!("cannot use {}", reference.describe());
        let as_text = || saved_text(&reference.content).context("it is not UTF-8 text").with_context(unusable);
        let as_certificates = || references::certificates(&reference.content).with_context(unusable);
        match reference.field {
            references::CA => external.ca = as_certificates()?,
            references::CLIENT_CERTIFICATE => external.client_certificate = as_certificates()?,
            references::CLIENT_KEY => external.client_key = as_text()?.into(),
            references::PASSWORD_FILE => password_file = Some(PasswordFile::parse(&reference.content).cleaned()),
            _ => external.secret = as_text()?.into(),
        }
    }
    let settings = match password_file {
        Some(file) => ProviderSettings::Htpasswd { file },
        None => {
            portcullis_providers::validate(&external).map_err(invalid)?;
            ProviderSettings::External(Box::new(external))
        }
    };
    let mapping_method = serde_json::from_value(config.mapping_method.as_str().into())?;
    Ok(Provider { name: config.name.clone(), mapping_method, settings })
}

/// New content comes with a new name in the settings, so those alone tell whether the change has arrived.
fn is_same(published: &Provider, expected: &Provider) -> bool {
    match (&published.settings, &expected.settings) {
        (ProviderSettings::External(published), ProviderSettings::External(expected)) => {
            published.config == expected.config
        }
        _ => published == expected,
    }
}

fn name_unused_objects(replaced: Option<&Value>, provider: &Value) {
    let still_named = references::named_by(provider);
    for object in replaced.into_iter().flat_map(references::named_by).filter(|object| !still_named.contains(object)) {
        note(format!("The provider no longer uses {object}. Delete it if nothing else does."));
    }
}

fn describe(config: &IdentityProvider, addition: Addition, created: &[String]) -> Vec<String> {
    let name = shell_word(&config.name);
    let mut lines: Vec<String> = created.iter().map(|object| format!("Created {object}.")).collect();
    lines.push(match addition {
        Addition::Added => format!("Added provider {name}."),
        Addition::Replaced => format!("Replaced provider {name}."),
        Addition::Unchanged => format!("Provider {name} has these settings already."),
    });
    lines.push(if config.is_htpasswd() {
        format!("To add an account, run: portcullis user add NAME --provider {name}")
    } else if config.ldap.is_some() || config.keystone.is_some() || config.basic_auth.is_some() {
        format!("To try it, run: portcullis provider test {name} -u USER")
    } else {
        format!("To try it, run: portcullis provider test {name}")
    });
    lines
}
