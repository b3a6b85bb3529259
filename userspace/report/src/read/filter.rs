//! `--kernel`.

use acctrace_model::{
    kernel::{Kernel, KernelName},
    pattern::{Pattern, first_match},
};

use crate::{event::Launch, table::Table};

pub(crate) struct Filter {
    patterns: Vec<Pattern>,
    /// By symbol. Matching is far slower than parsing.
    verdicts: Table<Box<str>, bool, 50_000>,
    wants_unnamed: bool,
}

impl Filter {
    pub(crate) fn new(patterns: Vec<Pattern>) -> Self {
        let wants_unnamed = first_match(&patterns, &Kernel::unnamed("")).is_some();
        Self { patterns, verdicts: Table::default(), wants_unnamed }
    }

    /// Of a replay, only the kernels that match are left.
    pub(crate) fn apply<'a>(&mut self, mut launch: Launch<'a>) -> Option<Launch<'a>> {
        // What matches a kernel without a name matches every kernel.
        if self.patterns.is_empty() || self.wants_unnamed {
            return Some(launch);
        }
        let wanted = match &mut launch.kernels {
            Some(kernels) => {
                kernels.retain(|each| self.wants(each.kernel.as_deref(), each.symbol.as_deref()));
                !kernels.is_empty()
            }
            None => self.wants(launch.kernel.as_deref(), launch.symbol.as_deref()),
        };
        wanted.then_some(launch)
    }

    fn wants(&mut self, name: Option<&str>, symbol: Option<&str>) -> bool {
        let Some(name) = name else { return false };
        let symbol = symbol.unwrap_or(name);
        if let Some(number) = self.verdicts.find(symbol) {
            return *self.verdicts.value(number);
        }
        let name = KernelName { demangled: name.into(), symbol: symbol.into(), source: "trace" };
        let wanted = first_match(&self.patterns, &Kernel::Named(name)).is_some();
        if self.verdicts.number(symbol, symbol.len(), || (symbol.into(), wanted)).is_none() {
            self.verdicts.clear();
        }
        wanted
    }
}
