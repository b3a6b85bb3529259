//! The kernel's parameters, as names in expressions.

use std::cell::RefCell;

use acctrace_model::{
    argument::{Argument, Arguments},
    parameter::Number,
    text::Safe,
};
use acctrace_saved::About;
use acctrace_values::Value;

pub(super) struct Parameters<'a> {
    arguments: Option<&'a Arguments>,
    /// Only the languages that count work-items pad a vector of three.
    pads_vectors: bool,
    /// Why what was read through a parameter may not be what the kernel finds.
    pub(super) unsettled: RefCell<Option<String>>,
    /// The latest name that neither the frame nor the kernel had.
    missed: RefCell<Option<String>>,
    /// The latest parameter whose value is not known.
    unknown: RefCell<Option<String>>,
}

impl<'a> Parameters<'a> {
    pub(super) fn of(about: &'a About) -> Self {
        let launch = about.launch.as_ref().map(|(launch, _)| launch);
        let arguments = launch.and_then(|launch| launch.arguments.as_deref());
        Self {
            arguments,
            pads_vectors: launch.is_some_and(|launch| launch.work_items.is_some()),
            unsettled: RefCell::default(),
            missed: RefCell::default(),
            unknown: RefCell::default(),
        }
    }

    /// What the reader of a value should know.
    pub(super) fn note(&self) -> Option<String> {
        joined([self.doubt(), self.unsettled.take()])
    }

    pub(super) fn find(&self, name: &str) -> Option<Value> {
        let found = self.arguments?.find(name);
        if found.is_none() && !name.contains("::") {
            self.missed.replace(Some(name.into()));
        }
        if found.is_some_and(|argument| argument.value.is_none() && !argument.local) {
            self.unknown.replace(Some(name.into()));
        }
        found.map(|argument| {
            let type_name = argument.type_name.as_deref();
            value_of(argument, self.pads_vectors)
                .unwrap_or_else(|| Value::unknown(type_name, "see 'info launch'"))
        })
    }

    pub(super) fn all(&self) -> Vec<(String, Value)> {
        let known = self.arguments.iter().flat_map(|arguments| &arguments.known).enumerate();
        let named = known.map(|(index, it)| it.name.clone().unwrap_or(format!("arg{index}")));
        named.filter_map(|name| self.find(&name).map(|value| (name, value))).collect()
    }

    /// A parameter that points somewhere, given where each argument leads in the running kernel.
    pub(super) fn find_pointer(&self, name: &str, addresses: &[Option<u64>]) -> Option<Value> {
        let (arguments, found) = (self.arguments?, self.arguments?.find(name)?);
        let index = arguments.known.iter().position(|each| std::ptr::eq(each, found))?;
        Some(Value::pointer((*addresses.get(index)?)?, pointee(found)?))
    }

    /// For a parameter without a value, or a name that the user may have meant as a parameter's.
    pub(super) fn doubt(&self) -> Option<String> {
        if let Some((name, reason)) = self.unknown.take().zip(self.arguments?.incomplete.as_ref()) {
            let (name, reason) = (Safe(&name), Safe(reason));
            return Some(format!(
                "'{name}' is not known at this launch: {reason}; after 'enter' the kernel has it"
            ));
        }
        let (known, name) = (&self.arguments?.known, self.missed.take()?);
        known.iter().any(|each| each.name.is_none()).then_some(())?;
        let cure = match known.len() - 1 {
            0 => "arg0".into(),
            1 => "arg0 or arg1".into(),
            last => format!("arg0, arg1 and so on to arg{last}"),
        };
        Some(format!(
            "'{}' is not the kernel's parameter, since their names are unknown; write {cure}",
            Safe(&name)
        ))
    }
}

pub(super) fn joined(notes: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    notes.into_iter().flatten().reduce(|all, next| format!("{all}; {next}"))
}

/// `None` unless it is a pointer. What it points to may have no known type.
fn pointee(argument: &Argument) -> Option<Option<&str>> {
    let declared = argument.type_name.as_ref().and_then(|name| name.rsplit_once('*'));
    let target = declared.map(|(target, _)| target.trim());
    (target.is_some() || argument.allocation.is_some()).then_some(target)
}

fn value_of(argument: &Argument, pads_vectors: bool) -> Option<Value> {
    let (value, size) = (argument.value.as_ref()?, argument.size.unwrap_or(8) as usize);
    let type_name = argument.type_name.as_deref().unwrap_or_default();
    if let Some((address, target)) = value.as_address().zip(pointee(argument)) {
        let pointer =
            if pads_vectors { Value::device_pointer_padded } else { Value::device_pointer };
        return Some(pointer(address, target));
    }
    // What `info launch` shows as bits is no known kind of number.
    let digits = value.to_string().strip_prefix("0x").map(str::len);
    Some(match (value.as_number()?, digits) {
        (Number::Integer(bits), Some(digits)) => {
            Value::untyped(bits as u64, if value.as_address().is_some() { 8 } else { digits / 2 })
        }
        (Number::Integer(number), None) => {
            let is_signed = number < 0
                || !(type_name.is_empty()
                    || type_name.starts_with('u')
                    || number >> (8 * size.clamp(1, 8) - 1) != 0);
            Value::integer(number as u64, size, is_signed)
        }
        (Number::Float(number), _) => Value::float(number, size.max(4)),
    })
}
