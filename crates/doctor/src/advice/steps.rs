//! Chooses the steps that suit the platform, and puts a remedy together from them.

use super::template;
use crate::platform::Platform;
use crate::rules::{Ambiguity, StepTemplate, catalogue};
use crate::values::Values;
use portcullis_health::remedy::{Effect, Step};

/// A longer list would hide the likely fix. The step that confirms the repair comes on top of these.
const MAX_STEPS: usize = 7;

/// Collects steps, with the likeliest fix first.
pub(crate) struct RemedyBuilder<'a> {
    platform: &'a Platform,
    steps: Vec<Step>,
}

impl<'a> RemedyBuilder<'a> {
    pub fn new(platform: &'a Platform) -> Self {
        Self { platform, steps: Vec::new() }
    }

    pub fn add(&mut self, templates: &[StepTemplate], values: &Values) {
        for step in self.expand(templates, &self.platform.complete(values)) {
            self.push(step);
        }
    }

    /// Adds the remedy that has this name in the rules' folder.
    pub fn add_named(&mut self, name: &str, values: &Values) {
        self.add(named(name), values);
    }

    pub fn add_distinguishing_command(&mut self, ambiguity: &Ambiguity, values: &Values) {
        let values = self.platform.complete(values);
        self.push(Step::run(template::command(&ambiguity.run, &values), template::comment(&ambiguity.why, &values)));
    }

    /// A remedy that says how to confirm the repair needs no more general steps.
    pub fn is_complete(&self) -> bool {
        self.steps.iter().any(|step| step.effect == Effect::Confirms)
    }

    /// Returns the steps. They end with the first one that confirms the repair.
    pub fn finish(self) -> Vec<Step> {
        let (confirmations, mut steps): (Vec<_>, Vec<_>) =
            self.steps.into_iter().partition(|step| step.effect == Effect::Confirms);
        steps.truncate(MAX_STEPS);
        steps.extend(confirmations.into_iter().next());
        steps
    }

    /// A step is given once, with the note and the values of the more exact rule.
    fn push(&mut self, step: Step) {
        let is_same = |known: &Step| match &step.command {
            Some(_) => known.note == step.note || (known.command == step.command && known.effect == step.effect),
            None => known.note.ends_with(&step.note),
        };
        if !self.steps.iter().any(is_same) {
            self.steps.push(step);
        }
    }

    fn expand(&self, templates: &[StepTemplate], values: &Values) -> Vec<Step> {
        let mut steps = Vec::new();
        for template in templates.iter().filter(|template| self.applies(template)) {
            let note = template::comment(template.r#do.as_ref().unwrap_or(&template.why), values);
            let command = |text: &str| template::command(text, values);
            match template {
                StepTemplate { run: Some(text), .. } => steps.push(Step::run(command(text), note)),
                StepTemplate { change: Some(text), .. } => steps.push(Step::change(command(text), note)),
                StepTemplate { confirm: Some(text), .. } => steps.push(Step::confirm(command(text), note)),
                StepTemplate { r#use: Some(name), .. } => {
                    let mut used = self.expand(named(name), values);
                    if let Some(first) = used.first_mut() {
                        first.note = format!("{note} {}", first.note).trim().to_owned();
                    }
                    steps.extend(used);
                }
                _ => steps.push(Step::by_hand(note)),
            }
        }
        steps
    }

    fn applies(&self, template: &StepTemplate) -> bool {
        let has_any = |features: &[_]| features.iter().any(|&feature| self.platform.suits(feature));
        let version = self.platform.minor_version().unwrap_or(u8::MAX);
        (template.only.is_empty() || has_any(&template.only))
            && !has_any(&template.except)
            && template.since.is_none_or(|since| version >= since)
    }
}

fn named(name: &str) -> &'static [StepTemplate] {
    catalogue().remedies.get(name).map_or(&[], Vec::as_slice)
}
