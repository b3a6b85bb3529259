//! Undoes what saving a trace again may have done to its bytes.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;
use memchr::memmem;

use super::ReadError;

const SAMPLE_BYTES: u64 = 4096;
const GZIP: &[u8] = b"\x1f\x8b";
const OTHER_COMPRESSIONS: [(&[u8], &str); 4] = [
    (b"\x28\xb5\x2f\xfd", "zstdcat"),
    (b"\xfd7zXZ\0", "xzcat"),
    (b"BZh9", "bzcat"),
    (b"PK\x03\x04", "unzip -p"),
];

type Input<'a> = Box<dyn Read + 'a>;

/// The text of `input`, which may be in gzip and in UTF-16.
pub(super) fn as_utf8(input: Input<'_>) -> Result<Input<'_>, ReadError> {
    let (mut start, mut input) = sample(input)?;
    if start.starts_with(GZIP) {
        (start, input) = sample(Box::new(EndsQuietly(MultiGzDecoder::new(input))))?;
    }
    let utf16_mark: Option<&[u8]> = match start[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some(b""),
        [b'{', 0, ..] => Some(b"\xff\xfe"),
        [0, b'{', ..] => Some(b"\xfe\xff"),
        _ => None,
    };
    if let Some(mark) = utf16_mark {
        (start, input) = sample(Box::new(DecodeReaderBytes::new(mark.chain(input))))?;
    }
    if let Some((_, tool)) = OTHER_COMPRESSIONS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(ReadError::Compressed { tool });
    }
    // A traced command may have written any bytes between the records.
    let is_binary = |byte: &u8| matches!(byte, 0..=6);
    if start.iter().any(is_binary) && memmem::find(&start, br#"{"type":""#).is_none() {
        return Err(ReadError::Binary);
    }
    Ok(input)
}

/// The first bytes, and an input that still has them.
fn sample(mut input: Input<'_>) -> io::Result<(Vec<u8>, Input<'_>)> {
    let mut start = Vec::new();
    input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// A compressed trace that was cut off reads like any other that was: as ending in half a line.
struct EndsQuietly<R>(R);

impl<R: Read> Read for EndsQuietly<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            other => other,
        }
    }
}
