//! The `.entry` declarations in PTX text.

use std::{
    io::{BufRead as _, BufReader, Read as _},
    iter::{self, Peekable},
    ops::Range,
};

use acctrace_model::parameter::{ImageError, Parameter, ValueKind};
use acctrace_signature::image::{Budget, Lookup, MAX_PARAMETER_BYTES, MAX_PARAMETERS, Memory};
use memchr::{memchr, memmem};

const MAX_TEXT_BYTES: u64 = 128 << 20;
/// `.version` comes first, after any comments.
const MAX_PREAMBLE_BYTES: usize = 64 << 10;
/// Parameters are aligned within a constant bank, and start at a multiple of only this in some
/// architectures. A stricter alignment thus leaves the offset open until the driver compiles it.
const MAX_PORTABLE_ALIGNMENT: u32 = 16;

pub(super) fn is_ptx(text: &[u8]) -> bool {
    tokens(&text[..text.len().min(MAX_PREAMBLE_BYTES)]).next() == Some(b".version")
}

/// The text without its terminator.
pub(super) fn locate(memory: Memory<'_>) -> Result<Range<u64>, ImageError> {
    let (mut stream, mut preamble) = (BufReader::new(memory.take(MAX_TEXT_BYTES)), Vec::new());
    let read = (&mut stream).take(MAX_PREAMBLE_BYTES as u64).read_until(0, &mut preamble);
    if read.is_err() || !is_ptx(&preamble) {
        return Err(ImageError::Unrecognised);
    }
    let rest = if preamble.ends_with(&[0]) { Ok(0) } else { stream.skip_until(0) };
    let size = (preamble.len() + rest.unwrap_or(0)) as u64;
    match memory.number(size - 1, 1)? {
        0 => memory.extent(size - 1),
        _ if size == MAX_TEXT_BYTES => Err(ImageError::TooLarge { limit: MAX_TEXT_BYTES }),
        _ => Err(ImageError::Unreadable(memory.address() + size)),
    }
}

pub(super) fn parameters(text: &[u8], symbol: &str, budget: &mut Budget) -> Lookup {
    budget.scan(text.len())?;
    if memmem::find(text, symbol.as_bytes()).is_none() {
        return Ok(None);
    }
    budget.spend(text.len() as u64)?;
    let mut tokens = tokens(text).peekable();
    while let Some(token) = tokens.next() {
        if token == b".entry" && tokens.next() == Some(symbol.as_bytes()) {
            return list(&mut tokens).map(Some).ok_or(ImageError::Unsupported("PTX parameter"));
        }
    }
    Ok(None)
}

fn list<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a [u8]>>) -> Option<Vec<Parameter>> {
    let (mut parameters, mut end) = (Vec::new(), Some(0_u32));
    if tokens.next()? != b"(" || *tokens.peek()? == b")" {
        return Some(parameters);
    }
    while parameters.len() < MAX_PARAMETERS {
        let (mut parameter, alignment) = declaration(tokens)?;
        let size = parameter.size.filter(|size| *size <= MAX_PARAMETER_BYTES)?;
        let start = end.filter(|_| alignment <= MAX_PORTABLE_ALIGNMENT);
        parameter.offset = start.map(|start| start.next_multiple_of(alignment));
        end = parameter.offset.map(|offset| offset + size);
        parameters.push(parameter);
        match tokens.next().filter(|_| end.is_none_or(|end| end <= MAX_PARAMETER_BYTES))? {
            b")" => return Some(parameters),
            b"," => {}
            _ => break,
        }
    }
    None
}

/// `.param .align 8 .b8 name[16]` or `.param .u64 .ptr .global .align 4 name`, with its alignment.
/// Names are the compiler's own, and `.u32` is also what a signed integer becomes.
fn declaration<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a [u8]>>,
) -> Option<(Parameter, u32)> {
    (tokens.next()? == b".param").then_some(())?;
    let (mut parameter, mut width, mut lanes, mut alignment) = (Parameter::default(), None, 1, 1);
    loop {
        match tokens.next()? {
            b".ptr" => parameter.kind = ValueKind::Pointer,
            b".global" | b".shared" | b".const" | b".local" => {}
            // After `.ptr` it is about the memory pointed to.
            b".align" if parameter.kind == ValueKind::Pointer => drop(tokens.next()),
            b".align" => alignment = integer(tokens.next()?).filter(|n| n.is_power_of_two())?,
            b".v2" => lanes = 2,
            b".v4" => lanes = 4,
            b".f32" => (width, parameter.kind) = (Some(4), ValueKind::F32),
            b".f64" => (width, parameter.kind) = (Some(8), ValueKind::F64),
            b".f16x2" => width = Some(4),
            [b'.', b'b' | b's' | b'u' | b'f', bits @ ..] => {
                width = Some(integer(bits).filter(|n| matches!(n, 8 | 16 | 32 | 64 | 128))? / 8);
            }
            [b'.', ..] => return None,
            _name => break,
        }
    }
    let element = width? * lanes;
    let mut size = element;
    while tokens.next_if(|token| *token == b"[").is_some() {
        size = size.checked_mul(integer(tokens.next()?)?)?;
        (tokens.next()? == b"]").then_some(())?;
    }
    if Some(size) != width {
        parameter.kind = ValueKind::Unknown;
    }
    Some((parameter.sized(size), alignment.max(element)))
}

fn integer(token: &[u8]) -> Option<u32> {
    let (digits, radix) = match token.strip_suffix(b"U").unwrap_or(token) {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
        digits @ [b'0', ..] => (digits, 8),
        digits => (digits, 10),
    };
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Words, directives, strings and single marks, without comments.
fn tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    iter::from_fn(move || {
        loop {
            text = text.trim_ascii_start();
            let size = match text {
                [] | [0, ..] => return None,
                [b'/', b'/', ..] => {
                    text = &text[memchr(b'\n', text)?..];
                    continue;
                }
                [b'/', b'*', rest @ ..] => {
                    text = &rest[memmem::find(rest, b"*/")? + 2..];
                    continue;
                }
                [b'"', rest @ ..] => 2 + memchr(b'"', rest)?,
                [first, rest @ ..] if in_word(first) || matches!(first, b'.' | b'%') => {
                    1 + rest.iter().take_while(|byte| in_word(byte)).count()
                }
                _ => 1,
            };
            return text.split_off(..size);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    type Place = (Option<u32>, u32);

    fn places(text: &str) -> Result<Option<Vec<Place>>, ImageError> {
        let place = |each: Parameter| (each.offset, each.size.unwrap());
        let found = parameters(text.as_bytes(), "k", &mut Budget::default())?;
        Ok(found.map(|all| all.into_iter().map(place).collect()))
    }

    #[test]
    fn declarations() {
        for (text, expected) in [
            (".entry k {", &[][..]),
            (".entry k() {", &[]),
            (".entry k(.param.u8 a, .param .u64 .ptr.global.align 128 b)", &[(0, 1), (8, 8)]),
            (".entry k(.param .s16 a, /* , */ .param .align 4 .b8 b[0x10])", &[(0, 2), (4, 16)]),
            (
                "// .entry k()\n.file 1 \".entry k()\" .entry kk() .entry k(.param .f32 a)",
                &[(0, 4)],
            ),
        ] {
            let expected = expected.iter().map(|&(offset, size)| (Some(offset), size)).collect();
            assert_eq!(places(text), Ok(Some(expected)), "{text}");
        }
        assert_eq!(places(".func k(.param .u32 a)"), Ok(None));
    }

    #[test]
    fn a_strict_alignment_leaves_offsets_open() {
        let text = ".entry k(.param .u8 a, .param .align 64 .b8 b[128], .param .u32 c)";
        assert_eq!(places(text), Ok(Some(vec![(Some(0), 1), (None, 128), (None, 4)])));
    }

    #[test]
    fn what_cannot_be_sized_is_an_error() {
        for list in [".texref t)", ".b8 a[])", ".align 0 .b8 a)", ".u64 a[4000000000])", ".u8 a"] {
            let text = format!(".entry k(.param {list}");
            assert_eq!(places(&text), Err(ImageError::Unsupported("PTX parameter")), "{text}");
        }
    }
}
