//! The units in one file's DWARF, each parsed when it is asked for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use acctrace_model::sync::lock;
use gimli::{
    DebugInfoOffset, DebugTypeSignature, Dwarf, Reader as _, Section as _, SectionId, UnitHeader,
    UnitType,
};

use super::{DwarfReader, DwarfUnit, split::Package, unit::Parsed};
use crate::Elf;

const MAX_UNITS: usize = 1 << 20;
/// What was worked out from a unit takes about as much memory as the unit, and this much more.
const UNIT_OVERHEAD: usize = 32 << 10;
const MAX_KEPT_BYTES: usize = 32 << 20;
/// Reading a few bytes brings in the pages around them too, which can be megabytes.
const HEADERS_BETWEEN_RELEASES: usize = 8;

pub(super) type Header = UnitHeader<DwarfReader>;

pub(super) struct DwarfFile {
    pub(super) dwarf: Dwarf<DwarfReader>,
    pub(super) supplement: Option<Arc<DwarfFile>>,
    /// Where the type units of a split unit are, if it came from a package.
    pub(super) package: Option<Arc<Package>>,
    headers: OnceLock<Vec<Header>>,
    signatures: OnceLock<HashMap<DebugTypeSignature, usize>>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Each with the time of its last use.
    units: HashMap<(SectionId, usize), (Arc<Parsed>, u64)>,
    bytes: usize,
    clock: u64,
}

pub(super) fn sections(
    elf: &Elf,
    name: fn(SectionId) -> Option<&'static str>,
) -> Dwarf<DwarfReader> {
    let section = |id| Ok(DwarfReader::new(name(id).and_then(|name| elf.stored(name))));
    let Ok(dwarf) = Dwarf::load::<_, std::convert::Infallible>(section);
    dwarf
}

impl DwarfFile {
    pub(super) fn new(dwarf: Dwarf<DwarfReader>) -> Self {
        let (headers, signatures, kept) = Default::default();
        Self { dwarf, supplement: None, package: None, headers, signatures, kept }
    }

    pub(super) fn of(elf: &Elf, supplement: Option<&Elf>) -> Arc<Self> {
        let mut file = Self::new(sections(elf, |id| Some(id.name())));
        if let Some(supplement) = supplement {
            file.dwarf.set_sup(sections(supplement, |id| Some(id.name())));
            file.supplement = Some(Self::of(supplement, None));
        }
        file.into()
    }

    /// Those of `.debug_info` in order, then those of `.debug_types`.
    pub(super) fn headers(&self) -> &[Header] {
        self.headers.get_or_init(|| {
            let mut headers = Vec::new();
            let types = self.dwarf.type_units().map_while(Result::ok);
            for header in self.dwarf.units().map_while(Result::ok).chain(types).take(MAX_UNITS) {
                headers.push(header);
                if headers.len() % HEADERS_BETWEEN_RELEASES == 0 {
                    self.release();
                }
            }
            headers
        })
    }

    /// Lets go of the pages that a search has been through, if there can be many.
    pub(super) fn release(&self) {
        let info = self.dwarf.debug_info.reader();
        if info.len() > 4 << 20 && !info.is_packed() {
            info.release();
        }
    }

    /// Parses a unit without keeping it, so that a search does not push out those in use.
    pub(super) fn passing_unit(self: &Arc<Self>, header: &Header) -> Option<DwarfUnit> {
        let mut kept = lock(&self.kept);
        kept.clock += 1;
        let now = kept.clock;
        let known =
            kept.units.get_mut(&(header.section(), header.offset().0)).map(|(unit, used)| {
                *used = now;
                unit.clone()
            });
        drop(kept);
        let parsed = known.or_else(|| Some(Parsed::new(self.dwarf.unit(header.clone()).ok()?)))?;
        Some(DwarfUnit { file: self.clone(), parsed })
    }

    pub(super) fn unit(self: &Arc<Self>, header: &Header) -> Option<DwarfUnit> {
        let unit = self.passing_unit(header)?;
        let weight = |unit: &Parsed| unit.unit.unit_length() + UNIT_OVERHEAD;
        let mut kept = lock(&self.kept);
        let entry = (unit.parsed.clone(), kept.clock);
        if kept.units.insert((header.section(), header.offset().0), entry).is_none() {
            kept.bytes += weight(&unit.parsed);
        }
        // A few stay whatever their size, or a stack through huge units would parse them anew.
        while kept.bytes > MAX_KEPT_BYTES && kept.units.len() > 8 {
            let oldest = *kept.units.iter().min_by_key(|(_, (_, used))| *used)?.0;
            kept.bytes -= weight(&kept.units.remove(&oldest)?.0);
        }
        Some(unit)
    }

    pub(super) fn unit_starting_at(self: &Arc<Self>, offset: usize) -> Option<DwarfUnit> {
        self.unit(&self.dwarf.unit_header(DebugInfoOffset(offset)).ok()?)
    }

    pub(super) fn header_around(&self, offset: DebugInfoOffset) -> Option<&Header> {
        let starts_before = |each: &Header| each.debug_info_offset().is_some_and(|at| at <= offset);
        self.headers()[..self.headers().partition_point(starts_before)].last()
    }

    pub(super) fn type_unit(self: &Arc<Self>, signature: DebugTypeSignature) -> Option<DwarfUnit> {
        let signatures = self.signatures.get_or_init(|| {
            let signed = |(at, header): (usize, &Header)| match header.type_() {
                UnitType::Type { type_signature, .. }
                | UnitType::SplitType { type_signature, .. } => Some((type_signature, at)),
                _ => None,
            };
            self.headers().iter().enumerate().filter_map(signed).collect()
        });
        match signatures.get(&signature) {
            Some(at) => self.unit(&self.headers()[*at]),
            None => self.package.as_ref()?.type_unit(signature, &self.dwarf),
        }
    }
}
