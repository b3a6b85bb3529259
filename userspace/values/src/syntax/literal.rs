//! Numbers, characters and strings.

use super::cursor::{Parser, is_in_word};
use crate::{
    Value, ValueError,
    error::Result,
    float::Float,
    types::{Class, Type},
};

impl Parser<'_> {
    pub(super) fn literal(&mut self) -> Result<Option<Value>> {
        let ahead = self.ahead();
        if ahead.strip_prefix('.').unwrap_or(ahead).starts_with(|c: char| c.is_ascii_digit()) {
            let text = self.number_text();
            let refusal = || ValueError::Syntax(format!("'{text}' is not a valid number"));
            return number(&text.replace('_', "")).map(Some).ok_or_else(refusal);
        }
        if self.eat("\"") {
            let mut bytes = self.quoted('"').ok_or_else(|| self.expected("a closing '\"'"))?;
            bytes.push(0);
            let array = Type::character().array_of(Some(bytes.len() as u64));
            return Ok(Some(Value::of_bytes(array, bytes)));
        }
        Ok(self.attempt(|parser| match parser.eat("'").then(|| parser.quoted('\''))??[..] {
            [byte] => Some(Value::of_bits(Type::character(), byte.into())),
            ref bytes => {
                let character: char = str::from_utf8(bytes).ok()?.parse().ok()?;
                Some(Value::of_bits(Type::builtin("char32_t", false)?, u32::from(character).into()))
            }
        }))
    }

    fn number_text(&mut self) -> String {
        let mut text = self.take_while(|c| is_in_word(c) || c == '.').to_owned();
        let is_hex = text.starts_with("0x") || text.starts_with("0X");
        if text.ends_with(if is_hex { ['p', 'P'] } else { ['e', 'E'] })
            && !text.ends_with("size")
            && let Some(sign) = ["+", "-"].into_iter().find(|sign| self.eat(sign))
        {
            text = text + sign + self.take_while(is_in_word);
        }
        text
    }

    fn quoted(&mut self, quote: char) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            match self.character()? {
                '\\' => bytes.push(self.escape()?),
                end if end == quote => return Some(bytes),
                plain => bytes.extend(plain.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }

    fn character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn escape(&mut self) -> Option<u8> {
        let (radix, most, text) =
            self.rest.strip_prefix('x').map_or((8, 3, self.rest), |digits| (16, 2, digits));
        let digits = text.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        if digits > 0 {
            self.rest = &text[digits..];
            return u8::from_str_radix(&text[..digits], radix).ok();
        }
        Some(match self.character()? {
            'a' => 7,
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'e' => 27,
            other => u8::try_from(other).ok().filter(u8::is_ascii_punctuation)?,
        })
    }
}

fn number(text: &str) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let is_hex = text.starts_with("0x");
    let suffix_at = text.rfind(if is_hex { &['i', 'u'][..] } else { &['i', 'u', 'f'] });
    if let Some((digits, suffix)) = suffix_at.map(|at| text.split_at(at))
        && let Some(ty) = Type::builtin(suffix, true)
    {
        return match ty.class()? {
            Class::Float(format) => Some(Value::of_bits(ty, format.parse(digits)?)),
            _ => Some(Value::of_bits(ty, magnitude(digits)?)),
        };
    }
    if text.contains(if is_hex { &['p'][..] } else { &['.', 'e'] }) {
        let (digits, format) = match (text.strip_suffix('f'), text.strip_suffix('l')) {
            (Some(digits), _) => (digits, Float::Single),
            (_, Some(digits)) => (digits, Float::Extended),
            _ => (&*text, Float::Double),
        };
        return Some(Value::of_bits(Type::float(format), format.parse(digits)?));
    }
    let digits = text.trim_end_matches(['u', 'l']);
    let (suffix, value) = (&text[digits.len()..], magnitude(digits)?);
    let may_be_unsigned = suffix.contains('u') || digits.starts_with('0');
    // C's rule: the first of these that holds the value.
    let (size, is_signed) = [(4, true), (4, false), (8, true), (8, false), (16, true), (16, false)]
        .into_iter()
        .filter(|&(size, _)| size > 4 || !suffix.contains('l'))
        .filter(
            |&(size, signed)| {
                if signed { !suffix.contains('u') } else { may_be_unsigned || size > 4 }
            },
        )
        .find(|&(size, signed)| 128 - value.leading_zeros() + u32::from(signed) <= size * 8)?;
    Some(Value::of_bits(Type::integer(size.into(), is_signed), value))
}

fn magnitude(digits: &str) -> Option<u128> {
    let prefixed = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.filter(|_| digits != "0").unwrap_or((digits, 10));
    u128::from_str_radix(digits, radix).ok()
}
