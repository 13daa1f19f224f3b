//! The steps from a provider's verdict to the end of a login, as a dry run.

use crate::accounts::mapping;
use crate::context::Context;
use crate::error::Error;
use crate::provider::{LoginProvider, LogsInAs};
use crate::{groups, user_state};
use portcullis_api::Kind;
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::provider_trial::{Step, StepName, StepResult, Trial};
use portcullis_api::user::User;
use portcullis_providers::{Account, Verdict};
use portcullis_store::Index;
use std::collections::BTreeSet;

pub(super) struct Steps {
    pub trial: Trial,
}

impl Steps {
    pub fn new(provider: &str) -> Self {
        Self { trial: Trial { provider: provider.to_owned(), ..Trial::default() } }
    }

    fn add(&mut self, step: StepName, result: StepResult, detail: impl ToString) {
        self.trial.steps.push(Step { step, result, detail: detail.to_string() });
    }

    pub fn pass(&mut self, step: StepName, detail: impl ToString) {
        self.add(step, StepResult::Passed, detail);
    }

    pub fn skip(&mut self, step: StepName, detail: impl ToString) {
        self.add(step, StepResult::Skipped, detail);
    }

    pub fn note_failure(&mut self, step: StepName, detail: impl ToString) {
        self.add(step, StepResult::Failed, detail);
    }

    /// Ends the trial at this step.
    pub fn fail(mut self, step: StepName, detail: impl ToString) -> Self {
        self.note_failure(step, detail);
        self
    }

    /// `proof` is the step in which the provider gave `verdict`.
    pub async fn follow(
        mut self,
        context: &Context,
        provider: &LoginProvider,
        proof: StepName,
        verdict: Result<Verdict, String>,
    ) -> Result<Self, Error> {
        let account = match verdict {
            Ok(Verdict::Accepted(account)) => account,
            Ok(Verdict::Refused) if proof == StepName::Password => {
                return Ok(self.fail(proof, "the provider does not know this name, or the password is wrong"));
            }
            Ok(Verdict::Refused) => return Ok(self.fail(proof, "the provider did not accept it")),
            Ok(Verdict::Denied(why)) | Err(why) => return Ok(self.fail(proof, why)),
        };
        self.pass(proof, "the provider accepts it");
        if let Err(why) = groups::check_limits(&account) {
            return Ok(self.fail(StepName::Account, why));
        }
        self.pass(StepName::Account, describe(&account));
        self.trial.identity = mapping::identity_name(&provider.name, &account);
        self.pass(StepName::Identity, self.trial.identity.clone());

        let LogsInAs::Users(method) = provider.logs_in_as else { return Err(Error::UnknownProvider("the request")) };
        let mapped = match mapping::preview_user(context, &provider.name, method, &account).await {
            Ok(mapped) => mapped,
            Err(Error::LoginDenied(denial)) => return Ok(self.fail(StepName::User, denial)),
            Err(error) => return Err(error),
        };
        let index = context.store().index()?;
        let user = self.check_user(&index, mapped.user);
        self.check_groups(context, &index, provider, &user, &account);
        Ok(self.check_state(context, &index, &user, mapped.drops_state))
    }

    /// Returns the User as a login would leave it.
    fn check_user(&mut self, index: &Index, mapped: ObjectReference) -> User {
        let ObjectReference { name, uid, .. } = mapped;
        let standing = if uid.is_empty() { "a new User" } else { "an existing User" };
        self.pass(StepName::User, format!("{name} ({standing})"));
        self.trial.user.clone_from(&name);
        let stored = index.live::<User>(&name).filter(|user| user.metadata.uid == uid);
        let mut identities = stored.map(|user| user.identities.clone()).unwrap_or_default();
        identities.push(self.trial.identity.clone());
        User { metadata: ObjectMeta { uid, ..ObjectMeta::named(name) }, identities, ..User::default() }
    }

    fn check_groups(
        &mut self,
        context: &Context,
        index: &Index,
        provider: &LoginProvider,
        user: &User,
        account: &Account,
    ) {
        let ObjectMeta { name, uid, .. } = &user.metadata;
        let mut held = BTreeSet::from_iter(groups::groups_in_force(index, name, &context.settings.group_providers));
        let mut remark = "; the provider is not set up to give groups".to_owned();
        if let Some(claims) = &account.groups {
            let (ignored, claimed) = groups::sort_claims(index, provider, claims);
            held.retain(|group| groups::has_other_owner(index, group, provider));
            held.extend(claimed);
            remark.clear();
            if !ignored.is_empty() {
                remark = format!(
                    "; ignored, because those Groups have another owner: {}",
                    Vec::from_iter(ignored).join(", ")
                );
            }
        }
        held.extend(groups::active_grants(index, name, uid, context.now()).iter().map(|grant| grant.group.clone()));
        self.trial.groups = held.into_iter().collect();
        let listed = if self.trial.groups.is_empty() { "none".to_owned() } else { self.trial.groups.join(", ") };
        self.pass(StepName::Groups, listed + &remark);
    }

    fn check_state(mut self, context: &Context, index: &Index, user: &User, drops_state: bool) -> Self {
        if index.is_unreadable(Kind::UserState, &user.metadata.name) {
            return self.fail(StepName::Suspension, "their state cannot be read; `portcullis export` names its record");
        }
        let state = user_state::of(index, user).filter(|_| !drops_state).unwrap_or_default();
        if let Some(suspension) = &state.suspension {
            return self.fail(StepName::Suspension, format!("{} has disabled them", suspension.by));
        }
        self.pass(StepName::Suspension, "they are not disabled");

        if !state.factors.is_empty() {
            self.pass(StepName::SecondFactor, "they have one, and would be asked for it");
        } else if context.settings.mfa().covers(&self.trial.groups) {
            let why = "spec.mfa requires one, and they have none; `portcullis user invite` gives them a link to enrol";
            return self.fail(StepName::SecondFactor, why);
        } else {
            self.pass(StepName::SecondFactor, "they have none, and need none");
        }
        self
    }
}

fn describe(account: &Account) -> String {
    let fields = [
        ("ID", &account.id),
        ("user name", &account.preferred_username),
        ("name", &account.name),
        ("email", &account.email),
    ];
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| format!("{label} {value:?}")).collect::<Vec<_>>().join(", ")
}
