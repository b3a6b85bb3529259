//! The versions of a function between which the loader chooses, as it does for `strlen`.

use object::{LittleEndian as Le, elf};

use crate::{Mapping, Module, dynamic::whole, symbol_table::SymbolKind};

impl Module {
    /// The chosen version, or else all that are named as glibc names them. Addresses are the file's.
    pub(crate) fn versions(&self, name: &str, resolver: u64) -> Vec<u64> {
        if let Some(chosen) = self.chosen_by(resolver) {
            return vec![chosen];
        }
        let (prefix, mut versions) = (format!("__{name}_"), Vec::new());
        self.in_either_file(|elf| {
            elf.symbols_containing(&prefix, |symbol| {
                let is_version = symbol.name.strip_prefix(prefix.as_bytes()).is_some_and(|rest| {
                    // `__memcpy_chk` and `__strcasecmp_l` are other functions.
                    !matches!(rest.split(|byte| *byte == b'_').next(), Some(b"chk" | b"l"))
                        && !rest.contains(&b'.')
                });
                if is_version && symbol.kind == SymbolKind::Function {
                    versions.push(symbol.addresses.start);
                }
            });
            None::<()>
        });
        versions
    }

    /// Where the module calls the function itself, the loader has left its choice in a slot.
    fn chosen_by(&self, resolver: u64) -> Option<u64> {
        let tables = [".rela.plt", ".rela.dyn"].map(|name| self.elf().stored(name));
        let mut relocations =
            tables.into_iter().flatten().flat_map(|table| whole::<elf::Rela64<Le>>(table.bytes()));
        let relocation = relocations.find(|each| {
            each.r_type(Le, false) == elf::R_X86_64_IRELATIVE
                && each.r_addend.get(Le) as u64 == resolver
        })?;
        let slot = relocation.r_offset.get(Le).wrapping_add(self.bias);
        let word = self.finder.origin.files.contents(&Mapping {
            range: slot..slot.checked_add(8)?,
            readable: true,
            writable: false,
            executable: false,
            offset: 0,
            inode: 0,
            path: Default::default(),
        })?;
        let chosen = u64::from_le_bytes(word.try_into().ok()?).wrapping_sub(self.bias);
        // Until the module is relocated, the slot leads to no function's start.
        let start = self.elf().in_eh_frame(chosen)?.entry.initial_address();
        (start == chosen && chosen != resolver).then_some(chosen)
    }
}
