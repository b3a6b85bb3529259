//! Numbers as people read them.

use acctrace_model::text::grouped;

/// `1 kernel`, `1,200 kernels`.
pub(super) fn grouped_count(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

/// Three digits, or all of those before the point.
pub(super) fn rounded(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        ..0.005 => "<0.01".into(),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => grouped(value.round() as u64),
    }
}

pub(super) fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"])
}

pub(super) fn size(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

fn scaled(amount: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (amount as f64, 0);
    while value.round() >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    format!("{} {}", if unit == 0 { grouped(amount) } else { rounded(value) }, units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let durations = [0, 999, 1500, 99_960, 999_999, 4_000_000_000_000].map(duration);
        assert_eq!(durations, ["0 ns", "999 ns", "1.50 µs", "100 µs", "1.00 ms", "4,000 s"]);
        assert_eq!([1023, 3 << 29].map(size), ["1,023 B", "1.50 GiB"]);
    }
}
