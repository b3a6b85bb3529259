//! Decides whether a thread that steps by lines has arrived.

use acctrace_ptrace::Registers;
use acctrace_symbols::{Activation, AddressSpace, Machine, StackFrame, activations, is_loader};

use super::{
    Goal, Return,
    plan::{Plan, Progress, Then},
    position::Position,
};

/// How far up the frame that is being stepped in is looked for. Only recursion within one line
/// puts it further up than the caller.
const FRAMES: usize = 64;

impl Plan {
    /// The thread has left the range that it was stepping in, or has come back from a call.
    pub(super) fn look(
        &mut self,
        machine: &dyn Machine,
        registers: &Registers,
    ) -> Option<Progress> {
        let (space, address) = (machine.space(), registers.rip);
        if self.goal == (Goal::Line { into: true }) && space.is_stub(address) {
            self.in_stub = true;
            return Some(Progress::Go(self.step(0..0)));
        }
        let (frames, _) = activations(machine, self.tid, 1).ok()?;
        let (cfa, origin) = (frames.first()?.cfa, self.origin.cfa?);
        let now = Position::at(space, StackFrame { address, lookup_address: address }, cfa);
        let is_tail_call = (now.entry == Some(address) && now.entry != self.origin.entry)
            || space.is_stub(address);
        let is_call = cfa.map_or(registers.rsp < origin, |cfa| {
            cfa < origin || (cfa == origin && (is_tail_call || self.in_stub))
        });
        if is_call {
            return self.in_callee(machine, address, origin);
        }
        if cfa != Some(origin) {
            if self.goal == Goal::Finish {
                return Some(Progress::Done { hidden: 0 });
            }
            self.origin = Position::after_return(space, address, cfa);
        }
        self.in_stub = false;
        Some(match self.origin.progress(self.goal, space, address, now) {
            Ok(hidden) => Progress::Done { hidden },
            Err(range) => Progress::Go(self.step(range)),
        })
    }

    fn in_callee(&mut self, machine: &dyn Machine, address: u64, origin: u64) -> Option<Progress> {
        let (space, (frames, _)) = (machine.space(), activations(machine, self.tid, FRAMES).ok()?);
        let mut callers = frames.iter().filter(|frame| frame.level > 0);
        let caller = callers.clone().next()?;
        let is_own = |frame: &Activation| frame.cfa.is_none_or(|cfa| cfa >= origin);
        let is_binding = |address| self.in_stub && is_in_loader(space, address);
        let back = if self.goal != (Goal::Line { into: true }) {
            callers.find(|frame| is_own(frame)).unwrap_or(caller)
        } else if is_binding(caller.at.address) {
            caller
        } else if is_binding(address) {
            let resolver = space.function_at(address).map_or(0..0, |function| function.addresses);
            return Some(Progress::Go(self.step(resolver)));
        } else if space.line_at(address).is_some() {
            let body = space
                .function_at(address)
                .filter(|each| each.entry == address)
                .map(|each| each.body);
            return Some(match body.filter(|body| *body != address) {
                Some(address) => Progress::Go(
                    self.wait(Return { tid: self.tid, address, stack_pointer: 0 }, Then::Stop),
                ),
                None => Progress::Done { hidden: space.frames_at(frames[0].at).len() - 1 },
            });
        } else {
            self.in_stub = false;
            caller
        };
        Some(Progress::Go(self.wait(Return::to(self.tid, back)?, Then::Look)))
    }
}

fn is_in_loader(space: &AddressSpace, address: u64) -> bool {
    space.mapping_at(address).is_some_and(|mapping| is_loader(&mapping.path))
}
