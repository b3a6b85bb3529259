//! A histogram whose range is not known beforehand. Its bins are as wide as a power of two and
//! begin at a multiple of that, so they can be merged exactly when the range grows.

const MAX_BINS: usize = 12;

pub(super) struct Bins {
    /// Of the width.
    pub(super) exponent: i32,
    /// The first bin's start, in widths.
    first: i128,
    counts: [u64; MAX_BINS],
}

impl Bins {
    pub(super) fn new(exponent: i32) -> Self {
        Self { exponent, first: 0, counts: [0; _] }
    }

    /// `ends` gives the bins of the least and the greatest number so far, for an exponent that
    /// it can.
    pub(super) fn cover(&mut self, ends: impl Fn(i32) -> Option<(i128, i128)>) {
        let fits = |exponent| {
            let (low, _) = ends(exponent).filter(|(low, high)| high - low < MAX_BINS as i128)?;
            Some((exponent, low))
        };
        let Some((exponent, first)) = (self.exponent..f64::MAX_EXP).find_map(fits) else { return };
        let mut counts = [0; MAX_BINS];
        for (bin, count) in self.all().filter(|(_, count)| *count > 0) {
            counts[((bin >> (exponent - self.exponent).min(127)) - first) as usize] += count;
        }
        *self = Self { exponent, first, counts };
    }

    /// The bin has been covered.
    #[inline]
    pub(super) fn count(&mut self, bin: i128) {
        self.counts[(bin - self.first) as usize] += 1;
    }

    /// Up to the last that is not empty.
    pub(super) fn all(&self) -> impl Iterator<Item = (i128, u64)> {
        let used = self.counts.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1);
        (self.first..).zip(self.counts).take(used)
    }
}
