//! Where things are in XSAVE's standard layout.

pub const X87: usize = 32;
pub const XMM: usize = 160;
/// Left to software. Here ptrace says which components the processor has.
pub const SOFTWARE_BYTES: usize = 464;
/// It begins with the components that are in use.
pub const HEADER: usize = 512;
pub const HEADER_END: usize = 576;
pub const YMM_UPPER: usize = HEADER_END;
/// The upper halves of zmm0 to zmm15, counted from `avx512_offset`.
pub const ZMM_UPPER: usize = 64;
/// The other sixteen, counted from `avx512_offset`.
pub const ZMM_16: usize = ZMM_UPPER + 512;

/// Where the masks are, which the other AVX-512 registers follow.
pub fn avx512_offset(state: &[u8]) -> Option<usize> {
    const BYTES: usize = ZMM_16 + 1024;
    // AMD's processors leave no room for MPX.
    let offset = [1088, 832].into_iter().find(|offset| state.len() >= offset + BYTES)?;
    (state[SOFTWARE_BYTES] & 0xe0 == 0xe0).then_some(offset)
}

pub fn has_avx(state: &[u8]) -> bool {
    state.len() >= YMM_UPPER + 256 && state[SOFTWARE_BYTES] & 4 != 0
}
