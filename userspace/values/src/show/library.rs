//! The libraries' types, as gdb's pretty-printers show them.

use acctrace_model::text::counted;

use super::{MAX_ELEMENTS, Printer};
use crate::{
    Value,
    error::Result,
    library::{Items, View},
};

/// Of a collection, which is read anew each time that it is shown.
const MAX_READ_BYTES: u64 = 64 << 10;

impl Printer<'_> {
    pub(super) fn view(&mut self, view: View, is_rust: bool) -> Result<()> {
        match view {
            View::Text { items } => {
                // Enough for the longest characters, so that none that is shown is cut in two.
                let count = items.length.min(4 * MAX_ELEMENTS + 4);
                self.string(
                    &self.scope.bytes_of(&items.first(count))?,
                    &items.element,
                    count < items.length,
                );
            }
            View::Sequence { label, items, capacity } => {
                let (length, capacity) =
                    (items.length, capacity.map(|capacity| format!(", capacity {capacity}")));
                self.put(match is_rust {
                    true => format!("{label}(size={length})"),
                    false => format!("{label} of length {length}{}", capacity.unwrap_or_default()),
                });
                if length > 0 {
                    self.put(" = ");
                    self.guarded(|printer| printer.items(&items, is_rust));
                }
            }
            View::Array(array) => self.value(&array),
            View::Entries { label, length, first, are_pairs } => {
                self.put(format!("{label} with {}", counted(length, "element", "elements")));
                self.entries(&first, length, are_pairs);
            }
            View::Pointer { label, pointer } if is_rust => {
                self.put(format!("{label} = "));
                self.once(&self.scope.dereference(&pointer)?, "{...}");
            }
            View::Pointer { label, pointer } => self.wrapped(&label, "get()", &pointer),
            View::Optional { label, contained: None } => {
                self.put(format!("{label} [no contained value]"))
            }
            View::Optional { label, contained: Some(inner) } => {
                self.wrapped(&label, "[contained value]", &inner)
            }
        }
        Ok(())
    }

    fn wrapped(&mut self, label: &str, name: &str, inner: &Value) {
        self.put(format!("{label} = {{{name} = "));
        self.value(inner);
        self.put("}");
    }

    fn items(&mut self, items: &Items, is_rust: bool) -> Result<()> {
        if items.are_bits {
            let count = items.length.min(MAX_ELEMENTS);
            let bits = (0..count)
                .map(|index| self.scope.item(items, index))
                .collect::<Result<Vec<_>>>()?;
            self.list(count, items.length, is_rust, |index| bits[index as usize].clone(), |_| 1);
            return Ok(());
        }
        let start = self.start_of(
            &items.first(items.length),
            &items.element,
            items.length,
            MAX_READ_BYTES,
        )?;
        self.elements_of(&start, items.length, is_rust)
    }

    fn entries(&mut self, first: &[Value], length: u64, are_pairs: bool) {
        let mut shown = 0;
        for entry in first {
            if self.is_full() {
                break;
            }
            self.put(if shown == 0 { " = {" } else { ", " });
            let part =
                |name| are_pairs.then(|| self.scope.find_member(entry, name).ok()?).flatten();
            match part("first").zip(part("second")) {
                Some((key, value)) => {
                    self.put("[");
                    self.value(&key);
                    self.put("] = ");
                    self.value(&value);
                }
                None => self.value(entry),
            }
            shown += 1;
        }
        self.put(if shown < length { "..." } else { "" });
        self.put(if shown > 0 { "}" } else { "" });
    }
}
