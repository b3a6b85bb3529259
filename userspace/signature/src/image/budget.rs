//! The limit on the work of one look-up, and the decompression that spends most of it.

use std::io::{BufRead, Read as _};

use acctrace_model::parameter::ImageError;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// Unpacking this much takes about a second. Other work counts as the bytes that take as long.
const UNPACKED_BYTES: u64 = 256 << 20;
/// DWARF is paid for apart, so that names never cost a look-up its layout.
const DEBUG_STEPS: u64 = 16 << 20;
/// Setting up a decoder, however little it yields.
const DECODER_COST: u64 = 4096;
/// The most that zstd unpacks before it can be stopped.
const ZSTD_BLOCK: u64 = 128 << 10;
/// Looking through bytes is at least this many times quicker than unpacking them.
const SCAN_SPEEDUP: u64 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// A raw block, which must be all of the input.
    Lz4,
    Zlib,
    Zstd,
}

#[derive(Debug)]
pub struct Budget {
    bytes: u64,
    pub(crate) debug_steps: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes: UNPACKED_BYTES, debug_steps: DEBUG_STEPS }
    }
}

impl Budget {
    pub fn spend(&mut self, bytes: u64) -> Result<(), ImageError> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or(ImageError::OverBudget)?;
        Ok(())
    }

    pub fn scan(&mut self, bytes: usize) -> Result<(), ImageError> {
        self.spend(bytes as u64 / SCAN_SPEEDUP)
    }

    pub(crate) fn limit_to(&mut self, bytes: u64) {
        self.bytes = self.bytes.min(bytes);
    }

    /// Takes one stream from `packed`, which must unpack to exactly `size` bytes.
    pub fn unpack(
        &mut self,
        compression: Compression,
        packed: &mut dyn BufRead,
        size: u64,
    ) -> Result<Vec<u8>, ImageError> {
        self.spend(size.saturating_add(DECODER_COST))?;
        // No compressor adds this much, but a run of empty blocks could go on for ever.
        let mut packed = packed.take(size + size / 8 + 1024);
        let plain = match compression {
            Compression::Lz4 => lz4(&mut packed, size),
            Compression::Zlib => zlib(&mut packed, size),
            Compression::Zstd => zstd(&mut packed, size),
        };
        let Some(plain) = plain.filter(|plain| plain.len() as u64 == size) else {
            self.spend(ZSTD_BLOCK)?;
            return Err(ImageError::Damaged("compressed stream"));
        };
        Ok(plain)
    }
}

fn lz4(packed: &mut dyn BufRead, size: u64) -> Option<Vec<u8>> {
    lz4_flex::block::decompress(packed.fill_buf().ok()?, size as usize).ok()
}

fn zlib(packed: &mut dyn BufRead, size: u64) -> Option<Vec<u8>> {
    let mut plain = Vec::with_capacity(size as usize);
    flate2::bufread::ZlibDecoder::new(packed).take(size + 1).read_to_end(&mut plain).ok()?;
    Some(plain)
}

/// The streaming decoder would fill a whole window before it yields a byte.
fn zstd(packed: &mut dyn BufRead, size: u64) -> Option<Vec<u8>> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(UNPACKED_BYTES);
    decoder.init(&mut *packed).ok()?;
    let enough = BlockDecodingStrategy::UptoBytes(size as usize + 1);
    decoder.decode_blocks(packed, enough).ok()?.then(|| decoder.collect())?
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    #[test]
    fn a_stream_must_have_the_stated_size() {
        let plain = b"kernel ".repeat(50_000);
        let mut zlib = Vec::new();
        let mut encoder = flate2::read::ZlibEncoder::new(&plain[..], Default::default());
        encoder.read_to_end(&mut zlib).unwrap();
        for (compression, packed) in [
            (Compression::Lz4, lz4_flex::compress(&plain)),
            (Compression::Zlib, zlib),
            (Compression::Zstd, compress_to_vec(&plain[..], CompressionLevel::Fastest)),
        ] {
            let unpack = |size| Budget::default().unpack(compression, &mut &packed[..], size);
            assert_eq!(unpack(350_000).unwrap(), plain);
            for wrong in [0, 349_999, 350_001] {
                assert_eq!(unpack(wrong), Err(ImageError::Damaged("compressed stream")));
            }
            assert_eq!(unpack(u64::MAX), Err(ImageError::OverBudget));
        }
    }
}
