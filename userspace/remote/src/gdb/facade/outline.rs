//! The functions and lines of a code object, at the addresses where it is loaded.

use std::ops::Range;

use acctrace_model::{target::Frame, text::Safe};
use acctrace_symbols::{AddressSpace, Module, StackFrame, demangle};
use object::{Object as _, ObjectSymbol as _, SymbolKind};

/// Of lines, for one code object. Functions beyond have none.
const MAX_LOOK_UPS: usize = 1 << 19;

pub(super) struct Function {
    pub(super) symbol: String,
    pub(super) name: String,
    pub(super) addresses: Range<u64>,
    /// Where its prologue ends.
    pub(super) body: u64,
    /// In order of address.
    pub(super) spans: Vec<Span>,
}

pub(super) struct Span {
    pub(super) addresses: Range<u64>,
    pub(super) is_statement: bool,
    /// The function itself, and then each that is inlined into the one before.
    pub(super) chain: Vec<Place>,
}

/// Its texts are safe for a terminal, and not empty.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) function: String,
    pub(super) file: String,
    pub(super) line: u32,
}

impl Function {
    pub(super) fn without_lines(symbol: String, addresses: Range<u64>) -> Self {
        Self {
            name: short_name(&demangle(&symbol)),
            symbol,
            body: addresses.start,
            addresses,
            spans: Vec::new(),
        }
    }
}

fn fit(text: &str) -> String {
    Safe(if text.is_empty() { "?" } else { text }).to_string()
}

/// Without its parameters, which a client adds.
fn short_name(name: &str) -> String {
    let mut depth = 0;
    let start = name.char_indices().rev().find(|(_, each)| {
        depth += i32::from(*each == ')') - i32::from(*each == '(');
        depth == 0
    });
    fit(start.filter(|(at, each)| *each == '(' && *at > 0).map_or(name, |(at, _)| &name[..at]))
}

pub(super) fn functions(space: &AddressSpace, module: &Module) -> Vec<Function> {
    let Ok(file) = object::File::parse(module.elf().bytes()) else { return Vec::new() };
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let symbols = symbols.filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
    let mut functions = Vec::from_iter(symbols.filter_map(|symbol| {
        let room = module.elf().code_segment(symbol.address())?.addresses.end - symbol.address();
        let start = symbol.address().wrapping_add(module.bias);
        let end = start.checked_add(symbol.size().min(room).min(u32::MAX.into()))?;
        Some(Function::without_lines(fit(symbol.name().ok()?), start..end))
    }));
    functions.sort_by_key(|function| function.addresses.start);
    functions.dedup_by_key(|function| function.addresses.start);
    // A compiler may count a kernel's callees as a part of it.
    for index in 1..functions.len() {
        let (next, earlier) = (functions[index].addresses.start, &mut functions[index - 1]);
        earlier.addresses.end = earlier.addresses.end.min(next);
    }
    let mut budget = if module.debug_info().is_some() { MAX_LOOK_UPS } else { 0 };
    for function in &mut functions {
        function.spans = spans(space, function.addresses.clone(), &mut budget);
        if let Some(place) = function.spans.first().and_then(|span| span.chain.first()) {
            function.name.clone_from(&place.function);
            function.body = space.function_at(function.body).map_or(function.body, |it| it.body);
        }
    }
    functions
}

fn spans(
    space: &AddressSpace,
    Range { mut start, end }: Range<u64>,
    budget: &mut usize,
) -> Vec<Span> {
    let mut spans = Vec::new();
    while start < end && *budget > 0 {
        *budget -= 1;
        let Some(line) = space.line_at(start) else {
            start += 1;
            continue;
        };
        let place = |frame: Frame| Place {
            function: short_name(frame.function.as_deref().unwrap_or_default()),
            file: fit(frame.file.as_ref().unwrap_or(&line.file)),
            line: frame.line.unwrap_or(0),
        };
        let frames = space.frames_at(StackFrame { address: start, lookup_address: start });
        let (chain, addresses) = (
            frames.into_iter().rev().map(place).collect(),
            start..line.addresses.end.clamp(start + 1, end),
        );
        start = addresses.end;
        spans.push(Span { addresses, is_statement: line.is_statement, chain });
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_only_its_parameters() {
        assert_eq!(
            short_name("(anonymous namespace)::f<(bool)1>(int (*)(), float)"),
            "(anonymous namespace)::f<(bool)1>"
        );
        assert_eq!(short_name("plain"), "plain");
        assert_eq!(short_name("a\0\x1b"), r"a\u{0}\u{1b}");
    }
}
