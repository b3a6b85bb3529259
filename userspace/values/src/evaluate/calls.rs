//! The few functions that can be answered without running the program.

use super::Evaluator;
use crate::{
    Scope, Type, Value, ValueError,
    dwarf::Language,
    error::{Result, invalid},
    library::View,
    syntax::Node,
};

/// For comparing.
const MAX_TEXT_BYTES: u64 = 1 << 16;

impl Evaluator<'_> {
    pub(super) fn call(&mut self, function: &Node, arguments: &[Node]) -> Result<Value> {
        let scope = self.scope;
        if let (Node::Name(name), [Node::Literal(index)], Some(names)) =
            (function, arguments, scope.names)
            && let Ok(index) = scope.integer(index.clone())
            && let Some(value) = names(&format!("{name}({index})"))
        {
            return Ok(value);
        }
        match (function, arguments) {
            (Node::Dollar(name), [left, right]) if name == "_streq" => {
                self.pair(left, right, |left, right| {
                    Ok(scope.truth(scope.text(left)? == scope.text(right)?))
                })
            }
            (Node::Dollar(name), [text]) if name == "_strlen" => {
                Ok(scope.count(scope.text(self.value(text)?)?.len() as u64))
            }
            (Node::Member(object, name), [index]) if name == "at" => {
                self.pair(object, index, |object, index| {
                    scope.index(scope.receiver(object)?, index)
                })
            }
            (Node::Member(object, name), []) => {
                scope.method(scope.receiver(self.value(object)?)?, name)
            }
            (Node::Name(name), _) if scope.language() == Language::Rust && is_variant(name) => {
                Err(invalid(format!(
                    "'{name}(..)' cannot be built here; use a field, as in 'x.0 == 3'"
                )))
            }
            _ => Err(ValueError::Call),
        }
    }
}

fn is_variant(path: &str) -> bool {
    path.rsplit("::").next().is_some_and(|name| name.starts_with(char::is_uppercase))
}

impl Scope<'_> {
    /// Only a library's types have methods whose meaning is known.
    fn receiver(&self, object: Value) -> Result<Value> {
        let object = self.borrowed(object)?;
        let object =
            if object.ty.pointee().is_some() { self.dereference(&object)? } else { object };
        let is_known =
            self.view(&object).is_some() || object.ty.is_rust() && object.ty.elements().is_some();
        if is_known { Ok(object) } else { Err(ValueError::Call) }
    }

    fn method(&self, object: Value, name: &str) -> Result<Value> {
        let _step = self.descend()?;
        let view = self.view(&object).transpose()?.unwrap_or_else(|| View::Array(object.clone()));
        let length = match (&view, name) {
            (View::Pointer { pointer, .. }, "get") => return Ok(pointer.clone()),
            (View::Pointer { pointer, .. }, _) => {
                return self.method(self.receiver(pointer.clone())?, name);
            }
            (View::Optional { contained, .. }, "has_value") => {
                return Ok(self.truth(contained.is_some()));
            }
            (View::Optional { .. }, "value") => return self.contents_of(object),
            (View::Sequence { capacity: Some(capacity), .. }, "capacity") => {
                return Ok(self.count(*capacity));
            }
            (View::Sequence { items, .. } | View::Text { items }, "data" | "c_str" | "as_ptr") => {
                return self.data(items);
            }
            (View::Array(array), "data" | "as_ptr") => return self.decayed(array.clone()),
            (View::Sequence { items, .. } | View::Text { items }, _) => items.length,
            (View::Array(array), _) => {
                array.ty.elements().and_then(|(_, length)| length).unwrap_or(0)
            }
            (View::Entries { length, .. }, _) => *length,
            (View::Optional { .. }, _) => return Err(ValueError::Call),
        };
        match name {
            "size" | "length" | "len" => Ok(self.count(length)),
            "empty" | "is_empty" => Ok(self.truth(length == 0)),
            "front" => self.index(object, self.count(0)),
            "back" => self.index(object, self.count(length.saturating_sub(1))),
            _ => Err(ValueError::Call),
        }
    }

    /// The bytes of any kind of string, without a terminator.
    pub(super) fn text(&self, value: Value) -> Result<Vec<u8>> {
        let value = self.borrowed(value)?;
        let too_long =
            || invalid(format!("strings of more than {MAX_TEXT_BYTES} bytes are not compared"));
        let is_narrow = |ty: &Type| ty.size() == Some(1);
        match (self.view(&value).transpose()?, value.ty.elements(), value.ty.pointee()) {
            _ if self.types_only.get() => Ok(Vec::new()),
            (Some(View::Text { items }), ..) if items.length > MAX_TEXT_BYTES => Err(too_long()),
            (Some(View::Text { items }), ..) if is_narrow(&items.element) => {
                self.bytes_of(&items.first(items.length))
            }
            (_, Some((element, Some(_))), _) if is_narrow(element) => {
                Ok(self.bytes_of(&value)?.into_iter().take_while(|byte| *byte != 0).collect())
            }
            (_, Some((target, None)), _) | (.., Some(target)) if is_narrow(target) => {
                match self.terminated(self.as_address(&value)?, 1, MAX_TEXT_BYTES) {
                    (bytes, Ok(true)) => Ok(bytes),
                    (_, Ok(false)) => Err(too_long()),
                    (_, Err(error)) => Err(error),
                }
            }
            _ => Err(invalid(format!("a '{}' is not a string of bytes", value.ty))),
        }
    }
}
