//! Rust's standard library. Its wrappers change between releases, so they are not named here.

use super::{Items, View, expected};
use crate::{Scope, Value, error::Result};

impl Scope<'_> {
    pub(super) fn rust_view(&self, value: &Value, name: &str) -> Result<Option<View>> {
        let field = |path| self.field(value, path);
        let template = name.split('<').next().unwrap_or_default();
        Ok(Some(match template {
            "alloc::string::String" => {
                View::Text { items: expected!(self.vec(&expected!(field("vec")))?).0 }
            }
            "alloc::vec::Vec" => {
                let (items, capacity) = expected!(self.vec(value)?);
                View::Sequence { label: "Vec".into(), items, capacity }
            }
            "alloc::rc::Rc" | "alloc::sync::Arc" => {
                let shared = self.dereference(&expected!(
                    field("ptr.pointer").filter(|found| found.ty.pointee().is_some())
                ))?;
                let count = |name| self.word_at(&shared, name);
                let (strong, weak) =
                    (expected!(count("strong"))?, expected!(count("weak"))?.wrapping_sub(1));
                let inner = expected!(self.field(&shared, "value|data"));
                let pointer =
                    Value::of_bits(inner.ty.pointer_to(), expected!(inner.address()).into());
                let label = format!(
                    "{}(strong={strong}, weak={weak})",
                    template.rsplit(':').next().unwrap_or_default()
                );
                View::Pointer { label, pointer }
            }
            _ => return self.slice(value, name),
        }))
    }

    fn slice(&self, value: &Value, name: &str) -> Result<Option<View>> {
        let prefixes = ["&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"];
        let target = expected!(prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)));
        let is_text = target == "str" || target.starts_with("str,");
        // A pointer to a struct that ends in a slice has the same members.
        expected!((is_text || target.starts_with('[')).then_some(()));
        let (data, length) =
            expected!(self.field(value, "data_ptr").zip(self.field(value, "length")));
        let (element, length) = (expected!(data.ty.pointee()).clone(), self.unsigned(&length)?);
        let storage = match self.dereference(&data) {
            Err(_) if length == 0 => Value::of_bytes(element.clone(), Vec::new()),
            storage => storage?,
        };
        let items = self.plausible(Items { element, length, storage, are_bits: false }, None)?;
        Ok(Some(if is_text {
            View::Text { items }
        } else {
            View::Sequence { label: name.into(), items, capacity: None }
        }))
    }

    fn vec(&self, value: &Value) -> Result<Option<(Items, Option<u64>)>> {
        let element = expected!(value.ty.record().and_then(|record| record.first_argument()));
        let capacity = self
            .word_at(value, "buf.inner.cap|buf.cap")
            .and_then(Result::ok)
            .filter(|_| element.size() != Some(0));
        let address = expected!(self.word_at(value, "buf.inner.ptr|buf.ptr"))?;
        let items = Items::at(address, element, expected!(self.word_at(value, "len"))?);
        Ok(Some((self.plausible(items, capacity)?, capacity)))
    }
}
