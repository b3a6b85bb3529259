//! Line tables, with NVIDIA's extension for inlined functions.

use std::ops::Range;

use gimli::{
    DebugLine, DebugLineOffset, DwLne, EndianSlice, LineInstruction, LineRow, LittleEndian, Reader,
};

use super::cubin::Cubin;
use crate::helper::elf::word;

pub(super) type Slice<'a> = EndianSlice<'a, LittleEndian>;

const INLINED_CALL: DwLne = DwLne(0x90);
const SET_FUNCTION_NAME: DwLne = DwLne(0x91);
const MAX_ROWS: usize = 8 << 20;

pub(super) struct Program {
    pub(super) offset: u64,
    pub(super) rows: Vec<Row>,
    /// The addresses and rows of those that are loaded.
    pub(super) sequences: Vec<(Range<u64>, Range<usize>)>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) address: u64,
    pub(super) file: u64,
    pub(super) line: u64,
    /// In an inlined function: the row of its call, and where `.debug_str` has its symbol.
    pub(super) inlined: Option<(usize, u64)>,
}

/// As much as can be read.
pub(super) fn programs(section: &[u8]) -> Vec<Program> {
    let (mut programs, mut offset, mut room) = (Vec::new(), 0, MAX_ROWS);
    while let Some(read) = header_at(section, offset) {
        let length =
            read.header().unit_length() + usize::from(read.header().format().initial_length_size());
        let mut program =
            Program { offset: offset as u64, rows: Vec::new(), sequences: Vec::new() };
        program.read(read, &section[offset..offset + length], room);
        (offset, room) = (offset + length, room - program.rows.len());
        programs.push(program);
    }
    programs
}

fn header_at(section: &[u8], offset: usize) -> Option<gimli::IncompleteLineProgram<Slice<'_>>> {
    DebugLine::new(section, LittleEndian).program(DebugLineOffset(offset), 8, None, None).ok()
}

impl Program {
    fn read(
        &mut self,
        mut program: gimli::IncompleteLineProgram<Slice>,
        bytes: &[u8],
        room: usize,
    ) -> Option<()> {
        let header = program.header().clone();
        // With inlined functions, the header ends with where their symbols begin.
        let names = word(bytes, (bytes.len() - header.raw_program_buf().len()).checked_sub(4)?, 4);
        let (mut instructions, mut state) = (header.instructions(), LineRow::new(&header));
        let (mut first, mut inlined) = (0, None);
        while self.rows.len() < room {
            let instruction = instructions.next_instruction(&header).ok()??;
            if let LineInstruction::UnknownExtended(operation, mut operands) = instruction {
                let call = match operation {
                    INLINED_CALL => (operands.read_uleb128().ok()? as usize).checked_sub(1),
                    SET_FUNCTION_NAME => inlined.map(|(call, _)| call),
                    _ => continue,
                };
                let name = names.wrapping_add(operands.read_uleb128().ok()?);
                inlined = call.filter(|call| *call < self.rows.len()).map(|call| (call, name));
            } else if state.execute(instruction, &mut program).ok()? {
                let (address, line) = (state.address(), state.line().map_or(0, u64::from));
                self.rows.push(Row { address, file: state.file_index(), line, inlined });
                if state.end_sequence() {
                    let (start, rows) = (self.rows[first].address, first..self.rows.len() - 1);
                    self.sequences.extend((start != 0).then_some((start..address, rows)));
                    (first, inlined) = (self.rows.len(), None);
                }
                state.reset(&header);
            }
        }
        None
    }
}

impl Cubin {
    /// The name of the file, without its folder, and the line.
    pub(crate) fn line_at(&self, address: u64) -> Option<(String, u64)> {
        let section = self.section(".debug_line");
        programs(&section).iter().find_map(|program| {
            let (_, rows) = program.sequences.iter().find(|(range, _)| range.contains(&address))?;
            let row = program.rows[rows.clone()].iter().rfind(|row| row.address <= address)?;
            let read = header_at(&section, program.offset as usize)?;
            let gimli::AttributeValue::String(name) = read.header().file(row.file)?.path_name()
            else {
                return None;
            };
            Some((name.to_string_lossy().rsplit('/').next()?.into(), row.line))
        })
    }
}
