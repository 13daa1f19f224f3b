//! `portcullis login`. It makes every check that it can before it asks for a password.

use crate::cache::{self, Cached, Session, SessionFile};
use crate::discovery::{self, Discovered};
use crate::flows::{self, LoginContext};
use crate::http::{self, Server};
use crate::issuer::Tokens;
use crate::json::text;
use crate::kubeconfig::{Contexts, Kubeconfig, Login};
use crate::members;
use crate::session_key::SessionKey;
use crate::terminal::{Output, note, say};
use crate::trust::ServerVerifier;
use crate::workload::{self, IdTokenSource};
use crate::{desktop, program};
use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use portcullis_api::clusters::MemberAddresses;
use portcullis_api::installation::Origin;
use portcullis_clock::Clock;
use portcullis_pki::trust_on_first_use::Fingerprint;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const SELF_SUBJECT_REVIEW_PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

#[derive(Args)]
pub struct LoginOptions {
    /// The cluster's address. The issuer's or the console's will do [default: that of the current context]
    url: Option<String>,
    /// Log in with a password, as this account
    #[arg(short, long, visible_alias = "username", value_name = "NAME", group = "flow")]
    user: Option<String>,
    /// Read the password from standard input, as happens anyway when that is not a terminal
    #[arg(long, requires = "user", conflicts_with_all = ["device", "browser", "id_token_file", "audience"])]
    password_stdin: bool,
    /// Log in with a code, in a browser on any device [default over SSH, or on Linux with no display]
    #[arg(long, group = "flow")]
    device: bool,
    /// Log in with a browser on this machine [default otherwise]
    #[arg(long, group = "flow")]
    browser: bool,
    /// Log in as a job, with the ID token in this file, or - for standard input [default in GitHub Actions: the job's]
    #[arg(long, value_name = "FILE", group = "flow", conflicts_with = "provider")]
    id_token_file: Option<PathBuf>,
    /// In GitHub Actions, the audience to ask for [default: the cluster's issuer URL]
    #[arg(long, value_name = "AUDIENCE", group = "flow", conflicts_with = "provider")]
    audience: Option<String>,
    /// The identity provider, if there are several
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// PEM certificates that verify the cluster
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<PathBuf>,
    /// Trust the cluster's certificate authority if it has this fingerprint. Repeatable
    #[arg(long, value_name = "SHA256")]
    ca_fingerprint: Vec<Fingerprint>,
    /// The kubeconfig to write to [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

pub async fn login(options: LoginOptions, clock: &Clock) -> Result<()> {
    let kubeconfig = Kubeconfig::read(options.kubeconfig.as_deref())?;
    let hub_of_current = || Some(kubeconfig.session_of(None).ok().filter(|key| key.member.is_some())?.issuer);
    let address = options.url.clone().or_else(hub_of_current).or_else(|| kubeconfig.current_server());
    let address = discovery::parse_address(&address.context("give the cluster's address: portcullis login URL")?)?;
    let mut verifier =
        ServerVerifier::new(options.certificate_authority.as_deref(), &options.ca_fingerprint, &kubeconfig)?;
    let discovered = discovery::discover(address, &mut verifier).await?;
    kubeconfig.check_writable().await?;
    cache::prepare_default_folder()?;

    let issuer = discovered.issuer.client()?;
    let context =
        LoginContext { discovered: &discovered, issuer: &issuer, provider: options.provider.as_deref(), clock };
    let id_token_source = id_token_source(&options, &discovered)?;
    let tokens = if let Some(source) = &id_token_source {
        source.log_in(&discovered.issuer, clock).await?
    } else if let Some(account) = &options.user {
        warn_at_member(&discovered, &kubeconfig);
        flows::password::log_in(&context, account).await?
    } else if options.browser || (!options.device && desktop::has_browser()) {
        flows::browser::log_in(&context).await?
    } else {
        flows::device::log_in(&context).await?
    };

    let mut session = Session::new(String::new(), discovered.issuer.clone(), tokens);
    session.id_token_source = id_token_source.map(IdTokenSource::for_renewal);
    let saved = match save(&discovered, &mut session, &kubeconfig, options.user).await {
        Ok(saved) => saved,
        Err(error) => {
            // The session is stored nowhere, so `logout` could not end it later.
            issuer.revoke(&session.tokens).await.ok();
            return Err(error);
        }
    };
    // Another job on this machine may be using a workload's token, which soon ends by itself.
    if let Some(replaced) = saved.replaced.filter(|replaced| replaced.id_token_source.is_none())
        && let Err(error) = issuer.revoke(&replaced.tokens).await
    {
        note(format!("warning: could not revoke the session that this replaces ({error}); end it in the console"));
    }

    let server = discovered.cluster.origin.url();
    let user = &session.user;
    let Contexts { current, of_members } = &saved.contexts;
    match options.output {
        Output::Text => {
            say(format!("Logged in to {server} as {user}. kubectl now uses context {current}."));
            if !of_members.is_empty() {
                say(format!("The same login works at this hub's members, in the contexts: {}", of_members.join(", ")));
            }
        }
        Output::Json => {
            let mut result = json!({"user": user, "server": server, "issuer": session.issuer.url, "context": current});
            if !of_members.is_empty() {
                json_patch::merge(&mut result, &json!({"memberContexts": of_members}));
            }
            say(result.to_string());
        }
    }
    Ok(())
}

/// Returns `None` if it is a person who logs in.
fn id_token_source(options: &LoginOptions, discovered: &Discovered) -> Result<Option<IdTokenSource>> {
    if let Some(path) = &options.id_token_file {
        return IdTokenSource::file(path).map(Some);
    }
    let is_person = options.user.is_some() || options.device || options.browser || options.provider.is_some();
    let is_job = options.audience.is_some() || (!is_person && workload::is_in_github_actions());
    let audience = options.audience.as_ref().unwrap_or(&discovered.issuer.url).clone();
    Ok(is_job.then_some(IdTokenSource::GitHub { audience }))
}

/// A member must not see a password of its hub. A compromised member could deny having a hub, so the kubeconfig is
/// believed before the member's own answer.
fn warn_at_member(discovered: &Discovered, kubeconfig: &Kubeconfig) {
    let known = kubeconfig.sessions().find(|key| key.member.is_some() && key.server == discovered.cluster.origin.url());
    if let Some(hub) = known.map(|key| key.issuer).or_else(|| discovered.hub.as_ref().map(Origin::url)) {
        note(format!(
            "warning: this cluster is a member of the hub {hub}. Give it only the password of one of its own accounts. \
             With an account at the hub, log in there."
        ));
    }
}

struct Saved {
    contexts: Contexts,
    /// The session that the cache held for this user before.
    replaced: Option<Box<Session>>,
}

/// Fills in the session's user, and writes the session to the kubeconfig and to the cache.
async fn save(
    discovered: &Discovered,
    session: &mut Session,
    kubeconfig: &Kubeconfig,
    account: Option<String>,
) -> Result<Saved> {
    session.user = fetch_user_name(&discovered.cluster, &session.tokens).await?;
    let server = discovered.cluster.origin.url();
    let issuer = discovered.issuer.url.clone();
    let user = session.user.clone();
    let mut key = SessionKey { server, issuer, user, account, member: None, folder: None };
    // A session that is replaced keeps its folder, because other kubeconfigs may name that too.
    key.folder = kubeconfig.sessions().find(|earlier| earlier.is_same_login(&key)).and_then(|earlier| earlier.folder);
    let file = SessionFile::of(&key)?;
    let login = Login {
        key: &SessionKey { folder: file.folder.to_str().map(str::to_owned), ..key.clone() },
        program: &program::lasting_path()?,
        server_authority: discovered.cluster.authority.as_deref(),
        issuer_authority: discovered.issuer.certificate_authority.as_deref(),
    };
    let members = members::list(session).await.unwrap_or_else(|error| {
        note(format!("warning: cannot ask whether this cluster has members ({error}), so none gets a context"));
        Vec::new()
    });
    let key_at = |member: &MemberAddresses| SessionKey {
        server: member.server.url.clone(),
        member: Some(member.name.clone()),
        ..login.key.clone()
    };
    let member_keys: Vec<SessionKey> = members.iter().map(key_at).collect();
    let mut member_logins = Vec::new();
    for (member, key) in members.iter().zip(&member_keys) {
        let server_authority = Some(member.server.authority.as_str()).filter(|pem| !pem.is_empty());
        member_logins.push(Login { key, server_authority, ..login });
    }
    let lock = file.lock().await?;
    let replaced = match file.read() {
        Ok(Cached::Session(replaced)) => Some(replaced),
        Ok(Cached::Missing | Cached::Damaged) => None,
        Err(_) => {
            note("warning: the session that this replaces cannot be read here, so end it in the console");
            None
        }
    };
    let contexts = kubeconfig.record(&login, &member_logins).await?;
    session.has_fixed_authorities = discovered.has_fixed_authorities;
    // Kubeconfigs from earlier logins use this session too.
    if let Some(replaced) = &replaced {
        session.kubeconfigs.clone_from(&replaced.kubeconfigs);
    }
    session.kubeconfigs.extend(kubeconfig.absolute_paths());
    session.kubeconfigs.retain(|path| Path::new(path).is_file());
    lock.start(session)?;
    Ok(Saved { contexts, replaced })
}

/// Asks the cluster who the token belongs to, which also proves that the cluster accepts it.
async fn fetch_user_name(cluster: &Server, tokens: &Tokens) -> Result<String> {
    let client = cluster.client()?;
    let url = cluster.origin.url();
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request =
        || client.post(format!("{url}{SELF_SUBJECT_REVIEW_PATH}")).bearer_auth(tokens.access.expose()).json(&review);
    let body = http::send_with_retries(request).await.map_err(|error| {
        anyhow!(
            "the login worked, but {url} does not take its token ({error}); your administrator can run \
             `portcullis doctor`"
        )
    })?;
    let review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let name = text(&review, "/status/userInfo/username");
    ensure!(portcullis_api::names::path_segment(name).is_ok(), "{url} does not say who you are");
    Ok(name.to_owned())
}
