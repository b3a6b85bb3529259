//! What a probe reports about one launch, and what is remembered about its handle.

/// Integer arguments passed in registers; they are `words[..REGISTER_WORDS]`.
pub const REGISTER_WORDS: usize = 6;
/// The return address. The stack arguments follow it, as they do on the stack.
pub const RETURN_WORD: usize = REGISTER_WORDS;
pub const STACK_WORDS: usize = 3;
/// Where each of a site's two indirect reads lands. A lone first read may run over the second.
pub const READ_WORD: [usize; 2] = [10, 13];
pub const WORDS: usize = 17;

/// `Call::unreadable` bit for the stack arguments; bits 0 and 1 are the indirect reads.
pub const UNREADABLE_STACK: u16 = 1 << 2;

/// Every name id fits in this many bits.
pub const NAME_ID_BITS: u32 = 23;

/// Processes share this many handle epochs. A collision only costs asking for a name again.
pub const EPOCH_SLOTS: u32 = 4096;

shared! {
    /// One launch: the raw words of the call, decoded in user space.
    pub struct Call {
        pub time_ns: u64,
        pub pid: u32,
        pub tid: u32,
        /// From the handle's `Verdict`; 0 when there is none.
        pub name_id: u32,
        pub site: u16,
        pub unreadable: u16,
        pub words: [u64; WORDS],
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
    /// What user space decided about a handle.
    pub struct Verdict {
        pub name_id: u32,
        pub matches: u32,
        /// References taken since the verdict; a release beyond them may free the handle.
        pub retained: i64,
        /// When to ask again after a passing failure; 0 for never.
        pub expires_ns: u64,
    }
}

shared! {
    /// Names one wait of one thread. Whoever deletes it from the map ends the wait.
    pub struct Ticket {
        pub time_ns: u64,
        pub tid: u64,
    }
}

shared! {
    /// A launch whose thread waits in the probe.
    pub struct HeldCall {
        pub call: Call,
        pub key: HandleKey,
        pub probe_address: u64,
    }
}

impl Call {
    #[inline(always)]
    pub fn ticket(&self) -> Ticket {
        Ticket { time_ns: self.time_ns, tid: self.tid as u64 }
    }
}
