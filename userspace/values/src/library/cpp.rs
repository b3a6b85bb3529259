//! libstdc++ and libc++. Where a member has several names, the first is libstdc++'s.

use super::{Items, View, expected, not_constructed};
use crate::{Scope, Type, Value, ValueError, dwarf::split_path, error::Result, storage::Home};

impl Scope<'_> {
    pub(super) fn cpp_view(&self, value: &Value, name: &str) -> Result<Option<View>> {
        let in_library = ["std::__cxx11::", "std::__1::", "std::"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix));
        // A class within a template is not the template.
        let in_library = expected!(in_library.filter(|name| split_path(name).len() == 1));
        let (template, _) = expected!(in_library.split_once('<'));
        let field = |path| self.field(value, path);
        let label = || {
            let argument = value.ty.record().and_then(|record| record.first_argument());
            format!("std::{template}<{}>", argument.map(|ty| ty.to_string()).unwrap_or_default())
        };
        Ok(Some(match template {
            "basic_string" => return self.string_view(value, name),
            "basic_string_view" => {
                let (data, length) =
                    expected!(field("_M_str|__data_|__data").zip(field("_M_len|__size_|__size")));
                let items = Items::at(
                    self.unsigned(&data)?,
                    expected!(data.ty.pointee()).clone(),
                    self.unsigned(&length)?,
                );
                View::Text { items: self.plausible(items, None)? }
            }
            "vector" if in_library.starts_with("vector<bool,") => return self.bit_vector(value),
            "vector" => return self.vector(value),
            "array" => View::Array(expected!(
                field("_M_elems|__elems_").filter(|array| array.ty.elements().is_some())
            )),
            "unique_ptr" => {
                let stored = expected!(field("_M_t._M_t|__ptr_"));
                // A deleter may come first, so libstdc++'s tuple is searched by name.
                let head = self.head_of_tuple(&stored).unwrap_or(stored);
                let pointer =
                    expected!(self.unwrapped(&head).filter(|found| found.ty.pointee().is_some()));
                View::Pointer { label: label(), pointer }
            }
            "shared_ptr" | "weak_ptr" => {
                let pointer = expected!(field("_M_ptr|__ptr_"));
                View::Pointer {
                    label: format!("{}{}", label(), self.owners(value).unwrap_or_default()),
                    pointer,
                }
            }
            "optional" => {
                let contained = expected!(field("_M_payload._M_payload._M_value|__val_"));
                let contained =
                    match expected!(self.word_at(value, "_M_payload._M_engaged|__engaged_"))? {
                        0 => None,
                        1 => Some(contained),
                        _ => return Err(not_constructed()),
                    };
                View::Optional { label: label(), contained }
            }
            _ => return self.linked_view(value, template),
        }))
    }

    fn head_of_tuple(&self, tuple: &Value) -> Option<Value> {
        let _step = self.descend().ok()?;
        if tuple.ty.record()?.name()?.starts_with("std::_Head_base<0") {
            return Some(tuple.clone());
        }
        let mut bases = self.layout(&tuple.ty).ok()?.members.iter().filter(|member| member.is_base);
        bases.find_map(|base| self.head_of_tuple(&self.member(tuple, base)))
    }

    /// Both libraries keep their counts behind a vtable pointer, in a type that clang may leave out.
    fn owners(&self, shared: &Value) -> Option<String> {
        let gnu = self.field(shared, "_M_refcount._M_pi");
        let (size, bias) = if gnu.is_some() { (4, 0) } else { (8, 1) };
        let block = self.unsigned(&gnu.or_else(|| self.field(shared, "__cntrl_"))?).ok()?;
        if block == 0 {
            return Some(" (empty)".into());
        }
        let count = |index: u64| {
            let home = Home::Memory(block.wrapping_add(8 + index * size));
            Some(self.number(&Value::at(Type::integer(size, true), home)).ok()?.bits as i128 + bias)
        };
        Some(match (count(0)?, count(1)?) {
            (0, weak) => format!(" (expired, weak count {weak})"),
            (uses, weak) => format!(" (use count {uses}, weak count {})", weak - 1),
        })
    }

    fn vector(&self, value: &Value) -> Result<Option<View>> {
        let start = expected!(self.field(value, "_M_impl._M_start|__begin_"));
        let element = expected!(start.ty.pointee()).clone();
        let (address, stride) = (self.unsigned(&start)?, self.size_of(&element)?.max(1));
        let count = |end: Result<u64>| {
            let bytes = end?.checked_sub(address).filter(|bytes| bytes % stride == 0);
            bytes.map(|bytes| bytes / stride).ok_or_else(not_constructed)
        };
        let length = count(expected!(self.word_at(value, "_M_impl._M_finish|__end_")))?;
        let capacity =
            match self.word_at(value, "_M_impl._M_end_of_storage|__cap_|__end_cap_").map(count) {
                Some(Err(ValueError::OptimisedOut)) => None,
                capacity => capacity.transpose()?,
            };
        let items = self.plausible(Items::at(address, element, length), capacity)?;
        Ok(Some(View::Sequence { label: "std::vector".into(), items, capacity }))
    }

    fn bit_vector(&self, value: &Value) -> Result<Option<View>> {
        let number = |path| self.word_at(value, path);
        let (address, length, capacity) = match number("_M_impl._M_start._M_p").transpose()? {
            Some(start) => {
                let bits_to = |end: u64| end.wrapping_sub(start).saturating_mul(8);
                let whole = bits_to(expected!(number("_M_impl._M_finish._M_p"))?);
                let length =
                    whole.saturating_add(expected!(number("_M_impl._M_finish._M_offset"))?);
                (start, length, bits_to(expected!(number("_M_impl._M_end_of_storage"))?))
            }
            None => {
                let words = expected!(number("__cap_|__cap_alloc_"))?;
                (
                    expected!(number("__begin_"))?,
                    expected!(number("__size_"))?,
                    words.saturating_mul(64),
                )
            }
        };
        let items = Items { are_bits: true, ..Items::at(address, Type::boolean(), length) };
        let (label, capacity) = ("std::vector<bool>".into(), Some(capacity));
        Ok(Some(View::Sequence { label, items: self.plausible(items, capacity)?, capacity }))
    }
}
