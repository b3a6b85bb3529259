//! The three formats in which a code object maps its instructions to lines.

/// Runs of instructions: the offset in bytes at which each ends, and its line, or 0 for none.
#[derive(Default)]
pub(crate) struct Lines(Vec<(u32, u32)>);

impl Lines {
    pub(crate) fn decode(minor: u8, first_line: i32, table: &[u8]) -> Self {
        let (mut lines, line) = (Self::default(), i64::from(first_line));
        match minor {
            ..10 => lines.add_steps(line, table),
            10 => lines.add_ranges(line, table),
            _ => lines.add_locations(line, table),
        }
        lines
    }

    pub(crate) fn at(&self, offset: u64) -> Option<u32> {
        let run = self.0.partition_point(|(end, _)| u64::from(*end) <= offset);
        self.0.get(run).map(|(_, line)| *line).filter(|line| *line != 0)
    }

    fn add(&mut self, length: u32, line: i64) {
        let line = u32::try_from(line).unwrap_or(0);
        let end = self.0.last().map_or(0, |(end, _)| *end).saturating_add(length);
        self.0.pop_if(|(_, last)| *last == line);
        self.0.push((end, line));
    }

    /// Pairs of how far the current line goes on, and the step to the next.
    fn add_steps(&mut self, mut line: i64, table: &[u8]) {
        for [length, step] in table.as_chunks().0 {
            self.add((*length).into(), line);
            line += i64::from(step.cast_signed());
        }
        self.add(u32::MAX, line);
    }

    /// Pairs of a length and the step to its line.
    fn add_ranges(&mut self, mut line: i64, table: &[u8]) {
        for [length, step] in table.as_chunks().0 {
            let step = Some(step.cast_signed()).filter(|step| *step != i8::MIN);
            line += step.map_or(0, i64::from);
            self.add((*length).into(), step.map_or(0, |_| line));
        }
    }

    /// Each entry begins at a byte whose top bit is set, and which holds its form and length.
    fn add_locations(&mut self, mut line: i64, table: &[u8]) {
        const NO_LINE: u8 = 15;
        for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
            let form = entry[0] >> 3 & 15;
            line += match form {
                10..=12 => i64::from(form - 10),
                13 | 14 => signed_number(&entry[1..]),
                _ => 0,
            };
            self.add(2 * (u32::from(entry[0] & 7) + 1), if form == NO_LINE { 0 } else { line });
        }
    }
}

/// Six bits a byte, the lowest first, while bit 6 is set. The lowest bit of all is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (index, byte) in bytes.iter().take(6).enumerate() {
        number |= i64::from(byte & 63) << (6 * index);
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(minor: u8, table: &[u8]) -> Vec<u32> {
        let lines = Lines::decode(minor, 100, table);
        (0..5).map(|unit| lines.at(2 * unit).unwrap_or(0)).collect()
    }

    #[test]
    fn each_format_steps_both_ways_and_leaves_gaps() {
        assert_eq!(lines(9, &[0, 1, 2, 127, 0, 3, 4, 0xfe]), [101, 231, 231, 229, 229]);
        assert_eq!(lines(10, &[2, 1, 2, 0x80, 0, 127, 4, 0xfe]), [101, 0, 226, 226, 0]);
        let table = [0xd8, 0, 0, 0xf8, 0xe9, 0x40 | 8, 2, 0xf0, 5, 0, 1, 1];
        assert_eq!(lines(11, &table), [101, 0, 169, 169, 167]);
    }
}
