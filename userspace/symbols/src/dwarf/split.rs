//! Split DWARF: units that are kept in `.dwo` files, or together in a `.dwp` package.

use std::{
    collections::HashMap,
    ffi::OsStr,
    os::unix::ffi::OsStrExt as _,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use acctrace_model::sync::lock;
use gimli::{DebugTypeSignature, Dwarf, DwarfPackage, DwoId, Reader as _, Section as _, SectionId};

use super::{
    DebugInfo, DwarfReader, DwarfUnit,
    file::{DwarfFile, Header, sections},
    unit::Parsed,
};
use crate::deadline::in_time;

const MAX_KEPT_TYPE_UNITS: usize = 1024;

pub(super) struct Package {
    units: DwarfPackage<DwarfReader>,
    /// Without their package, which would make a ring of references.
    types: Mutex<HashMap<DebugTypeSignature, Arc<Parsed>>>,
}

impl Package {
    fn file(self: &Arc<Self>, dwarf: Dwarf<DwarfReader>) -> Arc<DwarfFile> {
        let mut file = DwarfFile::new(dwarf);
        file.package = Some(self.clone());
        file.into()
    }

    pub(super) fn type_unit(
        self: &Arc<Self>,
        signature: DebugTypeSignature,
        parent: &Dwarf<DwarfReader>,
    ) -> Option<DwarfUnit> {
        let file = self.file(self.units.find_tu(signature, parent).ok()??);
        let mut types = lock(&self.types);
        if types.len() >= MAX_KEPT_TYPE_UNITS {
            types.clear();
        }
        let parsed = match types.get(&signature) {
            Some(parsed) => parsed.clone(),
            None => Parsed::new(file.dwarf.unit(file.headers().first()?.clone()).ok()?),
        };
        types.insert(signature, parsed.clone());
        Some(DwarfUnit { file, parsed })
    }
}

impl DebugInfo {
    /// The units that may stand for split ones.
    pub(super) fn skeletons(&self) -> &[Header] {
        self.skeletons.get_or_init(|| {
            // Without split DWARF, this saves unpacking `.debug_info` for its headers.
            if self.file.dwarf.debug_addr.reader().is_empty() {
                return Vec::new();
            }
            let is_skeleton = |header: &&Header| match header.version() {
                ..5 => self
                    .file
                    .passing_unit(header)
                    .is_some_and(|unit| unit.parsed.unit.dwo_id.is_some()),
                _ => matches!(header.type_(), gimli::UnitType::Skeleton(_)),
            };
            let headers = in_time(self.file.headers().iter()).inspect(|_| self.file.release());
            headers.filter(is_skeleton).cloned().collect()
        })
    }

    /// The unit with the entries of `unit`: itself, unless it is the skeleton of one that is found.
    pub(super) fn full(&self, unit: &DwarfUnit) -> DwarfUnit {
        let Some(id) = unit.parsed.unit.dwo_id else { return unit.clone() };
        let split = || self.in_package(unit, id).or_else(|| self.in_own_file(unit, id));
        unit.parsed.split.get_or_init(split).as_ref().unwrap_or(unit).clone()
    }

    fn in_package(&self, skeleton: &DwarfUnit, id: DwoId) -> Option<DwarfUnit> {
        let package = self.package.get_or_init(|| {
            let paths =
                [&self.origin.path, &self.path].map(|path| path.with_added_extension("dwp"));
            self.origin.first(&paths, |elf, _| {
                let section = |id: SectionId| {
                    gimli::Result::Ok(DwarfReader::new(id.dwo_name().and_then(|id| elf.stored(id))))
                };
                let units = DwarfPackage::load(section, DwarfReader::default()).ok()?;
                Some(Arc::new(Package { units, types: Mutex::default() }))
            })
        });
        let package = package.as_ref()?;
        let dwarf = package.units.find_cu(id, &skeleton.file.dwarf).ok()??;
        split_unit(package.file(dwarf), skeleton, id)
    }

    fn in_own_file(&self, skeleton: &DwarfUnit, id: DwoId) -> Option<DwarfUnit> {
        let unit = skeleton.unit_ref();
        let path = |text: &DwarfReader| PathBuf::from(OsStr::from_bytes(text.bytes()));
        let name = path(&unit.attr_string(unit.dwo_name().ok()??).ok()?);
        let built_in = unit.comp_dir.as_ref().map(path).unwrap_or_default();
        let folder = self.origin.path.parent().unwrap_or(Path::new("/"));
        let paths = [folder.join(built_in).join(&name), folder.join(name.file_name()?)];
        self.origin.first(&paths, |elf, _| {
            let mut dwarf = sections(&elf, SectionId::dwo_name);
            dwarf.make_dwo(&skeleton.file.dwarf);
            split_unit(DwarfFile::new(dwarf).into(), skeleton, id)
        })
    }
}

fn split_unit(file: Arc<DwarfFile>, skeleton: &DwarfUnit, id: DwoId) -> Option<DwarfUnit> {
    let mut units = file.headers().iter().filter(|header| {
        matches!(
            header.type_(),
            gimli::UnitType::Compilation | gimli::UnitType::SplitCompilation(_)
        )
    });
    let mut unit = file.dwarf.unit(units.next()?.clone()).ok()?;
    unit.copy_relocated_attributes(&skeleton.parsed.unit);
    (unit.dwo_id == Some(id)).then(|| DwarfUnit { file, parsed: Parsed::new(unit) })
}
