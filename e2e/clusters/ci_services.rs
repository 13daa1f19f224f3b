//! Stand-ins for the ID tokens of GitHub Actions and GitLab CI.
//!
//! The claims follow GitHub's "OpenID Connect reference" and GitLab's "OpenID Connect (OIDC) Authentication Using ID
//! Tokens". The runner's request follows `oidc-utils.ts` in actions/toolkit.

use crate::harness::now;
use crate::providers::issuer::new_signer;
use crate::providers::stand_in::{Reply, Request, Service};
use portcullis_pki::signing::Signer;
use serde_json::{Value, json};

/// What GitHub's runner puts in `ACTIONS_ID_TOKEN_REQUEST_TOKEN`.
pub const REQUEST_TOKEN: &str = "the-runners-own-token";

pub struct CiService {
    pub signer: Signer,
    /// The branch of the job that asks next.
    pub branch: &'static str,
}

impl CiService {
    pub fn new() -> Self {
        Self { signer: new_signer(), branch: "main" }
    }

    fn sign(&self, issuer: &str, audience: &str, mut claims: Value) -> String {
        let now = now().as_second();
        let standard =
            json!({"iss": issuer, "aud": audience, "jti": "1", "iat": now, "nbf": now - 5, "exp": now + 300});
        json_patch::merge(&mut claims, &standard);
        self.signer.sign(&claims).unwrap()
    }

    fn github_token(&self, issuer: &str, audience: &str) -> String {
        let git_ref = format!("refs/heads/{}", self.branch);
        let claims = json!({
            "sub": format!("repo:acme@41/shop@507:ref:{git_ref}"),
            "repository": "acme/shop", "repository_id": "507", "repository_owner": "acme", "repository_owner_id": "41",
            "ref": git_ref, "ref_type": "branch", "event_name": "push", "head_ref": "", "base_ref": "",
            "job_workflow_ref": format!("acme/shop/.github/workflows/deploy.yaml@{git_ref}"),
        });
        self.sign(issuer, audience, claims)
    }

    /// GitLab's runner puts this in a variable, so there is no endpoint to ask.
    pub fn gitlab_token(&self, issuer: &str, audience: &str) -> String {
        let branch = self.branch;
        let claims = json!({
            "sub": format!("project_path:acme/shop:ref_type:branch:ref:{branch}"),
            "namespace_id": "41", "namespace_path": "acme", "project_id": "507", "project_path": "acme/shop",
            "ref": branch, "ref_type": "branch", "ref_path": format!("refs/heads/{branch}"),
            "ref_protected": (branch == "main").to_string(), "pipeline_source": "push", "runner_id": 3,
        });
        self.sign(issuer, audience, claims)
    }
}

impl Service for CiService {
    fn answer(&mut self, request: &Request) -> Reply {
        let issuer = &request.origin;
        match request.path.as_str() {
            "/.well-known/openid-configuration" => {
                Reply::new(200, json!({"issuer": issuer, "jwks_uri": format!("{issuer}/.well-known/jwks")}))
            }
            "/.well-known/jwks" => Reply::new(200, json!({"keys": [self.signer.public_key()]})),
            "/idtoken" if request.header("authorization") == format!("Bearer {REQUEST_TOKEN}") => {
                let audience = Some(request.get("audience")).filter(|audience| !audience.is_empty());
                Reply::new(
                    200,
                    json!({"value": self.github_token(issuer, audience.unwrap_or("https://github.com/acme"))}),
                )
            }
            "/idtoken" => Reply::error(401, "unauthorized"),
            _ => Reply::error(404, "not_found"),
        }
    }
}
