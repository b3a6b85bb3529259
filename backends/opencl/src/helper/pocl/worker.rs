//! A host thread that is inside a kernel: its block, its frames, and whose turn it is.

use std::rc::Rc;

use acctrace_helper::{Host, Outcome, Thread, Triple, coordinates, linear};
use iced_x86::{FlowControl, Register};

use super::{
    code::{Code, Part},
    registers::Registers,
    runtime::{Command, LocalMemory, OTHER_LAYOUT, Runtime},
};

/// How deep in the C library, or in a signal handler, a kernel is looked for.
const MAX_FOREIGN_FRAMES: usize = 12;
const MAX_FRAMES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Before,
    Of {
        lane: u32,
        region: usize,
    },
    Between,
    After,
    /// The compiler has merged or interleaved the work-items.
    Merged,
}

pub(super) struct Call {
    pub(super) registers: Registers,
    pub(super) cfa: Option<u64>,
}

pub(super) struct Worker {
    pub(super) tid: u32,
    pub(super) device: u32,
    pub(super) code: Rc<Code>,
    pub(super) command: Command,
    pub(super) lanes: u32,
    pub(super) block: Triple,
    pub(super) turn: Turn,
    /// The innermost first, up to the kernel's.
    pub(super) calls: Vec<Call>,
    pub(super) arguments: Option<u64>,
}

impl Worker {
    /// `pc` is the thread's, if that is known.
    pub(super) fn find(
        host: &Host,
        runtime: &Runtime,
        codes: &[Rc<Code>],
        tid: u32,
        pc: Option<u64>,
    ) -> Outcome<Option<Self>> {
        let code_at = |pc| codes.iter().find(|code| code.contains(pc));
        let limit = if pc.and_then(code_at).is_some() { 1 } else { MAX_FOREIGN_FRAMES };
        let frames = host.frames(tid, limit)?;
        let mut numbered = frames.iter().enumerate();
        let Some((first, code)) = numbered.find_map(|(at, it)| Some((at, code_at(it.pc)?))) else {
            return Ok(None);
        };
        let foreign = frames[..first].iter().map(|it| Call { registers: it.into(), cfa: it.cfa });
        let (mut calls, mut caller) = (Vec::from_iter(foreign), Registers::from(&frames[first]));
        let lost = || format!("the stack of thread {tid} in the kernel {} is damaged", code.name);
        while code.contains(caller.pc()) && calls.len() < MAX_FRAMES {
            let layout = code.layout_at(caller.pc()).ok_or_else(lost)?;
            let cfa = layout.frame_address(&caller).ok_or_else(lost)?;
            let top = host.read(cfa.wrapping_sub(layout.saved_bytes()), layout.saved_bytes())?;
            calls.push(Call { registers: caller, cfa: Some(cfa) });
            caller = layout.caller(&caller, &top).ok_or_else(lost)?;
        }
        let (device, site) = runtime.call_site(caller.pc()).ok_or_else(lost)?;
        let command = Command::read(host, site.command(host, &caller).ok_or_else(lost)?)?;
        let is_in_grid = |block: &Triple| block.iter().zip(command.grid()).all(|it| *it.0 < it.1);
        let block = site.block(host, &caller).filter(is_in_grid).ok_or_else(lost)?;
        let lanes = command.work_items().filter(|_| command.entry() == code.entry());
        let (lanes, arguments) = (lanes.ok_or(OTHER_LAYOUT)?, site.arguments(host, &caller));
        let (code, turn) = (code.clone(), Turn::Merged);
        let mut worker = Self { tid, device, code, command, lanes, block, turn, calls, arguments };
        worker.turn = worker.find_turn(host);
        Ok(Some(worker))
    }

    /// This also drops the launcher's frame, where the kernel has one of its own.
    fn find_turn(&mut self, host: &Host) -> Turn {
        let Some(kernel) = &self.code.kernel else { return Turn::Merged };
        let own = |(at, call): (usize, &Call)| Some((at, kernel.part_at(call.registers.pc())?));
        let Some((level, part)) = self.calls.iter().enumerate().find_map(own) else {
            let launcher = &self.code.launcher;
            let before = &launcher.instructions[..launcher.index(self.pc()).unwrap_or(0)];
            let has_called = before.iter().any(|each| each.flow_control() == FlowControl::Call);
            return if has_called { Turn::After } else { Turn::Before };
        };
        self.calls.truncate(level + 1);
        let region = match part {
            Part::Prologue => return Turn::Before,
            Part::Between => return Turn::Between,
            Part::Epilogue => return Turn::After,
            Part::Turn(region) => region,
        };
        let (size, registers) = (self.command.block(), &self.calls[level].registers);
        let id = |axis: usize| {
            let Some(slot) = kernel.regions.counters[axis] else { return Some(0) };
            let id = host.word(registers.get(slot.base)?.wrapping_add(slot.offset)).ok();
            id.filter(|id| *id < size[axis])
        };
        match [0, 1, 2].map(id) {
            [Some(x), Some(y), Some(z)] => {
                Turn::Of { lane: linear([x, y, z], size) as u32, region }
            }
            // The kernel has overwritten its own counters.
            _ => Turn::Merged,
        }
    }

    pub(super) fn pc(&self) -> u64 {
        self.calls[0].registers.pc()
    }

    pub(super) fn thread(&self) -> Option<Triple> {
        let Turn::Of { lane, .. } = self.turn else { return None };
        Some(coordinates(lane.into(), self.command.block()))
    }

    pub(super) fn has(&self, thread: &Thread) -> bool {
        (self.command.id, self.block) == (thread.kernel, thread.block)
    }

    pub(super) fn local_memory(&self, host: &Host) -> Outcome<LocalMemory> {
        self.command.local_memory(host, self.arguments.ok_or(OTHER_LAYOUT)?)
    }

    /// Whether the next block of this thread will use that address for something else.
    pub(super) fn owns(&self, host: &Host, address: u64) -> bool {
        let bottom = self.calls[0].registers.get(Register::RSP).unwrap_or_default();
        let top = self.calls.last().and_then(|call| call.cfa).unwrap_or_default();
        let is_local = |local: LocalMemory| {
            local.arguments.iter().chain(&local.variables).any(|each| each.contains(&address))
        };
        (bottom.saturating_sub(RED_ZONE_BYTES)..top).contains(&address)
            || self.local_memory(host).is_ok_and(is_local)
    }
}

const RED_ZONE_BYTES: u64 = 128;
