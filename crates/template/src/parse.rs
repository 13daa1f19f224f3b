//! Builds a template's syntax tree. Unknown functions and variables are reported here, even in branches that never run.

use crate::fault::{Fault, quoted};
use crate::functions;
use crate::lex::{Piece, Token};
use crate::tree::{Branch, Command, Node, Operand, Pipeline, Term, Tree};
use crate::value::Value;
use std::collections::BTreeMap;
use std::mem;

const MAX_NESTING: usize = 32;
const MAX_VARIABLES: usize = 200;

/// What ended a list of nodes.
enum Terminator<'a> {
    EndOfInput,
    End,
    /// Holds the tokens after `else`, such as those of `if .X`.
    Else(Vec<Token<'a>>),
}

/// How many variables a pipeline may set, which depends on the action that it is in.
#[derive(Clone, Copy, PartialEq)]
enum MaySet {
    NoVariable,
    OneVariable,
    KeyAndItem,
}

struct Parser<'a> {
    pieces: std::vec::IntoIter<Piece<'a>>,
    /// The line of the latest action.
    line: usize,
    /// The variables that are in scope, innermost last.
    variables: Vec<&'a str>,
    is_in_range: bool,
    defined: BTreeMap<String, Vec<Node>>,
    /// The line and the name of each call. They are checked last, because a template may be defined after its call.
    calls: Vec<(usize, String)>,
}

pub(crate) fn parse(pieces: Vec<Piece<'_>>) -> Result<Tree, Fault> {
    let mut parser = Parser {
        pieces: pieces.into_iter(),
        line: 1,
        variables: vec!["$"],
        is_in_range: false,
        defined: BTreeMap::new(),
        calls: Vec::new(),
    };
    let (body, terminator) = parser.list(0)?;
    if !matches!(terminator, Terminator::EndOfInput) {
        return Err(parser.fault("this end or else belongs to nothing"));
    }
    for (line, name) in &parser.calls {
        if !parser.defined.contains_key(name) {
            return Err(Fault::at(*line, format!("template {} is not defined", quoted(name))));
        }
    }
    Ok(Tree { body, defined: parser.defined })
}

impl<'a> Parser<'a> {
    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::at(self.line, message)
    }

    /// Returns the next depth. The limit keeps a template from overflowing the stack.
    ///
    /// The page itself is at depth 1, so `depth` is how many blocks and parentheses are open, with the new one.
    fn descend(&self, depth: usize) -> Result<usize, Fault> {
        if depth > MAX_NESTING {
            return Err(self.fault(format!("nesting is deeper than {MAX_NESTING}")));
        }
        Ok(depth + 1)
    }

    /// Parses nodes up to the next `end` or `else`, or up to the end of the input.
    fn list(&mut self, depth: usize) -> Result<(Vec<Node>, Terminator<'a>), Fault> {
        let depth = self.descend(depth)?;
        let outer_variables = self.variables.len();
        let mut nodes = Vec::new();
        let terminator = loop {
            match self.pieces.next() {
                None => break Terminator::EndOfInput,
                Some(Piece::Text("")) => {}
                Some(Piece::Text(text)) => nodes.push(Node::Text(text.to_owned())),
                Some(Piece::Action { line, tokens }) => {
                    self.line = line;
                    match tokens.as_slice() {
                        [Token::Word("end")] => break Terminator::End,
                        [Token::Word("else"), rest @ ..] => break Terminator::Else(rest.to_vec()),
                        [Token::Word("define"), Token::Literal(Value::Text(name))] => self.define(name, depth)?,
                        tokens => nodes.push(self.action(tokens, depth)?),
                    }
                }
            }
        };
        self.variables.truncate(outer_variables);
        Ok((nodes, terminator))
    }

    fn action(&mut self, tokens: &[Token<'a>], depth: usize) -> Result<Node, Fault> {
        match tokens {
            [Token::Word("if" | "with"), ..] => self.conditional(tokens.to_vec(), depth),
            [Token::Word("range"), rest @ ..] => self.range(rest, depth),
            [Token::Word("break")] if self.is_in_range => Ok(Node::Break),
            [Token::Word("continue")] if self.is_in_range => Ok(Node::Continue),
            [Token::Word("template"), Token::Literal(Value::Text(name)), rest @ ..] => self.call(name, rest, depth),
            // A block defines a template, and calls it in the same place.
            [Token::Word("block"), Token::Literal(Value::Text(name)), rest @ ..] => {
                let call = self.call(name, rest, depth)?;
                self.define(name, depth)?;
                Ok(call)
            }
            _ => self.pipeline(tokens, MaySet::OneVariable, depth).map(Node::Action),
        }
    }

    /// `tokens` start with `if` or `with`.
    fn conditional(&mut self, mut tokens: Vec<Token<'a>>, depth: usize) -> Result<Node, Fault> {
        let start_line = self.line;
        let outer_variables = self.variables.len();
        let mut branches = Vec::new();
        let terminator = loop {
            let [Token::Word(keyword @ ("if" | "with")), rest @ ..] = tokens.as_slice() else {
                break Terminator::Else(tokens);
            };
            let condition = self.pipeline(rest, MaySet::OneVariable, depth)?;
            let (body, terminator) = self.list(depth)?;
            branches.push(Branch { condition, sets_dot: *keyword == "with", body });
            match terminator {
                Terminator::Else(after_else) => tokens = after_else,
                other => break other,
            }
        };
        let else_body = self.else_body(terminator, start_line, depth)?;
        self.variables.truncate(outer_variables);
        Ok(Node::Conditional { branches, else_body })
    }

    fn range(&mut self, tokens: &[Token<'a>], depth: usize) -> Result<Node, Fault> {
        let start_line = self.line;
        let outer_variables = self.variables.len();
        let items = self.pipeline(tokens, MaySet::KeyAndItem, depth)?;
        let was_in_range = mem::replace(&mut self.is_in_range, true);
        let (body, terminator) = self.list(depth)?;
        self.is_in_range = was_in_range;
        let else_body = self.else_body(terminator, start_line, depth)?;
        self.variables.truncate(outer_variables);
        Ok(Node::Range { items, body, else_body })
    }

    /// Parses the `else` part, if there is one, and the `end` of the action that began at `start_line`.
    fn else_body(&mut self, terminator: Terminator<'a>, start_line: usize, depth: usize) -> Result<Vec<Node>, Fault> {
        let (nodes, terminator) = match terminator {
            Terminator::Else(after_else) if after_else.is_empty() => self.list(depth)?,
            other => (Vec::new(), other),
        };
        self.expect_end(&terminator, start_line)?;
        Ok(nodes)
    }

    fn expect_end(&self, terminator: &Terminator<'a>, start_line: usize) -> Result<(), Fault> {
        match terminator {
            Terminator::End => Ok(()),
            Terminator::EndOfInput => Err(Fault::at(start_line, "this has no {{end}}")),
            Terminator::Else(_) => Err(self.fault("this else is out of place")),
        }
    }

    fn call(&mut self, name: &str, argument: &[Token<'a>], depth: usize) -> Result<Node, Fault> {
        let argument =
            if argument.is_empty() { None } else { Some(self.pipeline(argument, MaySet::NoVariable, depth)?) };
        self.calls.push((self.line, name.to_owned()));
        Ok(Node::Call { line: self.line, name: name.to_owned(), argument })
    }

    /// Parses the body of a `define` or a `block`, which sees none of the variables around it.
    fn define(&mut self, name: &str, depth: usize) -> Result<(), Fault> {
        let start_line = self.line;
        let outer_variables = mem::replace(&mut self.variables, vec!["$"]);
        let was_in_range = mem::replace(&mut self.is_in_range, false);
        let (body, terminator) = self.list(depth)?;
        self.expect_end(&terminator, start_line)?;
        self.variables = outer_variables;
        self.is_in_range = was_in_range;

        // As in Go, an empty definition never conflicts with another one, and never replaces one.
        let is_defined = self.defined.get(name).is_some_and(|earlier| !earlier.is_empty());
        if !is_defined {
            self.defined.insert(name.to_owned(), body);
        } else if !body.is_empty() {
            return Err(Fault::at(start_line, format!("template {} is defined twice", quoted(name))));
        }
        Ok(())
    }

    fn pipeline(&mut self, tokens: &[Token<'a>], may_set: MaySet, depth: usize) -> Result<Pipeline, Fault> {
        use Token::{Symbol, Variable};
        let (names, declares, mut rest) = match tokens {
            [Variable(name), Symbol(operator @ (":=" | "=")), rest @ ..] if may_set != MaySet::NoVariable => {
                (vec![*name], *operator == ":=", rest)
            }
            [Variable(key), Symbol(","), Variable(item), Symbol(operator @ (":=" | "=")), rest @ ..]
                if may_set == MaySet::KeyAndItem =>
            {
                (vec![*key, *item], *operator == ":=", rest)
            }
            _ => (Vec::new(), false, tokens),
        };
        let commands = self.commands(&mut rest, depth)?;
        if !rest.is_empty() {
            return Err(self.fault("a ) has no ("));
        }
        // The variables are declared only now, so the commands above cannot refer to them.
        if declares {
            self.variables.extend(&names);
        }
        if self.variables.len() > MAX_VARIABLES {
            return Err(self.fault(format!("there are more than {MAX_VARIABLES} variables")));
        }
        let variables = names.into_iter().map(|name| self.variable_in_scope(name)).collect::<Result<_, _>>()?;
        Ok(Pipeline { line: self.line, variables, declares, commands })
    }

    fn variable_in_scope(&self, name: &str) -> Result<String, Fault> {
        if !self.variables.contains(&name) {
            return Err(self.fault(format!("variable {} is not defined", quoted(name))));
        }
        Ok(name.to_owned())
    }

    /// Parses commands up to a `)`, or up to the end of the action.
    fn commands(&self, rest: &mut &[Token<'a>], depth: usize) -> Result<Vec<Command>, Fault> {
        let mut commands = Vec::new();
        loop {
            let is_piped_into = !commands.is_empty();
            commands.push(self.command(rest, is_piped_into, depth)?);
            let [Token::Symbol("|"), after @ ..] = *rest else { return Ok(commands) };
            *rest = after;
        }
    }

    fn command(&self, rest: &mut &[Token<'a>], is_piped_into: bool, depth: usize) -> Result<Command, Fault> {
        if let [Token::Word(word), after @ ..] = *rest {
            *rest = after;
            let not_defined = || self.fault(format!("function {} is not defined", quoted(word)));
            let name = functions::find(word).ok_or_else(not_defined)?;
            return Ok(Command::Function(name, self.operands(rest, depth)?));
        }
        let mut operands = self.operands(rest, depth)?;
        if operands.len() > 1 || is_piped_into {
            return Err(self.fault("only a function takes arguments"));
        }
        operands.pop().map(Command::Operand).ok_or_else(|| self.fault("a value is missing"))
    }

    fn operands(&self, rest: &mut &[Token<'a>], depth: usize) -> Result<Vec<Operand>, Fault> {
        let mut operands = Vec::new();
        while !matches!(rest.first(), None | Some(Token::Symbol("|" | ")"))) {
            operands.push(self.operand(rest, depth)?);
        }
        Ok(operands)
    }

    fn operand(&self, rest: &mut &[Token<'a>], depth: usize) -> Result<Operand, Fault> {
        let term = match rest.split_off_first() {
            Some(Token::Dot) => Term::Dot,
            Some(Token::Literal(value)) => Term::Literal(value.clone()),
            Some(Token::Variable(name)) => Term::Variable(self.variable_in_scope(name)?),
            Some(Token::Symbol("(")) => {
                let commands = self.commands(rest, self.descend(depth)?)?;
                rest.split_off_first().ok_or_else(|| self.fault("a ( is never closed"))?;
                Term::Parenthesized(Pipeline { line: self.line, variables: Vec::new(), declares: false, commands })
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
