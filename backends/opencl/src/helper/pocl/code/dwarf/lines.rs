//! Takes the code of the work-item loops out of the source lines that it has inherited.

use gimli::write::{
    Address, ConvertError, ConvertLineProgram, ConvertLineSequenceEnd, ConvertResult, FileId,
    LineRow,
};

use super::{KernelFunction, Reader};
use crate::helper::pocl::code::Part;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Source {
    file: FileId,
    pub(super) line: u64,
    column: u64,
}

/// Where a work-item begins on a piece of source.
pub(crate) struct Statement {
    pub(crate) address: u64,
    pub(crate) source: Source,
}

fn source(row: &LineRow) -> Source {
    Source { file: row.file, line: row.line, column: row.column }
}

pub(super) fn convert(
    program: &mut ConvertLineProgram<'_, Reader<'_>>,
    bias: u64,
    kernel: &mut KernelFunction,
) -> ConvertResult<()> {
    while let Some(mut sequence) = program.read_sequence()? {
        let (Some(start), ConvertLineSequenceEnd::Length(length)) = (sequence.start, sequence.end)
        else {
            return Err(ConvertError::InvalidAddress);
        };
        mend(&mut sequence.rows, start.wrapping_add(bias), length, kernel);
        let offsets = sequence.rows.iter().map(|row| row.address_offset).chain([length]);
        if !offsets.is_sorted() || sequence.rows.iter().any(|row| row.op_index != 0) {
            return Err(ConvertError::InvalidAddress);
        }
        program.begin_sequence(Some(Address::Constant(start)));
        sequence.rows.into_iter().for_each(|row| program.generate_row(row));
        program.end_sequence(length);
    }
    Ok(())
}

/// The rows count from `start`.
fn mend(rows: &mut Vec<LineRow>, start: u64, length: u64, kernel: &mut KernelFunction) {
    let (flow, regions) = (&kernel.flow, &kernel.regions);
    let [from, to] = [flow.addresses.start, flow.addresses.end].map(|at| at.wrapping_sub(start));
    let before = |offset| rows.partition_point(|row| row.address_offset < offset);
    let own = before(from)..before(to);
    if to > length || own.is_empty() || rows[own.start].address_offset != from {
        return;
    }
    let (old, mut new) = (&rows[own.clone()], Vec::<LineRow>::new());
    for (index, part) in regions.parts.iter().enumerate() {
        let address_offset = flow.address(index).wrapping_sub(start);
        let number = old.partition_point(|row| row.address_offset <= address_offset).max(1) - 1;
        let mut row = LineRow { address_offset, prologue_end: false, ..old[number] };
        let last = new.last().map(source);
        let continues =
            |row: &LineRow| last.is_some_and(|it| (it.file, it.line) == (row.file, row.line));
        // The first row covers the storing of the arguments.
        let is_kept = match part {
            _ if number == 0 => true,
            Part::Turn(_) => !regions.closing.contains(&index) || continues(&row),
            _ => false,
        };
        if !is_kept || row.line == 0 {
            (row.line, row.column) = (0, 0);
        }
        if last != Some(source(&row)) {
            row.is_statement = row.line != 0 && (!continues(&row) || new.len() == 1);
            if number > 0 && row.line != 0 {
                let address = flow.address(index);
                kernel.statements.push(Statement { address, source: source(&row) });
            }
            new.push(row);
        }
    }
    let body = kernel.first_statement().map(|address| address.wrapping_sub(start));
    new.iter_mut().for_each(|row| row.prologue_end = Some(row.address_offset) == body);
    rows.splice(own, new);
}
