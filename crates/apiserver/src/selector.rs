//! Label and field selectors.

use crate::catalog::ApiResource;
use portcullis_api::{Object, names};
use portcullis_replica::{Params, Status};
use std::cmp::Ordering;

const NAME: &str = "metadata.name";
const MAX_TERMS: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Selector {
    labels: Vec<Requirement>,
    fields: Vec<Requirement>,
}

#[derive(Debug)]
struct Requirement {
    key: String,
    condition: Condition,
}

#[derive(Debug)]
enum Condition {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists(bool),
    Compares(Ordering, i64),
}

impl Selector {
    pub fn parse(query: &Params, resource: &ApiResource) -> Result<Self, Status> {
        let mut selector = Self::default();
        for text in split_labels(query.text("labelSelector")) {
            let unreadable = || Status::bad_request(format!("labelSelector: cannot read {text:?}"));
            selector.labels.push(parse_label_requirement(text.trim()).ok_or_else(unreadable)?);
        }
        let selectable = [&[NAME], resource.selectable_fields].concat();
        for text in split_fields(query.text("fieldSelector")) {
            let unreadable = || Status::bad_request(format!("fieldSelector: cannot read {text:?}"));
            let requirement = parse_field_requirement(text).ok_or_else(unreadable)?;
            let key = requirement.key.as_str();
            // Kubernetes accepts the namespace also for objects that have none.
            if !selectable.contains(&key) && key != "metadata.namespace" {
                let known = selectable.join(", ");
                return Err(Status::bad_request(format!("fieldSelector: {key:?} is not selectable; use {known}")));
            }
            selector.fields.push(requirement);
        }
        if selector.labels.len() + selector.fields.len() > MAX_TERMS {
            return Err(Status::bad_request(format!("selectors may have at most {MAX_TERMS} terms")));
        }
        Ok(selector)
    }

    pub fn require_name(&mut self, name: &str) {
        self.fields.push(Requirement { key: NAME.to_owned(), condition: Condition::In(vec![name.to_owned()]) });
    }

    /// The one name that can match, if the selector fixes it.
    pub fn only_name(&self) -> Option<&str> {
        self.fields.iter().find_map(|requirement| match &requirement.condition {
            Condition::In(values) if requirement.key == NAME => values.first().map(String::as_str),
            _ => None,
        })
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.fields.iter().all(|requirement| requirement.condition.holds_for(Some(field(object, &requirement.key))))
            && self.labels.iter().all(|requirement| {
                requirement.condition.holds_for(object.meta().labels.get(&requirement.key).map(String::as_str))
            })
    }
}

impl Condition {
    fn holds_for(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
        match self {
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists(must_exist) => value.is_some() == *must_exist,
            Self::Compares(order, bound) => {
                value.and_then(|text| text.parse::<i64>().ok()).is_some_and(|number| number.cmp(bound) == *order)
            }
        }
    }
}

/// The value of a selectable field. It is empty if the object has no such field.
pub(crate) fn field<'a>(object: &'a Object, path: &str) -> &'a str {
    match (object, path) {
        (_, NAME) => object.name(),
        (Object::Identity(identity), "providerName") => &identity.provider_name,
        (Object::Identity(identity), "providerUserName") => &identity.provider_user_name,
        (Object::Identity(identity), "user.name") => &identity.user.name,
        (Object::Identity(identity), "user.uid") => &identity.user.uid,
        (Object::OAuthAccessToken(token), "authorizeToken") => &token.authorize_token,
        (_, "clientName") => object.parties().map_or("", |parties| parties.client),
        (_, "userName") => object.parties().map_or("", |parties| parties.user),
        (_, "userUID") => object.parties().map_or("", |parties| parties.user_uid),
        _ => "",
    }
}

/// Splits a label selector at the commas outside parentheses.
fn split_labels(text: &str) -> Vec<&str> {
    let mut in_parentheses = false;
    let is_boundary = |character| {
        in_parentheses = (in_parentheses || character == '(') && character != ')';
        character == ',' && !in_parentheses
    };
    if text.trim().is_empty() { Vec::new() } else { text.split(is_boundary).collect() }
}

fn parse_label_requirement(text: &str) -> Option<Requirement> {
    let requirement =
        |key: &str, condition| names::qualified(key).is_ok().then(|| Requirement { key: key.to_owned(), condition });
    let values = |list: &str| -> Option<Vec<String>> {
        let values: Vec<String> = list.split(',').map(|value| value.trim().to_owned()).collect();
        values.iter().all(|value| names::label_value(value).is_ok()).then_some(values)
    };
    let parenthesized_values = |rest: &str| values(rest.trim().strip_prefix('(')?.strip_suffix(')')?);
    if let Some(key) = text.strip_prefix('!') {
        return requirement(key.trim(), Condition::Exists(false));
    }
    let (key, rest) = text.split_at(text.find([' ', '=', '!', '<', '>']).unwrap_or(text.len()));
    let rest = rest.trim();
    let operator =
        ["==", "=", "!=", "<", ">", "in", "notin", ""].into_iter().find(|operator| rest.starts_with(operator))?;
    let operand = rest.strip_prefix(operator)?;
    let condition = match operator {
        "==" | "=" => Condition::In(values(operand)?),
        "!=" => Condition::NotIn(values(operand)?),
        "<" => Condition::Compares(Ordering::Less, operand.trim().parse().ok()?),
        ">" => Condition::Compares(Ordering::Greater, operand.trim().parse().ok()?),
        "in" => Condition::In(parenthesized_values(operand)?),
        "notin" => Condition::NotIn(parenthesized_values(operand)?),
        _ if operand.is_empty() => Condition::Exists(true),
        _ => return None,
    };
    requirement(key, condition)
}

/// Splits a field selector at the commas that no backslash escapes.
fn split_fields(text: &str) -> Vec<&str> {
    let mut escaped = false;
    let is_boundary = |character| {
        let was_escaped = std::mem::replace(&mut escaped, false);
        escaped = character == '\\' && !was_escaped;
        character == ',' && !was_escaped
    };
    text.split(is_boundary).filter(|requirement| !requirement.is_empty()).collect()
}

fn parse_field_requirement(text: &str) -> Option<Requirement> {
    let (key, rest) = text.split_at(text.find(['=', '!'])?);
    let operator = ["!=", "==", "="].into_iter().find(|operator| rest.starts_with(operator))?;
    let mut characters = rest.strip_prefix(operator)?.chars();
    let mut value = String::new();
    while let Some(character) = characters.next() {
        value.push(match character {
            '\\' => characters.next().filter(|next| matches!(next, '\\' | ',' | '='))?,
            '=' => return None,
            plain => plain,
        });
    }
    Some(Requirement {
        key: key.trim().to_owned(),
        condition: if operator == "!=" { Condition::NotIn(vec![value]) } else { Condition::In(vec![value]) },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::USERS;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    fn matches(parameter: &str, text: &str) -> Option<bool> {
        let user =
            json!({"metadata": {"name": "Doe, J=", "labels": {"team": "web", "example.com/rank": "3", "in": ""}}});
        let selector = Selector::parse(&Params::default().with(parameter, text), &USERS).ok()?;
        Some(selector.matches(&Object::decode(portcullis_api::Kind::User, user).unwrap()))
    }

    #[test]
    fn label_selectors_follow_kubernetes() {
        for text in [
            "",
            "team",
            "team=web",
            "team == web, !gone",
            "gone!=x",
            "team in (db, web),gone notin (a)",
            "example.com/rank>2",
            "in=",
        ] {
            assert_eq!(matches("labelSelector", text), Some(true), "{text}");
        }
        for text in ["!team", "team!=web", "team notin(web)", "gone in (a,b)", "example.com/rank<3", "team>1", "gone="]
        {
            assert_eq!(matches("labelSelector", text), Some(false), "{text}");
        }
        for text in ["=web", "team=a b", "team in web", "team in (a", "team,", "team>x", "a b", "!"] {
            assert_eq!(matches("labelSelector", text), None, "{text}");
        }
    }

    #[test]
    fn field_selectors_take_escapes_and_refuse_unknown_fields() {
        assert_eq!(matches("fieldSelector", r"metadata.name=Doe\, J\=,metadata.name!=x"), Some(true));
        assert_eq!(matches("fieldSelector", "metadata.name==x"), Some(false));
        for text in ["fullName=x", "metadata.name", r"metadata.name=a\b", "metadata.name=a=b"] {
            assert_eq!(matches("fieldSelector", text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn a_further_term_never_widens_a_selector(text in r"(team|web|metadata.name| in | notin |[=!<>(),\\ é3]){0,8}") {
            prop_assert_ne!(matches("labelSelector", &format!("gone,{text}")), Some(true));
            prop_assert_ne!(matches("fieldSelector", &format!("metadata.name=x,{text}")), Some(true));
        }
    }

    #[test]
    fn fuzzed_selectors_match_when_all_their_terms_do() {
        let seeds = [
            "team in (db, web),gone notin (a),!x",
            "example.com/rank>2,team==web,in",
            r"metadata.name=Doe\, J\=,metadata.name!=x",
        ];
        portcullis_fuzz::fuzz_text(3000, &seeds, "team|web|metadata.name| in | notin |!=|!|<|>", |text| {
            [("labelSelector", "team=web", "gone"), ("fieldSelector", "metadata.name!=x", "metadata.name=x")].map(
                |(parameter, holds, fails)| {
                    let alone = matches(parameter, text);
                    if alone.is_some() && !text.trim().is_empty() && text.matches(',').count() < MAX_TERMS - 1 {
                        assert_eq!(matches(parameter, &format!("{holds},{text}")), alone);
                        assert_eq!(matches(parameter, &format!("{text},{fails}")), Some(false));
                    }
                    (alone, alone.map(|_| text.matches([',', '(', '!']).count().min(8)))
                },
            )
        });
    }
}
