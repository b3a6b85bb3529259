//! An ELF core with the AMDGPU note: the runtime's `gpucore.PID`, or one joined with the host's.

use std::fs::File;

use object::{
    LittleEndian as LE, ReadCache, ReadRef,
    elf::{ET_CORE, FileHeader64},
    read::elf::{FileHeader as _, ProgramHeader as _},
};

const NT_AMDGPU_CORE_STATE: u32 = 33;

fn note<'a>(data: impl ReadRef<'a>) -> Option<&'a [u8]> {
    let header = FileHeader64::<LE>::parse(data).ok().filter(|it| it.e_type(LE) == ET_CORE)?;
    header.program_headers(LE, data).ok()?.iter().find_map(|segment| {
        let notes = segment.notes(LE, data).ok()??;
        let mut notes = notes.map_while(Result::ok);
        let found =
            notes.find(|it| it.name() == b"AMDGPU" && it.n_type(LE).0 == NT_AMDGPU_CORE_STATE);
        found.map(|note| note.desc())
    })
}

pub fn is_core(file: &File) -> bool {
    note(&ReadCache::new(file)).is_some()
}
