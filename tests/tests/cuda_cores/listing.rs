//! What nvdisasm says of a cubin: its functions, their calls, their frames and their lines.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use acctrace_tests::device_code::{cuda_tool, output_of};

use crate::facts::hex;

/// A section and an offset in it.
pub(crate) type Code = (String, u64);

#[derive(Default)]
pub(crate) struct Listing {
    functions: HashMap<String, Function>,
    pub(crate) instructions: HashMap<Code, Instruction>,
}

#[derive(Default)]
struct Function {
    code: Vec<Code>,
    /// The callee and the return address.
    calls: Vec<(String, Code)>,
}

/// The function's state before it, going by the instructions above it and not by `.debug_frame`.
#[derive(Default, Clone)]
pub(crate) struct Instruction {
    pub(crate) stack_bytes: i64,
    /// The caller's registers that are in the frame, with their offsets.
    pub(crate) saved: BTreeMap<u32, u64>,
    /// The innermost first. nvdisasm does not always list the outer ones.
    pub(crate) lines: Vec<String>,
    is_in_body: bool,
}

impl Instruction {
    fn execute(&mut self, text: &str) {
        let words = Vec::from_iter(
            text.split([' ', ',', ';', '[', ']']).filter(|it| !matches!(*it, "" | "PT")),
        );
        let offset = |place: &str| {
            Some(
                place
                    .strip_prefix("R1")
                    .filter(|it| !it.starts_with(char::is_numeric))?
                    .strip_prefix('+')
                    .map_or(0, hex),
            )
        };
        let number = |register: &str| register[1..].parse::<u32>().ok();
        match words[..] {
            ["IADD3" | "VIADD", "R1", "R1", bytes, ..] => {
                self.stack_bytes += bytes
                    .strip_prefix('-')
                    .map_or_else(|| -(hex(bytes) as i64), |it| hex(it) as i64);
            }
            ["STL", place, register] if !self.is_in_body => {
                self.saved.extend(number(register).zip(offset(place)))
            }
            ["LDL", register, place] => self
                .saved
                .retain(|own, at| (Some(*own), Some(*at)) != (number(register), offset(place))),
            _ => self.is_in_body |= !self.saved.is_empty(),
        }
    }
}

impl Listing {
    pub(crate) fn of(cubin: &Path) -> Self {
        let text = output_of(cuda_tool("nvdisasm").args(["-c", "-ndf", "-gi"]).arg(cubin));
        let (mut listing, mut section, mut symbol) = (Self::default(), "", "");
        let (mut state, mut lines) = (Instruction::default(), Vec::new());
        for line in text.lines().map(str::trim) {
            if let Some(rest) = line.strip_prefix(".section\t") {
                (section, state) = (rest.split(',').next().unwrap(), Instruction::default());
            } else if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with('.')) {
                symbol = name;
            } else if let Some(place) = line.strip_prefix("//## File \"") {
                lines.push(place.split(" inlined").next().unwrap().replace("\", line ", ":"));
            } else if let Some((offset, text)) =
                line.strip_prefix("/*").and_then(|it| it.split_once("*/"))
            {
                let (code, function) = (
                    (section.to_owned(), hex(offset)),
                    listing.functions.entry(symbol.into()).or_default(),
                );
                if let Some((_, callee)) = text.split_once("`(").filter(|_| text.contains("CALL."))
                {
                    function.calls.push((
                        callee.split(')').next().unwrap().into(),
                        (section.into(), code.1 + 16),
                    ));
                }
                // nvdisasm is silent while the innermost line stays, though its callers may change.
                state.lines.truncate(1);
                if !lines.is_empty() {
                    state.lines = std::mem::take(&mut lines);
                }
                function.code.push(code.clone());
                listing.instructions.insert(code, state.clone());
                state.execute(text);
            }
        }
        listing
    }

    /// A stack, the innermost first, for each instruction that the kernel can reach.
    pub(crate) fn stacks(&self, kernel: &str) -> Vec<Vec<Code>> {
        let (mut found, mut seen) = (Vec::new(), Vec::new());
        let mut due = vec![(kernel, Vec::new())];
        while let Some((symbol, callers)) = due.pop() {
            let Some(function) = self.functions.get(symbol) else { continue };
            // Through its other calls, a function is reached at only some instructions.
            let stride = if seen.contains(&symbol) { 23 } else { 1 };
            seen.push(symbol);
            let below = |code: &Code| [std::slice::from_ref(code), &callers].concat();
            found.extend(function.code.iter().step_by(stride).map(below));
            let calls = function.calls.iter().filter(|(_, site)| !callers.contains(site));
            due.extend(calls.map(|(callee, site)| (&**callee, below(site))));
        }
        found
    }
}
