//! Label and field selectors.

use super::catalog::ApiResource;
use portcullis_api::{Object, names};
use portcullis_replica::Params;
use portcullis_replica::Status;
use std::cmp::Ordering;

const NAME: &str = "metadata.name";
const MAX_TERMS: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Selector {
    labels: Vec<Term>,
    fields: Vec<Term>,
}

#[derive(Debug)]
struct Term {
    key: String,
    test: Test,
}

#[derive(Debug)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists(bool),
    Compares(Ordering, i64),
}

impl Selector {
    pub fn parse(query: &Params, resource: &ApiResource) -> Result<Self, Status> {
        let labels = split_labels(query.text("labelSelector")).into_iter().map(|text| {
            label_term(text.trim()).ok_or_else(|| Status::bad_request(format!("labelSelector: cannot read {text:?}")))
        });
        let fields = split_fields(query.text("fieldSelector")).into_iter().map(|text| {
            let term =
                field_term(text).ok_or_else(|| Status::bad_request(format!("fieldSelector: cannot read {text:?}")))?;
            if [NAME, "metadata.namespace"].iter().chain(resource.fields).any(|known| *known == term.key) {
                return Ok(term);
            }
            let known = [&[NAME], resource.fields].concat().join(", ");
            Err(Status::bad_request(format!("fieldSelector: {:?} is not selectable; use {known}", term.key)))
        });
        let selector = Self { labels: labels.collect::<Result<_, _>>()?, fields: fields.collect::<Result<_, _>>()? };
        if selector.labels.len() + selector.fields.len() > MAX_TERMS {
            return Err(Status::bad_request(format!("selectors may have at most {MAX_TERMS} terms")));
        }
        Ok(selector)
    }

    pub fn require_name(&mut self, name: &str) {
        self.fields.push(Term { key: NAME.to_owned(), test: Test::In(vec![name.to_owned()]) });
    }

    /// The one name that can match, if the selector fixes it.
    pub fn only_name(&self) -> Option<&str> {
        self.fields.iter().find_map(|term| match &term.test {
            Test::In(values) if term.key == NAME => values.first().map(String::as_str),
            _ => None,
        })
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.fields.iter().all(|term| term.test.passes(Some(field(object, &term.key))))
            && self.labels.iter().all(|term| term.test.passes(object.meta().labels.get(&term.key).map(String::as_str)))
    }
}

impl Test {
    fn passes(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
        match self {
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists(wanted) => value.is_some() == *wanted,
            Self::Compares(order, bound) => {
                value.and_then(|text| text.parse::<i64>().ok()).is_some_and(|n| n.cmp(bound) == *order)
            }
        }
    }
}

pub(super) fn field<'a>(object: &'a Object, path: &str) -> &'a str {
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

/// At commas outside parentheses.
fn split_labels(text: &str) -> Vec<&str> {
    let mut inside = false;
    let is_boundary = |character| {
        inside = (inside || character == '(') && character != ')';
        character == ',' && !inside
    };
    if text.trim().is_empty() { Vec::new() } else { text.split(is_boundary).collect() }
}

fn label_term(text: &str) -> Option<Term> {
    let term = |key: &str, test| names::qualified(key).is_ok().then(|| Term { key: key.to_owned(), test });
    let values = |list: &str| -> Option<Vec<String>> {
        list.split(',').map(|value| names::label_value(value.trim()).ok().map(|()| value.trim().to_owned())).collect()
    };
    let set = |rest: &str| values(rest.trim().strip_prefix('(')?.strip_suffix(')')?);
    if let Some(key) = text.strip_prefix('!') {
        return term(key.trim(), Test::Exists(false));
    }
    let (key, rest) = text.split_at(text.find([' ', '=', '!', '<', '>']).unwrap_or(text.len()));
    let rest = rest.trim();
    let operator =
        ["==", "=", "!=", "<", ">", "in", "notin", ""].into_iter().find(|operator| rest.starts_with(operator))?;
    let operand = rest.strip_prefix(operator)?;
    let test = match operator {
        "==" | "=" => Test::In(values(operand)?),
        "!=" => Test::NotIn(values(operand)?),
        "<" => Test::Compares(Ordering::Less, operand.trim().parse().ok()?),
        ">" => Test::Compares(Ordering::Greater, operand.trim().parse().ok()?),
        "in" => Test::In(set(operand)?),
        "notin" => Test::NotIn(set(operand)?),
        _ => operand.is_empty().then_some(Test::Exists(true))?,
    };
    term(key, test)
}

/// At commas that no backslash escapes.
fn split_fields(text: &str) -> Vec<&str> {
    let mut escaped = false;
    let is_boundary = |character| {
        let was_escaped = std::mem::replace(&mut escaped, false);
        escaped = character == '\\' && !was_escaped;
        character == ',' && !was_escaped
    };
    text.split(is_boundary).filter(|term| !term.is_empty()).collect()
}

fn field_term(text: &str) -> Option<Term> {
    let (key, rest) = text.split_at(text.find(['=', '!'])?);
    let operator = ["!=", "==", "="].into_iter().find(|operator| rest.starts_with(operator))?;
    let (mut characters, mut value) = (rest.strip_prefix(operator)?.chars(), String::new());
    while let Some(character) = characters.next() {
        value.push(match character {
            '\\' => characters.next().filter(|next| matches!(next, '\\' | ',' | '='))?,
            '=' => return None,
            plain => plain,
        });
    }
    Some(Term {
        key: key.trim().to_owned(),
        test: if operator == "!=" { Test::NotIn(vec![value]) } else { Test::In(vec![value]) },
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
