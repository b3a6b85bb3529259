//! The functions that are probed, each with its role.

use std::mem::{Discriminant, discriminant};

use acctrace_abi::{READ_WORD, REGISTER_WORDS};
use acctrace_model::{
    api::{Api, Effect, Function, Group, Passing},
    backend::{Backend, Field, HandleType, LaunchFunction, LifeCycle},
    kernel::KernelName,
    selection::Selection,
};

pub(crate) struct Site {
    pub(crate) api: &'static Api,
    pub(crate) symbol: &'static str,
    /// The symbol without C++ mangling.
    pub(crate) name: &'static str,
    pub(crate) role: Role,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// With how it passes arguments, if those are wanted.
    Launch(&'static LaunchFunction, Option<&'static Passing>),
    LifeCycle(LifeCycle),
    Follow(&'static Function),
}

impl Site {
    /// Where one function jumps to another of its kind, the two are one call.
    pub(crate) fn kind(&self) -> (Discriminant<Role>, Option<Discriminant<Effect>>) {
        let effect =
            if let Role::Follow(function) = self.role { Some(&function.effect) } else { None };
        (discriminant(&self.role), effect.map(discriminant))
    }

    pub(crate) fn launch(&self) -> Option<&'static LaunchFunction> {
        if let Role::Launch(function, _) = self.role { Some(function) } else { None }
    }
}

pub(crate) struct Sites {
    all: Vec<Site>,
    handle_types: Vec<&'static HandleType>,
}

impl Sites {
    pub(crate) fn new(apis: &[&'static Api], selection: &Selection) -> Self {
        let mut all = Vec::new();
        for &api in apis {
            let mut add =
                |symbol, role| all.push(Site { api, symbol, name: plain_name(symbol), role });
            for function in api.backend.launches {
                for &symbol in function.symbols {
                    let passing =
                        api.passing.iter().find(|passing| passing.symbols().contains(&symbol));
                    add(
                        symbol,
                        Role::Launch(function, passing.filter(|_| selection.needs_arguments())),
                    );
                }
            }
            for function in api.backend.life_cycle {
                function
                    .symbols
                    .iter()
                    .for_each(|symbol| add(symbol, Role::LifeCycle(function.effect)));
            }
            let followed = api.functions.iter().copied().flatten();
            for function in followed.filter(|each| selection.groups.contains(&each.effect.group()))
            {
                function.symbols.iter().for_each(|symbol| add(symbol, Role::Follow(function)));
            }
        }
        let handle_types = all.iter().filter_map(|site| Some(site.launch()?.handle_type)).collect();
        Self { all, handle_types }
    }

    /// For back ends of which only the launches are known.
    pub(crate) fn bare(backends: &[&'static Backend]) -> Vec<&'static Api> {
        backends.iter().map(|backend| &*Box::leak(Box::new(Api::new(backend)))).collect()
    }

    pub(crate) fn get(&self, index: u16) -> Option<&Site> {
        self.all.get(usize::from(index))
    }

    pub(crate) fn is_in(&self, index: u16, group: Group) -> bool {
        let role = self.get(index).map(|site| site.role);
        matches!(role, Some(Role::Follow(function)) if function.effect.group() == group)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u16, &Site)> {
        (0..).zip(&self.all)
    }

    /// A number for the type. Those that no launch takes share one.
    pub(crate) fn space_of(&self, handle_type: &'static HandleType) -> u8 {
        let known = self.handle_types.iter().position(|other| std::ptr::eq(*other, handle_type));
        known.unwrap_or(self.handle_types.len()) as u8
    }
}

fn plain_name(symbol: &'static str) -> &'static str {
    let demangled = acctrace_symbols::demangle(symbol);
    let [.., bare] = KernelName { demangled, symbol: String::new(), source: "" }.spellings();
    symbol.matches(&bare).next().unwrap_or(symbol)
}

/// The word of a `Call` that holds an argument. The return address sits between the two kinds.
pub(crate) fn argument_word(argument: u8) -> u8 {
    argument + u8::from(usize::from(argument) >= REGISTER_WORDS)
}

/// The word of a `Call` that holds a field.
pub(crate) fn field_word(field: Field) -> Option<u8> {
    match field {
        Field::Constant(_) => None,
        Field::Arg64(at) | Field::Arg32(at) | Field::ArgHigh32(at) => Some(argument_word(at)),
        Field::Read64 { read, offset } | Field::Read32 { read, offset } => {
            Some(READ_WORD[usize::from(read)] as u8 + offset / 8)
        }
    }
}
