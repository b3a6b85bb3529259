//! A library as its loader reads it: through the program headers, with no use for sections.

use std::{
    ffi::{CStr, OsStr},
    fs::File,
    os::unix::{ffi::OsStrExt as _, fs::FileExt as _},
    path::PathBuf,
};

use object::{
    LittleEndian as Le, Pod,
    elf::{self, Dyn64, DynamicTag, FileHeader64, ProgramHeader64, Sym64},
    pod,
    read::elf::{FileHeader as _, GnuHashTable, HashTable, ProgramHeader as _},
};

type Header = FileHeader64<Le>;

const MAX_DYNAMIC_BYTES: u64 = 16 << 10;
const MAX_SONAME_BYTES: u64 = 256;
const MAX_PROGRAM_HEADERS: u16 = 256;

struct Dynamic {
    segments: Vec<ProgramHeader64<Le>>,
    entries: Vec<Dyn64<Le>>,
}

impl Dynamic {
    /// `read` returns up to so many bytes from an offset.
    fn parse(read: impl Fn(u64, u64) -> Option<Vec<u8>>) -> Option<Self> {
        let start = read(0, size_of::<Header>() as u64)?;
        let header = Header::parse(&*start).ok().filter(|header| header.is_little_endian())?;
        let count = usize::from(header.e_phnum.get(Le).min(MAX_PROGRAM_HEADERS));
        let bytes = (count * size_of::<ProgramHeader64<Le>>()) as u64;
        let segments: Vec<ProgramHeader64<Le>> = whole(&read(header.e_phoff(Le), bytes)?).to_vec();
        let dynamic = segments.iter().find(|segment| segment.p_type(Le) == elf::PT_DYNAMIC)?;
        let bytes = read(dynamic.p_offset(Le), dynamic.p_filesz(Le).min(MAX_DYNAMIC_BYTES))?;
        Some(Self { segments, entries: whole(&bytes).to_vec() })
    }

    fn in_memory(data: &[u8]) -> Option<Self> {
        Self::parse(|offset, length| {
            data.get(offset as usize..).map(|rest| rest[..rest.len().min(length as usize)].to_vec())
        })
    }

    fn value(&self, tag: DynamicTag) -> Option<u64> {
        let mut entries =
            self.entries.iter().take_while(|entry| entry.d_tag.get(Le) != elf::DT_NULL);
        Some(entries.find(|entry| entry.d_tag.get(Le) == tag)?.d_val.get(Le))
    }

    /// Where in the file the table is that `tag` points to.
    fn offset(&self, tag: DynamicTag) -> Option<u64> {
        let address = self.value(tag)?;
        self.segments.iter().filter(|each| each.p_type(Le) == elf::PT_LOAD).find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr(Le))?;
            (within < segment.p_filesz(Le)).then(|| segment.p_offset(Le).checked_add(within))?
        })
    }
}

impl crate::Elf {
    /// Whether it is a program rather than a library. Some libraries can be run, but none has the
    /// entry through which the loader talks to debuggers.
    pub(crate) fn is_program(&self) -> bool {
        let data = self.bytes();
        Header::parse(data).is_ok_and(|header| header.e_type(Le) == elf::ET_EXEC)
            || Dynamic::in_memory(data).is_some_and(|each| each.value(elf::DT_DEBUG).is_some())
    }
}

/// Takes four small reads. A mapping would raise SIGBUS if the file were cut short meanwhile.
pub(crate) fn soname(file: &File) -> Option<PathBuf> {
    let read = |offset, length| {
        let mut bytes = vec![0; length as usize];
        let count = file.read_at(&mut bytes, offset).ok()?;
        bytes.truncate(count);
        Some(bytes)
    };
    let dynamic = Dynamic::parse(read)?;
    let offset = dynamic.offset(elf::DT_STRTAB)?.checked_add(dynamic.value(elf::DT_SONAME)?)?;
    Some(OsStr::from_bytes(text_at(&read(offset, MAX_SONAME_BYTES)?, 0)?).into())
}

/// The dynamic symbols of a file that was stripped of its section table, with their names.
pub(crate) fn symbols(data: &[u8]) -> Option<impl Iterator<Item = (&[u8], &Sym64<Le>)>> {
    let (symbols, names) = table(data)?;
    let named = move |symbol: &Sym64<Le>| text_at(names, symbol.st_name.get(Le) as usize);
    Some(symbols.iter().filter_map(move |each| Some((named(each)?, each))))
}

/// The same symbols, and the strings that name them.
pub(crate) fn table(data: &[u8]) -> Option<(&[Sym64<Le>], &[u8])> {
    Header::parse(data).ok().filter(|header| header.e_shnum.get(Le) == 0)?;
    let from = |offset: u64| data.get(offset as usize..);
    let dynamic = Dynamic::in_memory(data)?;
    let table = |tag| from(dynamic.offset(tag)?);
    // Only a hash table tells how many symbols there are.
    let count = match table(elf::DT_GNU_HASH) {
        Some(hash) => GnuHashTable::<Header>::parse(Le, &hash[..hash.len() / 4 * 4])
            .ok()?
            .symbol_table_length(Le)?,
        None => HashTable::<Header>::parse(Le, table(elf::DT_HASH)?).ok()?.symbol_table_length(),
    };
    let (symbols, names) = (whole::<Sym64<Le>>(table(elf::DT_SYMTAB)?), table(elf::DT_STRTAB)?);
    Some((&symbols[..symbols.len().min(count as usize)], names))
}

pub(crate) fn whole<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(items, _)| items)
}

fn text_at(bytes: &[u8], offset: usize) -> Option<&[u8]> {
    Some(CStr::from_bytes_until_nul(bytes.get(offset..)?).ok()?.to_bytes())
}
