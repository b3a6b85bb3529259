//! Turns the back ends' descriptions into the table that the probes follow.

use acctrace_abi::{self as abi, IndirectRead, NO_WORD, READ_WORD, REGISTER_WORDS};
use acctrace_model::{
    backend::{Backend, Field, HandleType, LaunchFunction, LifeCycle, Read, Shape},
    kernel::KernelName,
};

pub(crate) struct Site {
    pub(crate) backend: &'static Backend,
    pub(crate) symbol: &'static str,
    /// The symbol without C++ mangling.
    pub(crate) api: &'static str,
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
    Launch(&'static LaunchFunction),
    LifeCycle(LifeCycle),
}

impl Site {
    pub(crate) fn launch(&self) -> Option<&'static LaunchFunction> {
        match self.role {
            Role::Launch(function) => Some(function),
            Role::LifeCycle(_) => None,
        }
    }
}

pub(crate) struct Sites(Vec<Site>);

impl Sites {
    pub(crate) fn new(backends: &[&'static Backend]) -> Self {
        let mut sites = Vec::new();
        for &backend in backends {
            let launches = backend.launches.iter().map(|f| (f.symbols, Role::Launch(f)));
            let others = backend.life_cycle.iter().map(|f| (f.symbols, Role::LifeCycle(f.effect)));
            for (symbols, role) in launches.chain(others) {
                let site = |&symbol| Site { backend, symbol, api: plain_name(symbol), role };
                sites.extend(symbols.iter().map(site));
            }
        }
        Self(sites)
    }

    pub(crate) fn get(&self, index: u16) -> Option<&Site> {
        self.0.get(usize::from(index))
    }

    pub(crate) fn of(&self, backend: &Backend) -> impl Iterator<Item = (u16, &Site)> {
        (0..).zip(&self.0).filter(|(_, site)| site.backend.name == backend.name)
    }

    /// The rows of the `SITES` map, in order.
    pub(crate) fn compile(&self) -> Vec<abi::Site> {
        let mut handle_types: Vec<&'static HandleType> = Vec::new();
        let mut space = |handle_type: &'static HandleType| {
            let known = handle_types.iter().position(|other| std::ptr::eq(*other, handle_type));
            known.unwrap_or_else(|| {
                handle_types.push(handle_type);
                handle_types.len() - 1
            }) as u8
        };
        let life_cycle =
            |action, handle_space| abi::Site { action, handle_space, ..Default::default() };
        let compile = |site: &Site| match site.role {
            Role::Launch(function) => compile_launch(function, space(function.handle_type)),
            Role::LifeCycle(LifeCycle::Retain(handle)) => life_cycle(abi::RETAIN, space(handle)),
            Role::LifeCycle(LifeCycle::Release(handle)) => life_cycle(abi::RELEASE, space(handle)),
            Role::LifeCycle(LifeCycle::Unload) => life_cycle(abi::UNLOAD, 0),
        };
        self.0.iter().map(compile).collect()
    }
}

fn plain_name(symbol: &'static str) -> &'static str {
    let demangled = acctrace_symbols::demangle(symbol);
    let [.., bare] = KernelName { demangled, symbol: String::new(), source: "" }.spellings();
    symbol.matches(&bare).next().unwrap_or(symbol)
}

/// The word of a `Call` that holds an argument. The return address sits between the two kinds.
pub(crate) fn argument_word(argument: u8) -> usize {
    usize::from(argument) + usize::from(usize::from(argument) >= REGISTER_WORDS)
}

/// The word of a `Call` that holds a field.
pub(crate) fn field_word(field: Field) -> Option<usize> {
    match field {
        Field::Constant(_) => None,
        Field::Arg64(at) | Field::Arg32(at) | Field::ArgHigh32(at) => Some(argument_word(at)),
        Field::Read64 { read, offset } | Field::Read32 { read, offset } => {
            Some(READ_WORD[usize::from(read)] + usize::from(offset) / 8)
        }
    }
}

fn compile_launch(function: &LaunchFunction, handle_space: u8) -> abi::Site {
    let shape = match function.shape {
        Shape::Blocks { grid: first, block: Some(second) }
        | Shape::WorkItems { global: first, block: second } => [first, second].concat(),
        Shape::Blocks { grid, block: None } => grid.to_vec(),
        Shape::Sizes { dimensions } => vec![dimensions],
        Shape::Unstated => Vec::new(),
    };
    let fields = [function.handle].into_iter().chain(shape);
    let last_stack_word = (fields.chain(function.shared_bytes).chain(function.stream))
        .filter_map(field_word)
        .filter(|word| *word < READ_WORD[0])
        .fold(abi::RETURN_WORD, usize::max);
    let mut site = abi::Site {
        action: abi::LAUNCH,
        handle_word: field_word(function.handle).map_or(NO_WORD, |word| word as u8),
        handle_space,
        stack_words: (last_stack_word - abi::RETURN_WORD) as u8,
        list_word: NO_WORD,
        reads: Default::default(),
    };
    for (compiled, read) in site.reads.iter_mut().zip(function.reads) {
        let (pointer_word, bytes, count_word) = match *read {
            Read::Struct { pointer, bytes } => (pointer, bytes, NO_WORD),
            Read::Sizes { pointer, count } => (pointer, 3 * 8, count),
            Read::List { pointer, bytes, count } => {
                site.list_word = count;
                (pointer, bytes, NO_WORD)
            }
        };
        *compiled = IndirectRead { pointer_word, bytes, count_word };
    }
    site
}
