//! Builds a template's tree. Unknown functions and variables are found here, in every branch.

use super::lex::{Piece, Token};
use super::value::Value;
use super::{Fault, Template, functions, quoted};
use std::collections::BTreeMap;

const MAX_NESTING: usize = 32;
const MAX_VARIABLES: usize = 200;

pub(super) enum Node {
    Text(String),
    /// Prints its value, unless it sets a variable.
    Action(Pipeline),
    /// `if` or `with`, its `else if`s, and its `else`.
    Choice(Vec<Branch>, Vec<Node>),
    Range(Pipeline, Vec<Node>, Vec<Node>),
    Call {
        line: usize,
        name: String,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

pub(super) struct Branch {
    pub condition: Pipeline,
    pub sets_dot: bool,
    pub body: Vec<Node>,
}

pub(super) struct Pipeline {
    pub line: usize,
    pub variables: Vec<String>,
    pub declares: bool,
    /// Each is given the value of the one before as its last argument.
    pub commands: Vec<Command>,
}

pub(super) enum Command {
    Operand(Operand),
    Function(&'static str, Vec<Operand>),
}

pub(super) struct Operand {
    pub term: Term,
    pub fields: Vec<String>,
}

pub(super) enum Term {
    Dot,
    Literal(Value),
    Variable(String),
    Nested(Pipeline),
}

/// What ends a list of nodes.
enum Stop<'a> {
    Input,
    End,
    Else(Vec<Token<'a>>),
}

struct Parser<'a> {
    pieces: std::vec::IntoIter<Piece<'a>>,
    line: usize,
    variables: Vec<&'a str>,
    is_in_range: bool,
    defined: BTreeMap<String, Vec<Node>>,
    called: Vec<(usize, String)>,
}

pub(super) fn template(pieces: Vec<Piece<'_>>) -> Result<Template, Fault> {
    let (pieces, defined) = (pieces.into_iter(), BTreeMap::new());
    let mut parser = Parser { pieces, line: 1, variables: vec!["$"], is_in_range: false, defined, called: Vec::new() };
    let (body, Stop::Input) = parser.list(0)? else { return Err(parser.fault("this end or else belongs to nothing")) };
    match parser.called.iter().find(|(_, name)| !parser.defined.contains_key(name)) {
        Some((line, name)) => Err(Fault::at(*line, format!("template {} is not defined", quoted(name)))),
        None => Ok(Template { body, defined: parser.defined }),
    }
}

impl<'a> Parser<'a> {
    fn fault(&self, what: impl Into<String>) -> Fault {
        Fault::at(self.line, what)
    }

    fn deeper(&self, depth: usize) -> Result<usize, Fault> {
        if depth < MAX_NESTING {
            Ok(depth + 1)
        } else {
            Err(self.fault(format!("nesting is deeper than {MAX_NESTING}")))
        }
    }

    fn list(&mut self, depth: usize) -> Result<(Vec<Node>, Stop<'a>), Fault> {
        let (mut nodes, scope, depth) = (Vec::new(), self.variables.len(), self.deeper(depth)?);
        let stop = loop {
            let tokens = match self.pieces.next() {
                None => break Stop::Input,
                Some(Piece::Text(text)) => {
                    nodes.extend((!text.is_empty()).then(|| Node::Text(text.to_owned())));
                    continue;
                }
                Some(Piece::Action { line, tokens }) => {
                    self.line = line;
                    tokens
                }
            };
            match tokens.as_slice() {
                [Token::Word("end")] => break Stop::End,
                [Token::Word("else"), rest @ ..] => break Stop::Else(rest.to_vec()),
                tokens => nodes.extend(self.action(tokens, depth)?),
            }
        };
        self.variables.truncate(scope);
        Ok((nodes, stop))
    }

    fn action(&mut self, tokens: &[Token<'a>], depth: usize) -> Result<Option<Node>, Fault> {
        let line = self.line;
        Ok(Some(match tokens {
            [Token::Word("if" | "with"), ..] => self.choice(tokens.to_vec(), depth)?,
            [Token::Word("range"), rest @ ..] => {
                let scope = self.variables.len();
                let (items, was_in_range) =
                    (self.pipeline(rest, 2, depth)?, std::mem::replace(&mut self.is_in_range, true));
                let (body, stop) = self.list(depth)?;
                self.is_in_range = was_in_range;
                let otherwise = self.otherwise(stop, line, depth)?;
                self.variables.truncate(scope);
                Node::Range(items, body, otherwise)
            }
            [Token::Word("break")] if self.is_in_range => Node::Break,
            [Token::Word("continue")] if self.is_in_range => Node::Continue,
            [Token::Word("define"), Token::Literal(Value::Text(name))] => {
                return self.define(name, depth).map(|()| None);
            }
            [Token::Word(word @ ("template" | "block")), Token::Literal(Value::Text(name)), rest @ ..] => {
                let argument = if rest.is_empty() { None } else { Some(self.pipeline(rest, 0, depth)?) };
                if *word == "block" {
                    self.define(name, depth)?;
                }
                self.called.push((line, name.to_string()));
                Node::Call { line, name: name.to_string(), argument }
            }
            _ => Node::Action(self.pipeline(tokens, 1, depth)?),
        }))
    }

    fn choice(&mut self, mut tokens: Vec<Token<'a>>, depth: usize) -> Result<Node, Fault> {
        let (mut branches, scope, line) = (Vec::new(), self.variables.len(), self.line);
        let stop = loop {
            let [Token::Word(word @ ("if" | "with")), rest @ ..] = tokens.as_slice() else { break Stop::Else(tokens) };
            let (condition, (body, stop)) = (self.pipeline(rest, 1, depth)?, self.list(depth)?);
            branches.push(Branch { condition, sets_dot: *word == "with", body });
            match stop {
                Stop::Else(rest) => tokens = rest,
                other => break other,
            }
        };
        let otherwise = self.otherwise(stop, line, depth)?;
        self.variables.truncate(scope);
        Ok(Node::Choice(branches, otherwise))
    }

    /// Reads up to the `end` of what began at `line`.
    fn otherwise(&mut self, stop: Stop<'a>, line: usize, depth: usize) -> Result<Vec<Node>, Fault> {
        let last = match stop {
            Stop::Else(rest) if rest.is_empty() => self.list(depth)?,
            other => (Vec::new(), other),
        };
        self.ended(last, line)
    }

    fn ended(&self, (nodes, stop): (Vec<Node>, Stop<'a>), line: usize) -> Result<Vec<Node>, Fault> {
        match stop {
            Stop::End => Ok(nodes),
            Stop::Input => Err(Fault::at(line, "this has no {{end}}")),
            Stop::Else(_) => Err(self.fault("this else is out of place")),
        }
    }

    fn define(&mut self, name: &str, depth: usize) -> Result<(), Fault> {
        let line = self.line;
        let outside = (std::mem::replace(&mut self.variables, vec!["$"]), std::mem::take(&mut self.is_in_range));
        let body = self.list(depth).and_then(|list| self.ended(list, line))?;
        (self.variables, self.is_in_range) = outside;
        match self.defined.get(name) {
            Some(earlier) if !earlier.is_empty() && body.is_empty() => {}
            Some(earlier) if !earlier.is_empty() => {
                return Err(Fault::at(line, format!("template {} is defined twice", quoted(name))));
            }
            _ => drop(self.defined.insert(name.to_owned(), body)),
        }
        Ok(())
    }

    /// It may set up to `most` variables.
    fn pipeline(&mut self, tokens: &[Token<'a>], most: usize, depth: usize) -> Result<Pipeline, Fault> {
        use Token::{Mark, Variable};
        let (names, declares, mut rest) = match tokens {
            [Variable(one), Mark(mark @ (":=" | "=")), rest @ ..] if most > 0 => (vec![*one], *mark == ":=", rest),
            [Variable(key), Mark(","), Variable(item), Mark(mark @ (":=" | "=")), rest @ ..] if most > 1 => {
                (vec![*key, *item], *mark == ":=", rest)
            }
            _ => (Vec::new(), false, tokens),
        };
        let mut pipeline = self.commands(&mut rest, depth)?;
        if !rest.is_empty() {
            return Err(self.fault("a ) has no ("));
        }
        self.variables.extend(names.iter().filter(|_| declares));
        if self.variables.len() > MAX_VARIABLES {
            return Err(self.fault(format!("there are more than {MAX_VARIABLES} variables")));
        }
        pipeline.variables = names.into_iter().map(|name| self.known(name)).collect::<Result<_, _>>()?;
        Ok(Pipeline { declares, ..pipeline })
    }

    fn known(&self, name: &str) -> Result<String, Fault> {
        let fault = || self.fault(format!("variable {} is not defined", quoted(name)));
        self.variables.contains(&name).then(|| name.to_owned()).ok_or_else(fault)
    }

    /// Up to a `)` or the action's end.
    fn commands(&self, rest: &mut &[Token<'a>], depth: usize) -> Result<Pipeline, Fault> {
        let (mut commands, depth) = (Vec::new(), self.deeper(depth)?);
        loop {
            let function = match rest.first() {
                Some(Token::Word(word)) => {
                    rest.split_off_first();
                    Some(
                        functions::named(word)
                            .ok_or_else(|| self.fault(format!("function {} is not defined", quoted(word))))?,
                    )
                }
                _ => None,
            };
            let mut operands = Vec::new();
            while !matches!(rest.first(), None | Some(Token::Mark("|" | ")"))) {
                operands.push(self.operand(rest, depth)?);
            }
            commands.push(match function {
                Some(name) => Command::Function(name, operands),
                None if operands.len() > 1 || !commands.is_empty() => {
                    return Err(self.fault("only a function takes arguments"));
                }
                None => Command::Operand(operands.pop().ok_or_else(|| self.fault("a value is missing"))?),
            });
            let [Token::Mark("|"), after @ ..] = *rest else { break };
            *rest = after;
        }
        Ok(Pipeline { line: self.line, variables: Vec::new(), declares: false, commands })
    }

    fn operand(&self, rest: &mut &[Token<'a>], depth: usize) -> Result<Operand, Fault> {
        let term = match rest.split_off_first() {
            Some(Token::Dot) => Term::Dot,
            Some(Token::Literal(value)) => Term::Literal(value.clone()),
            Some(Token::Variable(name)) => Term::Variable(self.known(name)?),
            Some(Token::Mark("(")) => {
                let nested = self.commands(rest, depth)?;
                rest.split_off_first().ok_or_else(|| self.fault("a ( is never closed"))?;
                Term::Nested(nested)
            }
            Some(Token::Word(word) | Token::Field(word)) => {
                return Err(self.fault(format!("{} is out of place", quoted(word))));
            }
            _ => return Err(self.fault("a comma or an assignment is out of place")),
        };
        let mut fields = Vec::new();
        while let [Token::Field(name), after @ ..] = *rest {
            fields.push((*name).to_owned());
            *rest = after;
        }
        Ok(Operand { term, fields })
    }
}
