//! Reads a launch that is laid out exactly as acctrace writes it, at a fraction of serde's cost.
//! Anything else, from an escape to another field, is left to serde.

use acctrace_model::launch::Dimensions;

use crate::event::{Launch, Text};

pub(super) fn launch(line: &str) -> Option<Launch<'_>> {
    let mut rest = Rest(line);
    let time_ns = rest.field(r#"{"type":"launch","time_ns":"#, Rest::number)?;
    let pid = rest.field(r#","pid":"#, Rest::number)?.try_into().ok()?;
    let tid = rest.field(r#","tid":"#, Rest::number)?.try_into().ok()?;
    let backend = rest.field(r#","backend":"#, Rest::text)?;
    let api = rest.field(r#","api":"#, Rest::text)?;
    let kernel = rest.nullable(r#","kernel":"#, Rest::text)?;
    let symbol = rest.nullable(r#","symbol":"#, Rest::text)?;
    rest.nullable(r#","name_source":"#, Rest::text)?;
    let unnamed_reason = rest.optional(r#","unnamed_reason":"#, Rest::text)?;
    let handle = rest.field(r#","handle":"#, Rest::number)?;
    let grid = rest.nullable(r#","grid":"#, Rest::dimensions)?;
    let block = rest.nullable(r#","block":"#, Rest::dimensions)?;
    let work_items = rest.optional(r#","work_items":"#, Rest::dimensions)?;
    let shared_bytes = rest.nullable(r#","shared_bytes":"#, Rest::number)?;
    let stream = rest.nullable(r#","stream":"#, Rest::number)?;
    let captured = rest.skip(r#","captured":true"#);
    rest.optional(r#","args":["#, Rest::arguments)?;
    let stack = rest.optional(r#","stack":"#, Rest::number)?;
    for unused in [r#","container":"#, r#","pod":"#, r#","pod_uid":"#] {
        rest.optional(unused, Rest::text)?;
    }
    let rank = rest.optional(r#","rank":"#, Rest::number)?.map(u32::try_from).transpose().ok()?;
    (rest.0 == "}").then_some(Launch {
        time_ns,
        pid,
        tid,
        backend,
        api,
        kernel,
        symbol,
        unnamed_reason,
        handle,
        grid,
        block,
        work_items,
        shared_bytes,
        stream,
        captured,
        kernels: None,
        kernels_incomplete: None,
        stack,
        rank,
    })
}

/// What is left of the line. Each method gives `None` when the line is not as expected.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    // Inlined, each comparison is with a constant and needs no call.
    #[inline(always)]
    fn skip(&mut self, expected: &str) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    fn field<T>(&mut self, key: &str, value: fn(&mut Self) -> Option<T>) -> Option<T> {
        if self.skip(key) { value(self) } else { None }
    }

    #[inline(always)]
    fn nullable<T>(&mut self, key: &str, value: fn(&mut Self) -> Option<T>) -> Option<Option<T>> {
        self.skip(key).then_some(())?;
        if self.skip("null") { Some(None) } else { value(self).map(Some) }
    }

    #[inline(always)]
    fn optional<T>(&mut self, key: &str, value: fn(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.skip(key) { value(self).map(Some) } else { Some(None) }
    }

    fn number(&mut self) -> Option<u64> {
        let (mut number, mut length) = (0u64, 0);
        for digit in self.0.bytes().take_while(u8::is_ascii_digit) {
            number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            length += 1;
        }
        self.0 = &self.0[length..];
        // Nineteen digits cannot overflow.
        (1..=19).contains(&length).then_some(number)
    }

    fn text(&mut self) -> Option<Text<'a>> {
        let inside = self.0.strip_prefix('"')?;
        let (text, rest) = inside.split_at(memchr::memchr2(b'"', b'\\', inside.as_bytes())?);
        self.0 = rest.strip_prefix('"')?;
        Some(text.into())
    }

    /// No report uses them. A string has its quotes escaped, so it cannot hold this end.
    fn arguments(&mut self) -> Option<()> {
        const END: &str = r#"],"args_incomplete":"#;
        self.0 = &self.0[self.0.rfind(END)?..];
        self.nullable(END, Self::text).map(drop)
    }

    fn dimensions(&mut self) -> Option<Dimensions> {
        let x = self.field("[", Self::number)?;
        let dimensions = [x, self.field(",", Self::number)?, self.field(",", Self::number)?];
        self.skip("]").then_some(dimensions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = concat!(
        r#"{"type":"launch","time_ns":1,"pid":2,"tid":3,"backend":"b","api":"a","kernel":"é","#,
        r#""symbol":"s","name_source":null,"unnamed_reason":"u","handle":9999999999999999999,"#,
        r#""grid":null,"block":[4,5,6],"work_items":[7,8,9],"shared_bytes":10,"stream":11,"#,
        r#""captured":true,"stack":12,"container":"c","pod":"p","pod_uid":"i","rank":4294967295}"#
    );

    #[test]
    fn arguments_are_passed_over() {
        let arguments =
            r#""args":[{"name":"],\"args_incomplete\":"}],"args_incomplete":null,"stack""#;
        assert_eq!(launch(&LINE.replace(r#""stack""#, arguments)), launch(LINE));
    }

    #[test]
    fn whatever_it_accepts_serde_reads_alike() {
        assert!(launch(LINE).is_some());
        for (at, character) in LINE.char_indices() {
            for other in ["", "11", "\\", "\"", "x"] {
                let line = [&LINE[..at], other, &LINE[at + character.len_utf8()..]].concat();
                if let Some(quick) = launch(&line) {
                    assert_eq!(Some(quick), serde_json::from_str(&line).ok(), "{line}");
                }
            }
        }
    }
}
