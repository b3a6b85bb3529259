//! The numbers that `stats`, `dump` and `has_nan` go through: which, how many, and their bytes.

use std::ops::ControlFlow;

use acctrace_model::{parameter::Element, text::counted};
use acctrace_values::{Scope, Span, Value};

use super::{CommandError, Session, parameters::joined, parse::MISUSED};

const CHUNK_BYTES: u64 = 4 << 20;

pub(super) struct Numbers<'a> {
    scope: &'a Scope<'a>,
    span: Span,
    pub(super) element: Element,
    /// The lengths of the dimensions, the outermost first.
    pub(super) shape: Vec<u64>,
    notes: [Option<String>; 2],
}

impl<'a> Numbers<'a> {
    /// `extent` is for a pointer of which nothing else tells where its array ends.
    pub(super) fn of(
        scope: &'a Scope<'a>,
        value: &Value,
        chosen: Option<Element>,
        extent: Option<u64>,
    ) -> Result<Self, CommandError> {
        let mut span = scope.span(value)?;
        let element = chosen
            .or(span.element)
            .ok_or_else(|| CommandError::NoElement(span.type_name.clone()))?;
        let bytes = span.bytes.or(extent).ok_or(CommandError::NoLength)?;
        if span.element.map(Element::size) != Some(element.size()) {
            (span.inner, span.is_padded) = (Vec::new(), false);
        }
        let row = span.inner.iter().product::<u64>();
        let row = if span.is_padded { row / 3 * 4 } else { row } * element.size() as u64;
        let rows = bytes.checked_div(row).unwrap_or(0);
        let open = match span.bytes {
            Some(_) => {
                "this is all up to the end of the allocation, which may be more than the array"
            }
            None => "this is as much as the launch's argument of that name had",
        };
        let rest = Some(bytes - rows * row).filter(|rest| *rest > 0);
        let notes = [
            span.is_open.then(|| format!("{open}; POINTER[0]@COUNT takes a part")),
            rest.map(|rest| format!("{} at the end left out", counted(rest, "byte", "bytes"))),
        ];
        let shape = [&[rows], &span.inner[..]].concat();
        Ok(Self { scope, span, element, shape, notes })
    }

    pub(super) fn count(&self) -> u64 {
        self.shape.iter().product()
    }

    pub(super) fn is_open(&self) -> bool {
        self.span.is_open
    }

    /// An array must have just so many numbers, while a pointer may have more behind it.
    pub(super) fn reshape(&mut self, shape: Vec<u64>) -> Result<(), CommandError> {
        let wanted = shape.iter().fold(1u64, |count, length| count.saturating_mul(*length));
        let count = self.count();
        if wanted > count || wanted < count && !self.is_open() {
            return Err(CommandError::OtherCount { wanted, count });
        }
        self.shape = shape;
        self.notes.fill(None);
        Ok(())
    }

    pub(super) fn note(&self) -> Option<String> {
        joined(self.notes.clone())
    }

    /// Gives `take` whole numbers, without the padding of vectors.
    pub(super) fn read(
        &self,
        mut take: impl FnMut(&[u8]) -> Result<ControlFlow<()>, CommandError>,
    ) -> Result<(), CommandError> {
        let (size, count) = (self.element.size(), self.count());
        let stored = if self.span.is_padded { count + count / 3 } else { count };
        let (bytes, mut chunk) = (stored * size as u64, Vec::new());
        for offset in (0..bytes).step_by(CHUNK_BYTES as usize) {
            chunk.resize(CHUNK_BYTES.min(bytes - offset) as usize, 0);
            self.scope.read(&self.span.start, offset, &mut chunk)?;
            if self.span.is_padded {
                let vectors = chunk.chunks(4 * size);
                chunk = vectors.flat_map(|vector| vector.iter().take(3 * size)).copied().collect();
            }
            if take(&chunk)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// What follows the `/` of a command, and the rest.
pub(super) fn chosen_element(arguments: &str) -> Result<(Option<Element>, &str), CommandError> {
    let Some(rest) = arguments.strip_prefix('/') else { return Ok((None, arguments)) };
    let (name, rest) = rest.split_once(char::is_whitespace).ok_or(MISUSED)?;
    Ok((Some(name.parse()?), rest.trim_start()))
}

impl Session {
    /// Also gives what the user should know of the numbers.
    pub(super) fn with_numbers<T>(
        &mut self,
        text: &str,
        element: Option<Element>,
        work: impl FnOnce(&mut Numbers<'_>) -> Result<T, CommandError>,
    ) -> Result<(T, Option<String>), CommandError> {
        let view = self.view()?;
        let launch = view.about.launch.as_ref().filter(|_| view.machine.lanes().is_some());
        // A cast may come before the name.
        let name = text.rsplit(')').next().unwrap_or(text).trim();
        let allocation =
            launch.and_then(|(launch, _)| launch.arguments.as_ref()?.find(name)?.allocation);
        let extent = allocation.map(|within| within.bytes.saturating_sub(within.offset));
        let ((result, own), other) = self.evaluate_noting(text, |scope, value| {
            let mut numbers = Numbers::of(scope, &value, element, extent)?;
            Ok((work(&mut numbers)?, numbers.note()))
        })?;
        Ok((result, joined([own, other])))
    }
}
