//! Where in a process to stop for a function or a line.

use std::collections::BTreeSet;

use crate::{AddressSpace, Module, query::Query, symbol_table::SymbolKind};

const MAX_RESOLVERS: usize = 64;

impl AddressSpace {
    /// As `Module::function_places`, in all modules.
    pub fn function_places(&self, name: &str) -> Vec<u64> {
        self.modules().iter().flat_map(|(_, module)| module.function_places(name)).collect()
    }

    /// As `Module::line_places`, in all modules.
    pub fn line_places(&self, file: &str, line: u32) -> Option<(u32, Vec<u64>)> {
        let modules = self.modules().into_iter();
        let found = Vec::from_iter(modules.filter_map(|(_, each)| each.line_places(file, line)));
        let first = found.iter().map(|(line, _)| *line).min()?;
        let on_first = found.into_iter().filter(|(line, _)| *line == first);
        Some((first, on_first.flat_map(|(_, addresses)| addresses).collect()))
    }
}

impl Module {
    /// An address past the prologue of each overload, instance and inlined copy of a function.
    /// The name may be qualified or mangled, and may have a list of parameters.
    pub fn function_places(&self, name: &str) -> Vec<u64> {
        let query = Query::new(name);
        let (mut starts, mut resolvers) = (BTreeSet::new(), BTreeSet::new());
        let counted = match query.symbol_part() {
            word if word.starts_with("_Z") => String::new(),
            word => format!("{}{word}", word.len()),
        };
        self.in_either_file(|elf| {
            elf.symbols_containing(query.symbol_part(), |symbol| {
                let name = String::from_utf8_lossy(symbol.name);
                // Demangling is slow, and a whole word of a mangled name follows its length.
                if name.starts_with("_Z") && !name.contains(&counted) {
                    return;
                }
                let is_cold = name.split('.').skip(1).any(|ending| ending == "cold");
                match symbol.kind {
                    _ if is_cold || query.fit_symbol(&name).is_none() => false,
                    SymbolKind::Function => starts.insert(symbol.addresses.start),
                    SymbolKind::Resolver => resolvers.insert(symbol.addresses.start),
                    SymbolKind::Data => false,
                };
            });
            None::<()>
        });
        let described = self.debug_info().map(|dwarf| dwarf.function_starts(&query));
        for (start, is_inlined) in described.unwrap_or_default() {
            if is_inlined || !self.has_other_parameters(&query, start) {
                starts.insert(start);
            }
        }
        starts.extend(
            resolvers.iter().take(MAX_RESOLVERS).flat_map(|at| self.versions(query.stem(), *at)),
        );
        self.past_prologues(starts.difference(&resolvers).copied())
    }

    /// The first line from `line` on that has code, in the files whose paths end in `file`, and
    /// an address in each function, inlined copy and block that has some of it.
    pub fn line_places(&self, file: &str, line: u32) -> Option<(u32, Vec<u64>)> {
        let (line, starts) = self.debug_info()?.line_starts(file, line)?;
        Some((line, self.past_prologues(starts.into_iter()))).filter(|(_, at)| !at.is_empty())
    }

    /// GCC's DWARF has no mangled names for static functions, but their symbols do.
    fn has_other_parameters(&self, query: &Query, entry: u64) -> bool {
        query.has_parameters()
            && (self.in_either_file(|elf| elf.symbol_at(entry)))
                .is_some_and(|(symbol, _)| query.fit_symbol(&symbol).is_none())
    }

    /// From the file's addresses to the process's.
    fn past_prologues(&self, addresses: impl Iterator<Item = u64>) -> Vec<u64> {
        let past = |address| match self.function_at(address) {
            Some(function) if (function.entry..function.body).contains(&address) => function.body,
            _ => address,
        };
        let in_code = addresses.map(past).filter(|at| self.elf().code_segment(*at).is_some());
        BTreeSet::from_iter(in_code).into_iter().map(|at| at.wrapping_add(self.bias)).collect()
    }
}
