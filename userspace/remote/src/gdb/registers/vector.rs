//! Registers within the XSAVE area.

use acctrace_symbols::xsave::{HEADER, X87, XMM};

const STATUS: usize = 2;
const SHORT_TAGS: usize = 4;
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
        state.get_mut(HEADER).into_iter().for_each(|marks| *marks |= 1 << component);
        Some(())
    }
}
