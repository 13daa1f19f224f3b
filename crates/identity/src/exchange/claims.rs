//! Compares the claims of a job's ID token with a rule. The token's signature has been checked.

use crate::text::one_line;
use portcullis_api::workload_identity::{ClaimValue, WorkloadIdentity, scalar_text};
use serde_json::Value;

/// An issuer's clock may be this far ahead of ours.
const CLOCK_SKEW_SECONDS: f64 = 120.0;
const MAX_SHOWN_CHARACTERS: usize = 200;
/// GitHub runs such a workflow with the claims of the base branch, although a stranger's pull request has started it.
const EVENT_FOR_STRANGERS: &str = "pull_request_target";

/// The error is the rest of a sentence that starts with "the ID token".
pub(super) fn check_times(claims: &Value, now: i64) -> Result<(), &'static str> {
    let now = now as f64;
    if claims.get("exp").and_then(Value::as_f64).is_none_or(|expires_at| now >= expires_at) {
        return Err("has expired, or has no expiry");
    }
    if claims.get("nbf").is_some_and(|time| time.as_f64().is_none_or(|time| time - now > CLOCK_SKEW_SECONDS)) {
        return Err("is not valid yet");
    }
    Ok(())
}

/// One sentence for each claim that does not match. `own_issuer` is the audience of a rule that names none.
pub(super) fn mismatches(rule: &WorkloadIdentity, claims: &Value, own_issuer: &str) -> Vec<String> {
    let audience = if rule.audience.is_empty() { own_issuer } else { &rule.audience };
    let mut expected = vec![("aud", Some(audience.to_owned()))];
    expected.extend(rule.r#match.iter().map(|(name, ClaimValue(value))| (name.as_str(), scalar_text(value))));
    let mut found = Vec::new();
    for (name, wanted) in expected {
        let actual = claim(claims, name);
        if !actual.zip(wanted.as_deref()).is_some_and(|(actual, wanted)| has_value(actual, wanted)) {
            found.push(format!("claim {name} is {}, not {:?}", show(actual), wanted.unwrap_or_default()));
        }
    }
    if !rule.r#match.contains_key("event_name") && claims.get("event_name").is_some_and(|it| it == EVENT_FOR_STRANGERS)
    {
        found.push(format!("claim event_name is {EVENT_FOR_STRANGERS:?}, which a rule admits only by naming it"));
    }
    found
}

/// A claim's own name may have slashes, as a URL does, so the whole name is tried before it is read as a path.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| name.split('/').try_fold(claims, |within, step| within.get(step)))
}

/// A list has the value if one of its items does.
fn has_value(actual: &Value, wanted: &str) -> bool {
    let items = actual.as_array().map_or(std::slice::from_ref(actual), Vec::as_slice);
    items.iter().any(|item| scalar_text(item).is_some_and(|text| text == wanted))
}

pub(super) fn show(claim: Option<&Value>) -> String {
    let Some(claim) = claim else { return "absent".to_owned() };
    one_line(&claim.to_string()).chars().take(MAX_SHOWN_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn fuzzed_claims_match_only_with_every_exact_value() {
        let rule: WorkloadIdentity = serde_json::from_value(json!({"match": {"id": 74, "job/ref": "main"}})).unwrap();
        let seeds = [
            r#"{"aud":"us","id":74,"job":{"ref":"main"},"exp":2000}"#,
            r#"{"aud":["x","us"],"id":"74","job/ref":["main"],"exp":1001,"nbf":1100}"#,
        ];
        let words = r#""event_name":"pull_request_target",|null|*|.0|\u001b|\u0085"#;
        portcullis_fuzz::fuzz_text(5000, &seeds, words, |text| {
            let claims: Value = serde_json::from_str(text).ok()?;
            let has = |claim: &Value, wanted: Value| {
                *claim == wanted || claim.as_array().is_some_and(|items| items.contains(&wanted))
            };
            let should_match = has(&claims["aud"], json!("us"))
                && (has(&claims["id"], json!(74)) || has(&claims["id"], json!("74")))
                && has(claims.get("job/ref").unwrap_or(&claims["job"]["ref"]), json!("main"))
                && claims["event_name"] != EVENT_FOR_STRANGERS;
            let found = mismatches(&rule, &claims, "us");
            assert_eq!(found.is_empty(), should_match);
            assert!(!found.concat().contains(char::is_control));
            let times = check_times(&claims, 1000);
            assert!(times.is_err() || claims["exp"].as_f64().unwrap() > 1000.0);
            Some((found.len(), times))
        });
    }
}
