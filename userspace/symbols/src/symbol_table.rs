//! An ELF file's functions and variables, by address and by name.

use std::ops::Range;

use memchr::memmem::Finder;
use object::{
    LittleEndian as Le,
    elf::{self, Sym64},
};

use crate::{
    Elf,
    deadline::in_time,
    dynamic::{self, whole},
    elf::span,
};

const MAX_SYMBOLS: usize = 16 << 20;
const LARGE_TABLE_BYTES: usize = 256 << 10;
const MAX_NAME_BYTES: usize = 256 << 10;
/// How many symbols within a function, or beside each other, are looked past.
const MAX_NEIGHBOURS: usize = 64;

#[derive(Clone)]
pub(crate) struct Symbol<'a> {
    /// Without its version.
    pub(crate) name: &'a [u8],
    pub(crate) addresses: Range<u64>,
    pub(crate) kind: SymbolKind,
    pub(crate) is_local: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SymbolKind {
    Function,
    /// A function that tells the loader which other function to use.
    Resolver,
    Data,
}

/// Where each symbol starts, and its place in `Elf::tables`.
pub(crate) type SymbolIndex = Vec<(u64, u32, u8)>;

#[derive(Clone, Copy, Default)]
struct Table<'a> {
    symbols: &'a [Sym64<Le>],
    names: &'a [u8],
}

fn kind_of(symbol: &Sym64<Le>) -> Option<SymbolKind> {
    let section = symbol.st_shndx.get(Le);
    match symbol.st_type() {
        _ if section == elf::SHN_UNDEF || section == elf::SHN_ABS => None,
        elf::STT_FUNC => Some(SymbolKind::Function),
        elf::STT_GNU_IFUNC => Some(SymbolKind::Resolver),
        elf::STT_OBJECT => Some(SymbolKind::Data),
        _ => None,
    }
}

impl<'a> Table<'a> {
    fn read(self, symbol: &Sym64<Le>) -> Option<Symbol<'a>> {
        let kind = kind_of(symbol)?;
        let name = self.names.get(symbol.st_name.get(Le) as usize..)?;
        let end = memchr::memchr2(0, b'@', &name[..name.len().min(MAX_NAME_BYTES)])?;
        Some(Symbol {
            name: &name[..end],
            addresses: span(symbol.st_value.get(Le), symbol.st_size.get(Le).max(1)),
            kind,
            is_local: symbol.st_bind() == elf::STB_LOCAL,
        })
    }
}

impl Symbol<'_> {
    /// Of several names for one thing, the least is the one that a programmer would write.
    fn obscurity(&self) -> impl Ord {
        let underscores = self.name.iter().take_while(|byte| **byte == b'_').count();
        (self.is_local, underscores, self.name.len())
    }
}

impl Elf {
    fn tables(&self) -> [Table<'_>; 2] {
        let table = |symbols, names| {
            let (symbols, names) = (self.stored(symbols)?.bytes(), self.stored(names)?.bytes());
            Some(Table { symbols: whole(symbols), names })
        };
        let unlisted =
            || dynamic::table(self.bytes()).map(|(symbols, names)| Table { symbols, names });
        [table(".dynsym", ".dynstr").or_else(unlisted), table(".symtab", ".strtab")]
            .map(Option::unwrap_or_default)
    }

    pub(crate) fn symbol_index(&self) -> &SymbolIndex {
        self.symbols.get_or_init(|| {
            let mut index = SymbolIndex::new();
            for (table, Table { symbols, .. }) in (0..).zip(self.tables()) {
                let defined =
                    (0..MAX_SYMBOLS as u32).zip(symbols).filter(|each| kind_of(each.1).is_some());
                index.extend(defined.map(|(at, symbol)| (symbol.st_value.get(Le), at, table)));
            }
            index.sort_unstable();
            index.shrink_to_fit();
            self.release();
            index
        })
    }

    pub(crate) fn symbol_around(&self, address: u64) -> Option<Symbol<'_>> {
        let (index, tables) = (self.symbol_index(), self.tables());
        let before = &index[..index.partition_point(|(start, ..)| *start <= address)];
        let mut best: Option<Symbol> = None;
        for (start, at, table) in before.iter().rev().take(MAX_NEIGHBOURS) {
            if best.as_ref().is_some_and(|best| best.addresses.start > *start) {
                break;
            }
            let table = tables[*table as usize];
            let symbol = table.symbols.get(*at as usize).and_then(|symbol| table.read(symbol));
            if let Some(symbol) = symbol.filter(|symbol| symbol.addresses.contains(&address))
                && best.as_ref().is_none_or(|best| symbol.obscurity() < best.obscurity())
            {
                best = Some(symbol);
            }
        }
        best
    }

    /// The function or variable that covers `address`, and where it starts.
    pub fn symbol_at(&self, address: u64) -> Option<(String, u64)> {
        let symbol = self.symbol_around(address)?;
        Some((String::from_utf8_lossy(symbol.name).into_owned(), symbol.addresses.start))
    }

    /// The function or variable with this very name: a global one, if there are several.
    pub fn symbol_named(&self, name: &str) -> Option<Range<u64>> {
        let mut named = Vec::new();
        self.symbols_containing(name, |symbol| {
            named.extend((symbol.name == name.as_bytes()).then_some(symbol));
        });
        named.into_iter().min_by_key(|symbol| symbol.is_local).map(|symbol| symbol.addresses)
    }

    pub(crate) fn symbols_containing<'a>(&'a self, part: &str, mut visit: impl FnMut(Symbol<'a>)) {
        let finder = Finder::new(part);
        for table in self.tables() {
            let mut occurs = false;
            self.data.sweep(table.names, part.len(), |_, names| {
                occurs = finder.find(names).is_some();
                !occurs
            });
            if occurs {
                in_time(table.symbols.iter().take(MAX_SYMBOLS).filter_map(|each| table.read(each)))
                    .filter(|symbol| finder.find(symbol.name).is_some())
                    .for_each(&mut visit);
            }
            // A search goes through every module, and their tables add up.
            if table.names.len() > LARGE_TABLE_BYTES {
                self.release();
            }
        }
    }
}
