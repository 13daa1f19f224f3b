//! Where a piece of evidence comes from.

use crate::redaction::without_controls;
use crate::reporter::Reporter;
use crate::time::{InputTime, TimeForm};
use std::sync::Arc;

/// Where a message was found, who wrote it, and when.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// The name of a file, or a description of the request that was made to a live cluster.
    pub file: Arc<str>,
    /// This is 0 for input that has no lines.
    pub line: usize,
    /// The number of the excerpt within a paste. A blank line or a shell prompt starts a new excerpt.
    pub excerpt: usize,
    pub reporter: Reporter,
    /// When the message was written. `None` means that it describes the moment when the input was captured.
    pub time: Option<InputTime>,
    /// When the state that the message describes began.
    pub since: Option<InputTime>,
    /// A status holds until another replaces it. A line in a log does not: a fault that lasts is logged again.
    pub is_status: bool,
}

impl Source {
    pub fn new(file: impl Into<Arc<str>>, reporter: Reporter) -> Self {
        Self { file: file.into(), line: 0, excerpt: 0, reporter, time: None, since: None, is_status: false }
    }

    pub fn at_line(&self, line: usize) -> Self {
        Self { line, ..self.clone() }
    }

    pub fn reported_by(&self, reporter: Reporter) -> Self {
        Self { reporter, ..self.clone() }
    }

    /// The same place and time, for a message that is part of this reporter's status.
    pub fn status_of(&self, reporter: Reporter) -> Self {
        Self { reporter, is_status: true, ..self.clone() }
    }

    pub fn time_form(&self) -> Option<TimeForm> {
        self.time.map(InputTime::form)
    }

    /// Returns `FILE:LINE`, as the report shows it.
    pub fn location(&self) -> String {
        let file = without_controls(&self.file);
        if self.line == 0 { file } else { format!("{file}:{}", self.line) }
    }
}
