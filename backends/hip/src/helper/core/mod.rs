//! The helper for a core. amd-dbgapi finds the waves in the memory that the queues were saved to.

mod file;

use std::{env, ops::Range, path::PathBuf};

use acctrace_helper::{
    Bytes, CodeObject, Disassemble, Frame, Hardware, Helper, Host, Inspect, Instruction, Lane,
    Launch, Outcome, Register, Residents, Stop,
};

pub(super) use self::file::CoreMemory;
pub use self::file::is_core;
use super::{
    ffi::{All, Library, Of, Subject, abi::*, take_warning},
    gpu::Gpu,
};

const CUT_SHORT: &str = "it is cut short, maybe by 'ulimit -c' or a full disk";
const NOT_JOINED: &str = "it is damaged, or needs the host's memory too: name the host's core \
                          after it, or join the two with roccoremerge";

pub(super) struct Core {
    host: Host,
    path: String,
    sysroot: Option<PathBuf>,
    gpu: Option<Gpu>,
}

impl Core {
    pub(super) fn new(host: Host, path: String, sysroot: Option<String>) -> Self {
        Self { host, path, sysroot: sysroot.map(Into::into), gpu: None }
    }

    fn open(&self) -> Outcome<Gpu> {
        let (note, memory) = CoreMemory::open(&self.path, self.host.clone())?;
        let guess = if memory.is_cut_short() { CUT_SHORT } else { NOT_JOINED };
        // Nothing under the sysroot is ever run.
        let chosen = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let chosen = env::split_paths(&chosen).filter(|folder| folder.is_absolute());
        let rocm = env::var_os("ROCM_PATH").map(|path| PathBuf::from(path).join("lib"));
        let library = Library::find(chosen.chain(rocm))?;
        let session = library.attach(Subject::Core(note), Box::new(memory)).map_err(|failure| {
            let is_refused = failure.code == STATUS_ERROR_RESTRICTION;
            let guess = if is_refused { "open it with the ROCm that wrote it" } else { guess };
            format!("the core cannot be read ({}); {guess}", String::from(failure))
        })?;
        let warning = take_warning().map(|text| format!(" ({text})")).unwrap_or_default();
        let mut is_refused = false;
        while let Some((event, kind)) = session.next_event()? {
            is_refused |= kind == EVENT_KIND_RUNTIME
                && session.get::<u32>(Of::Event(event), EVENT_INFO_RUNTIME_STATE)?
                    == RUNTIME_STATE_LOADED_ERROR_RESTRICTION;
            session.event_processed(event)?;
        }
        let gpu = if is_refused { None } else { Gpu::new(session, self.sysroot.clone())? };
        let mut gpu = gpu.ok_or_else(|| {
            format!("amd-dbgapi finds no GPU that it knows in the core{warning}; open it with the ROCm that wrote it")
        })?;
        for id in gpu.session.list(All::Waves)? {
            gpu.learn_of(id)?;
        }
        Ok(gpu)
    }

    fn gpu(&mut self) -> Outcome<&mut Gpu> {
        let gpu = self.gpu.take().map_or_else(|| self.open(), Ok)?;
        Ok(self.gpu.insert(gpu))
    }
}

impl Helper for Core {
    fn inspect(&mut self) -> Option<&mut dyn Inspect> {
        Some(self)
    }

    fn disassemble(&mut self) -> Option<&mut dyn Disassemble> {
        Some(self)
    }
}

impl Inspect for Core {
    fn attach(&mut self, _: Option<&Launch>) -> Outcome<Hardware> {
        Ok(self.gpu()?.hardware())
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        self.gpu()?.code_objects()
    }

    fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        self.gpu()?.image(id, part)
    }

    fn residents(&mut self) -> Outcome<Residents> {
        Ok(self.gpu()?.residents())
    }

    fn last_stop(&mut self) -> Outcome<Option<Stop>> {
        Ok(self.gpu()?.last_stop())
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.gpu()?.frames(lane)
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        self.gpu()?.registers(lane)
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        self.gpu()?.read(lane, address, length).map(Bytes)
    }
}

impl Disassemble for Core {
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>> {
        self.gpu()?.instructions(range, limit)
    }
}
