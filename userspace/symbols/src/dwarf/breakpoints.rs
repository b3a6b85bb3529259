//! The addresses of a function or a line. They are the file's own, and prologues are not skipped.

use std::{
    collections::HashSet,
    ops::ControlFlow,
    path::{Component, Path, PathBuf},
};

use gimli::{Section as _, UnitType};

use super::{DebugInfo, DwarfUnit, NameKind, candidates::contains, lines::file_path};
use crate::{deadline::in_time, query::Query};

const MAX_PLACES: usize = 1 << 16;

impl DebugInfo {
    /// Where each copy of a function starts, and whether it is inlined.
    pub(crate) fn function_starts(&self, query: &Query) -> Vec<(u64, bool)> {
        let mut starts = Vec::new();
        let _ = self.search(query, NameKind::Function, &mut |unit, offset, _| {
            if let Some(scope) = unit.outline().scope(offset)
                && let Some(code) = unit.outline().ranges(scope).first()
            {
                starts.push((code.start, scope.tag == gimli::DW_TAG_inlined_subroutine));
            }
            if starts.len() < MAX_PLACES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        starts
    }

    /// The first line from `line` on that has code, and its first address in each block.
    pub(crate) fn line_starts(&self, file: &str, line: u32) -> Option<(u32, Vec<u64>)> {
        let (wanted, dwarf) = (simplified(file), &self.file.dwarf);
        let name =
            wanted.file_name().or(file.is_empty().then_some("".as_ref()))?.as_encoded_bytes();
        let ending = [name, b"\0"].concat();
        [dwarf.debug_line_str.reader(), dwarf.debug_line.reader(), dwarf.debug_str.reader()]
            .into_iter()
            .find(|section| contains(section, &ending))?;
        let (mut best, mut addresses) = (u32::MAX, Vec::new());
        for header in in_time(self.file.headers().iter()) {
            self.file.release();
            let is_types = matches!(header.type_(), UnitType::Type { .. });
            let Some(unit) = self.file.passing_unit(header).filter(|_| !is_types) else { continue };
            let files = files_ending_in(&unit, &wanted, name);
            if files.is_empty() || !has_code(&unit) {
                continue;
            }
            let rows = unit.lines().rows.iter().filter(|row| {
                row.is_statement && row.line >= line.max(1) && files.contains(&row.file)
            });
            let Some(first) = rows.clone().map(|row| row.line).min().filter(|at| *at <= best)
            else {
                continue;
            };
            if first < best {
                (best, addresses) = (first, Vec::new());
            }
            let mut here =
                Vec::from_iter(rows.filter(|row| row.line == best).map(|row| row.address));
            here.sort_unstable();
            let (entries, mut blocks) = (self.full(&unit), HashSet::new());
            for address in here.into_iter().take(MAX_PLACES.saturating_sub(addresses.len())) {
                let mut scopes = entries.outline().scopes_at(address).into_iter();
                let block =
                    scopes.rfind(|at| at.tag != gimli::DW_TAG_lexical_block || at.has_names);
                if block.is_none_or(|block| blocks.insert(block.offset())) {
                    addresses.push(address);
                }
            }
        }
        (!addresses.is_empty()).then_some((best, addresses))
    }
}

/// dwz's partial units share the line table of a unit that has code.
fn has_code(unit: &DwarfUnit) -> bool {
    unit.root().is_some_and(|root| root.tag() != gimli::DW_TAG_partial_unit)
}

fn files_ending_in(unit: &DwarfUnit, wanted: &Path, name: &[u8]) -> HashSet<u32> {
    let unit = unit.unit_ref();
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
        return HashSet::new();
    };
    let is_wanted = |index: &u32| {
        let own = header.file((*index).into()).and_then(|at| unit.attr_string(at.path_name()).ok());
        own.is_some_and(|own| own.bytes().ends_with(name))
            && file_path(unit, (*index).into()).is_some_and(|at| simplified(&at).ends_with(wanted))
    };
    (0..=header.file_names().len() as u32).filter(is_wanted).collect()
}

/// Without `.` and `..`.
fn simplified(path: &str) -> PathBuf {
    let mut simple = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = simple.pop(),
            other => simple.push(other),
        }
    }
    simple
}
