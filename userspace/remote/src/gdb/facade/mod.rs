//! Has the device pass for an x86-64, with a made-up program, made-up stacks, and a library for
//! each code object that has only its functions and lines.

mod dwarf;
mod elf;
mod outline;

use std::{borrow::Cow, collections::HashMap, io, path::PathBuf};

use acctrace_debugger::commands::Sight;
use acctrace_symbols::{Module, Segment};

use self::outline::Function;
use super::{Reply, libraries::Library, scripts::Folder};

pub(super) const PROGRAM: &str = "device";

/// No process or device has an address here.
const BASE: u64 = 0xfacade << 40;
const FUNCTION_BYTES: u64 = 16;
/// The caller of every kernel.
pub(super) const LAUNCH: u64 = BASE + 0x1000;
pub(super) const NO_KERNEL: u64 = LAUNCH + FUNCTION_BYTES + 1;
/// Where a lane stands that has not started, or has exited.
pub(super) const NOT_RUNNING: u64 = NO_KERNEL + FUNCTION_BYTES;
const FUNCTIONS: [&str; 3] = ["launch", "no_kernel", "not_running"];
const NOP: u8 = 0x90;

/// A frame on a lane's stack is the caller's frame pointer and the return address. lldb follows that
/// chain where code looks like an x86-64's, and the unwind table otherwise.
const FRAME_BYTES: u64 = 16;
const STACKS: u64 = BASE + (1 << 36);
const STACK_BYTES: u64 = 1 << 16;
/// Left above the outermost frame, since clients read whole blocks.
const HEADROOM: u64 = 4096;
const MAX_DEPTH: usize = 2048;

/// Beyond these, only the code that a lane is in becomes a library.
const MAX_IDLE_LIBRARIES: usize = 32;
const MAX_BLANK_BYTES: u64 = 256 << 20;

pub(super) fn is_own(address: u64) -> bool {
    address >> 40 == BASE >> 40
}

/// A lane that does not run has a frame too, so that its start looks like a jump and not a call.
fn calls(sight: Option<&Sight>, tid: u32) -> Vec<u64> {
    let idle = if sight.is_some_and(|sight| sight.tid != 0) { NOT_RUNNING } else { NO_KERNEL };
    let mut calls = sight.map(|sight| sight.calls(tid)).unwrap_or_default();
    calls.truncate(MAX_DEPTH);
    if calls.is_empty() { vec![idle] } else { calls }
}

pub(super) fn place(sight: Option<&Sight>, tid: u32) -> u64 {
    calls(sight, tid)[0]
}

/// A frame keeps its address while it lasts, which is how a client knows it again after a step.
fn innermost_frame(sight: Option<&Sight>, tid: u32) -> u64 {
    let top = STACKS + (u64::from(tid) + 1) * STACK_BYTES - HEADROOM;
    top - FRAME_BYTES * calls(sight, tid).len() as u64
}

pub(super) fn stack_pointer(sight: Option<&Sight>, tid: u32) -> u64 {
    innermost_frame(sight, tid) + 8
}

/// At a function's entry lldb reads no table, and expects the caller's.
pub(super) fn frame_pointer(sight: Option<&Sight>, tid: u32) -> u64 {
    let symbol = sight.and_then(|it| it.machine.space().symbol_at(place(sight, tid)));
    innermost_frame(sight, tid) + if matches!(symbol, Some((_, 0))) { FRAME_BYTES } else { 0 }
}

pub(super) fn read(sight: &Sight, address: u64, length: usize) -> Reply {
    let Some(offset) = address.checked_sub(STACKS) else { return Ok(vec![NOP; length]) };
    let tid = (offset / STACK_BYTES) as u32;
    let start = innermost_frame(Some(sight), tid);
    let returns = calls(Some(sight), tid).into_iter().skip(1).chain([LAUNCH + 1]);
    let callers = (start + FRAME_BYTES..).step_by(FRAME_BYTES as usize);
    let frames = callers.zip(returns).flat_map(<[u64; 2]>::from);
    let stack = Vec::from_iter(frames.flat_map(u64::to_le_bytes));
    let byte = |index: u64| {
        *stack.get(address.wrapping_add(index).wrapping_sub(start) as usize).unwrap_or(&0)
    };
    Ok((0..length as u64).map(byte).collect())
}

pub(super) fn program() -> io::Result<Vec<u8>> {
    let starts = (LAUNCH..).step_by(FUNCTION_BYTES as usize);
    let functions =
        Vec::from_iter(starts.zip(FUNCTIONS).map(|(start, name)| {
            Function::without_lines(name.into(), start..start + FUNCTION_BYTES)
        }));
    let code = [NOP; FUNCTIONS.len() * FUNCTION_BYTES as usize];
    let sections = dwarf::sections(&functions).map_err(io::Error::other)?;
    Ok(elf::write(Some(LAUNCH), vec![(LAUNCH, code[..].into())], &functions, &sections))
}

/// Keeps the files that it has written.
#[derive(Default)]
pub(super) struct Facade(HashMap<(PathBuf, u64, usize), Library>);

impl Facade {
    /// Without `is_facade` they are the code objects themselves.
    pub(super) fn libraries(
        &mut self,
        sight: &Sight,
        folder: &Folder,
        is_facade: bool,
    ) -> io::Result<Vec<Library>> {
        let mut places = Vec::from_iter(sight.lanes().iter().filter_map(|lane| lane.pc));
        places.extend(sight.calls(sight.tid));
        places.dedup();
        let mut modules = sight.machine.space().modules();
        modules.sort_by_key(|(_, module)| module.debug_info().is_none());
        let mut libraries = Vec::new();
        for (index, (name, module)) in modules.into_iter().enumerate() {
            let Some(first) = module.elf().segments().iter().find(|it| it.executable) else {
                continue;
            };
            let start = first.addresses.start.wrapping_add(module.bias);
            let key = (name, start, module.elf().bytes().len());
            let has =
                |place: &u64| module.elf().code_segment(place.wrapping_sub(module.bias)).is_some();
            if !self.0.contains_key(&key) && (index < MAX_IDLE_LIBRARIES || places.iter().any(has))
            {
                let name = format!("code-{}", self.0.len() + 1);
                let (path, bias) = match is_facade {
                    true => (folder.write(&name, &library(sight, &module)?)?, 0),
                    false => (folder.write(&name, module.elf().bytes())?, module.bias),
                };
                self.0.insert(key.clone(), Library { path, bias, dynamic: start });
            }
            libraries.extend(self.0.get(&key).cloned());
        }
        Ok(libraries)
    }
}

/// Each piece with the address at which it is loaded. Its bytes may be only on the device.
fn code_of(module: &Module) -> impl Iterator<Item = (u64, Cow<'_, [u8]>)> {
    let mut room = MAX_BLANK_BYTES;
    let segments = module.elf().segments().iter().filter(|segment| segment.executable);
    segments.filter_map(move |Segment { addresses, .. }| {
        let code = module.elf().code(addresses).map(Cow::from).or_else(|| {
            let length = addresses.end - addresses.start;
            room = room.checked_sub(length)?;
            Some(vec![0; length as usize].into())
        });
        Some((addresses.start.wrapping_add(module.bias), code?))
    })
}

fn library(sight: &Sight, module: &Module) -> io::Result<Vec<u8>> {
    let functions = outline::functions(sight.machine.space(), module);
    let sections = dwarf::sections(&functions).map_err(io::Error::other)?;
    Ok(elf::write(None, code_of(module).collect(), &functions, &sections))
}
