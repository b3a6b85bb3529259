//! Finds the call-frame information for an address.

use std::{ops::Range, sync::OnceLock};

use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    LittleEndian, Pointer, UnwindSection,
};

use crate::Elf;

const MAX_ENTRIES: usize = 4 << 20;

pub(crate) type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// For a section that comes without an index: the code of each entry and its offset, in order.
#[derive(Default)]
pub(crate) struct FrameIndex(OnceLock<Vec<(Range<u64>, usize)>>);

pub(crate) struct FrameEntry<'a, S> {
    pub(crate) section: S,
    pub(crate) bases: BaseAddresses,
    pub(crate) entry: FrameDescriptionEntry<Slice<'a>>,
}

impl Elf {
    /// Where the code around `address` begins, as the unwind table has it.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        self.in_eh_frame(address).map(|found| found.entry.initial_address())
    }

    /// This goes by the program headers where there is no table of sections.
    pub(crate) fn in_eh_frame(&self, address: u64) -> Option<FrameEntry<'_, EhFrame<Slice<'_>>>> {
        let named = |name| self.stored(name).map(|section| (section.address, section.bytes()));
        let loaded = |address| Some((address, self.loaded_from(address)?));
        let (index_start, index) =
            named(".eh_frame_hdr").or_else(|| loaded(self.eh_frame_index?)).unwrap_or_default();
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_start);
        let index = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok();
        let (start, data) =
            named(".eh_frame").or_else(|| match index.as_ref()?.eh_frame_ptr() {
                Pointer::Direct(start) => loaded(start),
                Pointer::Indirect(_) => None,
            })?;
        let (section, bases) = (EhFrame::new(data, LittleEndian), bases.set_eh_frame(start));
        let entry = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => {
                let Ok(Pointer::Direct(at)) = table.lookup(address, &bases) else { return None };
                let offset = (at.checked_sub(start)? as usize).into();
                section.fde_from_offset(&bases, offset, EhFrame::cie_from_offset).ok()?
            }
            None => self.frame_indexes[0].find(&section, &bases, address)?,
        };
        entry.contains(address).then_some(FrameEntry { section, bases, entry })
    }

    pub(crate) fn in_debug_frame(&self, at: u64) -> Option<FrameEntry<'_, DebugFrame<Slice<'_>>>> {
        let section = DebugFrame::new(self.stored(".debug_frame")?.bytes(), LittleEndian);
        let bases = BaseAddresses::default();
        let entry = self.frame_indexes[1].find(&section, &bases, at)?;
        Some(FrameEntry { section, bases, entry })
    }
}

impl FrameIndex {
    fn find<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        section: &S,
        bases: &BaseAddresses,
        address: u64,
    ) -> Option<FrameDescriptionEntry<Slice<'a>>> {
        let index = self.0.get_or_init(|| {
            let (mut index, mut entries) = (Vec::new(), section.entries(bases));
            while let Ok(Some(entry)) = entries.next()
                && index.len() < MAX_ENTRIES
            {
                // The linker moves what it has discarded to address 0.
                if let CieOrFde::Fde(entry) = entry
                    && let Ok(entry) = entry.parse(S::cie_from_offset)
                    && entry.initial_address() != 0
                {
                    index.push((entry.initial_address()..entry.end_address(), entry.offset()));
                }
            }
            index.sort_by_key(|(code, _)| (code.start, code.end));
            index
        });
        let before = &index[..index.partition_point(|(code, _)| code.start <= address)];
        let (_, offset) = before.last().filter(|(code, _)| code.contains(&address))?;
        section.fde_from_offset(bases, (*offset).into(), S::cie_from_offset).ok()
    }
}
