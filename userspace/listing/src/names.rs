//! Names for the addresses that instructions refer to.

use std::collections::HashMap;

use acctrace_symbols::{AddressSpace, Module, demangle};
use iced_x86::{Code, Decoder, DecoderOptions};
use object::{
    Endianness, Object as _, ObjectSymbol as _, ObjectSymbolTable as _, RelocationTarget,
    SymbolIndex, read::elf::ElfFile64,
};

const LINKAGE_SECTIONS: [&str; 3] = [".plt", ".plt.sec", ".plt.got"];

pub(crate) struct Names<'a> {
    space: &'a AddressSpace,
    /// For each module, by its bias: the symbol whose address the loader puts into each slot.
    slots: HashMap<u64, HashMap<u64, SymbolIndex>>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(space: &'a AddressSpace) -> Self {
        Self { space, slots: HashMap::new() }
    }

    /// A name, and how far past its start `address` is.
    pub(crate) fn at(&mut self, address: u64) -> Option<(String, u64)> {
        self.space.symbol_at(address).or_else(|| {
            let module = self.space.module_at(address)?;
            Some((self.linkage_entry(&module, address.wrapping_sub(module.bias))? + "@plt", 0))
        })
    }

    /// An entry of the procedure linkage table begins with a jump through its function's slot.
    fn linkage_entry(&mut self, module: &Module, address: u64) -> Option<String> {
        let elf = module.elf();
        elf.code_segment(address)?;
        let jump = LINKAGE_SECTIONS.into_iter().find_map(|name| {
            let (start, code) = elf.section(name)?;
            let code = code.get(address.checked_sub(start)? as usize..)?;
            (Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().take(2))
                .find(|instruction| instruction.code() != Code::Endbr64)
        });
        let jump = jump.filter(|it| it.is_jmp_near_indirect() && it.is_ip_rel_memory_operand())?;
        let parsed = ElfFile64::<Endianness>::parse(elf.bytes()).ok()?;
        let slots = self.slots.entry(module.bias).or_insert_with(|| {
            (parsed.dynamic_relocations().into_iter().flatten())
                .filter_map(|(slot, relocation)| match relocation.target() {
                    RelocationTarget::Symbol(index) => Some((slot, index)),
                    _ => None,
                })
                .collect()
        });
        let index = *slots.get(&jump.ip_rel_memory_address())?;
        Some(demangle(parsed.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?))
    }
}
