//! Registers within the XSAVE area.

pub(super) const X87: usize = 32;
pub(super) const XMM: usize = 160;
pub(super) const YMM_UPPER: usize = 576;
const STATUS: usize = 2;
const SHORT_TAGS: usize = 4;
/// Where Linux says which components the processor has.
const ENABLED: usize = 464;
const IN_USE: usize = 512;
const EMPTY: u16 = 3;

#[derive(Debug, Clone, Copy)]
pub(super) enum Part {
    Bytes {
        offset: usize,
        length: usize,
        component: u8,
    },
    /// Two bits for each x87 register, of which the area keeps only one.
    Tags,
}

/// The masks come first, then the upper halves of zmm0 to zmm15, then the other sixteen.
pub(super) fn avx512_offset(state: &[u8]) -> Option<usize> {
    const BYTES: usize = 64 + 512 + 1024;
    // AMD's processors leave no room for MPX.
    let offset = [1088, 832].into_iter().find(|offset| state.len() >= offset + BYTES)?;
    (state[ENABLED] & 0xe0 == 0xe0).then_some(offset)
}

pub(super) fn has_avx(state: &[u8]) -> bool {
    state.len() >= YMM_UPPER + 256 && state[ENABLED] & 4 != 0
}

impl Part {
    pub(super) fn read(self, state: &[u8]) -> Option<Vec<u8>> {
        if let Self::Bytes { offset, length, .. } = self {
            return state.get(offset..offset + length).map(<[u8]>::to_vec);
        }
        let state = state.get(..XMM)?;
        let top = usize::from(state[STATUS + 1] >> 3 & 7);
        let tag = |register: usize| {
            let value = &state[X87 + (register + 8 - top) % 8 * 16..][..10];
            let exponent = u16::from_le_bytes([value[8], value[9]]) & 0x7fff;
            match exponent {
                _ if state[SHORT_TAGS] >> register & 1 == 0 => EMPTY,
                0 if value[..8] == [0; 8] => 1,
                1..0x7fff if value[7] >> 7 == 1 => 0,
                _ => 2,
            }
        };
        Some(
            (0..8)
                .map(|register| tag(register) << (2 * register))
                .sum::<u16>()
                .to_le_bytes()
                .into(),
        )
    }

    pub(super) fn write(self, state: &mut [u8], bytes: &[u8]) -> Option<()> {
        let component = match self {
            Self::Bytes { offset, length, component } => {
                state.get_mut(offset..offset + length)?.copy_from_slice(bytes.get(..length)?);
                component
            }
            Self::Tags => {
                let tags = u16::from_le_bytes(*bytes.first_chunk()?);
                let used = (0..8).filter(|register| tags >> (2 * register) & 3 != EMPTY);
                *state.get_mut(SHORT_TAGS)? = used.map(|register| 1 << register).sum();
                0
            }
        };
        // The kernel ignores a component that is not marked.
        state.get_mut(IN_USE).into_iter().for_each(|marks| *marks |= 1 << component);
        Some(())
    }
}
