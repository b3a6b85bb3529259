//! What the probes report about a call, and what they remember about handles and processes.

/// Integer arguments passed in registers; they are `words[..REGISTER_WORDS]`.
pub const REGISTER_WORDS: usize = 6;
/// The return address. The stack arguments follow it, as they do on the stack.
pub const RETURN_WORD: usize = REGISTER_WORDS;
pub const STACK_WORDS: usize = 5;
/// Where each of a site's two indirect reads lands. A lone first read may run over the second.
/// A site with reads has at most three words of stack.
pub const READ_WORD: [usize; 2] = [10, 13];
pub const WORDS: usize = 17;

/// `Call::flags` bit for unreadable stack arguments; bits 0 and 1 are the indirect reads.
pub const UNREADABLE_STACK: u16 = 1 << 2;
/// The thread waits in the probe until its ticket is deleted.
pub const WAITING: u16 = 1 << 3;
/// The handle had a verdict.
pub const DECIDED: u16 = 1 << 4;
/// The function's own `ret` instructions are probed.
pub const RETURNS_PROBED: u16 = 1 << 5;

/// Every layout id fits in this many bits.
pub const LAYOUT_BITS: u32 = 12;
/// The probes copy this many arguments of a launch at most.
pub const MAX_ARGUMENTS: usize = 254;

/// Processes share this many rows of `PROCESSES`. A collision only costs asking again.
pub const PROCESS_SLOTS: u32 = 4096;
pub const RELEASE_SLOTS: u32 = 4096;
/// The `HandleKey::space` of return addresses that user space has looked at.
pub const RETURN_SPACE: u64 = u8::MAX as u64;

shared! {
    /// One call: its raw words, decoded in user space.
    pub struct Call {
        pub time_ns: u64,
        pub pid: u32,
        pub tid: u32,
        /// Where the return address is. It pairs a call with its return.
        pub stack_pointer: u64,
        pub probe_address: u64,
        /// Its number among the matching launches, or 0 if the probe has not counted it.
        pub hit: u64,
        pub epoch: u16,
        pub gaps: u16,
        pub site: u16,
        pub flags: u16,
        pub words: [u64; WORDS],
    }
}

shared! {
    pub struct Return {
        pub time_ns: u64,
        pub pid: u32,
        pub has_stored: u32,
        pub stack_pointer: u64,
        pub value: u64,
        /// What the function left behind its output pointer.
        pub stored: u64,
    }
}

shared! {
    /// A kernel handle. Changing a process's epoch forgets all of its handles at once.
    pub struct HandleKey {
        pub pid: u32,
        pub epoch: u32,
        pub handle: u64,
        /// Keeps handles of different types apart when they share an address.
        pub space: u64,
    }
}

shared! {
    /// What was decided about a handle.
    pub struct Verdict {
        /// The row of `LAYOUTS`; row 0 is empty.
        pub layout: u32,
        pub matches: u32,
        /// References taken since the verdict; a release beyond them may free the handle.
        pub retained: i64,
        /// When to ask again after a passing failure; 0 for never.
        pub expires_ns: u64,
    }
}

/// The sizes of a kernel's arguments: their count, the size of all when packed, then each.
pub type Layout = [u16; 2 + MAX_ARGUMENTS];

shared! {
    pub struct ProcessState {
        pub epoch: i64,
        /// How often the ring had no room for a call that changes what is known.
        pub gaps: i64,
        /// Stream captures that have begun and not ended.
        pub captures: i64,
        /// `Config::flags` that count for these processes alone.
        pub flags: i64,
    }
}

shared! {
    /// Names one wait of one thread. Whoever deletes it from the map ends the wait.
    pub struct Ticket {
        pub time_ns: u64,
        pub tid: u64,
    }
}

impl Call {
    #[inline(always)]
    pub fn ticket(&self) -> Ticket {
        Ticket { time_ns: self.time_ns, tid: self.tid as u64 }
    }

    /// 0 for `NO_WORD`.
    #[inline(always)]
    pub fn word(&self, index: u8) -> u64 {
        self.words.get(index as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn key(&self, handle: u64, space: u64) -> HandleKey {
        HandleKey { pid: self.pid, epoch: self.epoch as u32, handle, space }
    }
}

/// In place of a handle in `release_slot`.
pub const ANY_UNLOAD: u64 = 0;
pub const ANY_FREE: u64 = 1;

/// The slot of `RELEASES` that has the time of a handle's last release.
#[inline(always)]
pub fn release_slot(pid: u32, handle: u64) -> u32 {
    ((handle ^ pid as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 % RELEASE_SLOTS
}
