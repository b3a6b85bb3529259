//! The order in which the parts of an expression are evaluated.

use crate::{
    History, Scope, Value, ValueError,
    error::{Result, invalid},
    syntax::{Binary, Node},
};

pub(super) struct Evaluator<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) history: &'a mut History,
}

impl Evaluator<'_> {
    pub(super) fn value(&mut self, node: &Node) -> Result<Value> {
        let scope = self.scope;
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Name(name) => scope.lookup(name),
            Node::Dollar(name) => {
                scope.named_register(name).map_or_else(|| self.history.get(name), Ok)
            }
            Node::InSpace(space, address) => {
                scope.in_space(space, scope.integer(self.value(address)?)? as u64)
            }
            Node::Type(_) => Err(invalid("that is a type; 'ptype' describes it")),
            Node::Unary(operator, operand) => {
                self.value(operand).and_then(|operand| scope.unary(*operator, operand))
            }
            Node::Binary(operator, left, right) => {
                self.pair(left, right, |left, right| scope.binary(*operator, left, right))
            }
            Node::Logical(decisive, left, right) => self.logical(*decisive, left, right),
            Node::Conditional(condition, then, otherwise) => {
                self.conditional(condition, then, otherwise)
            }
            Node::Assign(operator, target, source) => {
                self.assign(*operator, target, source).map(|(_, new)| new)
            }
            Node::Step(operator, target) => {
                let one = Node::Literal(Value::integer(1, 4, true));
                self.assign(Some(*operator), target, &one).map(|(old, _)| old.detached())
            }
            Node::Sequence(first, second) => self.pair(first, second, |_, second| Ok(second)),
            Node::Repeat(first, count) => {
                self.pair(first, count, |first, count| scope.repeat(first, count))
            }
            Node::Index(array, index) => {
                self.pair(array, index, |array, index| scope.index(array, index))
            }
            Node::Member(object, name) => {
                self.value(object).and_then(|object| scope.select(object, name))
            }
            Node::Call(function, arguments) => self.call(function, arguments),
            Node::Cast(name, operand) => self
                .value(operand)
                .and_then(|operand| scope.cast(operand, scope.resolve_type(name)?)),
            Node::SizeOf(operand) => self.size_of(operand),
        }
    }

    pub(super) fn pair(
        &mut self,
        left: &Node,
        right: &Node,
        join: impl FnOnce(Value, Value) -> Result<Value>,
    ) -> Result<Value> {
        join(self.value(left)?, self.value(right)?)
    }

    pub(super) fn type_of(&mut self, node: &Node) -> Result<Value> {
        let scope = self.scope;
        let unread = |ty| Value::failed(ty, ValueError::OptimisedOut);
        let was = scope.types_only.replace(true);
        let found = match (node, self.value(node)) {
            (Node::Type(name), _) => scope.resolve_type(name).map(unread),
            (
                Node::Name(name),
                Err(error @ (ValueError::NoName(_) | ValueError::Unavailable(_))),
            ) => scope.lookup_type(name, false).map(unread).or(Err(error)),
            (_, found) => found,
        };
        scope.types_only.set(was);
        found
    }

    fn size_of(&mut self, operand: &Node) -> Result<Value> {
        let ty = self.type_of(operand)?.ty;
        let size = self.scope.size_of(ty.pointee().filter(|_| ty.is_reference()).unwrap_or(&ty))?;
        Ok(self.scope.count(size))
    }

    fn test(&mut self, node: &Node) -> Result<bool> {
        self.scope.is_true(&self.value(node)?)
    }

    fn logical(&mut self, decisive: bool, left: &Node, right: &Node) -> Result<Value> {
        let is_decided = self.test(left)? == decisive && !self.scope.types_only.get();
        Ok(self.scope.truth(if is_decided { decisive } else { self.test(right)? }))
    }

    fn conditional(&mut self, condition: &Node, then: &Node, otherwise: &Node) -> Result<Value> {
        let (taken, other) =
            if self.test(condition)? { (then, otherwise) } else { (otherwise, then) };
        if self.scope.types_only.get() {
            self.value(other)?;
        }
        self.value(taken)
    }

    /// Gives the old value, which is read only if there is an `operator`, and the new.
    fn assign(
        &mut self,
        operator: Option<Binary>,
        target: &Node,
        source: &Node,
    ) -> Result<(Value, Value)> {
        let scope = self.scope;
        let (mut new, mut old) = (self.value(source)?, self.value(target)?);
        // Only what comes from the history, or has been calculated, is read already.
        let is_copy = matches!(old.contents, Some(Ok(_)));
        if let Some(operator) = operator {
            old = scope.fetched(&scope.referent(old)?);
            new = scope.binary(operator, old.clone(), new)?;
        }
        let new = match target {
            _ if scope.types_only.get() => old.clone(),
            Node::Dollar(name) if scope.named_register(name).is_none() => {
                let new = scope.fetched(&new);
                self.history.set(name, new.clone()).map(|()| new)?
            }
            Node::Name(name) if is_copy && scope.names.and_then(|names| names(name)).is_some() => {
                return Err(invalid("a kernel's parameters cannot be changed"));
            }
            _ if is_copy => {
                return Err(invalid("a result, or a part of a kept value, cannot be changed"));
            }
            _ => scope.store(&scope.referent(old.clone())?, new)?,
        };
        Ok((old, new))
    }
}
