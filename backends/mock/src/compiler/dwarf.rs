//! The debug information from which acctrace gets lines, functions and variables.

use std::ops::Range;

use gimli::{
    constants::*,
    write::{Address, AttributeValue::*, *},
};

use super::{Base, Function, Home, Program, Scope, Shape, Type, Variable};
use crate::isa::{FIRST_DWARF_REGISTER, INSTRUCTION_BYTES, Space, TEXT};

pub(super) fn write(program: &Program) -> Result<Sections<EndianVec<gimli::LittleEndian>>> {
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };
    let mut dwarf = DwarfUnit::new(encoding);
    let (folder, name) = program.path.rsplit_once('/').unwrap_or((".", &program.path));
    let (lines, file) = lines(program, encoding, [folder, name]);
    dwarf.unit.line_program = lines;
    let root = dwarf.unit.root();
    let mut tree = Tree { unit: &mut dwarf.unit, file };
    tree.set(root, DW_AT_producer, String("mockacc".into()));
    tree.set(root, DW_AT_language, Language(DW_LANG_C99));
    tree.set(root, DW_AT_name, String(name.into()));
    tree.set(root, DW_AT_comp_dir, String(folder.into()));
    tree.cover(root, &(0..program.code.len()));
    for array in &program.constant_arrays {
        tree.variable(root, DW_TAG_variable, array, 0);
    }
    program.functions.iter().for_each(|function| tree.function(function));
    let mut sections = Sections::new(EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut sections).map(|()| sections)
}

fn lines(program: &Program, encoding: gimli::Encoding, path: [&str; 2]) -> (LineProgram, FileId) {
    let [folder, name] = path.map(|text| LineString::String(text.into()));
    let mut lines =
        LineProgram::new(encoding, Default::default(), folder, None, name.clone(), None);
    let file = lines.add_file(name, lines.default_directory(), None);
    lines.begin_sequence(Some(Address::Constant(TEXT)));
    for &(start, line) in &program.statements {
        let row = lines.row();
        row.address_offset = start as u64 * INSTRUCTION_BYTES;
        (row.file, row.line, row.is_statement) = (file, line.into(), true);
        row.prologue_end = program.functions.iter().any(|each| each.scope.code.start + 1 == start);
        lines.generate_row();
    }
    lines.end_sequence(program.code.len() as u64 * INSTRUCTION_BYTES);
    (lines, file)
}

struct Tree<'a> {
    unit: &'a mut Unit,
    file: FileId,
}

impl Tree<'_> {
    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    fn cover(&mut self, entry: UnitEntryId, code: &Range<usize>) {
        let start = Address::Constant(TEXT + code.start as u64 * INSTRUCTION_BYTES);
        self.set(entry, DW_AT_low_pc, AttributeValue::Address(start));
        self.set(entry, DW_AT_high_pc, Udata(code.len() as u64 * INSTRUCTION_BYTES));
    }

    fn declare(&mut self, entry: UnitEntryId, name: &str, line: u32, ty: Type) {
        self.set(entry, DW_AT_name, String(name.into()));
        self.set(entry, DW_AT_decl_file, FileIndex(Some(self.file)));
        self.set(entry, DW_AT_decl_line, Udata(line.into()));
        if ty.base != Base::Void {
            let ty = self.ty(ty);
            self.set(entry, DW_AT_type, UnitRef(ty));
        }
    }

    fn function(&mut self, function: &Function) {
        let entry = self.unit.add(self.unit.root(), DW_TAG_subprogram);
        self.declare(entry, &function.name, function.line, function.result);
        self.set(entry, DW_AT_external, FlagPresent);
        self.set(entry, DW_AT_frame_base, Exprloc(Expression::raw(vec![DW_OP_call_frame_cfa.0])));
        self.scope(entry, &function.scope, function.parameter_count, function.local_end);
    }

    fn scope(&mut self, entry: UnitEntryId, scope: &Scope, parameters: usize, cfa: u32) {
        self.cover(entry, &scope.code);
        for (index, variable) in scope.variables.iter().enumerate() {
            let tag = if index < parameters { DW_TAG_formal_parameter } else { DW_TAG_variable };
            self.variable(entry, tag, variable, cfa);
        }
        for inner in &scope.inner {
            let block = self.unit.add(entry, DW_TAG_lexical_block);
            self.scope(block, inner, 0, cfa);
        }
    }

    fn variable(&mut self, parent: UnitEntryId, tag: DwTag, variable: &Variable, cfa: u32) {
        let (entry, mut location) = (self.unit.add(parent, tag), Expression::new());
        self.declare(entry, &variable.name, variable.line, variable.ty);
        match variable.home {
            Home::Register(number) => {
                location.op_reg(gimli::Register(FIRST_DWARF_REGISTER + u16::from(number)));
            }
            // The frame's address is generic already.
            Home::Memory(Space::Local, at) => location.op_fbreg(i64::from(at) - i64::from(cfa)),
            Home::Memory(space, at) => {
                location.op_addr(Address::Constant(at.into()));
                self.set(entry, DW_AT_address_class, AddressClass(DwAddr(space.address_class())));
            }
        }
        self.set(entry, DW_AT_location, Exprloc(location));
    }

    fn ty(&mut self, ty: Type) -> UnitEntryId {
        let (tag, inner) = match ty.shape {
            Shape::Pointer => (DW_TAG_pointer_type, Some(Type { shape: Shape::Scalar, ..ty })),
            Shape::Array(_) => (DW_TAG_array_type, Some(Type { shape: Shape::Scalar, ..ty })),
            _ if ty.is_const => (DW_TAG_const_type, Some(Type { is_const: false, ..ty })),
            _ => (DW_TAG_base_type, None),
        };
        let entry = self.unit.add(self.unit.root(), tag);
        if tag != DW_TAG_const_type {
            self.set(entry, DW_AT_byte_size, Udata(ty.bytes().into()));
        }
        if let Some(inner) = inner.map(|inner| self.ty(inner)) {
            self.set(entry, DW_AT_type, UnitRef(inner));
        } else {
            let encoding = if ty.base == Base::Float { DW_ATE_float } else { DW_ATE_signed };
            self.set(entry, DW_AT_name, String(ty.to_string().into()));
            self.set(entry, DW_AT_encoding, Encoding(encoding));
        }
        if let Shape::Array(length) = ty.shape {
            let range = self.unit.add(entry, DW_TAG_subrange_type);
            self.set(range, DW_AT_count, Udata(length.into()));
        }
        entry
    }
}
