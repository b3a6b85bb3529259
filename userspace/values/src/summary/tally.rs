//! What is kept of the numbers that have gone by.

use super::{Bin, Occurrences, Quantity, Statistics, bins::Bins};

/// That of the least number above zero.
const LEAST_EXPONENT: i32 = -1074;
/// Beyond this a bin's number is no exact `f64`.
const MAX_BIN: f64 = (1u64 << 53) as f64;
/// Larger numbers are summed apart and scaled down, so that neither sum can overflow.
const HUGE: f64 = 1e280;
const SCALE: f64 = (1u128 << 80) as f64;

pub(super) struct Floats {
    counted: Statistics,
    range: (f64, f64),
    usual: Sum,
    huge: Sum,
    bins: Bins,
}

/// Neumaier's: the second part has what rounding has taken from the first.
#[derive(Default)]
struct Sum(f64, f64);

impl Sum {
    fn add(&mut self, number: f64) {
        let (large, small) =
            if self.0.abs() >= number.abs() { (self.0, number) } else { (number, self.0) };
        self.0 = large + small;
        self.1 += (large - self.0) + small;
    }
}

impl Occurrences {
    fn note(&mut self, index: u64) {
        self.count += 1;
        self.first.get_or_insert(index);
    }
}

impl Floats {
    pub(super) fn new() -> Self {
        let (counted, usual, huge) = Default::default();
        let range = (f64::INFINITY, f64::NEG_INFINITY);
        Self { counted, range, usual, huge, bins: Bins::new(LEAST_EXPONENT) }
    }

    pub(super) fn add(&mut self, numbers: &[f64]) {
        let finite = numbers.iter().filter(|each| each.is_finite());
        let (min, max) =
            finite.fold(self.range, |(min, max), each| (min.min(*each), max.max(*each)));
        if std::mem::replace(&mut self.range, (min, max)) != (min, max) {
            self.bins.cover(|exponent| {
                let width = power_of_two(exponent);
                (max.max(-min) / width < MAX_BIN).then(|| (bin(min, width), bin(max, width)))
            });
        }
        let width = power_of_two(self.bins.exponent);
        for (index, &number) in (self.counted.count..).zip(numbers) {
            if number.is_nan() {
                self.counted.nan.note(index);
            } else if number.is_infinite() {
                self.counted.inf.note(index);
            } else {
                self.counted.zeros += u64::from(number == 0.0);
                self.bins.count(bin(number, width));
                match number.abs() < HUGE {
                    true => self.usual.add(number),
                    false => self.huge.add(number / SCALE),
                }
            }
        }
        self.counted.count += numbers.len() as u64;
    }

    pub(super) fn statistics(&self, is_narrow: bool) -> Statistics {
        let (mut all, (min, max)) = (self.counted.clone(), self.range);
        if min > max {
            return all;
        }
        let quantity = |number: f64| match number as f32 {
            single if is_narrow && f64::from(single) == number => Quantity::Single(single),
            _ => Quantity::Double(number),
        };
        let mean = |sum: &Sum| (sum.0 + sum.1) / (all.count - all.nan.count - all.inf.count) as f64;
        all.mean = Some((mean(&self.huge) * SCALE + mean(&self.usual)).clamp(min, max));
        (all.min, all.max) = (Some(quantity(min)), Some(quantity(max)));
        let width = power_of_two(self.bins.exponent);
        let edge = |bin: i128| quantity((bin as f64 * width).clamp(f64::MIN, f64::MAX));
        let bins = self.bins.all().filter(|_| min < max);
        all.histogram =
            bins.map(|(bin, count)| Bin { from: edge(bin), to: edge(bin + 1), count }).collect();
        all
    }
}

fn power_of_two(exponent: i32) -> f64 {
    match exponent {
        ..-1022 => f64::from_bits(1 << (exponent - LEAST_EXPONENT)),
        _ => f64::from_bits(((exponent + 1023) as u64) << 52),
    }
}

#[inline]
fn bin(number: f64, width: f64) -> i128 {
    let whole = (number / width) as i64;
    // The product is exact, while the quotient may have underflowed.
    (whole - i64::from(whole as f64 * width > number)).into()
}

pub(super) struct Integers {
    count: u64,
    zeros: u64,
    range: (i128, i128),
    sum: i128,
    bins: Bins,
}

impl Integers {
    pub(super) fn new() -> Self {
        Self { count: 0, zeros: 0, range: (i128::MAX, i128::MIN), sum: 0, bins: Bins::new(0) }
    }

    pub(super) fn add(&mut self, numbers: &[i128]) {
        let (min, max) =
            numbers.iter().fold(self.range, |(min, max), each| (min.min(*each), max.max(*each)));
        if std::mem::replace(&mut self.range, (min, max)) != (min, max) {
            self.bins.cover(|exponent| Some((min >> exponent, max >> exponent)));
        }
        for number in numbers {
            self.zeros += u64::from(*number == 0);
            self.sum += number;
            self.bins.count(number >> self.bins.exponent);
        }
        self.count += numbers.len() as u64;
    }

    pub(super) fn statistics(&self) -> Statistics {
        let Self { count, zeros, range: (min, max), sum, .. } = *self;
        let has_any = count > 0;
        let edge = |bin: i128| Quantity::Integer(bin << self.bins.exponent);
        let bin = |(bin, count)| Bin { from: edge(bin), to: edge(bin + 1), count };
        Statistics {
            count,
            min: has_any.then_some(Quantity::Integer(min)),
            max: has_any.then_some(Quantity::Integer(max)),
            mean: has_any.then(|| sum as f64 / count as f64),
            zeros,
            histogram: self.bins.all().filter(|_| min < max).map(bin).collect(),
            ..Statistics::default()
        }
    }
}
