//! Walks a template's tree, within bounds on time, depth and size.

use super::html::Output;
use super::parse::{Command, Node, Operand, Pipeline, Term};
use super::value::Value;
use super::{Fault, Template, escape, functions};

const MAX_DEPTH: usize = 64;
const MAX_PAGE_BYTES: usize = 4 * 1024 * 1024;
/// In bytes handled. A step counts as `STEP` of them.
const MAX_WORK: usize = 32 * 1024 * 1024;
const STEP: usize = 256;

#[derive(PartialEq)]
enum Flow {
    Onward,
    Break,
    Continue,
}

struct Run<'a> {
    template: &'a Template,
    output: Output,
    variables: Vec<(&'a str, Value)>,
    line: usize,
    work: usize,
}

pub(super) fn render(template: &Template, data: &Value) -> Result<String, Fault> {
    let mut run = Run { template, output: Output::default(), variables: vec![("$", data.clone())], line: 1, work: 0 };
    run.list(&template.body, data, 0)?;
    run.output.finish().map_err(Fault::overall)
}

fn weight(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Struct(entries) | Value::Map(entries) => entries.values().map(weight).sum(),
        _ => 0,
    }
}

impl<'a> Run<'a> {
    fn fault(&self, what: impl Into<String>) -> Fault {
        Fault::at(self.line, what)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        self.work += STEP + bytes;
        if self.work > MAX_WORK { Err(self.fault("the page takes too many steps to make")) } else { Ok(()) }
    }

    fn write(&mut self, text: &str) -> Result<(), Fault> {
        if self.output.len() + text.len() > MAX_PAGE_BYTES {
            return Err(self.fault("the page is larger than 4 MiB"));
        }
        self.output.push(text);
        self.spend(text.len())
    }

    fn list(&mut self, nodes: &'a [Node], dot: &Value, depth: usize) -> Result<Flow, Fault> {
        if depth > MAX_DEPTH {
            return Err(self.fault(format!("blocks and templates nest deeper than {MAX_DEPTH}")));
        }
        self.spend(0)?;
        let (scope, mut flow) = (self.variables.len(), Flow::Onward);
        for node in nodes {
            let outside = self.variables.len();
            flow = self.node(node, dot, depth + 1)?;
            if !matches!(node, Node::Action(_)) {
                self.variables.truncate(outside);
            }
            if flow != Flow::Onward {
                break;
            }
        }
        self.variables.truncate(scope);
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value, depth: usize) -> Result<Flow, Fault> {
        match node {
            Node::Text(text) => self.write(text)?,
            Node::Action(pipeline) if pipeline.variables.is_empty() => self.print(pipeline, dot)?,
            Node::Action(pipeline) => drop(self.assign(pipeline, dot)?),
            Node::Choice(branches, otherwise) => {
                for branch in branches {
                    let value = self.assign(&branch.condition, dot)?;
                    if value.is_true() {
                        return self.list(&branch.body, if branch.sets_dot { &value } else { dot }, depth);
                    }
                }
                return self.list(otherwise, dot, depth);
            }
            Node::Range(pipeline, body, otherwise) => {
                if !self.range(pipeline, body, dot, depth)? {
                    return self.list(otherwise, dot, depth);
                }
            }
            Node::Call { line, name, argument } => {
                self.line = *line;
                let dot = argument.as_ref().map_or(Ok(Value::Nil), |argument| self.evaluate(argument, dot))?;
                let outside = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
                self.list(self.template.defined.get(name).map_or(&[], Vec::as_slice), &dot, depth)?;
                self.variables = outside;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Onward)
    }

    fn print(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<(), Fault> {
        let value = self.evaluate(pipeline, dot)?;
        self.spend(self.output.unsettled().len())?;
        let last_function = match pipeline.commands.last() {
            Some(Command::Function(name, _)) => name,
            _ => "",
        };
        let text = self.output.place().map(|place| escape::for_place(&value, &place, last_function));
        self.write(&text.map_err(|what| self.fault(what))?)
    }

    /// Whether there was any item.
    fn range(&mut self, pipeline: &'a Pipeline, body: &'a [Node], dot: &Value, depth: usize) -> Result<bool, Fault> {
        let whole = self.assign(pipeline, dot)?;
        let items: Box<dyn Iterator<Item = (Value, Value)>> = match &whole {
            Value::List(items) => Box::new((0..).map(Value::Number).zip(items.iter().cloned())),
            Value::Map(entries) => Box::new(entries.iter().map(|(&key, value)| (key.into(), value.clone()))),
            &Value::Number(count) => Box::new((0..count).map(|number| (Value::Number(number), Value::Number(number)))),
            Value::Nil => return Ok(false),
            _ => return Err(self.fault("range needs a list, a map or a number")),
        };
        let mut has_items = false;
        for (key, item) in items {
            has_items = true;
            for (name, value) in pipeline.variables.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            if self.list(body, &item, depth)? == Flow::Break {
                break;
            }
        }
        Ok(has_items)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value, Fault> {
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| Fault::at(self.line, "a variable is not defined"))
    }

    fn assign(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Result<Value, Fault> {
        let value = self.evaluate(pipeline, dot)?;
        for name in &pipeline.variables {
            self.variables.extend(pipeline.declares.then_some((name.as_str(), Value::Nil)));
            *self.variable(name)? = value.clone();
        }
        Ok(value)
    }

    fn evaluate(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<Value, Fault> {
        self.line = pipeline.line;
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(match command {
                Command::Operand(operand) => self.operand(operand, dot)?,
                Command::Function(name, operands) => self.call(name, operands, piped, dot)?,
            });
        }
        Ok(piped.unwrap_or(Value::Nil))
    }

    fn call(&mut self, name: &str, operands: &[Operand], piped: Option<Value>, dot: &Value) -> Result<Value, Fault> {
        let (is_logical, mut arguments) = (matches!(name, "and" | "or"), Vec::new());
        for operand in operands {
            let value = self.operand(operand, dot)?;
            if is_logical && value.is_true() == (name == "or") {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        self.spend(arguments.iter().map(weight).sum())?;
        let value = if is_logical { arguments.pop() } else { functions::call(name, &arguments) };
        let value = value.ok_or_else(|| self.fault(format!("{name} cannot take these arguments")))?;
        self.spend(weight(&value)).map(|()| value)
    }

    fn operand(&mut self, operand: &Operand, dot: &Value) -> Result<Value, Fault> {
        self.spend(STEP * operand.fields.len())?;
        let start = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Literal(value) => value.clone(),
            Term::Variable(name) => self.variable(name)?.clone(),
            Term::Nested(pipeline) => self.evaluate(pipeline, dot)?,
        };
        operand.fields.iter().try_fold(start, |value, name| value.field(name)).map_err(|what| self.fault(what))
    }
}
