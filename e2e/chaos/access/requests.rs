//! The requests that people and admins make, each to one replica, and what their answers mean.

use super::history::Fact;
use crate::chaos::clients::CLIENT;
use crate::chaos::rig::{COPIES, Clusters};
use crate::harness::*;
use portcullis_api::token_exchange::GRANT_TYPE;
use portcullis_api::well_known::KUBECTL_CLIENT;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::json;
use std::cell::Cell;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Place {
    Hub,
    Member(usize),
}

/// Something that can be presented more than once.
#[derive(Clone)]
pub enum Attempt {
    Invitation {
        from: Client,
        cookie: String,
        form: Vec<(&'static str, String)>,
    },
    Login {
        from: Client,
        user: String,
        password: String,
    },
    /// With a `group`, the token counts as accepted only if it has that.
    Token {
        token: String,
        place: Place,
        group: Option<&'static str>,
    },
}

impl Attempt {
    pub fn fact_in(&self, answer: &Answer) -> Fact {
        let (is_accepted, at_member) = match (self, answer.status) {
            (_, 429 | 503) => return Fact::Unanswered,
            (Self::Invitation { .. }, 200) | (Self::Login { .. }, 302) => (true, false),
            (Self::Invitation { .. }, 400 | 403) | (Self::Login { .. }, 401) => (false, false),
            (Self::Token { place, group, .. }, 201) => {
                let status = answer.expect(201)["status"].take();
                let has = |group| status["user"]["groups"].as_array().unwrap().contains(&json!(group));
                (status["authenticated"] == true && group.is_none_or(has), matches!(place, Place::Member(_)))
            }
            _ => panic!("this is neither a verdict nor a request to try again: {answer:#?}"),
        };
        if is_accepted { Fact::Accepted { at_member } } else { Fact::Refused }
    }
}

/// One replica, as its callers reach it.
struct Replica {
    issuer: String,
    api: String,
    person: Client,
    webhook: Client,
}

impl Replica {
    fn of(cluster: &Cluster, number: usize) -> Self {
        Self {
            issuer: cluster.listener(number, "issuer"),
            api: cluster.listener(number, "api"),
            person: cluster.anonymous(),
            webhook: cluster.client_in("webhookKubeconfig").0,
        }
    }
}

pub struct Requests<'a> {
    pub clusters: &'a Clusters,
    hub: [Replica; COPIES],
    members: [Replica; 2],
    admin: Client,
    /// It is short while a replica may be paused or cut off.
    pub deadline: Cell<Duration>,
}

impl<'a> Requests<'a> {
    pub fn new(clusters: &'a Clusters) -> Self {
        Self {
            clusters,
            hub: std::array::from_fn(|number| Replica::of(&clusters.hub, number)),
            members: clusters.members.each_ref().map(|member| Replica::of(member, 0)),
            admin: clusters.hub.client_in("adminKubeconfig").0,
            deadline: Cell::new(Duration::from_secs(PATIENCE)),
        }
    }

    fn at(&self, place: Place, replica: usize) -> &Replica {
        match place {
            Place::Hub => &self.hub[replica],
            Place::Member(number) => &self.members[number],
        }
    }

    pub fn admin(&self, replica: usize, method: Method, path: &str) -> RequestBuilder {
        self.admin.request(method, format!("{}{USER_API}/{path}", self.hub[replica].api)).timeout(self.deadline.get())
    }

    pub fn issuer(&self, place: Place, replica: usize, method: Method, path: &str) -> RequestBuilder {
        let Replica { issuer, person, .. } = self.at(place, replica);
        person.request(method, format!("{issuer}{path}")).timeout(self.deadline.get())
    }

    pub fn exchange(
        &self,
        place: Place,
        replica: usize,
        [kind, token]: [&str; 2],
        more: &[(&str, &str)],
    ) -> RequestBuilder {
        let form = [
            ("grant_type", GRANT_TYPE),
            ("client_id", KUBECTL_CLIENT),
            ("subject_token_type", kind),
            ("subject_token", token),
        ];
        self.issuer(place, replica, Method::POST, "/oauth/token").form(&[&form, more].concat())
    }

    pub fn log_out(&self, replica: usize, client: &str, token: &str) -> RequestBuilder {
        self.issuer(Place::Hub, replica, Method::POST, "/oauth/revoke").form(&[("client_id", client), ("token", token)])
    }

    pub fn attempt(&self, attempt: &Attempt, replica: usize) -> RequestBuilder {
        let issuer = &self.hub[replica].issuer;
        let request = match attempt {
            Attempt::Invitation { from, cookie, form } => {
                from.post(format!("{issuer}/invitation")).header("cookie", cookie).form(form)
            }
            Attempt::Login { from, user, password } => {
                let request = from.get(format!("{issuer}/oauth/authorize?client_id={CLIENT}&response_type=token"));
                request.basic_auth(user, Some(password)).header("x-csrf-token", "1")
            }
            Attempt::Token { token, place, .. } => {
                let Replica { api, webhook, .. } = self.at(*place, replica);
                webhook.post(format!("{api}{OAUTH_API}/tokenreviews")).json(&json!({"spec": {"token": token}}))
            }
        };
        request.timeout(self.deadline.get())
    }
}
