//! The statistics of any number of numbers, in one pass and with little memory.

mod bins;
mod tally;

use std::fmt;

use acctrace_model::parameter::Element;
use serde::Serialize;

use self::tally::{Floats, Integers};
use crate::float::Float;

/// The integers that every reader of JSON keeps.
const EXACT_IN_JSON: u128 = 1 << 53;

/// Takes the bytes of the numbers, a part at a time.
pub struct Summary {
    element: Element,
    tally: Tally,
}

enum Tally {
    Floats(Floats),
    Integers(Integers),
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    pub count: u64,
    /// These three leave out NaN and Inf, and are `None` if nothing else is there.
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    pub mean: Option<f64>,
    pub nan: Occurrences,
    pub inf: Occurrences,
    pub zeros: u64,
    /// Of the finite numbers; empty if they are all equal.
    pub histogram: Vec<Bin>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Occurrences {
    pub count: u64,
    /// An index.
    pub first: Option<u64>,
}

/// The numbers that are at least `from`, and less than `to`.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Bin {
    pub from: Quantity,
    pub to: Quantity,
    pub count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Quantity {
    Integer(i128),
    Double(f64),
    /// It is shown with fewer digits.
    Single(f32),
}

impl Summary {
    pub fn new(element: Element) -> Self {
        let tally = match element.is_float() {
            true => Tally::Floats(Floats::new()),
            false => Tally::Integers(Integers::new()),
        };
        Self { element, tally }
    }

    /// `bytes` are whole numbers.
    pub fn add(&mut self, bytes: &[u8]) {
        const AT_ONCE: usize = 32 << 10;
        let element = self.element;
        for part in bytes.chunks(AT_ONCE) {
            match &mut self.tally {
                Tally::Floats(floats) => {
                    floats.add(&each(element, part, |bits| element.decode(bits)))
                }
                Tally::Integers(all) => all.add(&each(element, part, |bits| element.whole(bits))),
            }
        }
    }

    pub fn statistics(&self) -> Statistics {
        match &self.tally {
            Tally::Floats(floats) => floats.statistics(self.element != Element::F64),
            Tally::Integers(integers) => integers.statistics(),
        }
    }
}

fn each<T>(element: Element, bytes: &[u8], convert: impl Fn(u64) -> T) -> Vec<T> {
    match element.size() {
        1 => bytes.iter().map(|byte| convert((*byte).into())).collect(),
        2 => bytes
            .as_chunks()
            .0
            .iter()
            .map(|unit| convert(u16::from_le_bytes(*unit).into()))
            .collect(),
        4 => bytes
            .as_chunks()
            .0
            .iter()
            .map(|unit| convert(u32::from_le_bytes(*unit).into()))
            .collect(),
        _ => bytes.as_chunks().0.iter().map(|unit| convert(u64::from_le_bytes(*unit))).collect(),
    }
}

/// The numbers in `bytes`. Only a 64-bit integer may be rounded.
pub fn decode(element: Element, bytes: &[u8]) -> Vec<f64> {
    each(element, bytes, |bits| element.decode(bits))
}

/// With the fewest digits that identify it.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Integer(whole) => whole.to_string(),
            Self::Double(number) => Float::Double.text(number.to_bits().into()),
            Self::Single(number) => Float::Single.text(number.to_bits().into()),
        })
    }
}

impl Serialize for Quantity {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(whole) if whole.unsigned_abs() > EXACT_IN_JSON => {
                serializer.collect_str(&whole)
            }
            Self::Integer(whole) => serializer.serialize_i64(whole as i64),
            Self::Double(number) => serializer.serialize_f64(number),
            Self::Single(number) => serializer.serialize_f64(number.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_doubles(parts: &[&[f64]]) -> Statistics {
        let mut summary = Summary::new(Element::F64);
        for part in parts {
            summary.add(&part.iter().flat_map(|each| each.to_le_bytes()).collect::<Vec<_>>());
        }
        summary.statistics()
    }

    #[test]
    fn the_mean_neither_overflows_nor_cancels() {
        assert_eq!(of_doubles(&[&[f64::MAX; 7]]).mean, Some(f64::MAX));
        assert_eq!(
            of_doubles(&[&[f64::MAX, f64::MAX], &[-f64::MAX, -f64::MAX, 5.0]]).mean,
            Some(1.0)
        );
        assert_eq!(of_doubles(&[&[1e30, 1.0, 2.0, -1e30]]).mean, Some(0.75));
        assert_eq!(of_doubles(&[&[5e-324; 3]]).mean, Some(5e-324));
    }

    #[test]
    fn without_a_finite_number_there_is_no_range() {
        let none = of_doubles(&[&[f64::INFINITY], &[], &[f64::NAN, -f64::NAN]]);
        assert_eq!((none.count, none.min, none.max, none.mean), (3, None, None, None));
        assert_eq!((none.nan.count, none.nan.first, none.inf.first), (2, Some(1), Some(0)));
        for element in [Element::F32, Element::I64] {
            let empty = Summary::new(element).statistics();
            assert_eq!((empty.count, empty.min, empty.mean), (0, None, None));
        }
    }

    #[test]
    fn bins_that_had_to_widen_hold_what_lies_in_them() {
        let parts: [&[f64]; 5] =
            [&[0.0, -5e-324], &[3.0, 3.25], &[-1e-9, -7.5], &[100.0], &[f64::MIN, f64::MAX]];
        for count in 1..=parts.len() {
            let (all, histogram) = (parts[..count].concat(), of_doubles(&parts[..count]).histogram);
            assert_eq!(histogram.iter().map(|bin| bin.count).sum::<u64>(), all.len() as u64);
            for bin in &histogram[..histogram.len() - 1] {
                let (Quantity::Double(from), Quantity::Double(to)) = (bin.from, bin.to) else {
                    panic!("{bin:?}")
                };
                let within = all.iter().filter(|each| (from..to).contains(each)).count();
                assert_eq!(bin.count, within as u64, "{bin:?}");
            }
        }
    }
}
