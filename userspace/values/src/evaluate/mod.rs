//! From an expression to its value.

mod access;
mod arithmetic;
mod calls;
mod cast;
mod tree;

use self::tree::Evaluator;
use crate::{
    Expression, History, Scope, Type, Value, ValueError,
    dwarf::Language,
    error::{Result, invalid},
    linking::UNKNOWN_DATA,
    number::{Number, Shape},
    syntax::{Dialect, Node},
    types::Kind,
};

const MAX_TYPE_DEPTH: usize = 64;

impl Scope<'_> {
    /// The value, with its contents read. One that has been optimised out is no error here, and
    /// `show` says so. A value of more than a mebibyte is not read until it is shown.
    pub fn evaluate(&self, expression: &Expression, history: &mut History) -> Result<Value> {
        let value = self.fetched(&self.run_tree(expression, history, Evaluator::value)?);
        match &value.contents {
            Some(Err(ValueError::OptimisedOut | ValueError::Unavailable(_))) => Ok(value),
            Some(Err(error)) => Err(error.clone()),
            _ if value.ty.is_called(UNKNOWN_DATA) => self.size_of(&value.ty).map(|_| value),
            _ => Ok(value),
        }
    }

    /// For `whatis` and `ptype`: takes the name of a type too, and changes nothing. The result has
    /// only a type.
    pub fn evaluate_type(&self, expression: &Expression, history: &History) -> Result<Value> {
        let found = self.run_tree(expression, &mut history.clone(), Evaluator::type_of)?;
        // As in gdb, asking what an alias is takes one layer off.
        let is_type = matches!(&*expression.tree, Node::Name(name) if self.lookup(name).is_err());
        let ty = match found.ty.kind() {
            Kind::Alias { target, .. } if is_type => target.clone(),
            _ => found.ty,
        };
        Ok(Value::failed(ty, invalid("that is a type, not a value")))
    }

    pub fn is_true(&self, value: &Value) -> Result<bool> {
        Ok(!self.number(&self.decayed(value.clone())?)?.is_zero())
    }

    /// What an integer or a pointer holds, or where an array, a function or a struct is.
    pub fn as_address(&self, value: &Value) -> Result<u64> {
        let value = self.decayed(value.clone())?;
        if value.is_from_device() || value.buffer().is_some() && value.ty.shape().is_none() {
            return Err(crate::device::not_in_process());
        }
        match (value.ty.shape(), value.address()) {
            (None, Some(address)) => Ok(address),
            (Some(Shape::Float(_)), _) => Err(invalid("a floating-point number is no address")),
            _ => self.target_address(&value),
        }
    }

    fn run_tree<'e>(
        &'e self,
        expression: &Expression,
        history: &'e mut History,
        work: fn(&mut Evaluator<'e>, &Node) -> Result<Value>,
    ) -> Result<Value> {
        self.renew_budget();
        let is_type = |name: &str| {
            matches!(self.lookup(name), Err(ValueError::NoName(_)))
                && self.lookup_type(name, false).is_ok()
        };
        let dialect = || Dialect { is_type: &is_type, is_rust: self.language() == Language::Rust };
        let reread = expression.is_ambiguous.then(|| expression.read_as(dialect())).transpose()?;
        let value = work(
            &mut Evaluator { scope: self, history },
            reread.as_ref().unwrap_or(&expression.tree),
        )?;
        // Through the history, one expression can build on another's type.
        if value.ty.depth() > MAX_TYPE_DEPTH {
            Err(invalid("that type is nested too deeply"))
        } else {
            Ok(value)
        }
    }

    fn truth(&self, is_true: bool) -> Value {
        let ty =
            if self.language() == Language::C { Type::integer(4, true) } else { Type::boolean() };
        Value::of_bits(ty, is_true.into())
    }

    fn result(&self, number: Number) -> Value {
        Value::of_bits(Type::of_shape(number.shape, self.language() == Language::Rust), number.bits)
    }

    fn count(&self, count: u64) -> Value {
        self.result(Number::new(Shape::ADDRESS, count.into()))
    }
}
