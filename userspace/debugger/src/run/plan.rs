//! A step or a `finish` in progress: what it waits for, and what it does then.

use std::ops::Range;

use acctrace_ptrace::{Cause, Motion, Registers};
use acctrace_symbols::{Activation, LONGEST_INSTRUCTION, Machine, activations};
use acctrace_values::Type;

use super::{Return, hooks::Hooks, position::Position};

/// Where the interrupted stack pointer is in a signal handler's `ucontext`. The address follows it.
const CONTEXT_STACK_POINTER: u64 = 160;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Instruction { into: bool },
    Line { into: bool },
    Finish,
}

/// What to do when the thread has come back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    Stop,
    Look,
    /// A signal handler got in before the step.
    StepAgain,
}

pub(super) enum Progress {
    Go(Motion),
    /// With how many inlined functions the thread has yet to be said to be in.
    Done {
        hidden: usize,
    },
    /// The thread is in code from which no way back is known.
    Lost,
}

pub(super) struct Plan {
    pub(super) tid: u32,
    pub(super) goal: Goal,
    /// How often, this time included.
    pub(super) times: u32,
    pub(super) origin: Position,
    pub(super) awaited: Option<(Return, Then)>,
    /// What `finish` is to show, unless an exception or a jump gets in between.
    pub(super) return_type: Option<Type>,
    pub(super) has_escaped: bool,
    /// A call is on its way through the linker's stubs.
    pub(super) in_stub: bool,
    /// The stack pointer and the address at which the latest step began.
    from: (u64, u64),
    range: Range<u64>,
    /// In `longjmp`: the stack pointer at its entry, and its library's code.
    jumping: Option<(u64, Range<u64>)>,
}

impl Plan {
    /// `None` when the frame would have to return, and its caller is not known.
    pub(super) fn begin(
        machine: &dyn Machine,
        tid: u32,
        frame: &Activation,
        goal: Goal,
        times: u32,
    ) -> Option<(Self, Motion)> {
        let (frames, _) = activations(machine, tid, frame.level + 8).ok()?;
        let (space, innermost) = (machine.space(), frames.first()?);
        let mut plan = Self {
            tid,
            goal,
            times,
            origin: Position::of(space, frame),
            awaited: None,
            return_type: None,
            has_escaped: false,
            in_stub: false,
            from: (innermost.stack_pointer()?, innermost.at.address),
            range: 0..0,
            jumping: None,
        };
        let caller = || Return::to(tid, frames.iter().find(|each| each.level > frame.level)?);
        let motion = match goal {
            Goal::Instruction { .. } => plan.step(0..0),
            Goal::Finish if plan.origin.chain.len() == 1 => plan.wait(caller()?, Then::Stop),
            _ if !plan.origin.has_line() => plan.wait(caller()?, Then::Look),
            _ if frame.level > 0 => plan.wait(Return::to(tid, frame)?, Then::Look),
            _ => plan.step(space.line_at(frame.at.address).map_or(0..0, |span| span.addresses)),
        };
        Some((plan, motion))
    }

    pub(super) fn step(&mut self, range: Range<u64>) -> Motion {
        self.range = range.clone();
        Motion::Step(range)
    }

    /// The one that it last asked for.
    pub(super) fn motion(&self) -> Motion {
        match (&self.jumping, self.awaited) {
            (Some((_, library)), _) => Motion::Step(library.clone()),
            (None, Some(_)) => Motion::Free,
            (None, None) => Motion::Step(self.range.clone()),
        }
    }

    pub(super) fn wait(&mut self, at: Return, then: Then) -> Motion {
        self.awaited = Some((at, then));
        Motion::Free
    }

    /// The addresses at which it needs a trap now.
    pub(super) fn traps(&self, hooks: &Hooks) -> Vec<u64> {
        let escapes = || hooks.catches.iter().chain(&hooks.long_jumps).copied();
        self.awaited.iter().flat_map(|(at, _)| escapes().chain([at.address])).collect()
    }

    /// The plan's thread has trapped, for whatever reason.
    pub(super) fn on_trap(
        &mut self,
        machine: &dyn Machine,
        hooks: &Hooks,
        cause: &Cause,
        registers: &Registers,
    ) -> Progress {
        self.advance(machine, hooks, cause, registers).unwrap_or(Progress::Lost)
    }

    fn advance(
        &mut self,
        machine: &dyn Machine,
        hooks: &Hooks,
        cause: &Cause,
        registers: &Registers,
    ) -> Option<Progress> {
        let Registers { rip, rsp, rdx, .. } = *registers;
        let Some((awaited, then)) = self.awaited else {
            if *cause == Cause::Handler {
                let [stack_pointer, address] =
                    [0, 8].map(|at| machine.read_word(rdx + CONTEXT_STACK_POINTER + at).ok());
                let back =
                    Return { tid: self.tid, address: address?, stack_pointer: stack_pointer? };
                return Some(Progress::Go(self.wait(back, Then::StepAgain)));
            }
            return self.after_step(machine, registers);
        };
        let unless_jumped = if self.goal == Goal::Finish { Then::Stop } else { Then::Look };
        let then = if let Some((entered_at, library)) = &self.jumping {
            if rsp <= *entered_at || library.contains(&rip) {
                return Some(Progress::Go(Motion::Step(library.clone())));
            }
            self.jumping = None;
            if rsp < awaited.stack_pointer {
                return Some(Progress::Go(Motion::Free));
            }
            self.has_escaped = true;
            unless_jumped
        } else if awaited.is_reached(self.tid, registers) {
            then
        } else if hooks.long_jumps.contains(&rip) {
            let library = machine.space().mapping_at(rip)?.range.clone();
            self.jumping = Some((rsp, library.clone()));
            return Some(Progress::Go(Motion::Step(library)));
        } else {
            if hooks.catches.contains(&rip) && rsp + 8 >= awaited.stack_pointer {
                let catcher = Return {
                    tid: self.tid,
                    address: machine.read_word(rsp).ok()?,
                    stack_pointer: rsp + 8,
                };
                self.has_escaped = true;
                self.wait(catcher, unless_jumped);
            }
            return Some(Progress::Go(Motion::Free));
        };
        self.awaited = None;
        match then {
            Then::StepAgain => Some(Progress::Go(Motion::Step(self.range.clone()))),
            Then::Look if !matches!(self.goal, Goal::Instruction { .. }) => {
                self.look(machine, registers)
            }
            _ => Some(Progress::Done {
                hidden: if self.goal == Goal::Finish { unentered(machine, rip) } else { 0 },
            }),
        }
    }

    fn after_step(&mut self, machine: &dyn Machine, registers: &Registers) -> Option<Progress> {
        let Goal::Instruction { into } = self.goal else { return self.look(machine, registers) };
        let (stack_pointer, from) = self.from;
        let pushed = machine
            .read_word(registers.rsp)
            .ok()
            .filter(|_| !into && registers.rsp == stack_pointer.wrapping_sub(8));
        let is_return_address = |word: &u64| {
            (1..=LONGEST_INSTRUCTION).contains(&word.wrapping_sub(from)) && *word != registers.rip
        };
        Some(match pushed.filter(is_return_address) {
            Some(address) => Progress::Go(
                self.wait(Return { tid: self.tid, address, stack_pointer }, Then::Stop),
            ),
            None => Progress::Done { hidden: 0 },
        })
    }
}

/// The inlined functions that begin right at a return address.
fn unentered(machine: &dyn Machine, address: u64) -> usize {
    let at = |lookup_address| {
        Position::at(
            machine.space(),
            acctrace_symbols::StackFrame { address, lookup_address },
            None,
        )
    };
    let now = at(address);
    now.chain.len().saturating_sub(now.shared_with(&at(address.wrapping_sub(1))))
}
