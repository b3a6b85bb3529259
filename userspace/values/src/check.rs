//! Finding the mistakes in a condition before its breakpoint is hit.

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{AddressSpace, Machine, Stack};

use crate::{Expression, History, Scope, Value, ValueError};

/// Fails if `expression` has a name or a type that the code at `address` does not know.
/// What depends on a value, such as the variant of an enum, is left for the stop to find.
pub fn check_names_at(
    space: &AddressSpace,
    address: u64,
    expression: &Expression,
) -> Result<(), ValueError> {
    check_names_with(space, address, expression, &|_| None)
}

/// The same, where the scope will have the `names` of `Scope::with_names` too.
pub fn check_names_with(
    space: &AddressSpace,
    address: u64,
    expression: &Expression,
    names: &dyn Fn(&str) -> Option<Value>,
) -> Result<(), ValueError> {
    let (machine, stack) = (OnlyFiles(space), Stack::default());
    let mut scope = Scope::new(&machine, 0, &stack, 0).with_names(names);
    scope.planned_address = Some(address);
    match scope.evaluate_type(expression, &History::default()) {
        Err(
            error @ (ValueError::NoName(_)
            | ValueError::NoType(_)
            | ValueError::NoMember { .. }
            | ValueError::Call
            | ValueError::Syntax(_)),
        ) => Err(error),
        _ => Ok(()),
    }
}

struct OnlyFiles<'a>(&'a AddressSpace);

impl Target for OnlyFiles<'_> {
    fn threads(&self) -> Vec<Thread> {
        Vec::new()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        Err(TargetError::NoThread(tid))
    }

    fn read_memory(&self, address: u64, _: &mut [u8]) -> Result<(), TargetError> {
        Err(TargetError::NotSaved(address))
    }

    fn backtrace(&self, tid: u32, _: usize) -> Result<Backtrace, TargetError> {
        Err(TargetError::NoThread(tid))
    }

    fn source_line(&self, _: &Frame) -> Option<String> {
        None
    }
}

impl Machine for OnlyFiles<'_> {
    fn space(&self) -> &AddressSpace {
        self.0
    }

    fn stack(&self, tid: u32, _: usize) -> Result<Stack, TargetError> {
        Err(TargetError::NoThread(tid))
    }
}
