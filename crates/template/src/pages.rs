//! What each page is given, under OpenShift's names, and what it must show.

use super::locale::{CODES, Language};
use super::value::Value;
use super::{Fault, Template};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Page {
    Login,
    Chooser,
    Error,
}

#[derive(Clone, Copy, Default)]
pub struct LoginForm<'a> {
    pub provider: &'a str,
    pub action: &'a str,
    pub then: &'a str,
    pub csrf: &'a str,
    /// Empty if there is none.
    pub error: &'a str,
    /// From the address, so anyone can choose it.
    pub reason: &'a str,
}

pub enum Content<'a> {
    Login(LoginForm<'a>),
    /// Names and links.
    Chooser(&'a [(&'a str, String)]),
    Error {
        description: &'a str,
        code: &'a str,
    },
}

/// The form's fields: how a template refers to each, and what the server calls it.
const FIELDS: [(&str, &str); 4] =
    [("Then", "then"), ("CSRF", "csrf"), ("Username", "username"), ("Password", "password")];

impl Content<'_> {
    pub(super) fn to_value(&self, language: Language) -> Value {
        let locale = ("Locale", language.to_value());
        match *self {
            Self::Login(form) => form.to_value(language, Value::of(FIELDS.map(|(field, name)| (field, name.into())))),
            Self::Chooser(choices) => {
                let choice =
                    |(name, url): &(&str, String)| Value::of([("Name", (*name).into()), ("URL", url.as_str().into())]);
                Value::of([("Providers", Value::List(choices.iter().map(choice).collect())), locale])
            }
            Self::Error { description, code } => {
                // Here `access_denied` is OAuth's code, and says nothing of a password.
                let error = if code == "access_denied" { description } else { language.explain(code, description) };
                Value::of([("Error", error.into()), ("ErrorCode", code.into()), locale])
            }
        }
    }
}

impl LoginForm<'_> {
    fn to_value(self, language: Language, names: Value) -> Value {
        // A link must not put words on the page.
        let is_known = self.reason.is_empty() || CODES.iter().any(|(code, _)| *code == self.reason);
        let values = [("Then", self.then), ("CSRF", self.csrf), ("Username", ""), ("Password", "")];
        Value::of([
            ("ProviderName", self.provider.into()),
            ("Action", self.action.into()),
            ("Error", language.explain(self.reason, self.error).into()),
            ("ErrorCode", if is_known { self.reason } else { "authentication_error" }.into()),
            ("Names", names),
            ("Values", Value::of(values.map(|(field, value)| (field, value.into())))),
            ("Locale", language.to_value()),
        ])
    }
}

impl Page {
    pub const ALL: [Self; 3] = [Self::Login, Self::Chooser, Self::Error];

    /// In `spec.templates`.
    pub fn field(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::Chooser => "providerSelection",
            Self::Error => "error",
        }
    }

    pub fn secret_key(self) -> &'static str {
        match self {
            Self::Login => "login.html",
            Self::Chooser => "providers.html",
            Self::Error => "errors.html",
        }
    }

    /// Renders `source` with sample values, and looks for those that people need in order to log in.
    pub fn check(self, source: &str) -> Result<(), Fault> {
        if source.trim().is_empty() || source.contains('\0') {
            return Err(Fault::overall("it is empty, or not text in UTF-8"));
        }
        let template = Template::parse(source)?;
        match self {
            Self::Login => check_login(&template),
            Self::Chooser => check_chooser(&template),
            Self::Error => {
                let sample = Content::Error { description: "SampleError", code: "authentication_error" };
                template.render(&sample, Language::default()).map(drop)
            }
        }
    }
}

fn check_login(template: &Template) -> Result<(), Fault> {
    let fresh = LoginForm {
        provider: "sample",
        action: "SampleAction",
        then: "SampleThen",
        csrf: "SampleCSRF",
        ..LoginForm::default()
    };
    let names = Value::of(FIELDS.map(|(field, _)| (field, format!("SampleName{field}").as_str().into())));
    for form in [fresh, LoginForm { error: "SampleError", reason: "authentication_error", ..fresh }] {
        let page = super::run::render(template, &form.to_value(Language::default(), names.clone()))?;
        let values =
            [("Action", form.action), ("Values.Then", form.then), ("Values.CSRF", form.csrf), ("Error", form.error)];
        let mut missing: Vec<String> = values
            .iter()
            .filter(|(_, sample)| !page.contains(sample))
            .map(|(field, _)| format!("{{{{ .{field} }}}}"))
            .collect();
        for (field, name) in FIELDS {
            // Pages that spell the names out work on OpenShift.
            let spellings = [format!("SampleName{field}"), format!("name=\"{name}\""), format!("name='{name}'")];
            if !spellings.iter().any(|spelling| page.contains(spelling)) {
                missing.push(format!("{{{{ .Names.{field} }}}}"));
            }
        }
        if !missing.is_empty() {
            return Err(Fault::overall(format!("the page lacks {}", missing.join(", "))));
        }
    }
    Ok(())
}

fn check_chooser(template: &Template) -> Result<(), Fault> {
    let choices = [("provider_1", "/SampleFirst".to_owned()), ("provider_2", "/SampleSecond".to_owned())];
    let page = template.render(&Content::Chooser(&choices), Language::default())?;
    let fault = || Fault::overall("the page must range over {{ .Providers }}, and link to each one's {{ .URL }}");
    page.contains("SampleSecond").then_some(()).ok_or_else(fault)
}
