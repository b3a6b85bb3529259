//! Debug information for the facade: functions, inlined calls and lines, but no variables, whose
//! places no x86-64 debugger could find.

use gimli::{
    Encoding, Format, LineEncoding, LittleEndian, X86_64,
    constants::*,
    write::{
        Address, AttributeValue as Value, CallFrameInstruction as Rule, CommonInformationEntry,
        DwarfUnit, EndianVec, FileId, FrameDescriptionEntry, FrameTable, LineProgram, LineString,
        Range, RangeList, Result, Sections, Unit, UnitEntryId,
    },
};

use super::{
    FRAME_BYTES, LAUNCH,
    outline::{Function, Place, Span},
};

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
const MAX_INLINE_DEPTH: usize = 64;

pub(super) fn sections(functions: &[Function]) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    frames(functions).write_debug_frame(&mut sections.debug_frame)?;
    let described = Vec::from_iter(functions.iter().filter(|function| !function.spans.is_empty()));
    if let Some(first) = described.first().and_then(|it| it.spans[0].chain.first()) {
        let mut dwarf = DwarfUnit::new(ENCODING);
        let (unit, name) = (&mut dwarf.unit, || LineString::String(first.file.clone().into()));
        let folder = LineString::String(b".".into());
        unit.line_program =
            LineProgram::new(ENCODING, LineEncoding::default(), folder, None, name(), None);
        let (root, ranges) =
            (unit.root(), ranges(unit, described.iter().map(|it| it.addresses.clone())));
        let entry = unit.get_mut(root);
        entry.set(DW_AT_name, Value::String(first.file.clone().into()));
        // Only for this word does gdb take the end of a prologue from the lines.
        entry.set(DW_AT_producer, Value::String(b"clang style, written by acctrace".into()));
        entry.set(DW_AT_language, Value::Language(DW_LANG_C99));
        entry.set(DW_AT_low_pc, Value::Address(Address::Constant(0)));
        entry.set(DW_AT_ranges, ranges);
        described.iter().for_each(|function| describe(unit, function));
        dwarf.write(&mut sections)?;
    }
    let mut written = Vec::new();
    sections.for_each_mut(|id, bytes| {
        written.push((id.name(), bytes.take()));
        Result::Ok(())
    })?;
    written.retain(|(_, bytes)| !bytes.is_empty());
    Ok(written)
}

fn frames(functions: &[Function]) -> FrameTable {
    let mut common =
        CommonInformationEntry::new(Encoding { version: 1, ..ENCODING }, 1, -8, X86_64::RA);
    common.add_instruction(Rule::Cfa(X86_64::RBP, 0));
    common.add_instruction(Rule::Offset(X86_64::RA, -8));
    let (mut table, frame) = (FrameTable::default(), FRAME_BYTES as i32);
    let common = table.add_cie(common);
    for Function { addresses, .. } in functions {
        let length = (addresses.end - addresses.start) as u32;
        let mut entry = FrameDescriptionEntry::new(Address::Constant(addresses.start), length);
        if addresses.start == LAUNCH {
            entry.add_instruction(0, Rule::Undefined(X86_64::RA));
        }
        entry.add_instruction(1, Rule::CfaOffset(frame));
        entry.add_instruction(1, Rule::Offset(X86_64::RBP, -frame));
        table.add_fde(common, entry);
    }
    table
}

fn ranges(unit: &mut Unit, pieces: impl Iterator<Item = std::ops::Range<u64>>) -> Value {
    let mut joined: Vec<std::ops::Range<u64>> = Vec::new();
    for piece in pieces {
        match joined.last_mut().filter(|last| last.end == piece.start) {
            Some(last) => last.end = piece.end,
            None => joined.push(piece),
        }
    }
    let list = joined.iter().map(|piece| Range::OffsetPair { begin: piece.start, end: piece.end });
    Value::RangeListRef(unit.ranges.add(RangeList(list.collect())))
}

fn file(unit: &mut Unit, place: &Place) -> FileId {
    let folder = unit.line_program.default_directory();
    unit.line_program.add_file(LineString::String(place.file.clone().into()), folder, None)
}

fn describe(unit: &mut Unit, Function { name, addresses, body, spans, .. }: &Function) {
    let id = unit.add(unit.root(), DW_TAG_subprogram);
    let entry = unit.get_mut(id);
    entry.set(DW_AT_name, Value::String(name.clone().into()));
    entry.set(DW_AT_external, Value::Flag(true));
    entry.set(DW_AT_low_pc, Value::Address(Address::Constant(addresses.start)));
    entry.set(DW_AT_high_pc, Value::Udata(addresses.end - addresses.start));
    describe_inlined(unit, id, spans.iter().collect(), 1);
    for run in spans.chunk_by(|one, next| one.addresses.end == next.addresses.start) {
        let start = run[0].addresses.start;
        unit.line_program.begin_sequence(Some(Address::Constant(start)));
        for (span, place) in run.iter().filter_map(|span| Some((span, span.chain.last()?))) {
            let file = file(unit, place);
            let row = unit.line_program.row();
            (row.address_offset, row.file, row.line) =
                (span.addresses.start - start, file, place.line.into());
            (row.is_statement, row.prologue_end) =
                (span.is_statement, span.addresses.start == *body);
            unit.line_program.generate_row();
        }
        unit.line_program.end_sequence(run[run.len() - 1].addresses.end - start);
    }
}

/// Calls of one function from one line count as one.
fn describe_inlined(unit: &mut Unit, parent: UnitEntryId, mut spans: Vec<&Span>, depth: usize) {
    spans.retain(|span| span.chain.len() > depth && depth <= MAX_INLINE_DEPTH);
    while let Some(first) = spans.first().copied() {
        let (call, callee) = (&first.chain[depth - 1], &first.chain[depth].function);
        let is_same =
            |it: &mut &Span| it.chain[depth - 1] == *call && it.chain[depth].function == *callee;
        let own = Vec::from_iter(spans.extract_if(.., is_same));
        let origin = unit.add(unit.root(), DW_TAG_subprogram);
        unit.get_mut(origin).set(DW_AT_name, Value::String(callee.clone().into()));
        unit.get_mut(origin).set(DW_AT_inline, Value::Inline(DW_INL_inlined));
        let (file, ranges) =
            (file(unit, call), ranges(unit, own.iter().map(|it| it.addresses.clone())));
        let id = unit.add(parent, DW_TAG_inlined_subroutine);
        let entry = unit.get_mut(id);
        entry.set(DW_AT_abstract_origin, Value::UnitRef(origin));
        entry.set(DW_AT_ranges, ranges);
        entry.set(DW_AT_call_file, Value::FileIndex(Some(file)));
        entry.set(DW_AT_call_line, Value::Udata(call.line.into()));
        describe_inlined(unit, id, own, depth + 1);
    }
}
