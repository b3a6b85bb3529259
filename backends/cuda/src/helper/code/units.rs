//! Adds what nvcc's DWARF lacks. Its units do not say which addresses are theirs, and with
//! `-lineinfo` there are no units at all: the line tables alone tell of inlined functions.

use std::{collections::HashMap, ops::Range};

use gimli::{DebugAbbrev, DebugInfo, LittleEndian, constants::*};

use super::{
    cubin::{Cubin, Symbol},
    image::put,
    lines::{Program, programs},
};
use crate::helper::elf::word;

const MAX_DEPTH: usize = 128;
const MAX_BYTES: usize = 256 << 20;

const UNIT: u8 = 1;
const FUNCTION: u8 = 2;
const INLINED: u8 = 3;
const CODE: [(DwAt, DwForm); 2] = [(DW_AT_low_pc, DW_FORM_addr), (DW_AT_high_pc, DW_FORM_addr)];
const CALL: [(DwAt, DwForm); 3] = [
    (DW_AT_linkage_name, DW_FORM_strp),
    (DW_AT_call_file, DW_FORM_data4),
    (DW_AT_call_line, DW_FORM_data4),
];

pub(super) fn completed(cubin: &Cubin) -> [(&'static str, Vec<u8>); 5] {
    let [mut info, mut abbreviations, lines, strings] =
        [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str"]
            .map(|name| cubin.section(name));
    let (units, mut ranges) = (units_by_line_table(&info, &abbreviations), Vec::new());
    let mut functions = Vec::from_iter(cubin.functions());
    functions.sort_by_key(|function| function.addresses.start);
    let mut own_abbreviations = None;
    for program in programs(&lines).iter().filter(|program| !program.sequences.is_empty()) {
        let unit = units.get(&program.offset).copied().unwrap_or_else(|| {
            let at =
                *own_abbreviations.get_or_insert_with(|| put_abbreviations(&mut abbreviations));
            put_unit(&mut info, at, program, &functions)
        });
        let length = 28 + 16 * program.sequences.len() as u64;
        put(&mut ranges, &[(length, 4), (2, 2), (unit, 4), (8, 2), (0, 4)]);
        for range in program.sequences.iter().map(|(range, _)| range).chain([&(0..0)]) {
            put(&mut ranges, &[(range.start, 8), (range.end.saturating_sub(range.start), 8)]);
        }
    }
    [
        (".debug_info", info),
        (".debug_abbrev", abbreviations),
        (".debug_line", lines),
        (".debug_str", strings),
        (".debug_aranges", ranges),
    ]
}

fn units_by_line_table(info: &[u8], abbreviations: &[u8]) -> HashMap<u64, u64> {
    let abbreviations = DebugAbbrev::new(abbreviations, LittleEndian);
    let headers = DebugInfo::new(info, LittleEndian).units().map_while(Result::ok);
    let pairs = headers.filter_map(|header| {
        let abbreviations = header.abbreviations(&abbreviations).ok()?;
        let root = header.entry(&abbreviations, header.root_offset()).ok()?;
        let gimli::AttributeValue::DebugLineRef(table) = root.attr_value(DW_AT_stmt_list)? else {
            return None;
        };
        Some((table.0 as u64, header.offset().0 as u64))
    });
    pairs.collect()
}

/// Returns where they begin.
fn put_abbreviations(bytes: &mut Vec<u8>) -> u64 {
    let start = bytes.len() as u64;
    for (code, tag, attributes) in [
        (UNIT, DW_TAG_compile_unit, vec![(DW_AT_stmt_list, DW_FORM_sec_offset)]),
        (
            FUNCTION,
            DW_TAG_subprogram,
            [&CODE[..], &[(DW_AT_linkage_name, DW_FORM_string)]].concat(),
        ),
        (INLINED, DW_TAG_inlined_subroutine, [&CODE[..], &CALL].concat()),
    ] {
        // All these numbers take one byte.
        bytes.extend([code, tag.0 as u8, DW_CHILDREN_yes.0]);
        bytes.extend(attributes.iter().flat_map(|(name, form)| [name.0 as u8, form.0 as u8]));
        bytes.extend([0, 0]);
    }
    bytes.push(0);
    start
}

/// Returns where it begins. `functions` are in order.
fn put_unit(
    info: &mut Vec<u8>,
    abbreviations: u64,
    program: &Program,
    functions: &[&Symbol],
) -> u64 {
    let start = info.len();
    put(info, &[(0, 4), (4, 2), (abbreviations, 4), (8, 1), (UNIT.into(), 1), (program.offset, 4)]);
    for (addresses, rows) in &program.sequences {
        let first = functions.partition_point(|each| each.addresses.start < addresses.start);
        for (at, function) in functions.iter().enumerate().skip(first) {
            let Range { start, end } = function.addresses;
            if start >= addresses.end || info.len() > MAX_BYTES {
                break;
            }
            let end = functions.get(at + 1).map_or(end, |next| next.addresses.start.min(end));
            put(info, &[(FUNCTION.into(), 1), (start, 8), (end, 8)]);
            info.extend(function.name().bytes().chain([0]));
            put_inlined(info, program, rows.clone(), start..end);
            info.push(0);
        }
    }
    info.push(0);
    let length = (info.len() - start - 4) as u32;
    info[start..][..4].copy_from_slice(&length.to_le_bytes());
    start as u64
}

/// One entry for each run of an inlined function's code, within those of its callers.
fn put_inlined(info: &mut Vec<u8>, program: &Program, rows: Range<usize>, code: Range<u64>) {
    let rows = &program.rows[rows];
    let rows = &rows[rows.partition_point(|row| row.address < code.start)..];
    let rows = &rows[..rows.partition_point(|row| row.address < code.end)];
    // Of the rows at one address, the last is the instruction's.
    let deciding = rows.chunk_by(|one, other| one.address == other.address).filter_map(<[_]>::last);
    let places = deciding.map(|row| (row.address, row.inlined)).chain([(code.end, None)]);
    // Each call, and where its entry begins.
    let mut open: Vec<((usize, u64), usize)> = Vec::new();
    for (address, inlined) in places {
        let calls = std::iter::successors(inlined, |(call, _)| program.rows[*call].inlined);
        let mut calls =
            Vec::from_iter(calls.take(if info.len() > MAX_BYTES { 0 } else { MAX_DEPTH }));
        calls.reverse();
        let kept = open.iter().zip(&calls).take_while(|(open, call)| open.0 == **call).count();
        for (_, entry) in open.drain(kept..) {
            let end = address.max(word(info, entry + 1, 8));
            info[entry + 9..][..8].copy_from_slice(&end.to_le_bytes());
            info.push(0);
        }
        for &(call, name) in &calls[kept..] {
            let caller = &program.rows[call];
            open.push(((call, name), info.len()));
            put(info, &[(INLINED.into(), 1), (address, 8), (0, 8)]);
            put(info, &[(name, 4), (caller.file, 4), (caller.line, 4)]);
        }
    }
}
