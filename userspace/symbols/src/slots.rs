//! The slots through which a library calls its own exports.

use object::{
    Endianness, Object as _, ObjectSymbol as _, ObjectSymbolTable as _, RelocationTarget,
    read::elf::ElfFile64,
};

use crate::Elf;

impl Elf {
    /// The address of the function that the loader puts into `slot`, if this file defines it.
    pub fn own_function_in_slot(&self, slot: u64) -> Option<u64> {
        let parsed = ElfFile64::<Endianness>::parse(self.bytes()).ok()?;
        let (_, relocation) =
            parsed.dynamic_relocations()?.find(|(address, _)| *address == slot)?;
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = parsed.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
        symbol.is_definition().then(|| symbol.address())
    }
}
