//! Where a breakpoint goes.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use acctrace_model::{target::Frame, text::Safe};
use acctrace_symbols::{AddressSpace, Module, StackFrame};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Location {
    Function(String),
    FunctionIn { file: String, name: String },
    Line { file: String, line: u32 },
    Address(u64),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(name) => write!(f, "{}", Safe(name)),
            Self::FunctionIn { file, name } => write!(f, "{}:{}", Safe(file), Safe(name)),
            Self::Line { file, line } => write!(f, "{}:{line}", Safe(file)),
            Self::Address(address) => write!(f, "*{address:#x}"),
        }
    }
}

impl Location {
    /// How many of the functions at one of its addresses were inlined into the one that it means.
    pub(crate) fn hidden_at(&self, space: &AddressSpace, address: u64) -> usize {
        let frames = space.frames_at(StackFrame { address, lookup_address: address });
        let without_parameters =
            |name: &str| name.split(['(', '<']).next().unwrap_or_default().to_owned();
        let distance = |frame: &Frame| match self {
            Self::Function(name) | Self::FunctionIn { name, .. } => {
                let (found, wanted) =
                    (without_parameters(frame.function.as_ref()?), without_parameters(name));
                (found == wanted || found.ends_with(&format!("::{wanted}"))).then_some(0)
            }
            Self::Line { file, line } => frame
                .line
                .filter(|_| frame.file.as_ref().is_some_and(|path| path.ends_with(file)))?
                .checked_sub(*line),
            Self::Address(_) => None,
        };
        let fitting =
            frames.iter().enumerate().filter_map(|(index, frame)| Some((distance(frame)?, index)));
        fitting.min().map_or(0, |(_, index)| index)
    }
}

/// A location, and its addresses in each module that has been searched for it.
pub(crate) struct Places {
    pub(crate) location: Location,
    /// By path and bias.
    searched: HashMap<(PathBuf, u64), Vec<u64>>,
}

impl Places {
    pub(crate) fn new(location: Location, space: &AddressSpace) -> Self {
        let mut places = Self::pending(location);
        places.search(&space.modules(), true);
        places
    }

    pub(crate) fn pending(location: Location) -> Self {
        Self { location, searched: HashMap::new() }
    }

    /// Looks in the modules that are new, and forgets those that are gone.
    pub(super) fn search(&mut self, modules: &[(PathBuf, Module)], is_first: bool) {
        let mut earlier = std::mem::take(&mut self.searched);
        for (path, module) in modules {
            let key = (path.clone(), module.bias);
            let found = earlier.remove(&key).unwrap_or_else(|| match &self.location {
                Location::Function(name) => module.function_places(name),
                Location::FunctionIn { file, name } => {
                    let is_in_file = |address: &u64| {
                        let mut paths =
                            module.places(*address).into_iter().filter_map(|at| at.file);
                        paths.any(|path| Path::new(&path).ends_with(file))
                    };
                    module.function_places(name).into_iter().filter(is_in_file).collect()
                }
                Location::Line { file, line } => {
                    module.line_places(file, *line).unwrap_or_default().1
                }
                // In code that is loaded later it need not be the start of an instruction.
                Location::Address(address) => {
                    let is_here =
                        module.elf().code_segment(address.wrapping_sub(module.bias)).is_some();
                    (is_first && is_here).then_some(*address).into_iter().collect()
                }
            });
            self.searched.insert(key, found);
        }
    }

    /// Kernels of one source may each be a code object, and a line of one must not slide into the next.
    pub(crate) fn keep_within_functions(&mut self, space: &AddressSpace) {
        let Location::Line { line, .. } = self.location else { return };
        let begins_later = |address: u64| {
            let function = space.function_at(address)?;
            let mut at = function.entry;
            // The first instructions may have no line.
            let first = std::iter::from_fn(|| {
                let span = space.line_at(at).filter(|_| at < function.addresses.end)?;
                at = span.addresses.end;
                Some(span.line)
            });
            let is_moved = space.line_at(address)?.line > line;
            Some(
                is_moved
                    && first
                        .filter(|line| *line != 0)
                        .take(1)
                        .any(|first| first > line.saturating_add(2)),
            )
        };
        self.searched
            .values_mut()
            .for_each(|found| found.retain(|at| begins_later(*at) != Some(true)));
    }

    pub(super) fn forget(&mut self) {
        self.searched.clear();
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = u64> {
        self.searched.values().flatten().copied()
    }
}
