//! The kernels' shared objects that the process has, and the moments at which that changes.

use std::rc::Rc;

use acctrace_helper::{Event, HostMapping, HostTrap, Outcome, TrapCause};
use iced_x86::Register;

use super::{
    Pocl,
    code::{Code, block_size_in},
    control::Verdict,
    registers::Registers,
};

#[derive(Default)]
pub(super) struct Codes {
    pub(super) all: Vec<Rc<Code>>,
    last_id: u64,
    /// The bias of one that is about to be unloaded.
    closing: Option<u64>,
}

impl Codes {
    /// Returns whether they have changed.
    pub(super) fn update(&mut self, mappings: &[HostMapping]) -> bool {
        // A file that is deleted gets another name.
        let is_of = |code: &Code, mapping: &HostMapping| {
            mapping.range == code.mapping.range && mapping.path.starts_with(&code.mapping.path)
        };
        let before = (self.all.len(), self.last_id);
        self.all.retain(|code| mappings.iter().any(|mapping| is_of(code, mapping)));
        for mapping in
            mappings.iter().filter(|it| it.executable && block_size_in(&it.path).is_some())
        {
            if !self.all.iter().any(|code| is_of(code, mapping))
                && let Some(code) = Code::load(self.last_id + 1, mapping)
                && Some(code.bias) != self.closing
            {
                self.last_id = code.id;
                self.all.push(code.into());
            }
        }
        before != (self.all.len(), self.last_id)
    }

    pub(super) fn at(&self, address: u64) -> Option<&Rc<Code>> {
        self.all.iter().find(|code| code.contains(address))
    }
}

impl Pocl {
    pub(super) fn registers_of(&self, tid: u32) -> Outcome<Registers> {
        Ok(self.host.frames(tid, 1)?.first().map(Registers::from).unwrap_or_default())
    }

    pub(super) fn is_at_loader(&self, trap: &HostTrap) -> bool {
        let is_hook =
            self.runtime.as_ref().is_some_and(|it| [it.dlsym, it.dlclose].contains(&trap.pc));
        is_hook && trap.cause == TrapCause::Breakpoint
    }

    pub(super) fn is_called_by_pocl(&self, tid: u32) -> Outcome<bool> {
        let stack = self.registers_of(tid)?.get(Register::RSP).unwrap_or_default();
        Ok(self.runtime()?.library.contains(&self.host.word(stack)?))
    }

    /// PoCL holds the lock of its cache of code at both calls, so the code is not in use.
    pub(super) fn judge_loader(&mut self, trap: &HostTrap) -> Outcome<Verdict> {
        let has_changed = if trap.pc == self.runtime()?.dlsym {
            self.codes.closing = None;
            self.codes.update(&self.host.mappings()?)
        } else {
            // The handle is a `link_map`, which begins with the bias.
            let handle = self.registers_of(trap.tid)?.get(Register::RDI).unwrap_or_default();
            self.codes.closing = self.host.word(handle).ok();
            let Codes { all, closing, .. } = &mut self.codes;
            all.extract_if(.., |code| Some(code.bias) == *closing).count() > 0
        };
        Ok(if has_changed { Verdict::Report(vec![Event::CodeChanged]) } else { Verdict::Go })
    }
}
