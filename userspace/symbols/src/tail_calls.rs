//! The functions between a caller and the one that runs, which have left the stack by jumping on.

use crate::{AddressSpace, Module, StackFrame, dwarf::Callee};

/// How many calls are followed for one frame.
const MAX_CALLS: usize = 128;

struct Search<'a> {
    space: &'a AddressSpace,
    /// The function that runs.
    module: Module,
    entry: u64,
    /// The addresses after the jumps of each way there.
    ways: Vec<Vec<u64>>,
    calls_left: usize,
}

impl AddressSpace {
    /// The tail calls that lie on every way from a call to the code at `running`, innermost first.
    pub(crate) fn tail_calls(&self, return_address: u64, running: u64) -> Vec<StackFrame> {
        let certain = self.known_tail_calls.get((return_address, running), || {
            self.certain_tail_calls(return_address, running).unwrap_or_default()
        });
        let frame = |address: u64| StackFrame { address, lookup_address: address.wrapping_sub(1) };
        certain.into_iter().rev().map(frame).collect()
    }

    fn certain_tail_calls(&self, return_address: u64, running: u64) -> Option<Vec<u64>> {
        self.module_at(return_address)?.debug_info()?;
        let module = self.module_at(running)?;
        let in_file = running.wrapping_sub(module.bias);
        let entry = module.function_at(in_file)?.entry.wrapping_add(module.bias);
        let mut search = Search { space: self, module, entry, ways: vec![], calls_left: MAX_CALLS };
        search.follow(return_address, &mut Vec::new())?;
        let (first, others) = search.ways.split_first()?;
        let shared = |pick: &dyn Fn(&[u64], usize) -> Option<u64>| {
            let is_shared =
                |at: &usize| others.iter().all(|way| pick(way, *at) == pick(first, *at));
            (0..first.len()).take_while(is_shared).count()
        };
        let start = shared(&|way, at| way.get(at).copied());
        let end = shared(&|way, at| way.iter().nth_back(at).copied());
        Some([&first[..start], &first[start.max(first.len() - end)..]].concat())
    }
}

impl Search<'_> {
    /// `None` if a call could lead anywhere.
    fn follow(&mut self, call: u64, way: &mut Vec<u64>) -> Option<()> {
        self.calls_left = self.calls_left.checked_sub(1)?;
        let callee = self.callee(call)?;
        if callee == self.entry {
            self.ways.push(way.clone());
            return Some(());
        }
        let module = self.space.module_at(callee)?;
        let entry = callee.wrapping_sub(module.bias);
        for jump in module.debug_info()?.code_at(entry)?.tail_calls(entry)? {
            let jump = jump.wrapping_add(module.bias);
            if !way.contains(&jump) {
                way.push(jump);
                self.follow(jump, way)?;
                way.pop();
            }
        }
        Some(())
    }

    fn callee(&self, call: u64) -> Option<u64> {
        let caller = self.space.module_at(call.checked_sub(1)?)?;
        let call = call.wrapping_sub(caller.bias);
        let name = match caller.debug_info()?.code_at(call.checked_sub(1)?)?.callee(call)? {
            Callee::At(entry) => return Some(entry.wrapping_add(caller.bias)),
            Callee::Named(name) => name,
        };
        // Nearly always so, and it saves going through the symbols.
        let in_file = self.entry.wrapping_sub(self.module.bias);
        if self.module.in_either_file(|elf| elf.symbol_at(in_file)).is_some_and(|at| at.0 == name) {
            return Some(self.entry);
        }
        [&caller, &self.module].into_iter().find_map(|module| {
            let find = || Some(module.symbol_named(&name)?.start.wrapping_sub(module.bias));
            Some(module.debug_data().callees.get(name.clone(), find)?.wrapping_add(module.bias))
        })
    }
}
