//! The part of `portcullis provider test` that happens in a browser.

use crate::request::Request;
use crate::response::found;
use crate::{cookies, pages};
use askama::Template;
use axum::response::Response;
use portcullis_api::provider_trial::{StepResult, Trial};
use portcullis_identity::login::TrialAnswer;
use portcullis_identity::{LoginProvider, Refusal, provider_trial};

#[derive(Template)]
#[template(path = "provider_trial.html")]
struct StepsPage {
    trial: Trial,
}

pub(crate) async fn begin(request: Request) -> Response {
    let steps = async {
        let csrf = cookies::csrf_token_or_new(&request)?;
        let url = provider_trial::begin_in_browser(&request.context, request.query.text("ticket"), &csrf).await?;
        Ok(cookies::set(&request, cookies::CSRF, &csrf, found(url.as_str())))
    };
    request.respond(steps.await)
}

pub(crate) async fn show_steps(
    request: &Request,
    provider: &LoginProvider,
    answer: TrialAnswer,
) -> Result<Response, Refusal> {
    let trial = provider_trial::finish_in_browser(&request.context, provider, answer).await?;
    Ok(pages::render(&StepsPage { trial }))
}
