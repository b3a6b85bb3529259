//! The helper for a process. It loads amd-dbgapi only when it is asked to attach.

use std::ops::Range;

use acctrace_helper::{
    Buffer, Buffers, Bytes, Change, CodeObject, Contents, Control, Disassemble, Event, Frame,
    Hardware, Helper, Host, HostTrap, Inspect, Instruction, Lane, Launch, Lifecycle, Outcome,
    Process, Register, Residents, Resume, Traps,
    reading::{StreamFunctions, StreamReader},
};

use super::Live;

static FUNCTIONS: StreamFunctions = StreamFunctions {
    address_range: "hipMemGetAddressRange",
    is_capturing: "hipStreamIsCapturing",
    exchange_capture_mode: "hipThreadExchangeStreamCaptureMode",
    query: "hipStreamQuery",
    create: "hipStreamCreateWithFlags",
    destroy: "hipStreamDestroy",
    copy_to_host: "hipMemcpyDtoHAsync",
    current_context: None,
    last_error: Some(["hipPeekAtLastError", "hipGetLastError"]),
    per_thread_suffix: "_spt",
    libraries: &["libamdhip64", "libhsa-runtime"],
};

pub(crate) struct Debugger {
    host: Host,
    process: Process,
    reader: StreamReader,
    live: Option<Live>,
}

impl Debugger {
    pub(crate) fn new(host: Host, process: Option<Process>) -> Self {
        let reader = StreamReader::new(host.clone(), process.as_ref(), &crate::API, &FUNCTIONS);
        Self { host, process: process.unwrap_or_default(), reader, live: None }
    }

    fn live(&mut self) -> Outcome<&mut Live> {
        self.live.as_mut().ok_or_else(|| "the device is not attached".into())
    }
}

macro_rules! abilities {
    ($($name:ident: $ability:ident,)*) => {$(
        fn $name(&mut self) -> Option<&mut dyn $ability> {
            Some(self)
        }
    )*};
}

impl Helper for Debugger {
    abilities! {
        buffers: Buffers,
        inspect: Inspect,
        control: Control,
        change: Change,
        disassemble: Disassemble,
        lifecycle: Lifecycle,
    }

    fn limits(&self) -> Option<String> {
        Some("all but buffers need librocm-dbgapi of ROCm 6.2 or later".into())
    }

    fn detach(&mut self) {
        // Nobody is left to tell.
        let _ = self.live.take().map(Live::detach);
    }
}

impl Lifecycle for Debugger {
    fn prepare(&mut self) -> Outcome<()> {
        Ok(())
    }

    fn leave(&mut self) -> Outcome<()> {
        self.live.take().map_or(Ok(()), Live::detach)?;
        self.host.bequeath(None)
    }
}

impl Buffers for Debugger {
    fn buffer(&mut self, launch: &Launch, pointer: u64) -> Outcome<Buffer> {
        self.reader.buffer(launch, pointer)
    }

    /// The runtime's copy is work for the device, which may be stopped.
    fn read_buffer(
        &mut self,
        launch: &Launch,
        pointer: u64,
        part: Range<u64>,
    ) -> Outcome<Contents> {
        let Some(live) = &mut self.live else {
            return self.reader.read_buffer(launch, pointer, part);
        };
        let (address, length) =
            (pointer.wrapping_add(part.start), part.end.saturating_sub(part.start));
        match live.off_the_hardware(|live| live.gpu.read(None, address, length))? {
            bytes if bytes.len() as u64 == length => Ok(Contents::Bytes(Bytes(bytes))),
            _ if live.holds_waves() => {
                Err("that buffer cannot be read while the device is stopped".into())
            }
            _ => self.reader.read_buffer(launch, pointer, part),
        }
    }

    fn release(&mut self) -> Outcome<()> {
        self.reader.release()
    }
}

impl Inspect for Debugger {
    fn attach(&mut self, _: Option<&Launch>) -> Outcome<Hardware> {
        if self.live.is_none() {
            self.live = Some(Live::attach(&self.host, &self.process)?);
        }
        Ok(self.live()?.gpu.hardware())
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        self.live()?.gpu.code_objects()
    }

    fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        self.live()?.gpu.image(id, part)
    }

    fn residents(&mut self) -> Outcome<Residents> {
        Ok(self.live()?.gpu.residents())
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.live()?.batch(|live| live.gpu.frames(lane))
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        self.live()?.batch(|live| live.gpu.registers(lane))
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        self.live()?.gpu.read(lane, address, length).map(Bytes)
    }
}

impl Control for Debugger {
    fn suspend(&mut self) -> Outcome<()> {
        self.live()?.batch(Live::suspend)
    }

    fn resume(&mut self, how: Resume) -> Outcome<()> {
        self.live()?.batch(|live| live.resume(how))
    }

    fn enter(&mut self, launch: Option<&Launch>) -> Outcome<()> {
        self.live()?.off_the_hardware(|live| live.enter(launch))
    }

    fn set_traps(&mut self, traps: Traps) -> Outcome<()> {
        self.live()?.off_the_hardware(|live| live.set_traps(traps))
    }

    fn poll(&mut self) -> Outcome<Vec<Event>> {
        self.live()?.batch(Live::poll)
    }

    fn trapped(&mut self, trap: HostTrap) -> Outcome<Vec<Event>> {
        self.live()?.batch(|live| live.trapped(&trap))
    }
}

impl Change for Debugger {
    fn write(&mut self, lane: Option<Lane>, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.live()?.off_the_hardware(|live| live.gpu.write(lane, address, bytes))
    }

    fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Outcome<()> {
        self.live()?.gpu.write_register(lane, name, value)
    }
}

impl Disassemble for Debugger {
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>> {
        self.live()?.gpu.instructions(range, limit)
    }
}
