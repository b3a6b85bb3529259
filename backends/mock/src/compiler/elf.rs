//! The code object: one loaded segment, symbols and DWARF.

use std::error::Error;

use object::{
    Endianness, elf,
    write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer},
};

use super::{Program, dwarf};
use crate::isa::{INSTRUCTION_BYTES, TEXT};

pub(super) fn write(program: &Program) -> Result<Vec<u8>, Box<dyn Error>> {
    let code = Vec::from_iter(program.code.iter().flat_map(|each| each.bytes()));
    let code_bytes = code.len() as u64;
    let mut sections = vec![(".text", code)];
    dwarf::write(program)?.for_each_mut(|id, data| {
        sections.extend(Some((id.name(), data.take())).filter(|(_, data)| !data.is_empty()));
        Ok::<_, gimli::write::Error>(())
    })?;

    let (mut image, mut start) = (Vec::new(), Vec::new());
    let mut writer = Writer::new_single_phase(Endianness::Little, true, &mut image);
    let header = FileHeader { e_type: elf::ET_DYN, e_machine: elf::EM_NONE, ..Default::default() };
    writer.write_file_header(&header)?;
    writer.write_program_headers_placeholder(1);
    writer.pad_until(TEXT);
    let mut headers = Vec::new();
    for (name, data) in &sections {
        let name = writer.add_section_name(name.as_bytes());
        let (sh_offset, sh_size) = (writer.offset(), data.len() as u64);
        let sh_name = writer.section_name_offset(Some(name));
        let plain = SectionHeader { sh_type: elf::SHT_PROGBITS, ..Default::default() };
        headers.push(SectionHeader { sh_name, sh_offset, sh_size, sh_addralign: 1, ..plain });
        writer.write(data);
    }
    (headers[0].sh_addr, headers[0].sh_flags) = (TEXT, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
    writer.write_null_symbol();
    for function in &program.functions {
        let (name, code) = (writer.add_string(function.name.as_bytes()), &function.scope.code);
        writer.write_symbol(&Sym {
            section: Some(1),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::STT_FUNC | elf::STB_GLOBAL,
            st_other: Default::default(),
            st_shndx: Default::default(),
            st_value: TEXT + code.start as u64 * INSTRUCTION_BYTES,
            st_size: code.len() as u64 * INSTRUCTION_BYTES,
        });
    }
    writer.write_strtab()?;
    writer.write_shstrtab()?;
    writer.write_null_section_header();
    for header in &headers {
        writer.write_section_header(header);
    }
    writer.write_strtab_section_header();
    writer.write_symtab_section_header(1);
    writer.write_shstrtab_section_header();
    let segment = ProgramHeader {
        p_type: elf::PT_LOAD,
        p_flags: elf::PF_R | elf::PF_X,
        p_offset: TEXT,
        p_vaddr: TEXT,
        p_paddr: TEXT,
        p_filesz: code_bytes,
        p_memsz: code_bytes,
        p_align: TEXT,
    };
    writer.write_headers_to(&mut start, &[segment])?;
    image[..start.len()].copy_from_slice(&start);
    Ok(image)
}
