//! A thread's copy of a module's thread-local variables.

use acctrace_symbols::Module;
use object::{
    LittleEndian as Le, Object as _, ObjectSymbol as _, elf, read::elf::ProgramHeader as _,
};

use crate::{
    Scope,
    dwarf::Die,
    error::{Result, unavailable},
    linking::parse,
};

const MAX_MODULES: u64 = 1 << 14;
/// Of an entry of the loader's list of modules, and of a thread's table of blocks.
const ENTRY_BYTES: u64 = 16;

impl Scope<'_> {
    pub(crate) fn thread_local(&self, module: &Module, offset: u64) -> Result<u64> {
        let thread = self.live_register("fs_base").ok().filter(|base| *base != 0);
        let thread = thread.ok_or_else(|| unavailable("the thread's own storage is not known"))?;
        let is_program = self.modules(None).next().is_some_and(|first| first.bias == module.bias);
        let block = match program_block_distance(module).filter(|_| is_program) {
            Some(distance) => thread.wrapping_sub(distance),
            None => self.library_block(module, thread)?,
        };
        Ok(block.wrapping_add(offset))
    }

    /// Follows glibc's loader, with the offsets that glibc publishes for debuggers.
    fn library_block(&self, module: &Module, thread: u64) -> Result<u64> {
        let symbol = |name: &str| {
            let found = self.modules(None).find_map(|module| module.symbol_named(name));
            found.map(|found| found.start).ok_or_else(|| {
                unavailable("a library's thread-local variables need glibc 2.34 or later")
            })
        };
        // Each of these is a size, a count and an offset, of 32 bits each.
        let field = |name: &str| {
            Ok::<_, crate::ValueError>(self.word(symbol(name)?.wrapping_add(4))? >> 32)
        };
        let word = |base: u64, offset: u64| self.word(base.wrapping_add(offset));
        let list_field = field("_thread_db_rtld_global__dl_tls_dtv_slotinfo_list")?;
        let (mut list, mut id) = (word(symbol("_rtld_global")?, list_field)?, 0);
        while list != 0 && id < MAX_MODULES {
            for index in 0..word(list, 0)?.clamp(1, MAX_MODULES) {
                let entry = list.wrapping_add(ENTRY_BYTES * (index + 1));
                let (generation, link_map) = (word(entry, 0)?, word(entry, 8)?);
                if link_map != 0 && word(link_map, 0)? == module.bias {
                    return match word(link_map, field("_thread_db_link_map_l_tls_offset")?)? {
                        0 | u64::MAX => self.allocated_block(thread, id, generation),
                        distance => Ok(thread.wrapping_sub(distance)),
                    };
                }
                id += 1;
            }
            list = word(list, 8)?;
        }
        Err(unavailable("the loader has not set up this library's thread-local variables"))
    }

    /// A table that is older than the module may still have the block of one that was unloaded.
    fn allocated_block(&self, thread: u64, id: u64, generation: u64) -> Result<u64> {
        let table = self.word(thread.wrapping_add(8))?;
        let is_current = self.word(table)? >= generation;
        let block =
            is_current.then(|| self.word(table.wrapping_add(id * ENTRY_BYTES))).transpose()?;
        let block = block.filter(|block| ![0, u64::MAX].contains(block));
        block.ok_or_else(|| {
            unavailable("this thread has not used that library's thread-local variables yet")
        })
    }
}

/// The x86-64 ABI puts the program's block right below the thread pointer.
fn program_block_distance(module: &Module) -> Option<u64> {
    let block = block_header(module)?;
    let end = block.p_vaddr(Le).checked_add(block.p_memsz(Le))?;
    Some(end.checked_next_multiple_of(block.p_align(Le).max(1))? - block.p_vaddr(Le))
}

fn block_header(module: &Module) -> Option<elf::ProgramHeader64<Le>> {
    let file = parse(module)?;
    file.elf_program_headers().iter().find(|each| each.p_type(Le) == elf::PT_TLS).copied()
}

/// In split DWARF gcc leaves `stated` to the linker, and GNU ld makes it an address in the file.
pub(crate) fn block_offset(variable: &Die, stated: u64) -> Result<u64> {
    if variable.unit().dwo_id.is_none() || !variable.is_by_gcc() {
        return Ok(stated);
    }
    let find = || {
        let block = block_header(&variable.module)?;
        let readings = [Some(stated), stated.checked_sub(block.p_vaddr(Le))].into_iter().flatten();
        let mut readings = Vec::from_iter(readings.filter(|offset| *offset < block.p_memsz(Le)));
        if readings.len() > 1 {
            let (file, name) = (parse(&variable.module)?, variable.symbol()?);
            readings.retain(|offset| {
                file.dynamic_symbols().chain(file.symbols()).any(|each| {
                    each.elf_symbol().st_type() == elf::STT_TLS
                        && each.address() == *offset
                        && each.name().is_ok_and(|each| each.split('.').next() == Some(&name))
                })
            });
        }
        readings.pop().filter(|_| readings.is_empty())
    };
    find().ok_or_else(|| unavailable("the split DWARF does not tell where this thread-local is"))
}
