//! Where the linker and the loader have put things, which DWARF does not always know.

use acctrace_symbols::Module;
use gimli::constants::*;
use object::{
    LittleEndian as Le, Object as _, ObjectSymbol as _,
    elf::{self, Rela64},
    pod,
    read::elf::ElfFile64,
};

use crate::{Scope, Type, Value, ValueError, dwarf::Die, error::Result, storage::Home};

pub(crate) const UNKNOWN_DATA: &str = "<data variable, no debug info>";
pub(crate) const UNKNOWN_CODE: &str = "<text variable, no debug info>";

type File<'a> = ElfFile64<'a, Le>;

pub(crate) fn parse(module: &Module) -> Option<File<'_>> {
    File::parse(module.elf().bytes()).ok()
}

impl Scope<'_> {
    /// A variable that its unit only declares.
    pub(crate) fn linked(&self, die: &Die) -> Result<Home> {
        let symbol = die.symbol().ok_or(ValueError::OptimisedOut)?;
        // A static member's own name is not its symbol.
        let is_mangled = Some(&symbol) != die.name().as_ref();
        if !is_mangled && !die.qualifiers().is_empty() {
            let mut definitions = self.definitions_of(die);
            let definition = definitions.find(|each| each.own(DW_AT_location).is_some());
            return self.home_of(&definition.ok_or(ValueError::OptimisedOut)?, &Type::void());
        }
        // A namesake elsewhere is another variable, unless this one is imported.
        let exports = |module: &Module| {
            parse(module).is_some_and(|file| {
                file.dynamic_symbols()
                    .any(|each| !each.is_undefined() && each.name() == Ok(&symbol))
            })
        };
        let mut others = self.modules(None).take(if die.is_declaration() { usize::MAX } else { 0 });
        let found = self
            .address_in(&die.module, &symbol)
            .or_else(|| self.address_in(&others.find(exports)?, &symbol));
        found.unwrap_or(Err(ValueError::OptimisedOut)).map(Home::Memory)
    }

    /// A symbol that the debug information lacks. Its type is for the user to give.
    pub(crate) fn plain_symbol(&self, name: &str) -> Option<Value> {
        let own = self.address().and_then(|address| self.machine.space().module_at(address));
        let found = self.modules(own.as_ref()).find_map(|module| self.address_in(&module, name))?;
        let is_code =
            |address| self.machine.space().mapping_at(address).is_some_and(|each| each.executable);
        Some(match found {
            Ok(address) if is_code(address) => {
                Value::at(Type::unknown(UNKNOWN_CODE), Home::Memory(address))
            }
            Ok(address) => Value::at(Type::unknown(UNKNOWN_DATA), Home::Memory(address)),
            Err(error) => Value::failed(Type::unknown(UNKNOWN_DATA), error),
        })
    }

    /// A function that its unit only declares.
    pub(crate) fn function_address(&self, die: &Die) -> Option<u64> {
        let symbol = die.symbol()?;
        let others = if die.has(DW_AT_external) { usize::MAX } else { 0 };
        let mut modules = self.modules(Some(&die.module)).take(others.saturating_add(1));
        Some(modules.find_map(|module| module.symbol_named(&symbol))?.start)
    }

    fn address_in(&self, module: &Module, name: &str) -> Option<Result<u64>> {
        let file = parse(module)?;
        let all = file.dynamic_symbols().chain(file.symbols()).filter(|each| !each.is_undefined());
        let Some(symbol) = all
            .filter(|each| each.name_bytes() == Ok(name.as_bytes()))
            .min_by_key(|each| each.is_local())
        else {
            return module.symbol_named(name).map(|found| Ok(found.start));
        };
        if symbol.elf_symbol().st_type() == elf::STT_TLS {
            return Some(self.thread_local(module, symbol.address()));
        }
        Some(Ok(self.in_use(module, symbol.address().wrapping_add(module.bias))))
    }

    /// The copy of an exported variable that is in use. The program may have one of its own, by a
    /// copy relocation, and of several libraries' definitions the first wins.
    pub(crate) fn in_use(&self, module: &Module, address: u64) -> u64 {
        let find = || {
            let file = parse(module)?;
            let own = address.wrapping_sub(module.bias);
            let is_here = |symbol: &object::read::elf::ElfSymbol64<Le>| {
                symbol.address() == own && symbol.elf_symbol().st_type() == elf::STT_OBJECT
            };
            let aliases: Vec<_> = file.dynamic_symbols().filter(is_here).take(16).collect();
            let name = aliases.first()?.name().ok()?;
            let (_, table) = module.elf().section(".rela.dyn").unwrap_or_default();
            let count = table.len() / size_of::<Rela64<Le>>();
            let (relocations, _) = pod::slice_from_bytes::<Rela64<Le>>(&table, count).ok()?;
            let slot = relocations.iter().find(|each| {
                each.r_type(Le, false) == elf::R_X86_64_GLOB_DAT
                    && aliases.iter().any(|alias| alias.index().0 == each.r_sym(Le, false) as usize)
            });
            // The library's own way to it is the best witness.
            let witnessed = slot
                .and_then(|slot| self.word(slot.r_offset.get(Le).wrapping_add(module.bias)).ok());
            witnessed.filter(|found| *found != 0).or_else(|| {
                let program = self.modules(None).next()?;
                let file = parse(&program)?;
                let copy = file
                    .dynamic_symbols()
                    .find(|each| each.is_definition() && each.name() == Ok(name))?;
                Some(copy.address().wrapping_add(program.bias))
            })
        };
        find().unwrap_or(address)
    }
}
