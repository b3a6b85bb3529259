//! Arrays.

use super::{MAX_ELEMENTS, MAX_REPEATS, Printer, text::is_character};
use crate::{Type, Value, error::Result, transfer::MAX_BYTES};

impl Printer<'_> {
    pub(super) fn array(&mut self, array: &Value) -> Result<()> {
        let Some((element, length)) = array.ty.elements() else { return Ok(()) };
        let is_rust = array.ty.is_rust();
        let is_text = is_character(element)
            && !array.ty.is_vector()
            && !is_rust
            && self.format.letter.is_none();
        let Some(length) = length.filter(|length| *length > 0 || is_rust || !array.is_in_memory())
        else {
            // A trailing array, whose length only the program knows.
            return self.scalar(&self.scope.decayed(array.clone())?);
        };
        let start = self.start_of(array, element, length, MAX_BYTES)?;
        match start.contents() {
            Some(bytes) if is_text => {
                let (size, is_whole) =
                    (element.size().unwrap_or(1), start.ty.size() == array.ty.size());
                let zeros = &[0; 4][..size as usize];
                self.string(
                    bytes.strip_suffix(zeros).filter(|_| is_whole).unwrap_or(bytes),
                    element,
                    !is_whole,
                );
                Ok(())
            }
            _ => self.elements_of(&start, length, is_rust),
        }
    }

    /// As many whole elements as `limit` bytes hold, or else as many as are shown.
    pub(super) fn start_of(
        &self,
        array: &Value,
        element: &Type,
        length: u64,
        limit: u64,
    ) -> Result<Value> {
        let stride = self.scope.size_of(element)?.max(1);
        let first = |count: u64| {
            self.scope.fetched(&array.part(element.array_of(Some(length.min(count))), 0, None))
        };
        let start = first((limit / stride).max(1));
        if !matches!(start.contents, Some(Err(_))) {
            return Ok(start);
        }
        first(1).contents.transpose()?;
        // Each element is then read by itself, up to the first that fails.
        Ok(Value { contents: None, ..first(MAX_ELEMENTS) })
    }

    pub(super) fn elements_of(&mut self, start: &Value, length: u64, is_rust: bool) -> Result<()> {
        let Some((element, Some(count))) = start.ty.elements() else { return Ok(()) };
        let stride = self.scope.size_of(element)?;
        let item = |index: u64| {
            start.part(element.clone(), index.saturating_mul(stride).saturating_mul(8), None)
        };
        let run = |index: u64| match start.contents() {
            _ if stride == 0 => count - index,
            Some(bytes) => {
                let mut rest = bytes.chunks(stride as usize).skip(index as usize).peekable();
                let first = rest.peek().copied();
                rest.take_while(|each| Some(*each) == first).count() as u64
            }
            None => (index..count.min(index + 4096))
                .take_while(|other| item(*other) == item(index))
                .count() as u64,
        };
        self.list(count, length, is_rust, item, run);
        Ok(())
    }

    /// `count` of `length` elements are at hand. `run` says how many from an index on are equal.
    pub(super) fn list(
        &mut self,
        count: u64,
        length: u64,
        is_rust: bool,
        item: impl Fn(u64) -> Value,
        run: impl Fn(u64) -> u64,
    ) {
        self.put(if is_rust { "[" } else { "{" });
        let (mut index, mut shown) = (0, 0);
        while index < count && shown < MAX_ELEMENTS && !self.is_full() {
            self.put(if index > 0 { ", " } else { "" });
            let (element, equal) = (self.scope.fetched(&item(index)), run(index));
            self.value(&element);
            if equal > MAX_REPEATS {
                let at_least =
                    if index + equal == count && count < length { "at least " } else { "" };
                self.put(format!(" <repeats {at_least}{equal} times>"));
                (index, shown) = (index + equal, shown + MAX_REPEATS);
            } else {
                (index, shown) = (index + 1, shown + 1);
            }
            if matches!(element.contents, Some(Err(_))) {
                break;
            }
        }
        self.put(if index < length { "..." } else { "" });
        self.put(if is_rust { "]" } else { "}" });
    }
}
