//! `std::string`, read by its ABI, since clang leaves its members out of the debug information.

use super::{Items, View, expected};
use crate::{Scope, Type, Value, error::Result};

#[derive(Clone, Copy)]
enum Abi {
    /// libstdc++: a pointer, a length, and a capacity or the characters.
    Gnu,
    /// libstdc++ before C++11: a pointer, before whose target are the length and the capacity.
    GnuShared,
    /// libc++: a capacity whose lowest bit is set, a length and a pointer; or twice the length in
    /// one byte, and the characters.
    Llvm,
}

fn recognise(name: &str) -> Option<(Abi, Type)> {
    let (template, arguments) = name.split_once('<')?;
    let (abi, namespace) = match template {
        "std::__cxx11::basic_string" => (Abi::Gnu, "std"),
        "std::basic_string" => (Abi::GnuShared, "std"),
        "std::__1::basic_string" => (Abi::Llvm, "std::__1"),
        _ => return None,
    };
    let (character, rest) = arguments.split_once(',')?;
    let has_usual_allocator = rest.ends_with(&format!(", {namespace}::allocator<{character}> >"));
    Some((abi, Type::builtin(character, false).filter(|_| has_usual_allocator)?))
}

pub(crate) fn size_by_name(name: &str) -> Option<u64> {
    Some(match recognise(name)?.0 {
        Abi::Gnu => 32,
        Abi::GnuShared => 8,
        Abi::Llvm => 24,
    })
}

impl Scope<'_> {
    pub(super) fn string_view(&self, value: &Value, name: &str) -> Result<Option<View>> {
        let (abi, element) =
            expected!(recognise(name).filter(|_| value.ty.size() == size_by_name(name)));
        let unit = self.size_of(&element)?;
        let number = |offset: u64, size| {
            self.unsigned(&value.part(Type::integer(size, false), offset * 8, None))
        };
        let (items, capacity) = match abi {
            _ if self.types_only.get() => (Items::at(0, element, 0), None),
            Abi::Gnu => {
                let mut items = Items::at(number(0, 8)?, element, number(8, 8)?);
                let own = value.address().map(|address| address.wrapping_add(16));
                if own.is_some() && own == items.storage.address() {
                    items.storage = value.part(items.element.array_of(Some(16 / unit)), 128, None);
                    (items, Some(15 / unit))
                } else {
                    (items, own.map(|_| number(16, 8)).transpose()?)
                }
            }
            Abi::GnuShared => {
                let address = number(0, 8)?;
                let before = |distance| self.word(address.wrapping_sub(distance));
                (Items::at(address, element, before(24)?), Some(before(16)?))
            }
            Abi::Llvm if number(0, 1)? & 1 == 1 => {
                (Items::at(number(16, 8)?, element, number(8, 8)?), None)
            }
            Abi::Llvm => {
                let room = 24 / unit - 1;
                let storage = value.part(element.array_of(Some(room)), unit * 8, None);
                (Items { element, length: number(0, 1)? / 2, storage, are_bits: false }, Some(room))
            }
        };
        Ok(Some(View::Text { items: self.plausible(items, capacity)? }))
    }
}
