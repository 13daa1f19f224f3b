//! The syntax tree of a template. The terms are those of Go's `text/template`, in which "dot" is the current value.

use crate::value::Value;
use std::collections::BTreeMap;

pub(crate) struct Tree {
    pub body: Vec<Node>,
    /// The templates from `define` and `block`, by name.
    pub defined: BTreeMap<String, Vec<Node>>,
}

pub(crate) enum Node {
    Text(String),
    /// Prints the pipeline's value, unless the pipeline sets a variable.
    Action(Pipeline),
    /// An `if` or a `with`, with one more branch for each `else if` or `else with`.
    Conditional {
        branches: Vec<Branch>,
        else_body: Vec<Node>,
    },
    /// `else_body` is rendered if there are no items.
    Range {
        items: Pipeline,
        body: Vec<Node>,
        else_body: Vec<Node>,
    },
    /// A `template` or a `block`, which renders one of [`Tree::defined`].
    Call {
        line: usize,
        name: String,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

pub(crate) struct Branch {
    pub condition: Pipeline,
    /// True for `with`, in whose body dot is the value of the condition.
    pub sets_dot: bool,
    pub body: Vec<Node>,
}

/// Commands that are joined by `|`, and the variables that receive their result.
pub(crate) struct Pipeline {
    pub line: usize,
    pub variables: Vec<String>,
    /// True for `:=`, and false for `=`.
    pub declares: bool,
    /// Each command gets the value of the previous one as its last argument.
    pub commands: Vec<Command>,
}

pub(crate) enum Command {
    Operand(Operand),
    Function(&'static str, Vec<Operand>),
}

/// A term and the fields that follow it, such as `$user.Name`.
pub(crate) struct Operand {
    pub term: Term,
    pub fields: Vec<String>,
}

pub(crate) enum Term {
    Dot,
    Literal(Value),
    Variable(String),
    Parenthesized(Pipeline),
}
