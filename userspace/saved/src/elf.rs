//! The records of 64-bit ELF that cores are made of, as Linux lays them out on x86-64.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// With the marks for 64 bits and little-endian.
pub(crate) const MAGIC: &[u8; 6] = b"\x7fELF\x02\x01";
pub(crate) const ET_CORE: u16 = 4;
pub(crate) const EM_X86_64: u16 = 62;
/// In place of the number of segments, which the first section header then has.
pub(crate) const PN_XNUM: u16 = 0xffff;

pub(crate) const PT_LOAD: u32 = 1;
pub(crate) const PT_NOTE: u32 = 4;
pub(crate) const PF_X: u32 = 1;
pub(crate) const PF_W: u32 = 2;
pub(crate) const PF_R: u32 = 4;
/// In our own cores: what the file lacks of this segment is known to be zeros.
pub(crate) const PF_REST_IS_ZERO: u32 = 0x10_0000;

pub(crate) const NT_PRSTATUS: u32 = 1;
pub(crate) const NT_FPREGSET: u32 = 2;
pub(crate) const NT_PRPSINFO: u32 = 3;
pub(crate) const NT_AUXV: u32 = 6;
pub(crate) const NT_X86_XSTATE: u32 = 0x202;
pub(crate) const NT_SIGINFO: u32 = 0x5349_4749;
pub(crate) const NT_FILE: u32 = 0x4649_4c45;
pub(crate) const NT_GNU_BUILD_ID: u32 = 3;
/// Our own note holds the first records of a snapshot. Some readers go by a note's type alone.
pub(crate) const OWNER: &[u8] = b"ACCTRACE";
pub(crate) const NT_RECORDS: u32 = 0x4143_4354;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct FileHeader {
    pub(crate) identity: [u8; 16],
    pub(crate) kind: u16,
    pub(crate) machine: u16,
    pub(crate) version: u32,
    pub(crate) entry: u64,
    pub(crate) segments_at: u64,
    pub(crate) sections_at: u64,
    pub(crate) flags: u32,
    pub(crate) size: u16,
    pub(crate) segment_size: u16,
    pub(crate) segments: u16,
    pub(crate) section_size: u16,
    pub(crate) sections: u16,
    pub(crate) names_section: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct ProgramHeader {
    pub(crate) kind: u32,
    pub(crate) flags: u32,
    pub(crate) offset: u64,
    pub(crate) address: u64,
    pub(crate) physical_address: u64,
    pub(crate) file_size: u64,
    pub(crate) memory_size: u64,
    pub(crate) alignment: u64,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct SectionHeader {
    before: [u32; 11],
    pub(crate) info: u32,
    after: [u32; 4],
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct NoteHeader {
    pub(crate) name_size: u32,
    pub(crate) size: u32,
    pub(crate) kind: u32,
}

/// `elf_prstatus`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct ThreadStatus {
    signal_info: [i32; 3],
    pub(crate) signal: i16,
    signal_masks: [u8; 18],
    pub(crate) tid: u32,
    relatives_and_times: [u8; 76],
    /// In the order of `STATUS_REGISTERS`.
    pub(crate) registers: [u64; 27],
    pub(crate) has_floating_point: u64,
}

pub(crate) const STATUS_REGISTERS: [&str; 27] = [
    "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi",
    "rdi", "orig_rax", "rip", "cs", "eflags", "rsp", "ss", "fs_base", "gs_base", "ds", "es", "fs",
    "gs",
];

/// `elf_prpsinfo`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct ProcessInfo {
    state_and_owner: [u8; 24],
    pub(crate) pid: u32,
    relatives: [u32; 3],
    pub(crate) name: [u8; 16],
    pub(crate) command: [u8; 80],
}

/// The start of `siginfo_t`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct SignalInfo {
    pub(crate) number: i32,
    error: i32,
    pub(crate) code: i32,
    padding: i32,
    pub(crate) address: u64,
}

/// Something to read at an offset or address. It says whether the whole buffer was filled.
pub(crate) type Source<'a> = &'a dyn Fn(u64, &mut [u8]) -> bool;

pub(crate) fn record<T: FromBytes + IntoBytes>(source: Source, at: u64) -> Option<T> {
    let mut record = T::new_zeroed();
    source(at, record.as_mut_bytes()).then_some(record)
}

pub(crate) fn bytes(source: Source, at: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    source(at, &mut bytes).then_some(bytes)
}

pub(crate) struct Note {
    /// The start of the owner's name.
    name: [u8; 12],
    pub(crate) kind: u32,
    pub(crate) at: u64,
    pub(crate) size: u64,
}

impl Note {
    pub(crate) fn owner(&self) -> &[u8] {
        up_to_nul(&self.name)
    }
}

/// The notes in `size` bytes, up to the first that is empty or does not fit.
pub(crate) fn notes(source: Source, mut at: u64, size: u64) -> impl Iterator<Item = Note> {
    let end = at.saturating_add(size);
    std::iter::from_fn(move || {
        let header: NoteHeader = record(source, at).filter(|_| at < end)?;
        let name_at = at.checked_add(size_of::<NoteHeader>() as u64)?;
        let contents = name_at.checked_add(u64::from(header.name_size).next_multiple_of(4))?;
        let size = u64::from(header.size);
        contents.checked_add(size).filter(|last| *last <= end && *last > name_at)?;
        let mut name = [0; 12];
        source(name_at, &mut name[..header.name_size.min(12) as usize]).then_some(())?;
        at = contents.saturating_add(size.next_multiple_of(4));
        Some(Note { name, kind: header.kind, at: contents, size })
    })
}

pub(crate) fn up_to_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or_default()
}
