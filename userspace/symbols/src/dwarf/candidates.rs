//! Rules out most units for a name by searching bytes, which is far quicker than parsing them.

use std::collections::HashSet;

use gimli::{Reader as _, Section as _};
use memchr::memmem::Finder;

use super::{
    DwarfReader,
    file::{DwarfFile, Header},
};

const MAX_PLACES: usize = 1 << 20;
/// Beyond this many, one pass that looks each word up is quicker than a pass for each.
const MAX_SEPARATE_SEARCHES: usize = 8;
/// Compilers put a name in its entry only if that takes no more room than an offset would.
const MAX_INLINE_NAME_BYTES: usize = 3;
/// So little is searched for longer names too.
const SMALL_SECTION_BYTES: usize = 16 << 20;

/// 32-bit offsets, to be found wherever they are stored.
#[derive(Default)]
pub(super) struct Words {
    finders: Vec<Finder<'static>>,
    all: HashSet<u32, foldhash::fast::RandomState>,
    are_too_many: bool,
}

impl Words {
    pub(super) fn add(&mut self, offset: usize) {
        self.are_too_many |= self.all.len() >= MAX_PLACES;
        let word = offset as u32;
        if !self.are_too_many && self.all.insert(word) && self.all.len() <= MAX_SEPARATE_SEARCHES {
            self.finders.push(Finder::new(&word.to_le_bytes()).into_owned());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn occur_in(&self, bytes: &DwarfReader) -> bool {
        let is_one = |word: &[u8; 4]| self.all.contains(&u32::from_le_bytes(*word));
        self.are_too_many
            || !self.is_empty()
                && any_piece(bytes, 4, |bytes| match self.all.len() <= MAX_SEPARATE_SEARCHES {
                    true => self.finders.iter().any(|finder| finder.find(bytes).is_some()),
                    false => bytes.array_windows().any(is_one),
                })
    }
}

fn any_piece(bytes: &DwarfReader, overlap: usize, test: impl Fn(&[u8]) -> bool) -> bool {
    let mut found = false;
    bytes.sweep(overlap, |_, piece| {
        found = test(piece);
        !found
    });
    found
}

pub(super) fn contains(bytes: &DwarfReader, part: &[u8]) -> bool {
    let finder = Finder::new(part);
    any_piece(bytes, part.len(), |piece| finder.find(piece).is_some())
}

pub(super) fn entries_of(header: &Header) -> DwarfReader {
    header.range_from(header.root_offset()..).unwrap_or_default()
}

/// Where `stem` stands as a name, with or without template arguments. Linkers let a string share
/// the end of another, so a name can start anywhere.
fn names_in<'a>(bytes: &'a [u8], stem: &'a Finder) -> impl Iterator<Item = usize> + 'a {
    let mut from = 0;
    let places = std::iter::from_fn(move || {
        from += stem.find(bytes.get(from..)?)? + 1;
        Some(from - 1)
    });
    places
        .filter(|at| matches!(bytes[at + stem.needle().len()..], [0 | b'<', ..] | [b' ', b'<', ..]))
}

/// What a unit must contain if one of its entries has a certain name.
pub(super) struct Traces<'a> {
    stem: Finder<'a>,
    strings: Words,
    may_be_inline: bool,
    /// Where `.debug_str_offsets` leads to the name.
    slots: Vec<usize>,
}

impl<'a> Traces<'a> {
    /// `None` if no unit of the file can have the name.
    pub(super) fn of(file: &DwarfFile, name: &'a str) -> Option<Self> {
        name.bytes().next()?;
        let (stem, mut strings, dwarf) = (Finder::new(name), Words::default(), &file.dwarf);
        for dwarf in [Some(dwarf), dwarf.sup()].into_iter().flatten() {
            dwarf.debug_str.reader().sweep(name.len() + 2, |start, piece| {
                names_in(piece, &stem).for_each(|at| strings.add(start + at));
                true
            });
        }
        let mut slots = Vec::new();
        if !strings.is_empty() {
            dwarf.debug_str_offsets.reader().sweep(0, |start, piece| {
                let words = (start..).step_by(4).zip(piece.as_chunks().0);
                let named =
                    words.filter(|(_, word)| strings.all.contains(&u32::from_le_bytes(**word)));
                slots.extend(named.map(|(at, _)| at));
                slots.len() < MAX_PLACES
            });
        }
        let info = dwarf.debug_info.reader();
        let may_be_inline = name.len() <= MAX_INLINE_NAME_BYTES
            || dwarf.debug_str.reader().is_empty()
            || info.len() < SMALL_SECTION_BYTES && !info.is_packed();
        (may_be_inline || !strings.is_empty()).then_some(Self {
            stem,
            strings,
            may_be_inline,
            slots,
        })
    }

    pub(super) fn are_in(&self, file: &DwarfFile, header: &Header) -> bool {
        let entries = entries_of(header);
        let has_name = |piece: &[u8]| names_in(piece, &self.stem).next().is_some();
        self.has_slot(file, header).unwrap_or(false)
            || self.strings.occur_in(&entries)
            || self.may_be_inline && any_piece(&entries, self.stem.needle().len() + 2, has_name)
    }

    /// Whether the unit's part of `.debug_str_offsets` leads to the name.
    fn has_slot(&self, file: &DwarfFile, header: &Header) -> Option<bool> {
        self.slots.first()?;
        let abbreviations = file.dwarf.abbreviations(header).ok()?;
        let root = header.entry(&abbreviations, header.root_offset()).ok()?;
        let Some(gimli::AttributeValue::DebugStrOffsetsBase(base)) =
            root.attr_value(gimli::DW_AT_str_offsets_base)
        else {
            return Some(file.dwarf.file_type == gimli::DwarfFileType::Dwo);
        };
        // Before the base stand the length, a version and padding.
        let length_at = base.0.checked_sub(header.format().word_size() as usize + 4)?;
        let table = file.dwarf.debug_str_offsets.reader().bytes();
        let length = u32::from_le_bytes(*table.get(length_at..)?.first_chunk()?) as usize;
        let next = self.slots.get(self.slots.partition_point(|slot| *slot < base.0))?;
        Some(next - base.0 < length)
    }
}
