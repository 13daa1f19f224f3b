//! A ticket carries a person's login from the hub to one member.
//!
//! It is a sealed value that names a session and that member. Only that member can redeem it, and gets no token for it,
//! but only the hub's word on who the person is.

use super::calling_member::CallingMember;
use super::{joined_members, sessions};
use crate::account::OWN_CLIENTS;
use crate::audit::{Decision, Event, Facts};
use crate::authorization::CodeChallenge;
use crate::context::Context;
use crate::error::Error;
use crate::grant::{Grant, MAX_ACCESS_TOKEN_SECONDS, TokenResponse, within};
use crate::login::Authenticated;
use crate::refusal::Refusal;
use crate::review::{PresentedToken, ValidToken, validate, validate_text};
use portcullis_api::clusters::{Member, MemberAddresses};
use portcullis_api::link::{CALLBACK_PATH, Redeem, Redeemed};
use portcullis_api::oauth::OAuthClient;
use portcullis_api::token_exchange::TICKET;
use portcullis_api::well_known::{KUBEADMIN_USER, KUBECTL_CLIENT};
use portcullis_api::{Secret, scope, validate as rules};
use portcullis_pki::seal::Purpose;
use portcullis_pki::seal::Sealer;
use portcullis_pki::token::{new_token, object_name};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const PREFIX: &str = "portcullis-ticket~";
pub(crate) const TICKET_SECONDS: i64 = 60;
const ONLY_PEOPLE: &str = "only a person's own login works at a member: not kubeadmin's, a workload's, a child token, \
    or a token that is scoped or was given to an application";

#[derive(Serialize, Deserialize)]
struct Ticket {
    /// The hash of the member's credential, which no later member of its name has.
    member: Secret,
    token_name: String,
    /// The member's access token ends with the one that was shown here, so that both are renewed together.
    access_ends_at: Option<i64>,
    /// A ticket that passes through a browser works only with the verifier that the member kept.
    code_challenge: Option<CodeChallenge>,
}

impl Ticket {
    fn seal(&self, context: &Context, member: &Member, user: &str) -> Result<Secret, Error> {
        let sealed = context.settings.sealer.seal(Purpose::Ticket, self, context.now() + TICKET_SECONDS)?;
        let facts = Facts { user, token: &self.token_name, cluster: &member.metadata.name, ..Facts::default() };
        context.audit(Event::TicketIssued, Decision::Allow, facts);
        let proof = proof(&member.credential_hash, &sealed).ok_or(Error::UnknownTarget)?;
        Ok(format!("{PREFIX}{sealed}~{}", proof.expose()).into())
    }
}

/// Both the hub and the member can compute this, so a stranger's junk at the member costs no call to the hub.
fn proof(credential_hash: &Secret, sealed: &str) -> Option<Secret> {
    Some(Sealer::new(credential_hash.expose()).ok()?.derive(Purpose::Ticket, &[sealed]).into())
}

/// Returns `None` unless the hub made the ticket for the member that has this credential.
pub(crate) fn sealed_part<'a>(credential_hash: &Secret, ticket: &'a Secret) -> Option<&'a str> {
    let (sealed, given) = ticket.expose().strip_prefix(PREFIX)?.rsplit_once('~')?;
    (proof(credential_hash, sealed)? == given.into()).then_some(sealed)
}

fn works_at_members(valid: &ValidToken) -> bool {
    let token = valid.outline();
    sessions::is_persons(token) && !scope::is_restricted(&token.scopes) && OWN_CLIENTS.contains(&&*token.client_name)
}

/// The members for which the holder of `bearer_token` can get a ticket.
pub async fn member_addresses(context: &Context, bearer_token: &str) -> Result<Vec<MemberAddresses>, Refusal> {
    let steps = async {
        let valid = validate_text(&context.core, &context.settings, bearer_token).await?;
        if !works_at_members(&valid.map_err(|_| Error::InvalidBearerToken)?) {
            return Ok(Vec::new());
        }
        Ok(joined_members(&*context.store().index()?).map(|member| member.addresses()).collect())
    };
    context.audited(steps).await
}

/// `audience` is the member's name, or its address for kubectl. This writes nothing.
pub(crate) fn ticket_for(context: &Context, subject: &ValidToken, audience: &str) -> Result<TokenResponse, Refusal> {
    let token = subject.outline();
    let steps = || {
        if !works_at_members(subject) {
            return Err(Error::ExchangeRefused(ONLY_PEOPLE));
        }
        let is_meant = |member: &Arc<Member>| member.server == audience || member.metadata.name == audience;
        let member = joined_members(&*context.store().index()?).find(is_meant).ok_or(Error::UnknownTarget)?;
        let ticket = Ticket {
            member: member.credential_hash.clone(),
            token_name: subject.token.name().to_owned(),
            access_ends_at: subject.expires_at,
            code_challenge: None,
        };
        Ok(TokenResponse {
            token_type: "N_A",
            issued_token_type: Some(TICKET),
            member_issuer: Some(member.addresses().issuer),
            ..TokenResponse::new(token, ticket.seal(context, &member, &token.user_name)?, TICKET_SECONDS)
        })
    };
    steps().map_err(|error| context.refuse_with(error, Facts { user: &token.user_name, ..Facts::default() }))
}

/// A member has sent a browser here, to log in.
pub struct MemberLogin {
    member: Arc<Member>,
    code_challenge: Option<CodeChallenge>,
}

impl MemberLogin {
    pub fn new(context: &Context, name: &str, code_challenge: &str) -> Result<Self, Refusal> {
        let steps = || {
            let member = context.store().index()?.live::<Member>(name).filter(|member| member.has_joined());
            rules::code_challenge(code_challenge, "S256").map_err(Error::InvalidCodeChallenge)?;
            let code_challenge = CodeChallenge::new(code_challenge, "S256");
            Ok::<_, Error>(Self { member: member.ok_or(Error::UnknownTarget)?, code_challenge })
        };
        steps().map_err(|error| context.refuse(error))
    }

    /// The request does not choose this.
    pub fn redirect_uri(&self) -> String {
        format!("{}{CALLBACK_PATH}", self.member.issuer)
    }

    /// Stores the login as a token whose secret nobody keeps. The person sees it among their sessions, and it ends as
    /// any other does.
    pub async fn ticket(self, context: &Context, login: Authenticated) -> Result<Secret, Refusal> {
        let steps = async {
            if login.user_name() == KUBEADMIN_USER || login.hub_login().is_some() {
                return Err(Error::ExchangeRefused(ONLY_PEOPLE));
            }
            let client = context.store().index()?.live::<OAuthClient>(KUBECTL_CLIENT).ok_or(Error::UnknownClient)?;
            let grant = Grant {
                // It is used only at the member, which has an inactivity timeout of its own.
                inactivity_timeout: 0,
                purpose: &self.member.metadata.name,
                ..Grant::new(context, login, &client, vec![scope::INFO.to_owned()], new_token()?.into())
            };
            let issued = grant.issue(context).await?;
            let ticket = Ticket {
                member: self.member.credential_hash.clone(),
                token_name: object_name(issued.access_token.expose()).unwrap_or_default(),
                access_ends_at: None,
                code_challenge: self.code_challenge,
            };
            ticket.seal(context, &self.member, &issued.user_name)
        };
        context.audited(steps).await
    }
}

pub async fn redeem(caller: &CallingMember, redeem: Redeem) -> Result<Redeemed, Refusal> {
    let CallingMember { context, member } = caller;
    let steps = async {
        let ticket = sealed_part(&member.credential_hash, &redeem.ticket);
        let ticket = ticket.and_then(|sealed| context.open::<Ticket>(Purpose::Ticket, sealed));
        let ticket = ticket.filter(|ticket| ticket.member == member.credential_hash).ok_or(Error::InvalidTicket)?;
        match (&ticket.code_challenge, &redeem.code_verifier) {
            (None, None) => {}
            (Some(challenge), Some(verifier)) if challenge.is_met_by(verifier.expose()) => {}
            _ => return Err(Error::InvalidTicket),
        }
        // This looks the session up, if another replica has only just made it.
        let presented = PresentedToken::established(&ticket.token_name);
        validate(&context.core, &context.settings, &presented).await?.map_err(|_| Error::InvalidTicket)?;
        let session = sessions::describe(context, &context.settings, &*context.store().index()?, &ticket.token_name);
        Ok(Redeemed {
            handle: sessions::handle(&context.settings, member, &ticket.token_name),
            session: session.ok_or(Error::InvalidTicket)?,
            expires_in: within(MAX_ACCESS_TOKEN_SECONDS, ticket.access_ends_at, context.now()),
            subject_ends_at: ticket.access_ends_at,
        })
    };
    caller.audited(steps).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_tickets_are_accepted_only_unaltered_and_by_their_own_member() {
        let members = ["ours", "theirs"].map(crate::hub::hash);
        let tickets = members.each_ref().map(|it| format!("{PREFIX}sealed~{}", proof(it, "sealed").unwrap().expose()));
        portcullis_fuzz::fuzz_text(1500, &[&tickets[0], &tickets[1]], "~|portcullis-ticket~|A", |text| {
            for (member, ticket) in members.iter().zip(&tickets) {
                assert_eq!(sealed_part(member, &text.into()), (text == ticket).then_some("sealed"));
            }
            (text.starts_with(PREFIX), text.matches('~').count().min(4))
        });
    }
}
