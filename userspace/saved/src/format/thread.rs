//! The record of a thread, with its registers and frames.

use std::collections::BTreeMap;

use acctrace_model::target::{Frame, TargetError, Thread};
use acctrace_symbols::{Activation, Stack, StackEntry};
use serde::{Deserialize, Serialize};

use super::{
    Hex,
    field::{List, Packed, constant, harmless},
};
use crate::thread::{SavedThread, registers};

pub(crate) const MAX_FRAMES: usize = 10_000;
/// Long names can fill a record before `MAX_FRAMES` do. JSON may need six bytes for one.
const MAX_FRAME_TEXT_BYTES: usize = 4 << 20;
const MAX_VECTOR_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct ThreadRecord {
    tid: u32,
    name: String,
    running: Option<String>,
    /// In a core: the id that the thread has in the other notes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) core_tid: Option<u32>,
    #[serde(default)]
    frames: List<FrameRecord>,
    incomplete: Option<String>,
    #[serde(default)]
    registers: BTreeMap<String, Hex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vector_registers: Option<Packed>,
}

#[derive(Serialize, Deserialize)]
struct FrameRecord {
    address: Hex,
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    module: Option<String>,
    #[serde(default)]
    inlined: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    sp: Option<Hex>,
}

/// Frames, each with its stack pointer if it has one.
pub(crate) struct SavedStack {
    pub(crate) frames: Vec<(Frame, Option<u64>)>,
    pub(crate) incomplete: Option<String>,
}

impl ThreadRecord {
    /// Without frames.
    pub(crate) fn new(SavedThread { thread, registers, vectors }: &SavedThread) -> Self {
        Self {
            tid: thread.tid,
            name: thread.name.clone(),
            running: thread.running.map(str::to_owned),
            core_tid: None,
            frames: List::default(),
            incomplete: None,
            registers: registers.iter().map(|each| (each.name.into(), Hex(each.value))).collect(),
            vector_registers: vectors.as_deref().map(Packed::new),
        }
    }

    pub(crate) fn with_stack(mut self, stack: Result<Stack, TargetError>) -> Self {
        let Stack { entries, incomplete } = stack.unwrap_or_else(|error| Stack {
            entries: Vec::new(),
            incomplete: Some(error.to_string()),
        });
        self.incomplete = incomplete;
        let mut text_bytes = 0;
        for StackEntry { frame, activation } in entries {
            let Frame { address, function, file, line, module, inlined } = frame;
            text_bytes +=
                [&function, &file, &module].into_iter().flatten().map(String::len).sum::<usize>();
            if text_bytes > MAX_FRAME_TEXT_BYTES {
                self.incomplete = Some("more frames follow".into());
                break;
            }
            let (address, sp) =
                (Hex(address), activation.as_ref().and_then(Activation::stack_pointer).map(Hex));
            self.frames.0.push(FrameRecord { address, function, file, line, module, inlined, sp });
        }
        self
    }

    pub(super) fn restore(self) -> (SavedThread, SavedStack) {
        let running = self.running.as_deref().map(constant);
        let thread = SavedThread {
            thread: Thread { tid: self.tid, name: self.name, running },
            registers: registers(|name| Some(self.registers.get(name)?.0)),
            vectors: self.vector_registers.and_then(|packed| packed.bytes(MAX_VECTOR_BYTES)),
        };
        let frame = |FrameRecord { address, function, file, line, module, inlined, sp }| {
            let frame = Frame { address: address.0, function, file, line, module, inlined };
            (frame, sp.map(|sp| sp.0))
        };
        let frames = self.frames.0.into_iter().map(frame).collect();
        (thread, SavedStack { frames, incomplete: self.incomplete.as_deref().map(harmless) })
    }
}
