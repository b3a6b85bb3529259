//! Characters and strings.

use acctrace_symbols::PAGE;

use super::{MAX_ELEMENTS, MAX_REPEATS, Printer, reason};
use crate::{
    Scope, Type,
    error::Result,
    number::{extend, little_endian},
    types::Class,
};

/// A character, or a unit that is part of none.
#[derive(Clone, Copy, PartialEq)]
enum Letter {
    Valid(char),
    Invalid(u32),
}

pub(super) fn is_character(ty: &Type) -> bool {
    matches!(ty.class(), Some(Class::Character { .. })) && matches!(ty.size(), Some(1 | 2 | 4))
}

/// A pointer to such a type needs no introduction.
pub(super) fn is_for_text(ty: &Type) -> bool {
    let name = ty.to_string();
    ["char", "wchar_t", "char16_t", "char32_t"].contains(&name.trim_start_matches("const "))
}

fn prefix(ty: &Type) -> &'static str {
    match (ty.class(), ty.size()) {
        _ if ty.is_rust() => "",
        (Some(Class::Character { is_signed: true }), Some(4)) => "L",
        (_, Some(4)) => "U",
        (_, Some(2)) => "u",
        _ => "",
    }
}

pub(super) fn character(bits: u128, ty: &Type) -> String {
    let size = ty.size().unwrap_or(1).min(4);
    let unit = extend(bits, size * 8, false) as u32;
    let valid = char::from_u32(unit).filter(|found| size > 1 || found.is_ascii());
    format!(
        "{}'{}'",
        prefix(ty),
        escaped(valid.map_or(Letter::Invalid(unit), Letter::Valid), '\'', ty)
    )
}

fn escaped(letter: Letter, quote: char, ty: &Type) -> String {
    let unit = match letter {
        Letter::Valid(plain) if plain == quote || plain == '\\' => return format!("\\{plain}"),
        Letter::Valid(plain) if !plain.is_control() => return plain.into(),
        Letter::Valid(control) if ty.is_rust() => return control.escape_debug().to_string(),
        Letter::Valid(named @ '\x07'..='\r') => {
            return format!("\\{}", &"abtnvfr"[named as usize - 7..][..1]);
        }
        Letter::Valid(control) if !control.is_ascii() => {
            return control.escape_unicode().to_string();
        }
        Letter::Valid(control) => control.into(),
        Letter::Invalid(unit) => unit,
    };
    if unit > 0o777 || ty.is_rust() { format!("\\x{unit:02x}") } else { format!("\\{unit:03o}") }
}

fn letters(bytes: &[u8], size: usize) -> Vec<Letter> {
    let units = bytes.chunks_exact(size).map(|unit| little_endian(unit) as u32);
    let invalid = |byte: &u8| Letter::Invalid((*byte).into());
    match size {
        1 => (bytes.utf8_chunks())
            .flat_map(|chunk| {
                chunk.valid().chars().map(Letter::Valid).chain(chunk.invalid().iter().map(invalid))
            })
            .collect(),
        2 => char::decode_utf16(units.map(|unit| unit as u16))
            .map(|found| {
                found.map_or_else(
                    |error| Letter::Invalid(error.unpaired_surrogate().into()),
                    Letter::Valid,
                )
            })
            .collect(),
        _ => units
            .map(|unit| char::from_u32(unit).map_or(Letter::Invalid(unit), Letter::Valid))
            .collect(),
    }
}

impl Scope<'_> {
    /// Reads at most `limit` units of `size` bytes, and says whether a zero ended them.
    pub(crate) fn terminated(
        &self,
        address: u64,
        size: u64,
        limit: u64,
    ) -> (Vec<u8>, Result<bool>) {
        let mut bytes = Vec::new();
        loop {
            let at = address.wrapping_add(bytes.len() as u64);
            let wanted = ((limit + 1) * size - bytes.len() as u64).min(PAGE - at % PAGE);
            let chunk = match self
                .memory(at, (wanted / size).max(1) * size)
                .or_else(|_| self.memory(at, size))
            {
                Ok(chunk) => chunk,
                Err(error) => return (bytes, Err(error)),
            };
            for unit in chunk.chunks(size as usize) {
                let is_end = little_endian(unit) == 0;
                if is_end || bytes.len() as u64 >= limit * size {
                    return (bytes, Ok(is_end));
                }
                bytes.extend(unit);
            }
        }
    }
}

impl Printer<'_> {
    pub(super) fn terminated_string(&mut self, address: u64, ty: &Type) {
        let (bytes, end) = self.scope.terminated(address, ty.size().unwrap_or(1), MAX_ELEMENTS);
        if end.is_ok() || !bytes.is_empty() {
            self.string(&bytes, ty, end == Ok(false));
        }
        if let Err(error) = end {
            self.put(reason(&error));
        }
    }

    /// `ty` has 1, 2 or 4 bytes.
    pub(super) fn string(&mut self, bytes: &[u8], ty: &Type, mut has_more: bool) {
        let letters = letters(bytes, ty.size().unwrap_or(1).clamp(1, 4) as usize);
        let (mut parts, mut plain, mut shown) = (Vec::new(), String::new(), 0);
        let quoted = |plain: &str| format!("{}\"{plain}\"", prefix(ty));
        for run in letters.chunk_by(|one, other| one == other) {
            let count = run.len() as u64;
            if shown >= MAX_ELEMENTS {
                has_more = true;
                break;
            } else if count > MAX_REPEATS {
                parts.extend((!plain.is_empty()).then(|| quoted(&std::mem::take(&mut plain))));
                parts.push(format!(
                    "{}'{}' <repeats {count} times>",
                    prefix(ty),
                    escaped(run[0], '\'', ty)
                ));
            } else {
                plain += &escaped(run[0], '"', ty).repeat(run.len());
            }
            shown += count;
        }
        parts.extend((!plain.is_empty() || parts.is_empty()).then(|| quoted(&plain)));
        self.put(parts.join(", "));
        self.put(if has_more { "..." } else { "" });
    }
}
