//! Turns a condition into the tests that the probes make.

use acctrace_abi as abi;
use acctrace_model::{
    condition::{Comparison, Expression, Subject},
    parameter::Number,
};

/// The rows of the `TESTS` map: one for each comparison, from left to right.
pub(crate) fn tests(expression: &Expression) -> Vec<abi::Test> {
    let mut tests = Vec::new();
    add_tests(expression, (abi::ACCEPT, abi::REJECT), &mut tests);
    tests
}

fn add_tests(
    expression: &Expression,
    (if_passed, if_failed): (u8, u8),
    tests: &mut Vec<abi::Test>,
) {
    let (parts, needs_all) = match expression {
        Expression::All(parts) => (parts, true),
        Expression::Any(parts) => (parts, false),
        Expression::Compare(comparison) => {
            let undecidable = abi::Test { subject: abi::UNDECIDABLE, ..Default::default() };
            return tests.push(abi::Test {
                if_passed,
                if_failed,
                ..test(comparison).unwrap_or(undecidable)
            });
        }
        _ => return,
    };
    for (index, part) in parts.iter().enumerate() {
        let next = (tests.len() + part.comparisons().len()) as u8;
        let leads_to = match (index + 1 == parts.len(), needs_all) {
            (true, _) => (if_passed, if_failed),
            (false, true) => (next, if_failed),
            (false, false) => (if_passed, next),
        };
        add_tests(part, leads_to, tests);
    }
}

fn test(comparison: &Comparison) -> Option<abi::Test> {
    let axes = |axis: Option<usize>| axis.map_or(0b111, |axis| 1 << axis);
    let (subject, axes) = match comparison.subject {
        Subject::Grid(axis) => (abi::GRID, axes(axis)),
        Subject::Block(axis) => (abi::BLOCK, axes(axis)),
        Subject::SharedBytes => (abi::SHARED_BYTES, 0),
        Subject::Stream => (abi::STREAM, 0),
        Subject::Thread => (abi::THREAD, 0),
        Subject::Process => (abi::PROCESS, 0),
        Subject::Hits => (abi::HITS, 0),
        _ => return None,
    };
    let Number::Integer(value) = comparison.value else { return None };
    let outcomes = comparison.holds_when.into_iter().zip([abi::LESS, abi::EQUAL, abi::GREATER]);
    let passes_when = outcomes.map(|(holds, bit)| u8::from(holds) * bit).sum();
    let (value, modulus) = (value.try_into().ok()?, comparison.modulus.unwrap_or(0));
    Some(abi::Test { value, modulus, subject, axes, passes_when, ..Default::default() })
}
