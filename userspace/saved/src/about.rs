//! What a file says of its process, beside the threads and memory.

use std::{fmt, path::PathBuf, time::SystemTime};

use acctrace_model::{launch::Launch, pattern::Match};
use acctrace_symbols::{Process, signal_name};
use nix::unistd::gethostname;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct About {
    pub pid: u32,
    pub name: String,
    /// Others' cores keep only its first 80 bytes.
    pub command: Vec<String>,
    pub program: Option<PathBuf>,
    /// The thread to start in.
    pub tid: u32,
    pub signal: Option<FatalSignal>,
    pub host: Option<String>,
    pub time: Option<SystemTime>,
    pub launch: Option<(Launch, Match)>,
}

impl About {
    /// A live process as it is now, with no launch. `tid` is the thread to start in.
    pub fn of_process(pid: u32, tid: u32) -> Self {
        Self {
            pid,
            name: Process(pid).name(),
            command: Process(tid).command(),
            program: Process(tid).program(),
            tid,
            host: gethostname().ok().map(|name| name.to_string_lossy().into_owned()),
            time: Some(SystemTime::now()),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct FatalSignal {
    pub number: i32,
    /// Of the fault, if one raised it.
    pub address: Option<u64>,
}

/// `SIGSEGV at 0x10`.
impl fmt::Display for FatalSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&signal_name(self.number))?;
        self.address.map_or(Ok(()), |address| write!(f, " at {address:#x}"))
    }
}
