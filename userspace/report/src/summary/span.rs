//! How long tracing went on.

const MAX_PERIODS: usize = 4096;

/// Traces that overlap count once, and the time between traces does not count.
#[derive(Default)]
pub(super) struct Span {
    /// In order, and apart.
    earlier: Vec<(u64, u64)>,
    /// The length of the periods that there was no room for.
    retired_ns: u64,
    current: Option<(u64, u64)>,
}

impl Span {
    pub(super) fn include(&mut self, time_ns: u64) {
        let (start, end) = self.current.get_or_insert((time_ns, time_ns));
        (*start, *end) = (time_ns.min(*start), time_ns.max(*end));
    }

    pub(super) fn begin_trace(&mut self) {
        self.earlier = self.periods();
        self.current = None;
        if self.earlier.len() > MAX_PERIODS {
            let (start, end) = self.earlier.remove(0);
            self.retired_ns = self.retired_ns.saturating_add(end - start);
        }
    }

    pub(super) fn duration_ns(&self) -> u64 {
        let lengths = self.periods().into_iter().map(|(start, end)| end - start);
        lengths.fold(self.retired_ns, u64::saturating_add)
    }

    fn periods(&self) -> Vec<(u64, u64)> {
        let mut periods: Vec<_> = self.earlier.iter().copied().chain(self.current).collect();
        periods.sort();
        periods.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(later.1);
            }
            overlaps
        });
        periods
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_count_once_and_gaps_not_at_all() {
        let mut span = Span::default();
        for times in [[1000, 1007], [30, 10], [20, 50], [25, 26]] {
            span.begin_trace();
            times.into_iter().for_each(|time| span.include(time));
        }
        assert_eq!(span.duration_ns(), 47);
    }
}
