//! Rewrites a kernel's debug information, which PoCL's transformations have left misleading.

mod lines;
mod signature;
mod tree;
mod variables;

use gimli::{
    EndianSlice, LittleEndian,
    write::{self, ConvertResult, EndianVec, Sections},
};
use object::{Object as _, ObjectSection as _};

pub(crate) use self::{
    lines::Statement,
    variables::{LANE_REGISTER, Local},
};
use super::{Elf, KernelFunction};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

const SECTION_HEADER_BYTES: usize = 64;
/// Of `sh_offset`, which `sh_size` follows.
const PLACE_IN_HEADER: usize = 24;

/// Returns the new file, and gives the kernel its statements.
pub(super) fn mend(
    elf: &Elf<'_>,
    bias: u64,
    kernel: &mut KernelFunction,
) -> Option<(Vec<u8>, Vec<Local>)> {
    let section = |id: gimli::SectionId| {
        let data = elf.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        data.map(|data| Reader::new(data, LittleEndian))
    };
    let (old, mut sections) =
        (gimli::Dwarf::load(section).ok()?, Sections::new(EndianVec::new(LittleEndian)));
    let (mut new, locals) = convert(&old, bias, kernel).ok()?;
    new.write(&mut sections).ok()?;

    let mut image = elf.data().to_vec();
    let headers = usize::try_from(elf.elf_header().e_shoff.get(object::LittleEndian)).ok()?;
    let replace = |id: gimli::SectionId, contents: &EndianVec<_>| {
        let Some(section) =
            elf.section_by_name(id.name()).filter(|_| id.name().starts_with(".debug_"))
        else {
            return contents.slice().is_empty().then_some(()).ok_or(());
        };
        let place = [image.len(), contents.slice().len()].map(|it| (it as u64).to_le_bytes());
        let at = headers + section.index().0 * SECTION_HEADER_BYTES + PLACE_IN_HEADER;
        image.get_mut(at..at + 16).ok_or(())?.copy_from_slice(place.as_flattened());
        image.extend(contents.slice());
        Ok(())
    };
    sections.for_each(replace).ok()?;
    Some((image, locals))
}

fn convert(
    old: &gimli::Dwarf<Reader<'_>>,
    bias: u64,
    kernel: &mut KernelFunction,
) -> ConvertResult<(write::Dwarf, Vec<Local>)> {
    let (mut new, mut locals) = (write::Dwarf::new(), Vec::new());
    let mut units = new.convert(old)?;
    while let Some((mut unit, root)) = units.read_unit()? {
        if let Some(mut program) = unit.read_line_program(None, None)? {
            lines::convert(&mut program, bias, kernel)?;
            let (program, files) = program.program();
            unit.set_line_program(program, files);
        }
        let last_line = kernel.statements.iter().map(|each| each.source.line).max();
        let entry = kernel.flow.addresses.start.wrapping_sub(bias);
        locals.extend(variables::convert(&mut unit, root, entry, last_line.unwrap_or(0))?);
    }
    Ok((new, locals))
}
