//! An ELF file's sections. A compressed one is unpacked when it is first read, and only then.

use std::{
    collections::HashMap,
    io::Read,
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use object::{
    LittleEndian as Le,
    elf::{self, FileHeader64, SectionHeader64},
    read::elf::{FileHeader as _, SectionHeader as _},
};

use crate::bytes::Bytes;

const MAX_SECTIONS: usize = 1 << 16;
const MAX_NAME_BYTES: usize = 256;
/// For all files together.
const MAX_UNPACKED_BYTES: usize = 2 << 30;
/// About the best that zlib can do. Debug information comes nowhere near it.
const MAX_RATIO: usize = 1024;

static UNPACKED_BYTES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
enum Packing {
    Zlib,
    Zstd,
}

pub(crate) struct Section {
    pub(crate) address: u64,
    pub(crate) file: Arc<Bytes>,
    stored: Range<usize>,
    packing: Option<Packing>,
    length: usize,
    unpacked: OnceLock<Vec<u8>>,
}

pub(crate) type Sections = HashMap<Box<[u8]>, Arc<Section>>;

/// The first section of each name, where `.zdebug_` counts as `.debug_`.
pub(crate) fn sections_of(file: &Arc<Bytes>) -> Option<Sections> {
    let data: &[u8] = file;
    let header = FileHeader64::<Le>::parse(data).ok()?;
    let table = header.section_headers(Le, data).ok()?;
    let names = table.get(header.section_strings_index(Le, data).ok()?.0)?.data(Le, data).ok()?;
    let mut sections = Sections::new();
    for header in table.iter().take(MAX_SECTIONS) {
        let name = names.get(header.sh_name(Le) as usize..).unwrap_or_default();
        let Some(end) = name.iter().take(MAX_NAME_BYTES).position(|byte| *byte == 0) else {
            continue;
        };
        let old_style = name[..end].strip_prefix(b".zdebug_");
        let name = old_style.map_or(name[..end].into(), |rest| [b".debug_", rest].concat());
        if let Some(section) = Section::described(file, header, old_style.is_some()) {
            sections.entry(name.into()).or_insert_with(|| section.into());
        }
    }
    Some(sections)
}

impl Section {
    pub(crate) fn plain(file: &Arc<Bytes>, address: u64, stored: Range<usize>) -> Option<Self> {
        let length = file.get(stored.clone())?.len();
        Some(Self {
            address,
            file: file.clone(),
            stored,
            packing: None,
            length,
            unpacked: OnceLock::new(),
        })
    }

    fn described(file: &Arc<Bytes>, header: &SectionHeader64<Le>, old_style: bool) -> Option<Self> {
        let (start, size) = header.file_range(Le)?;
        let stored = start as usize..start.checked_add(size)? as usize;
        let mut section = Self::plain(file, header.sh_addr(Le), stored)?;
        let bytes = section.bytes();
        let (packing, length, skipped) = if header.sh_flags(Le).contains(elf::SHF_COMPRESSED) {
            let packing = match bytes.get(..24)?[..4] {
                [1, 0, 0, 0] => Packing::Zlib,
                [2, 0, 0, 0] => Packing::Zstd,
                _ => return None,
            };
            (packing, u64::from_le_bytes(*bytes[8..].first_chunk()?), 24)
        } else if old_style {
            (Packing::Zlib, u64::from_be_bytes(*bytes.strip_prefix(b"ZLIB")?.first_chunk()?), 12)
        } else {
            return Some(section);
        };
        section.stored.start += skipped;
        (section.packing, section.length) = (Some(packing), length as usize);
        (section.length <= MAX_UNPACKED_BYTES.min(size as usize * MAX_RATIO)).then_some(section)
    }

    /// As the file states it. A damaged section has fewer bytes.
    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.packing.is_some()
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self.packing {
            None => &self.file[self.stored.start..self.stored.end],
            Some(packing) => self.unpacked.get_or_init(|| self.unpack(packing)),
        }
    }

    fn unpack(&self, packing: Packing) -> Vec<u8> {
        let mut unpacked = Vec::new();
        let total = UNPACKED_BYTES.fetch_add(self.length, Ordering::Relaxed) + self.length;
        if total > MAX_UNPACKED_BYTES || unpacked.try_reserve_exact(self.length).is_err() {
            UNPACKED_BYTES.fetch_sub(self.length, Ordering::Relaxed);
            return Vec::new();
        }
        let mut packed = &self.file[self.stored.clone()];
        let mut drain = |decoder: &mut dyn Read| {
            decoder.take((self.length - unpacked.len()) as u64).read_to_end(&mut unpacked).is_ok()
                && unpacked.len() < self.length
        };
        match packing {
            Packing::Zlib => _ = drain(&mut flate2::bufread::ZlibDecoder::new(packed)),
            // Linkers that compress in parallel write several frames.
            Packing::Zstd => {
                while let Ok(mut frame) = ruzstd::decoding::StreamingDecoder::new(&mut packed)
                    && drain(&mut frame)
                {}
            }
        }
        self.file.release();
        unpacked.shrink_to_fit();
        UNPACKED_BYTES.fetch_sub(self.length - unpacked.len(), Ordering::Relaxed);
        unpacked
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        UNPACKED_BYTES.fetch_sub(self.unpacked.get().map_or(0, Vec::len), Ordering::Relaxed);
    }
}
