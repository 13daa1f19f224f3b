//! The pages that can be customized, and the check that a template for one shows what people need in order to log in.

use crate::content::{Content, FORM_FIELDS, LoginForm};
use crate::fault::Fault;
use crate::locale::Language;
use crate::template::Template;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Page {
    Login,
    Chooser,
    Error,
}

impl Page {
    pub const ALL: [Self; 3] = [Self::Login, Self::Chooser, Self::Error];

    /// The page's field in `spec.templates` of `OAuth/cluster`.
    pub fn field(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::Chooser => "providerSelection",
            Self::Error => "error",
        }
    }

    /// The key under which a Secret holds the template.
    pub fn secret_key(self) -> &'static str {
        match self {
            Self::Login => "login.html",
            Self::Chooser => "providers.html",
            Self::Error => "errors.html",
        }
    }

    /// Renders `source` with sample values, and checks that the ones that people need appear in the page.
    pub fn check(self, source: &str) -> Result<(), Fault> {
        if source.trim().is_empty() || source.contains('\0') {
            return Err(Fault::without_line("it is empty, or not text in UTF-8"));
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
    let without_error = LoginForm {
        provider: "sample",
        action: "SampleAction",
        then: "SampleThen",
        csrf: "SampleCSRF",
        ..LoginForm::default()
    };
    let with_error = LoginForm { error: "SampleError", reason: "authentication_error", ..without_error };
    let input_names = Value::from_fields(FORM_FIELDS.map(|(key, _)| (key, sample_input_name(key).into())));
    for form in [without_error, with_error] {
        let page = template.render_value(&form.to_value(Language::default(), input_names.clone()))?;
        let missing = missing_from_login_page(&page, form);
        if !missing.is_empty() {
            return Err(Fault::without_line(format!("the page lacks {}", missing.join(", "))));
        }
    }
    Ok(())
}

fn sample_input_name(key: &str) -> String {
    format!("SampleName{key}")
}

/// Returns the actions that the template would need, such as `{{ .Action }}`.
fn missing_from_login_page(page: &str, form: LoginForm<'_>) -> Vec<String> {
    let mut missing = Vec::new();
    let samples =
        [("Action", form.action), ("Values.Then", form.then), ("Values.CSRF", form.csrf), ("Error", form.error)];
    for (field, sample) in samples {
        if !page.contains(sample) {
            missing.push(format!("{{{{ .{field} }}}}"));
        }
    }
    for (key, name) in FORM_FIELDS {
        // A page that hard-codes an input's name works on OpenShift, so it must work here too.
        let spellings = [sample_input_name(key), format!("name=\"{name}\""), format!("name='{name}'")];
        if !spellings.iter().any(|spelling| page.contains(spelling)) {
            missing.push(format!("{{{{ .Names.{key} }}}}"));
        }
    }
    missing
}

fn check_chooser(template: &Template) -> Result<(), Fault> {
    let providers = [("provider_1", "/SampleFirst".to_owned()), ("provider_2", "/SampleSecond".to_owned())];
    let page = template.render(&Content::Chooser(&providers), Language::default())?;
    if !page.contains("SampleSecond") {
        return Err(Fault::without_line(
            "the page must range over {{ .Providers }}, and link to each one's {{ .URL }}",
        ));
    }
    Ok(())
}
