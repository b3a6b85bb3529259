//! An ELF file's code, symbols and unwind tables.

use std::{
    borrow::Cow,
    fs::File,
    io,
    ops::Range,
    os::fd::AsRawFd as _,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use object::{
    Architecture, Endianness, LittleEndian, Object as _, ObjectSymbol as _, elf,
    read::elf::{ElfFile64, FileHeader as _, ProgramHeader as _},
};

use crate::{
    bytes::Bytes,
    frame_table::FrameIndex,
    section::{Section, Sections, sections_of},
    symbol_table::SymbolIndex,
};

const MAX_SECTIONS: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ElfError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Damaged(#[from] object::Error),
    #[error("it is not x86-64 code")]
    Foreign,
}

/// A loaded segment. Addresses are the file's own, before relocation.
#[derive(Debug, Clone)]
pub struct Segment {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub executable: bool,
}

pub struct Function<'a> {
    pub address: u64,
    pub code: &'a [u8],
}

pub struct Elf {
    pub(crate) data: Arc<Bytes>,
    file: Option<File>,
    segments: Vec<Segment>,
    build_id: Option<Box<[u8]>>,
    /// The address of `.eh_frame_hdr`.
    pub(crate) eh_frame_index: Option<u64>,
    pub(crate) frame_indexes: [FrameIndex; 2],
    sections: OnceLock<Sections>,
    pub(crate) symbols: OnceLock<SymbolIndex>,
}

impl Elf {
    pub fn open(file: File) -> Result<Self, ElfError> {
        Self::new(Bytes::map(&file)?, Some(file))
    }

    /// Takes up no descriptor, and so has no `path`.
    pub(crate) fn map(file: &File) -> Result<Self, ElfError> {
        Self::new(Bytes::map(file)?, None)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, ElfError> {
        Self::new(Bytes::Copied(bytes), None)
    }

    fn new(data: Bytes, file: Option<File>) -> Result<Self, ElfError> {
        let elf = Self::of_any_machine(data, file)?;
        let is_native = elf.parsed().is_some_and(|it| it.architecture() == Architecture::X86_64);
        is_native.then_some(elf).ok_or(ElfError::Foreign)
    }

    pub(crate) fn of_any_machine(data: Bytes, file: Option<File>) -> Result<Self, ElfError> {
        if object::FileKind::parse(&*data)? != object::FileKind::Elf64 {
            return Err(ElfError::Foreign);
        }
        let header = elf::FileHeader64::<Endianness>::parse(&*data)?;
        if header.section_headers(header.endian()?, &*data)?.len() > MAX_SECTIONS {
            return Err(io::Error::other("it claims more than a million sections").into());
        }
        let parsed = ElfFile64::<Endianness>::parse(&*data)?;
        let endian = parsed.endian();
        let segments = (parsed.elf_program_headers().iter())
            .filter(|header| header.p_type(endian) == elf::PT_LOAD)
            .map(|header| Segment {
                addresses: span(header.p_vaddr(endian), header.p_memsz(endian)),
                offset: header.p_offset(endian),
                executable: header.p_flags(endian).contains(elf::PF_X),
            })
            .collect();
        let build_id = parsed.build_id().ok().flatten().filter(|id| id.len() <= 64).map(Box::from);
        let eh_frame_index = (parsed.elf_program_headers().iter())
            .find(|header| header.p_type(endian) == elf::PT_GNU_EH_FRAME)
            .map(|header| header.p_vaddr(endian));
        let (frame_indexes, sections, symbols) = Default::default();
        Ok(Self {
            data: data.into(),
            file,
            segments,
            build_id,
            eh_frame_index,
            frame_indexes,
            sections,
            symbols,
        })
    }

    fn parsed(&self) -> Option<ElfFile64<'_, Endianness>> {
        ElfFile64::parse(&**self.data).ok()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_deref()
    }

    pub(crate) fn release(&self) {
        self.data.release();
    }

    /// A path that leads to this very file for as long as it is open.
    pub fn path(&self) -> Option<PathBuf> {
        self.file.as_ref().map(path_to_open)
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub fn code_segment(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|s| s.executable && s.addresses.contains(&address))
    }

    /// Where in the file the code at `address` is stored.
    pub fn code_offset(&self, address: u64) -> Option<u64> {
        let segment = self.code_segment(address)?;
        segment.offset.checked_add(address - segment.addresses.start)
    }

    pub fn code(&self, addresses: &Range<u64>) -> Option<&[u8]> {
        let length = addresses.end.checked_sub(addresses.start)?;
        let offsets = span(self.code_offset(addresses.start)?, length);
        self.data.get(offsets.start as usize..offsets.end as usize)
    }

    /// The file from the place that is loaded at `address` on.
    pub(crate) fn loaded_from(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|each| each.addresses.contains(&address))?;
        self.data.get(segment.offset.checked_add(address - segment.addresses.start)? as usize..)
    }

    /// Each exported function of that name; symbol versions can make them several.
    pub fn exports(&self, name: &str) -> Vec<Function<'_>> {
        let Some(parsed) = self.parsed() else { return Vec::new() };
        let listed = (parsed.dynamic_symbols())
            .filter(|symbol| symbol.elf_symbol().st_type() == elf::STT_FUNC)
            .filter(|symbol| symbol.is_definition() && symbol.name() == Ok(name))
            .map(|symbol| span(symbol.address(), symbol.size()));
        let unlisted = (crate::dynamic::symbols(&self.data).into_iter().flatten())
            .filter(|(each, symbol)| *each == name.as_bytes() && symbol.st_type() == elf::STT_FUNC)
            .filter(|(_, symbol)| symbol.st_shndx.get(LittleEndian) != elf::SHN_UNDEF)
            .map(|(_, symbol)| {
                span(symbol.st_value.get(LittleEndian), symbol.st_size.get(LittleEndian))
            });
        (listed.chain(unlisted))
            .filter_map(|at| Some(Function { address: at.start, code: self.code(&at)? }))
            .collect()
    }

    pub fn is_exported_code(&self, address: u64) -> bool {
        self.parsed().is_some_and(|parsed| {
            parsed.dynamic_symbols().any(|it| span(it.address(), it.size()).contains(&address))
        })
    }

    /// A section's address and contents.
    pub fn section(&self, name: &str) -> Option<(u64, Cow<'_, [u8]>)> {
        self.stored(name).map(|section| (section.address, section.bytes().into()))
    }

    pub(crate) fn stored(&self, name: &str) -> Option<&Arc<Section>> {
        let sections = self.sections.get_or_init(|| sections_of(&self.data).unwrap_or_default());
        sections.get(name.as_bytes())
    }
}

/// A path that leads to this very file for as long as it is open.
pub fn path_to_open(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub(crate) fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}
