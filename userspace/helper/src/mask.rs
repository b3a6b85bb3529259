//! Sets of lanes.

use serde::{Deserialize, Serialize};

/// A set of lanes: bit 0 of the first word is lane 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask(pub Vec<u64>);

impl Mask {
    pub fn contains(&self, lane: u32) -> bool {
        self.0.get(lane as usize / 64).is_some_and(|word| word >> (lane % 64) & 1 != 0)
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// The runs of lanes, in order. One is cut at every 64th lane.
    pub fn runs(&self) -> impl Iterator<Item = std::ops::Range<u32>> {
        (0..).step_by(64).zip(&self.0).flat_map(|(base, word): (u32, _)| {
            let mut rest = *word;
            std::iter::from_fn(move || {
                let start = Some(rest.trailing_zeros()).filter(|_| rest != 0)?;
                let end = start + (rest >> start).trailing_ones();
                rest &= u64::MAX.checked_shl(end).unwrap_or(0);
                Some(base + start..base + end)
            })
        })
    }

    pub fn lanes(&self) -> impl Iterator<Item = u32> {
        self.runs().flatten()
    }
}

impl FromIterator<u32> for Mask {
    fn from_iter<T: IntoIterator<Item = u32>>(lanes: T) -> Self {
        let mut words = Vec::new();
        for lane in lanes {
            let index = lane as usize / 64;
            words.resize(words.len().max(index + 1), 0);
            words[index] |= 1 << (lane % 64);
        }
        Self(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_gives_back_its_lanes_as_runs() {
        let lanes = [0, 1, 5, 62, 63, 64, 200];
        let mask = Mask::from_iter(lanes);
        assert_eq!(Vec::from_iter(mask.runs()), [0..2, 5..6, 62..64, 64..65, 200..201]);
        assert_eq!(Vec::from_iter(mask.lanes()), lanes);
        assert!(mask.contains(200) && !mask.contains(2) && !mask.contains(999));
        assert_eq!(Mask(vec![u64::MAX]).runs().next(), Some(0..64));
    }
}
