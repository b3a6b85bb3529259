//! A unit's line table, read as gdb reads it, so that both show and stop at the same lines.

use std::{ops::Range, path::PathBuf};

use gimli::{LineRow, UnitRef};

use super::DwarfReader;

const MAX_ROWS: usize = 8 << 20;

#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub(super) address: u64,
    pub(super) file: u32,
    /// 0 for code that belongs to no line.
    pub(super) line: u32,
    pub(super) is_statement: bool,
    pub(super) ends_prologue: bool,
}

/// Contiguous code, and its rows.
struct Sequence {
    addresses: Range<u64>,
    rows: Range<usize>,
}

#[derive(Default)]
pub(super) struct Lines {
    pub(super) rows: Vec<Row>,
    /// In order of address.
    sequences: Vec<Sequence>,
}

/// The sequence that is being read.
#[derive(Default)]
struct Reading {
    first_row: usize,
    /// The line has had a discriminator since it last changed.
    has_blocks: bool,
    line: u32,
    /// The address of the latest statement.
    statement: Option<u64>,
    /// The file and line of the latest row that has a line.
    recorded: Option<(u32, u32)>,
}

impl Lines {
    /// As much as can be read.
    pub(super) fn of(unit: UnitRef<DwarfReader>) -> Self {
        let (mut lines, mut reading) = (Self::default(), Reading::default());
        let Some(mut program) = unit.line_program.clone().map(|program| program.rows()) else {
            return lines;
        };
        while let Ok(Some((_, row))) = program.next_row()
            && lines.rows.len() < MAX_ROWS
        {
            if row.end_sequence() {
                lines.end_sequence(reading.first_row, row.address());
                reading = Reading { first_row: lines.rows.len(), ..Reading::default() };
            } else {
                lines.add(row, &mut reading);
            }
        }
        lines.rows.truncate(reading.first_row);
        lines.rows.shrink_to_fit();
        lines.sequences.sort_by_key(|sequence| sequence.addresses.start);
        lines
    }

    fn add(&mut self, read: &LineRow, reading: &mut Reading) {
        let row = Row {
            address: read.address(),
            file: read.file_index().try_into().unwrap_or(u32::MAX),
            line: read.line().and_then(|line| line.get().try_into().ok()).unwrap_or(0),
            is_statement: read.is_stmt(),
            ends_prologue: read.prologue_end(),
        };
        reading.has_blocks =
            read.discriminator() != 0 || reading.has_blocks && reading.line == row.line;
        reading.line = row.line;
        let follows_statement = reading.statement == Some(row.address);
        if row.is_statement {
            reading.statement = Some(row.address);
        }
        if row.line != 0 {
            let other_file = reading.recorded.is_some_and(|(file, _)| file != row.file);
            let after_gap = self.rows.last().is_some_and(|last| last.line == 0);
            let repeats = reading.recorded == Some((row.file, row.line)) && reading.has_blocks;
            if other_file && follows_statement && !row.is_statement || repeats && !after_gap {
                return;
            }
            // The lines of the file that is left have no code of their own here.
            while other_file
                && self.rows.len() > reading.first_row
                && self.rows.pop_if(|last| last.address == row.address).is_some()
            {}
            reading.recorded = Some((row.file, row.line));
            if repeats {
                return self.rows.push(Row { is_statement: false, ..row });
            }
        }
        self.rows.push(row);
    }

    fn end_sequence(&mut self, first_row: usize, end: u64) {
        while self.rows.len() > first_row && self.rows.pop_if(|row| row.address >= end).is_some() {}
        // The linker moves what it has discarded to address 0.
        match self.rows.get(first_row).map(|row| row.address) {
            Some(start @ 1..) => self
                .sequences
                .push(Sequence { addresses: start..end, rows: first_row..self.rows.len() }),
            _ => self.rows.truncate(first_row),
        }
    }

    /// The rows up to `address`, those after it, and where they end.
    pub(super) fn around(&self, address: u64) -> Option<(&[Row], &[Row], u64)> {
        let after = self.sequences.partition_point(|each| each.addresses.start <= address);
        let sequence = self.sequences[..after].last().filter(|s| s.addresses.contains(&address))?;
        let rows = &self.rows[sequence.rows.clone()];
        let (before, after) = rows.split_at(rows.partition_point(|row| row.address <= address));
        Some((before, after, sequence.addresses.end))
    }

    /// The row for a frame: code that has no line counts for the line before it.
    pub(super) fn shown_at(&self, address: u64) -> Option<Row> {
        let (before, ..) = self.around(address)?;
        deciding(&before[..=before.iter().rposition(|row| row.line != 0)?])
    }

    /// The row at `address`, and all the code around it that is of the same line. What comes before
    /// the line's first statement is a run of its own, so that a step can end at that statement.
    pub(super) fn run_at(&self, address: u64) -> Option<(Row, Range<u64>)> {
        let (before, after, end) = self.around(address)?;
        let mut row = deciding(before)?;
        let same_address = |one: &Row, other: &Row| one.address == other.address;
        let line = (row.file, row.line);
        let same_line = |each: &Row| (each.file, each.line) == line;
        let earlier = before.chunk_by(same_address).rev().filter_map(deciding);
        let earlier = earlier.take_while(same_line);
        row = earlier.min_by_key(|each| (!each.is_statement, each.address)).unwrap_or(row);
        let starts_run = |each: &Row| !same_line(each) || each.is_statement && !row.is_statement;
        let next = after.chunk_by(same_address).filter_map(deciding).find(starts_run);
        Some((row, row.address..next.map_or(end, |next| next.address)))
    }
}

/// Of the rows at the last address, the last statement, or else the last.
fn deciding(rows: &[Row]) -> Option<Row> {
    let last = rows.last()?;
    let mut here = rows.iter().rev().take_while(|row| row.address == last.address);
    Some(*here.find(|row| row.is_statement && row.line != 0).unwrap_or(last))
}

pub(super) fn file_path(unit: UnitRef<DwarfReader>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let mut path = PathBuf::from(unit.comp_dir.as_ref().map(DwarfReader::text).unwrap_or_default());
    if let Some(folder) = file.directory(header).filter(|_| file.directory_index() != 0) {
        path.push(unit.attr_string(folder).ok()?.text());
    }
    path.push(unit.attr_string(file.path_name()).ok()?.text());
    path.into_os_string().into_string().ok()
}
