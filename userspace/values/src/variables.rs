//! The arguments and local variables of a frame.

use acctrace_model::text::Safe;
use gimli::{DwTag, constants::*};
use serde::Serialize;

use crate::{
    Format, Scope, Type, Value, ValueError,
    dwarf::{Die, Language, Outline},
    error::Result,
};

/// All three are safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Variable {
    pub name: String,
    pub type_name: String,
    /// The value, or between `<` and `>` the reason why there is none.
    pub text: String,
}

impl Variable {
    pub fn new(name: &str, type_name: &str, text: &str) -> Self {
        let [name, type_name, text] = [name, type_name, text].map(|each| Safe(each).to_string());
        Self { name, type_name, text }
    }
}

impl Scope<'_> {
    pub fn arguments(&self) -> Result<Vec<Variable>, ValueError> {
        self.list(DW_TAG_formal_parameter)
    }

    /// From the innermost block outwards, with those that others hide.
    pub fn locals(&self) -> Result<Vec<Variable>, ValueError> {
        self.list(DW_TAG_variable)
    }

    /// As `arguments`, by name and not yet shown.
    pub fn argument_values(&self) -> Result<Vec<(String, Value)>, ValueError> {
        self.values(DW_TAG_formal_parameter)
    }

    pub fn local_values(&self) -> Result<Vec<(String, Value)>, ValueError> {
        self.values(DW_TAG_variable)
    }

    fn values(&self, tag: DwTag) -> Result<Vec<(String, Value)>> {
        self.renew_budget();
        let named = |die: Die| {
            let name =
                die.name().filter(|name| !die.is_declaration() && !is_compiler_made(name))?;
            Some((name.to_string(), self.variable_or_reason(&die)))
        };
        Ok(self.blocks()?.declared(&[tag])?.into_iter().filter_map(named).collect())
    }

    fn list(&self, tag: DwTag) -> Result<Vec<Variable>> {
        let describe = |(name, value): (String, Value)| {
            let text = self.text_of(&value, Format::default(), false);
            Variable { name: Safe(&name).to_string(), type_name: value.type_name(), text }
        };
        Ok(self.values(tag)?.into_iter().map(describe).collect())
    }

    fn variable_or_reason(&self, die: &Die) -> Value {
        self.variable(die)
            .unwrap_or_else(|error| Value::failed(Type::unknown("<unknown type>"), error))
    }

    /// A variable of the frame, or a member of its `this`.
    pub(crate) fn local(&self, name: &str) -> Result<Option<Value>> {
        let Ok(blocks) = self.blocks() else { return Ok(None) };
        let declared = blocks.declared(&[DW_TAG_formal_parameter, DW_TAG_variable])?;
        let named = |name| declared.iter().find(|die| die.name().as_deref() == Some(name));
        let this = named("this").filter(|_| self.language() == Language::Cpp);
        let mut this = this.map(|die| self.variable(die)).transpose()?;
        // In a lambda, clang's `this` is the closure, which may have captured the real one.
        for _ in 0..2 {
            let Some(object) = this.as_ref().and_then(|this| self.object_of(this)) else { break };
            if name != "this"
                && named(name).is_none()
                && let Ok(Some(member)) = self.find_member(&object, name)
            {
                return Ok(Some(member));
            }
            match ["this", "__this"].iter().find_map(|name| self.find_member(&object, name).ok()?) {
                Some(captured) => this = Some(captured),
                None => break,
            }
        }
        if name == "this" && this.is_some() {
            return Ok(this);
        } else if let Some(die) = named(name) {
            return self.variable(die).map(Some);
        }
        let unions =
            declared.iter().filter(|die| die.tag() == DW_TAG_variable && die.name().is_none());
        let mut unions = unions.filter_map(|die| self.variable(die).ok());
        Ok(unions
            .find_map(|union| self.find_member(&union, name).ok()?)
            .or_else(|| self.local_enumerator(name)))
    }

    /// Its members hide the globals even where it has been optimised out.
    fn object_of(&self, this: &Value) -> Option<Value> {
        let class = this.ty.pointee()?.clone();
        Some(self.dereference(this).unwrap_or_else(|error| Value::failed(class, error)))
    }

    fn local_enumerator(&self, name: &str) -> Option<Value> {
        let enumerations = self.blocks().ok()?.declared(&[DW_TAG_enumeration_type]).ok()?;
        enumerations.iter().find_map(|die| Type::read(die).ok()?.enumerator(name))
    }

    /// As in `main::count`: a variable of a function's innermost frame, or one of its statics.
    pub(crate) fn in_function(&self, function: &str, name: &str) -> Result<Option<Value>> {
        let may_be = |frame: &usize| {
            let shown = self.stack.entries[*frame].frame.function.as_deref();
            shown.is_some_and(|shown| shown.contains(function))
        };
        for frame in (self.frame..self.stack.entries.len()).filter(may_be) {
            let scope = self.in_frame(frame);
            if scope
                .blocks()
                .is_ok_and(|blocks| blocks.function.name().as_deref() == Some(function))
            {
                return scope.local(name);
            }
        }
        let functions = self.unit().map(|unit| Outline::of(unit).named(unit, function));
        let functions =
            functions.into_iter().flatten().filter(|die| die.tag() == DW_TAG_subprogram);
        let mut variables =
            functions.flat_map(|die| die.lineage()).flat_map(|die| die.children()).flatten();
        let found = variables
            .find(|die| die.tag() == DW_TAG_variable && die.name().as_deref() == Some(name));
        // Without a frame, only a static can be found.
        found.map(|die| self.in_frame(usize::MAX).variable(&die)).transpose()
    }
}

/// clang's note of the length of an array.
fn is_compiler_made(name: &str) -> bool {
    name.starts_with("__vla_expr")
}
