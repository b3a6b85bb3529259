//! The breakpoints and watchpoints of another debugger. It keeps their list, so they are not in ours.

use acctrace_symbols::Stack;

use super::TargetKind;
use crate::{
    commands::{CommandError, Session, locations::starts_instruction, values::expression},
    run::{Kind, LaneFilter, Location, Places, Watchpoint},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trap {
    Code(u64),
    Data { address: u64, bytes: u64, reads: bool },
}

impl Session {
    /// Returns the number that a `HaltCause` gives for it.
    pub fn add_trap(&mut self, target: TargetKind, trap: Trap) -> Result<u32, CommandError> {
        self.live_parts()?;
        self.turn_to(target)?;
        let mut lanes = (target == TargetKind::Device).then(LaneFilter::default);
        if lanes.is_some() {
            self.open_device()?.device.link.require("control", "stop kernels")?;
        }
        let kind = match trap {
            Trap::Code(address) => Kind::Code(self.place_for_trap(address)?),
            Trap::Data { address, bytes, reads } => {
                lanes = self.own_lane()?.map(|own| LaneFilter { block: None, thread: None, ..own });
                Kind::Watch(self.watch_for_trap(address, bytes, reads)?.into())
            }
        };
        let (runner, _) = self.live_parts()?;
        let number = runner.breakpoints.add_unlisted(kind, lanes);
        if let Err(error) = runner.plant() {
            runner.breakpoints.remove(number);
            let _ = runner.plant();
            return Err(error.into());
        }
        Ok(number)
    }

    fn place_for_trap(&self, address: u64) -> Result<Places, CommandError> {
        let view = self.view()?;
        let space = view.machine.space();
        let places = Places::new(Location::Address(address), space);
        // A device may have no disassembler.
        let is_known_start = || {
            let frames = view.machine.backtrace(view.tid, 64).unwrap_or_default().frames;
            space.line_at(address).is_some_and(|span| span.addresses.start == address)
                || space.function_at(address).is_some_and(|function| function.entry == address)
                || frames.iter().any(|frame| frame.address == address)
        };
        let is_sound = places.addresses().next().is_some()
            && (view.device.is_some() && is_known_start() || starts_instruction(view, address));
        is_sound.then_some(places).ok_or(CommandError::NoInstruction(address))
    }

    fn watch_for_trap(
        &mut self,
        address: u64,
        bytes: u64,
        reads: bool,
    ) -> Result<Watchpoint, CommandError> {
        let place = address..address.checked_add(bytes).ok_or(CommandError::TooLarge(bytes))?;
        let text = format!("*(unsigned char *){address:#x}@{}", bytes.min(32));
        let value = self.evaluate(&text, |scope, value| Ok(scope.reread(&value)))?;
        // With no stack it outlives the frame: the other debugger sees to that.
        Watchpoint::new(expression(&text)?, (value, place), reads, (0, &Stack::default()))
            .ok_or(CommandError::TooLarge(bytes))
    }

    /// Has a trap of the device stop only that lane of the block in focus, or any lane again.
    pub fn confine_trap(&mut self, number: u32, tid: Option<u32>) {
        let block = self.view.as_ref().and_then(|view| view.device.as_ref()?.block.as_ref());
        let lane = block.zip(tid).map(|(block, tid)| block.thread(tid));
        let (block, thread) = lane.map(|lane| (lane.block, lane.thread)).unzip();
        self.with_runner(|runner| {
            let lanes = runner.breakpoints.get(number).and_then(|trap| trap.lanes.as_mut());
            lanes.into_iter().for_each(|lanes| (lanes.block, lanes.thread) = (block, thread));
        });
    }

    /// It takes effect when the process is resumed.
    pub fn enable_trap(&mut self, number: u32, is_enabled: bool) {
        self.with_runner(|runner| {
            runner.breakpoints.get(number).into_iter().for_each(|it| it.is_enabled = is_enabled)
        });
    }
}
