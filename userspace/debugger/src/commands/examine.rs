//! The `x` command.

use acctrace_listing::Extent;
use acctrace_model::{
    target::{TargetError, hex},
    text::Safe,
};
use acctrace_values::{Scope, Start};
use serde::Serialize;

use super::{Answer, CommandError, Output, Session, parse::options};
use crate::memory::read_string;

const MAX_COUNT: usize = 65536;
const MAX_STRING_BYTES: usize = 4096;

#[derive(Debug, PartialEq)]
struct Examine {
    count: usize,
    format: char,
    size: usize,
    address: String,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(serialize_with = "hex")]
    pub address: u64,
    pub values: Vec<String>,
}

impl Session {
    pub(super) fn examine(&mut self, arguments: &str) -> Answer {
        let examine = Examine::parse(arguments)?;
        if examine.format == 'i' {
            let start = self.address_of(&examine.address)?;
            return self.instructions(Extent::Count { start, count: examine.count }, false);
        }
        let (rows, note) = self.evaluate_noting(&examine.address, |scope, value| {
            examine.read(scope, &scope.start(&value)?)
        })?;
        match note {
            Some(note) => Output::DoubtedMemory { rows, note }.into(),
            None => Output::Memory { rows }.into(),
        }
    }
}

impl Examine {
    fn parse(arguments: &str) -> Result<Self, CommandError> {
        let refuse = |reason| Err(CommandError::Examine(reason));
        let (options, address) = options(arguments);
        let letters = options.trim_start_matches(|character: char| character.is_ascii_digit());
        let digits = &options[..options.len() - letters.len()];
        let Ok(count @ 1..=MAX_COUNT) = (if digits.is_empty() { Ok(1) } else { digits.parse() })
        else {
            return refuse("x takes a count from 1 to 65536");
        };
        let (mut format, mut size) = ('x', None);
        for letter in letters.chars() {
            match "bhwg".find(letter) {
                Some(power) => size = Some(1 << power),
                None if "xduotcfasi".contains(letter) => format = letter,
                None => {
                    return refuse(
                        "x knows the formats x d u o t c f a s i, and the sizes b h w g",
                    );
                }
            }
        }
        let size = match (format, size) {
            ('c' | 's', _) => 1,
            ('a', _) => 8,
            ('f', Some(1 | 2)) => return refuse("format f needs size w or g"),
            (_, size) => size.unwrap_or(4),
        };
        match address {
            "" => refuse("x needs an address, as in x/4xg $rsp"),
            _ => Ok(Self { count, format, size, address: address.into() }),
        }
    }

    fn read(&self, scope: &Scope<'_>, start: &Start) -> Result<Vec<Row>, CommandError> {
        let (mut rows, mut address) = (Vec::new(), start.address());
        if self.format == 's' {
            for _ in 0..self.count {
                let text = string_at(scope, start, address.wrapping_sub(start.address()))?;
                let cut = text.len() == MAX_STRING_BYTES;
                let value = format!("\"{}\"{}", text.escape_ascii(), if cut { "..." } else { "" });
                rows.push(Row { address, values: vec![value] });
                address = address.wrapping_add(text.len() as u64 + u64::from(!cut));
            }
            return Ok(rows);
        }
        let mut bytes = vec![0; self.count * self.size];
        scope.read(start, 0, &mut bytes)?;
        for row in bytes.chunks(if self.size == 1 { 8 } else { 16 }) {
            let symbol = |unit: &[u8]| {
                let pointer = unit.first_chunk().filter(|_| self.format == 'a')?;
                let (name, offset) = scope.space().symbol_at(u64::from_le_bytes(*pointer))?;
                Some(format!(" <{}+{offset}>", Safe(&name)))
            };
            let show = |unit| self.show(unit) + &symbol(unit).unwrap_or_default();
            rows.push(Row { address, values: row.chunks(self.size).map(show).collect() });
            address = address.wrapping_add(row.len() as u64);
        }
        Ok(rows)
    }

    fn show(&self, unit: &[u8]) -> String {
        let value = unit.iter().rev().fold(0u64, |value, byte| value << 8 | u64::from(*byte));
        let bits = self.size * 8;
        let signed = (value << (64 - bits)) as i64 >> (64 - bits);
        match self.format {
            'd' => signed.to_string(),
            'u' => value.to_string(),
            'o' => format!("0{value:o}"),
            't' => format!("{value:0bits$b}"),
            'c' => format!("{signed} '{}'", unit.escape_ascii()),
            'f' if self.size == 4 => format!("{:?}", f32::from_bits(value as u32)),
            'f' => format!("{:?}", f64::from_bits(value)),
            _ => format!("0x{value:0width$x}", width = bits / 4),
        }
    }
}

fn string_at(scope: &Scope<'_>, start: &Start, offset: u64) -> Result<Vec<u8>, CommandError> {
    let read = |address: u64, bytes: &mut [u8]| {
        let read = scope.read(start, address.wrapping_sub(start.address()), bytes);
        read.map_err(|error| TargetError::Device(error.to_string()))
    };
    // A buffer need not end with a page. At its end, the read of one byte says so.
    let room = scope.room(start)?.map_or(u64::MAX, |room| room.saturating_sub(offset).max(1));
    let limit = room.min(MAX_STRING_BYTES as u64) as usize;
    Ok(read_string(read, start.address().wrapping_add(offset), limit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats() {
        for (options, bytes, shown) in [
            ("x", &[1, 2, 3, 4][..], "0x04030201"),
            ("dh", &[0xfe, 0xff], "-2"),
            ("ub", &[0xfe], "254"),
            ("tb", &[5], "00000101"),
            ("c", &[0x1b], r"27 '\x1b'"),
            ("f", &1.5f32.to_le_bytes(), "1.5"),
            ("gf", &1e300f64.to_le_bytes(), "1e300"),
        ] {
            assert_eq!(Examine::parse(&format!("/{options} 0")).unwrap().show(bytes), shown);
        }
    }

    #[test]
    fn bad_options_are_refused() {
        for arguments in ["", "/4x", "/0x 1", "/99999999x 1", "/z 1", "/fb 1"] {
            assert!(Examine::parse(arguments).is_err(), "{arguments}");
        }
    }
}
