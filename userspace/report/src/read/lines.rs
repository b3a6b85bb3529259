//! Splits input into lines of bounded length, without copying them.

use std::io::{self, Read};

/// A replay of a large graph is one line, with every kernel's name twice.
pub(super) const MAX_LINE_BYTES: usize = 32 << 20;
const READ_BYTES: usize = 256 << 10;

/// Calls `visit` with each line's number and bytes, or `None` for one that is too long.
/// A lone CR ends a line too, but does not count: progress bars write them.
pub(super) fn each_line<E: From<io::Error>>(
    mut input: impl Read,
    mut visit: impl FnMut(u64, Option<&[u8]>) -> Result<(), E>,
) -> Result<(), E> {
    let mut buffer = vec![0; READ_BYTES];
    let (mut kept, mut number, mut too_long, mut after_return) = (0, 1, false, false);
    loop {
        let filled = match input.read(&mut buffer[kept..]) {
            Ok(0) if too_long => return visit(number, None),
            Ok(0) if kept > 0 => return visit(number, Some(&buffer[..kept])),
            Ok(0) => return Ok(()),
            Ok(count) => kept + count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error.into()),
        };
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', &buffer[kept..filled]).map(|at| kept + at) {
            if too_long || start < end || !after_return {
                visit(number, (!too_long).then(|| &buffer[start..end]))?;
            }
            (start, too_long, after_return) = (end + 1, false, buffer[end] == b'\r');
            number += u64::from(!after_return);
        }
        if start > 0 {
            buffer.copy_within(start..filled, 0);
        }
        kept = filled - start;
        if too_long || kept >= MAX_LINE_BYTES {
            (kept, too_long) = (0, true);
        } else if kept == buffer.len() {
            buffer.resize(kept * 2, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(input: impl Read) -> Vec<(u64, Option<usize>)> {
        let mut found = Vec::new();
        each_line::<io::Error>(input, |number, line| {
            found.push((number, line.map(<[u8]>::len)));
            Ok(())
        })
        .unwrap();
        found
    }

    #[test]
    fn a_line_ending_may_span_two_reads() {
        let input = b"a\r".chain(&b"\n\r\nbb\rc"[..]).chain(&b"cc"[..]);
        assert_eq!(lengths(input), [(1, Some(1)), (2, Some(0)), (3, Some(2)), (3, Some(3))]);
    }

    #[test]
    fn only_a_line_past_the_limit_is_dropped() {
        let line = |length: usize| io::repeat(b'x').take(length as u64).chain(&b"\n"[..]);
        let input = line(MAX_LINE_BYTES - 1).chain(line(MAX_LINE_BYTES + 9)).chain(line(2));
        assert_eq!(lengths(input), [(1, Some(MAX_LINE_BYTES - 1)), (2, None), (3, Some(2))]);
    }
}
