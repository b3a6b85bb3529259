//! The values of the current frame, as a tree that is unfolded on demand.

use std::ops::Range;

use acctrace_values::{Parts, Scope, Value};

use crate::commands::{
    CommandError, Session,
    parameters::{Parameters, joined},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    Arguments,
    Locals,
    /// The parameters of the launch that the stop is about.
    Launch,
}

/// Its texts are safe for a terminal.
#[derive(Clone)]
#[non_exhaustive]
pub struct Node {
    pub name: String,
    pub type_name: String,
    pub text: String,
    /// What evaluates to it, if anything does.
    pub expression: Option<String>,
    pub parts: Parts,
    /// What it points to, or else where it is.
    pub address: Option<u64>,
    value: Value,
}

impl Node {
    fn new(scope: &Scope<'_>, name: String, expression: Option<String>, value: Value) -> Self {
        Self {
            name: acctrace_model::text::Safe(&name).to_string(),
            type_name: value.type_name(),
            text: scope.show_part(&value),
            expression,
            parts: scope.parts(&value),
            address: scope.address_to_view(&value),
            value,
        }
    }
}

impl Session {
    pub fn nodes(&self, group: Group) -> Result<Vec<Node>, CommandError> {
        let view = self.view()?;
        view.with_scope(|scope| {
            let values = match group {
                Group::Arguments => scope.argument_values()?,
                Group::Locals => scope.local_values()?,
                Group::Launch => Parameters::of(&view.about).all(),
            };
            let mut seen = std::collections::HashSet::new();
            let node = |(name, value): (String, Value)| {
                // A name means the innermost variable, and a frame's comes before a kernel's.
                let is_meant = group != Group::Launch && seen.insert(name.clone());
                Node::new(scope, name.clone(), is_meant.then_some(name), value)
            };
            Ok(values.into_iter().map(node).collect())
        })
    }

    /// Whether evaluating it would change a value.
    pub fn assigns(&self, text: &str) -> bool {
        crate::commands::values::expression(text).is_ok_and(|parsed| parsed.assigns())
    }

    pub fn node_of(&mut self, expression: &str) -> Result<Node, CommandError> {
        let (mut node, note) = self.evaluate_noting(expression, |scope, value| {
            Ok(Node::new(scope, expression.into(), Some(format!("({expression})")), value))
        })?;
        node.text = joined([Some(node.text), note]).unwrap_or_default();
        Ok(node)
    }

    /// The frame must be the one that `node` is of.
    pub fn parts_of(&self, node: &Node, wanted: Range<u64>) -> Result<Vec<Node>, CommandError> {
        self.view()?.with_scope(|scope| {
            let describe = |part: acctrace_values::Part| {
                let expression =
                    node.expression.as_ref().and_then(|whole| part.reached_from(whole));
                Node::new(scope, part.name, expression, part.value)
            };
            Ok(scope.unfold(&node.value, wanted)?.into_iter().map(describe).collect())
        })
    }
}
