//! What a helper can do. Each ability is a small trait, and the list is computed from them.

use std::ops::Range;

use crate::{
    Buffer, Bytes, CodeObject, Contents, Event, Frame, Hardware, HostTrap, Instruction, Lane,
    Launch, Outcome, Register, Residents, Resume, Stop, Traps,
};

pub trait Helper {
    /// It simulates a device, and is labelled so wherever it is named.
    fn is_mock(&self) -> bool {
        false
    }
    /// What the abilities depend on, for `acctrace doctor`.
    fn limits(&self) -> Option<String> {
        None
    }
    fn buffers(&mut self) -> Option<&mut dyn Buffers> {
        None
    }
    fn inspect(&mut self) -> Option<&mut dyn Inspect> {
        None
    }
    fn control(&mut self) -> Option<&mut dyn Control> {
        None
    }
    fn change(&mut self) -> Option<&mut dyn Change> {
        None
    }
    fn disassemble(&mut self) -> Option<&mut dyn Disassemble> {
        None
    }
    fn lifecycle(&mut self) -> Option<&mut dyn Lifecycle> {
        None
    }
    fn save(&mut self) -> Option<&mut dyn Save> {
        None
    }
    /// acctrace has gone or is leaving, so no `Host` call works. Take every breakpoint out of the
    /// device and let it run. What was planted in the host needs no undoing.
    fn detach(&mut self) {}
}

/// Memory at a launch stop, with no debugger on the device.
pub trait Buffers {
    /// `pointer` is the value of an argument.
    fn buffer(&mut self, launch: &Launch, pointer: u64) -> Outcome<Buffer>;
    fn read_buffer(&mut self, launch: &Launch, pointer: u64, part: Range<u64>)
    -> Outcome<Contents>;
    /// The launch is about to go on: give back what the reads have borrowed from the process.
    fn release(&mut self) -> Outcome<()>;
}

pub trait Inspect {
    /// Comes before all other requests about the device, and again at later stops. `launch` is the
    /// one that is held.
    fn attach(&mut self, launch: Option<&Launch>) -> Outcome<Hardware>;
    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>>;
    /// A part of a code object that is no file; shorter than asked at its end.
    fn image(&mut self, id: u64, _part: Range<u64>) -> Outcome<Bytes> {
        Err(format!("code object {id} is a file"))
    }
    fn residents(&mut self) -> Outcome<Residents>;
    /// In a core: the fault or the breakpoint at which the device stands, if any.
    fn last_stop(&mut self) -> Outcome<Option<Stop>> {
        Ok(None)
    }
    /// The innermost first, up to the kernel's own.
    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>>;
    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>>;
    /// Shorter than asked where the rest is not mapped.
    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes>;
}

pub trait Control {
    /// Returns once all of the device stands still. The host is stopped already.
    fn suspend(&mut self) -> Outcome<()>;
    fn resume(&mut self, how: Resume) -> Outcome<()>;
    /// After the next `resume`, stop this launch at its first instruction. `None` takes that back.
    fn enter(&mut self, launch: Option<&Launch>) -> Outcome<()>;
    /// On failure the earlier set stays.
    fn set_traps(&mut self, traps: Traps) -> Outcome<()>;
    /// What has happened. It is asked after `Waker::wake`, and after each `resume`.
    fn poll(&mut self) -> Outcome<Vec<Event>>;
    /// A host thread has met what `Host::plant` or `Host::go` asked for, and waits for `Host::go`.
    /// One that is about to die of a signal needs that only if a stop is reported for it.
    fn trapped(&mut self, _trap: HostTrap) -> Outcome<Vec<Event>> {
        Ok(Vec::new())
    }
}

pub trait Change {
    fn write(&mut self, lane: Option<Lane>, address: u64, bytes: &[u8]) -> Outcome<()>;
    fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Outcome<()>;
}

pub trait Disassemble {
    /// The instructions that begin in `range`, `limit` at most.
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>>;
}

/// For a debugger that has a half in the process. Both come in a stop, so all of `Host` works.
pub trait Lifecycle {
    /// A thread is about to initialise the runtime. `attach` follows.
    fn prepare(&mut self) -> Outcome<()>;
    /// acctrace is about to let the process go. Only `Helper::detach` follows.
    fn leave(&mut self) -> Outcome<()>;
}

pub trait Save {
    /// Writes a core of the suspended device, with or without its global memory, and gives the path.
    /// The helper removes the file at the next `save_core` or `resume`, or when it ends.
    fn save_core(&mut self, with_memory: bool) -> Outcome<String>;
}

/// The names in `Greeting::abilities`.
pub const ABILITIES: [&str; 7] =
    ["buffers", "inspect", "control", "change", "disassemble", "lifecycle", "save"];

pub(crate) fn abilities_of(helper: &mut dyn Helper) -> Vec<String> {
    let has = [
        helper.buffers().is_some(),
        helper.inspect().is_some(),
        helper.control().is_some(),
        helper.change().is_some(),
        helper.disassemble().is_some(),
        helper.lifecycle().is_some(),
        helper.save().is_some(),
    ];
    ABILITIES.into_iter().zip(has).filter(|each| each.1).map(|each| each.0.into()).collect()
}
