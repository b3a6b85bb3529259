//! A process's code, and the one byte that a trap replaces in it.

use std::{fs::File, io, os::unix::fs::FileExt as _, path::Path, sync::OnceLock};

use acctrace_symbols::Process;
use serde::{Deserialize, Serialize};

use crate::poke::{self, Writers};

pub(super) const INT3: u8 = 0xcc;
const INT1: u8 = 0xf1;

/// The kernel takes an `int3` at a probed place for its own, and restores it as its own. So where
/// there are uprobes, ours is the other one-byte trap.
pub(super) fn trap() -> u8 {
    static TRAP: OnceLock<u8> = OnceLock::new();
    let has_uprobes = || Path::new("/sys/bus/event_source/devices/uprobe").exists();
    *TRAP.get_or_init(|| if has_uprobes() && crate::sys::int1_traps() { INT1 } else { INT3 })
}

/// The `si_code` of our trap's signal.
pub(super) fn trap_code() -> i32 {
    if trap() == INT1 { libc::TRAP_BRKPT } else { libc::SI_KERNEL }
}

/// The byte under a trap, and some after it, which tell whether the code is still the same.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Original(pub(super) [u8; 8]);

impl Original {
    pub(super) fn first(self) -> u8 {
        self.0[0]
    }

    pub(super) fn is_same_code(self, other: Self) -> bool {
        let is_trap = |byte| byte == INT3 || byte == INT1;
        self.0.into_iter().zip(other.0).all(|(a, b)| a == b || is_trap(a) || is_trap(b))
    }
}

/// It stays with the memory that it was opened on, also after an exec.
pub(crate) struct Code {
    memory: File,
    pub(super) writers: Writers,
}

impl Code {
    pub(crate) fn open(thread: Process) -> io::Result<Self> {
        let memory = File::options().read(true).write(true).open(thread.entry("mem"))?;
        Ok(Self { memory, writers: Writers::of(thread) })
    }

    /// Whether an exec or an exit has ended this memory. While it lives, address 0 is an error.
    pub(super) fn is_abandoned(&self) -> bool {
        self.memory.read_at(&mut [0], 0).is_ok_and(|count| count == 0)
    }

    /// Zeros stand for what lies beyond the mapping.
    pub(super) fn read<const BYTES: usize>(&self, address: u64) -> Option<[u8; BYTES]> {
        let mut bytes = [0; BYTES];
        (self.memory.read_at(&mut bytes, address).ok()? > 0).then_some(bytes)
    }

    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let by_ptrace = || {
            let start = address & !7;
            let tid = self.writers.find(start, u64::from_ne_bytes(self.read(start)?))?;
            poke::write(tid, address, bytes).ok()
        };
        match self.memory.write_all_at(bytes, address) {
            Ok(()) => true,
            Err(error) => poke::is_needed_after(&error) && by_ptrace().is_some(),
        }
    }

    /// Does nothing unless our trap is there: a uprobe may have replaced it, or another library.
    pub(crate) fn restore(&self, address: u64, original: Original) {
        let present = self.read(address).map(Original);
        if present.is_some_and(|now| now.first() == trap() && now.is_same_code(original)) {
            self.write(address, &[original.first()]);
        }
    }
}
