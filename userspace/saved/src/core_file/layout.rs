//! The mappings of a core's process, from its segments and its list of files.

use std::{collections::HashMap, ops::Range, path::PathBuf};

use acctrace_symbols::Mapping;
use nix::libc::{AT_PHDR, AT_SYSINFO_EHDR};

use super::{contents::Contents, notes::Notes};
use crate::{
    elf::{self, Source},
    files::Wanted,
    library::Headers,
};

const MAX_VDSO_BYTES: u64 = 1 << 20;
const MAX_HEADERS: usize = 64 << 10;

pub(super) struct Layout {
    pub(super) mappings: Vec<Mapping>,
    /// Mappings have their file's place in this list as an inode number, counted from 1.
    pub(super) files: Vec<Wanted>,
    pub(super) vdso: Option<Vec<u8>>,
}

impl Layout {
    pub(super) fn of(contents: &Contents, notes: &Notes) -> Self {
        let memory: Source = &|at, buffer| contents.read_some(at, buffer) == Some(buffer.len());
        let mut layout = Self { mappings: Vec::new(), files: Vec::new(), vdso: None };
        let (mut latest, mut headers_read) = (HashMap::<&[u8], usize>::new(), 0);
        let program_headers = notes.auxiliary(AT_PHDR);
        for file in &notes.files {
            headers_read += usize::from(file.offset == 0);
            let headers = (file.offset == 0 && headers_read <= MAX_HEADERS)
                .then(|| Headers::in_memory(memory, &file.range))
                .flatten();
            // One name can stand for two builds, if the file was replaced and loaded again.
            let known = (latest.get(&*file.name).copied())
                .filter(|index| headers.is_none() || layout.files[*index].headers == headers);
            let path = Mapping::path_of(&file.name);
            let index = known.unwrap_or_else(|| {
                let path = path.into();
                layout.files.push(Wanted { path, headers, is_program: false, has_code: false });
                layout.files.len() - 1
            });
            latest.insert(&file.name, index);
            let flags = contents.load_at(file.range.start).map_or(0, |load| load.flags);
            let wanted = &mut layout.files[index];
            wanted.is_program |= program_headers.is_some_and(|at| file.range.contains(&at));
            wanted.has_code |= flags & elf::PF_X != 0 || wanted.is_program;
            layout.mappings.push(Mapping {
                offset: file.offset,
                inode: index as u64 + 1,
                path: path.into(),
                ..anonymous(file.range.clone(), flags)
            });
        }
        let vdso = notes.auxiliary(AT_SYSINFO_EHDR);
        for load in &contents.loads {
            let mut mapping = anonymous(load.address..load.address + load.memory_size, load.flags);
            if Some(load.address) == vdso && load.memory_size <= MAX_VDSO_BYTES {
                mapping.path = "[vdso]".into();
                layout.vdso = elf::bytes(memory, load.address, load.memory_size);
            }
            layout.mappings.push(mapping);
        }
        // The sort is stable, so a file's mapping prevails over its segment.
        layout.mappings.sort_by_key(|mapping| mapping.range.start);
        layout.mappings.dedup_by(|later, earlier| later.range.start < earlier.range.end);
        layout
    }
}

fn anonymous(range: Range<u64>, flags: u32) -> Mapping {
    Mapping {
        range,
        readable: flags & elf::PF_R != 0,
        writable: flags & elf::PF_W != 0,
        executable: flags & elf::PF_X != 0,
        offset: 0,
        inode: 0,
        path: PathBuf::new(),
    }
}
