//! The functions and lines at an address. Addresses are the file's own.

use std::ops::Range;

use gimli::AttributeValue;

use super::{DwarfUnit, lines::file_path, outline::Scope};
use crate::{LineSpan, Place, demangle};

/// A unit with code. In split DWARF, its lines stay with the skeleton.
pub(crate) struct CodeUnit {
    pub(super) entries: DwarfUnit,
    pub(super) lines: DwarfUnit,
}

impl CodeUnit {
    /// Inlined functions first, and at least one.
    pub(crate) fn places(&self, address: u64) -> Vec<Place> {
        let row = self.lines.lines().shown_at(address);
        let mut place = Place {
            function: None,
            file: row.and_then(|row| self.file(row.file.into())),
            line: row.map(|row| row.line),
        };
        let mut places = Vec::new();
        for scope in self.entries.outline().scopes_at(address).into_iter().rev() {
            if scope.tag == gimli::DW_TAG_inlined_subroutine {
                places.push(Place { function: self.name(scope), ..place });
                place = self.caller_of(scope).unwrap_or_default();
            } else if scope.tag == gimli::DW_TAG_subprogram {
                place.function = self.name(scope);
            }
        }
        places.push(place);
        places
    }

    fn caller_of(&self, inlined: &Scope) -> Option<Place> {
        let entry = self.entries.entry(inlined.offset())?;
        let file = match entry.attr_value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(index)) => self.file(index),
            _ => None,
        };
        let line = entry.attr(gimli::DW_AT_call_line).and_then(|line| line.udata_value());
        let line = line.and_then(|line| line.try_into().ok()).filter(|line| *line != 0);
        Some(Place { function: None, file, line })
    }

    fn file(&self, index: u64) -> Option<String> {
        file_path(self.lines.unit_ref(), index)
    }

    fn name(&self, function: &Scope) -> Option<String> {
        let naming = self.entries.naming(function.offset())?;
        naming.symbol.as_ref().map(|symbol| demangle(&symbol.text())).or_else(|| naming.qualified())
    }

    /// The function's name, its entry, and the piece of it that holds `address`.
    pub(crate) fn function(&self, address: u64) -> Option<(Option<String>, u64, Range<u64>)> {
        let outline = self.entries.outline();
        let function = *outline.scopes_at(address).first()?;
        let ranges = outline.ranges(function);
        let piece = ranges.iter().find(|range| range.contains(&address))?;
        Some((self.name(function), ranges[0].start, piece.clone()))
    }

    pub(crate) fn line(&self, address: u64) -> Option<LineSpan> {
        let (row, addresses) = self.lines.lines().run_at(address)?;
        let file = self.file(row.file.into())?;
        Some(LineSpan { file, line: row.line, addresses, is_statement: row.is_statement })
    }

    /// Where a function's arguments can first be read, by gdb's rules. `after_frame` is the address
    /// after the instructions that set up the frame pointer, or else the entry.
    pub(crate) fn body(&self, function: &Range<u64>, after_frame: u64) -> Option<u64> {
        let root = self.entries.root()?;
        let producer = self.entries.string(&root, gimli::DW_AT_producer).unwrap_or_default().text();
        let is_assembly = matches!(
            root.attr_value(gimli::DW_AT_language),
            Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler))
        );
        // GCC's location lists are right from the first instruction on.
        if is_assembly || producer.starts_with("GNU ") && self.entries.outline().has_location_lists
        {
            return Some(function.start);
        }
        let (before, after, _) = self.lines.lines().around(function.start)?;
        let at_entry = &before[before.partition_point(|row| row.address < function.start)..];
        let rows = || {
            let rows = at_entry.iter().chain(after).filter(|row| row.line != 0);
            rows.take_while(|row| row.address < function.end)
        };
        // A mark in another file is already within an inlined function.
        let own_file = rows().next().map(|row| row.file);
        if let Some(marked) = rows().find(|row| row.ends_prologue && Some(row.file) == own_file) {
            return Some(marked.address);
        }
        // LLVM, which rustc names too, starts its second row after the prologue.
        // So does GCC when it does not optimise; with no frame pointer, gdb stops too early there.
        let level = producer.split(' ').rfind(|flag| flag.starts_with("-O"));
        let is_plain_gcc = producer.starts_with("GNU ")
            && after_frame == function.start
            && level.is_none_or(|flag| flag == "-O0")
            && producer.contains(" -");
        // Compilers with EDG's front end have LLVM behind it.
        let is_llvm = producer.starts_with("clang ") || producer.contains(" EDG ");
        let second = rows().nth(1).filter(|_| is_llvm || is_plain_gcc);
        let next_line = second.or_else(|| rows().find(|row| row.address >= after_frame));
        Some(next_line.map_or(after_frame, |row| row.address))
    }
}
