//! Renders a syntax tree. Time, depth and size are all limited, so that no template can hang or exhaust a replica.

use crate::fault::Fault;
use crate::html::Output;
use crate::tree::{Command, Node, Operand, Pipeline, Term, Tree};
use crate::value::Value;
use crate::{escape, functions};

const MAX_DEPTH: usize = 64;
const MAX_PAGE_BYTES: usize = 4 * 1024 * 1024;
/// Work is measured in bytes handled. Each step also counts as `WORK_PER_STEP` bytes.
const MAX_WORK: usize = 32 * 1024 * 1024;
const WORK_PER_STEP: usize = 256;

/// Whether to go on with the next node, or to leave the body of the enclosing `range`.
#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

struct Renderer<'a> {
    tree: &'a Tree,
    output: Output,
    /// The variables that are in scope, innermost last.
    variables: Vec<(&'a str, Value)>,
    /// The line of the latest action, for errors.
    line: usize,
    work: usize,
}

pub(crate) fn render(tree: &Tree, data: &Value) -> Result<String, Fault> {
    let variables = vec![("$", data.clone())];
    let mut renderer = Renderer { tree, output: Output::default(), variables, line: 1, work: 0 };
    renderer.list(&tree.body, data, 0)?;
    renderer.output.finish().map_err(Fault::without_line)
}

/// Counts the bytes of all the text in a value.
fn text_bytes(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::List(items) => items.iter().map(text_bytes).sum(),
        Value::Struct(entries) | Value::Map(entries) => entries.values().map(text_bytes).sum(),
        _ => 0,
    }
}

impl<'a> Renderer<'a> {
    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::at(self.line, message)
    }

    /// Counts one step that handles this many bytes, and fails if the page has taken too much work.
    fn count_step(&mut self, bytes: usize) -> Result<(), Fault> {
        self.work += WORK_PER_STEP + bytes;
        if self.work > MAX_WORK {
            return Err(self.fault("the page takes too many steps to make"));
        }
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<(), Fault> {
        if self.output.len() + text.len() > MAX_PAGE_BYTES {
            return Err(self.fault("the page is larger than 4 MiB"));
        }
        self.output.push(text);
        self.count_step(text.len())
    }

    fn list(&mut self, nodes: &'a [Node], dot: &Value, depth: usize) -> Result<Flow, Fault> {
        if depth > MAX_DEPTH {
            return Err(self.fault(format!("blocks and templates nest deeper than {MAX_DEPTH}")));
        }
        self.count_step(0)?;
        let variables_before_list = self.variables.len();
        let mut flow = Flow::Next;
        for node in nodes {
            let variables_before_node = self.variables.len();
            flow = self.node(node, dot, depth + 1)?;
            // A variable from a plain action lasts until the list ends. One from `if` or `range` ends with that node.
            if !matches!(node, Node::Action(_)) {
                self.variables.truncate(variables_before_node);
            }
            if flow != Flow::Next {
                break;
            }
        }
        self.variables.truncate(variables_before_list);
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value, depth: usize) -> Result<Flow, Fault> {
        match node {
            Node::Text(text) => self.write(text)?,
            Node::Action(pipeline) if pipeline.variables.is_empty() => self.print(pipeline, dot)?,
            Node::Action(pipeline) => {
                self.evaluate_and_assign(pipeline, dot)?;
            }
            Node::Conditional { branches, else_body } => {
                for branch in branches {
                    let value = self.evaluate_and_assign(&branch.condition, dot)?;
                    if value.is_true() {
                        return self.list(&branch.body, if branch.sets_dot { &value } else { dot }, depth);
                    }
                }
                return self.list(else_body, dot, depth);
            }
            Node::Range { items, body, else_body } => {
                let has_items = self.range(items, body, dot, depth)?;
                if !has_items {
                    return self.list(else_body, dot, depth);
                }
            }
            Node::Call { line, name, argument } => {
                self.line = *line;
                let argument = match argument {
                    Some(pipeline) => self.evaluate(pipeline, dot)?,
                    None => Value::Nil,
                };
                let body = self.tree.defined.get(name).map(Vec::as_slice).unwrap_or_default();
                let outer_variables = std::mem::replace(&mut self.variables, vec![("$", argument.clone())]);
                self.list(body, &argument, depth)?;
                self.variables = outer_variables;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<(), Fault> {
        let value = self.evaluate(pipeline, dot)?;
        self.count_step(self.output.unscanned_len())?;
        let last_function = match pipeline.commands.last() {
            Some(Command::Function(name, _)) => Some(*name),
            _ => None,
        };
        let context = self.output.context().map_err(|message| Fault::at(self.line, message))?;
        let escaped = escape::for_context(&value, &context, last_function);
        self.write(&escaped)
    }

    /// Renders `body` for each item, and returns whether there was any.
    fn range(&mut self, pipeline: &'a Pipeline, body: &'a [Node], dot: &Value, depth: usize) -> Result<bool, Fault> {
        let collection = self.evaluate_and_assign(pipeline, dot)?;
        let keys_and_items: Box<dyn Iterator<Item = (Value, Value)>> = match &collection {
            Value::List(items) => Box::new((0..).map(Value::Number).zip(items.iter().cloned())),
            Value::Map(entries) => Box::new(entries.iter().map(|(&key, value)| (key.into(), value.clone()))),
            &Value::Number(count) => Box::new((0..count).map(|number| (Value::Number(number), Value::Number(number)))),
            Value::Nil => return Ok(false),
            _ => return Err(self.fault("range needs a list, a map or a number")),
        };
        let mut has_items = false;
        for (key, item) in keys_and_items {
            has_items = true;
            if let Some(item_variable) = pipeline.variables.last() {
                *self.variable(item_variable)? = item.clone();
            }
            if let [key_variable, _] = pipeline.variables.as_slice() {
                *self.variable(key_variable)? = key;
            }
            if self.list(body, &item, depth)? == Flow::Break {
                break;
            }
        }
        Ok(has_items)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value, Fault> {
        match self.variables.iter_mut().rfind(|(declared, _)| *declared == name) {
            Some((_, value)) => Ok(value),
            None => Err(Fault::at(self.line, "a variable is not defined")),
        }
    }

    fn evaluate_and_assign(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Result<Value, Fault> {
        let value = self.evaluate(pipeline, dot)?;
        for name in &pipeline.variables {
            if pipeline.declares {
                self.variables.push((name, value.clone()));
            } else {
                *self.variable(name)? = value.clone();
            }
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
        let mut arguments = Vec::new();
        for operand in operands {
            let value = self.operand(operand, dot)?;
            // `and` and `or` return the first argument that decides the result, and do not evaluate the rest.
            if (name == "and" && !value.is_true()) || (name == "or" && value.is_true()) {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        self.count_step(arguments.iter().map(text_bytes).sum())?;
        let result = if matches!(name, "and" | "or") { arguments.pop() } else { functions::call(name, &arguments) };
        let value = result.ok_or_else(|| self.fault(format!("{name} cannot take these arguments")))?;
        self.count_step(text_bytes(&value))?;
        Ok(value)
    }

    fn operand(&mut self, operand: &Operand, dot: &Value) -> Result<Value, Fault> {
        self.count_step(WORK_PER_STEP * operand.fields.len())?;
        let mut value = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Literal(value) => value.clone(),
            Term::Variable(name) => self.variable(name)?.clone(),
            Term::Parenthesized(pipeline) => self.evaluate(pipeline, dot)?,
        };
        for name in &operand.fields {
            value = value.field(name).map_err(|message| self.fault(message))?;
        }
        Ok(value)
    }
}
