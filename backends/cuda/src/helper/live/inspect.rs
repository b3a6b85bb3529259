//! Looks at the device and changes it, on the engine's thread.

use std::ops::Range;

use acctrace_helper::{
    Buffer, Buffers, Bytes, Change, CodeObject, Contents, Disassemble, Frame, Hardware, Inspect,
    Instruction, Lane, Launch, MAX_READ_BYTES, Outcome, Register, Residents,
};

use super::{
    Live,
    attach::{Session, When},
    engine::Engine,
    target,
};
use crate::helper::{
    gpu::{Gpu as _, Memory},
    inspect::{RegisterId, locate},
};

impl Inspect for Live {
    fn attach(&mut self, _: Option<&Launch>) -> Outcome<Hardware> {
        self.open(When::Late)?;
        let pid = self.process.pid;
        self.run(move |engine| {
            engine.suspend()?;
            engine.inspector.code.use_tools_of(pid);
            engine.inspector.attach(None)
        })
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        self.halted(Engine::code_objects)
    }

    fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        self.run(move |engine| engine.inspector.image(id, part))
    }

    fn residents(&mut self) -> Outcome<Residents> {
        self.halted(|engine| engine.inspector.residents())
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.halted(move |engine| engine.inspector.frames(lane))
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        self.halted(move |engine| engine.inspector.registers(lane))
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        self.halted(move |engine| engine.inspector.read(lane, address, length))
    }
}

impl Disassemble for Live {
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>> {
        self.run(move |engine| engine.inspector.instructions(range, limit))
    }
}

impl Change for Live {
    fn write(&mut self, lane: Option<Lane>, address: u64, bytes: &[u8]) -> Outcome<()> {
        let ((memory, address), bytes) = (locate(lane, address)?, bytes.to_vec());
        self.halted(move |engine| engine.inspector.gpu.write(memory, address, &bytes))
    }

    fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Outcome<()> {
        let writes = RegisterId::writes(name, value)?;
        self.halted(move |engine| {
            let write = |(id, value)| engine.inspector.gpu.write_register(lane.into(), id, value);
            writes.into_iter().try_for_each(write)
        })
    }
}

impl Buffers for Live {
    /// These calls only ask, so they return on a suspended device too.
    fn buffer(&mut self, launch: &Launch, pointer: u64) -> Outcome<Buffer> {
        self.reader.buffer(launch, pointer)
    }

    /// A copy never ends on a suspended device, and an attached one may meet a breakpoint at any time.
    fn read_buffer(
        &mut self,
        launch: &Launch,
        pointer: u64,
        part: Range<u64>,
    ) -> Outcome<Contents> {
        if self.session.is_none() {
            // A debugger that was killed may have left the device suspended.
            if target::has_client(&self.host, &self.process) {
                Session::attach(&self.host, &self.process, When::Late)?.detach()?;
            }
            return self.reader.read_buffer(launch, pointer, part);
        }
        let (start, length) =
            (pointer.saturating_add(part.start), part.end.saturating_sub(part.start));
        let read = move |engine: &mut Engine| {
            engine.inspector.gpu.read(Memory::Global, start, length.min(MAX_READ_BYTES))
        };
        self.halted(read).map(|bytes| Contents::Bytes(Bytes(bytes)))
    }

    fn release(&mut self) -> Outcome<()> {
        self.reader.release()
    }
}
