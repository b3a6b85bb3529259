//! Conditions on launches, as the probes decide them.

use crate::{
    COUNTS_SIZES, COUNTS_WORK_ITEMS, Call, NO_WORD, READ_WORD, REGISTER_WORDS, Site,
    UNREADABLE_STACK,
};

pub const MAX_TESTS: u32 = 32;
/// Where a test leads when it ends the condition.
pub const ACCEPT: u8 = u8::MAX;
pub const REJECT: u8 = u8::MAX - 1;

/// `Test::subject`s. The first four are also indices of `Site::fields`.
pub const GRID: u8 = 0;
pub const BLOCK: u8 = 3;
pub const SHARED_BYTES: u8 = 6;
pub const STREAM: u8 = 7;
pub const THREAD: u8 = 8;
pub const PROCESS: u8 = 9;
pub const HITS: u8 = 10;
/// Only user space can tell, so the test passes.
pub const UNDECIDABLE: u8 = 11;

/// Bits of `Test::passes_when`.
pub const LESS: u8 = 1;
pub const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;

/// One of `Site::fields` is a word's index plus one of these, or `NO_WORD`, or `FIELD_ONE`.
pub const LOW_HALF: u8 = 1 << 5;
pub const HIGH_HALF: u8 = 1 << 6;
pub const FIELD_ONE: u8 = NO_WORD - 1;

shared! {
    /// One comparison. It fails when its subject is not known.
    pub struct Test {
        pub value: u64,
        /// 0 for none.
        pub modulus: u32,
        pub subject: u8,
        /// For the grid and block: a bit for each axis of the product.
        pub axes: u8,
        pub passes_when: u8,
        pub padding: [u8; 7],
        pub if_passed: u8,
        pub if_failed: u8,
    }
}

impl Test {
    /// The index of the next test, `ACCEPT` or `REJECT`.
    #[inline(always)]
    pub fn next(&self, site: &Site, call: &Call) -> u8 {
        let passes = |subject: u64| {
            let subject = subject.checked_rem(self.modulus as u64).unwrap_or(subject);
            let unequal = if subject < self.value { LESS } else { GREATER };
            self.passes_when & if subject == self.value { EQUAL } else { unequal } != 0
        };
        match self.subject == UNDECIDABLE || self.subject(site, call).is_some_and(passes) {
            true => self.if_passed,
            false => self.if_failed,
        }
    }

    #[inline(always)]
    fn subject(&self, site: &Site, call: &Call) -> Option<u64> {
        match self.subject {
            THREAD => Some(call.tid as u64),
            PROCESS => Some(call.pid as u64),
            HITS => Some(call.hit),
            GRID | BLOCK => {
                let factor = |axis: u8| match self.axes >> axis & 1 {
                    0 => Some(1),
                    _ => extent(site, call, self.subject, axis),
                };
                Some(factor(0)?.wrapping_mul(factor(1)?).wrapping_mul(factor(2)?))
            }
            other => field(site, call, other),
        }
    }
}

#[inline(always)]
fn extent(site: &Site, call: &Call, of: u8, axis: u8) -> Option<u64> {
    let extent = field(site, call, of + axis)?;
    let divisor = match of == GRID && site.has(COUNTS_WORK_ITEMS) {
        true => field(site, call, BLOCK + axis)?,
        false => 1,
    };
    if site.has(COUNTS_SIZES) && axis as u32 >= call.word(site.reads[0].count_word) as u32 {
        return Some(1);
    }
    Some(extent.checked_div(divisor)? + (extent % divisor != 0) as u64)
}

#[inline(always)]
fn field(site: &Site, call: &Call, index: u8) -> Option<u64> {
    let code = *site.fields.get(index as usize)?;
    if code >= FIELD_ONE {
        return (code == FIELD_ONE).then_some(1);
    }
    let index = (code % LOW_HALF) as usize;
    let unreadable = match index {
        ..REGISTER_WORDS => 0,
        _ if index < READ_WORD[0] => UNREADABLE_STACK,
        _ if index >= READ_WORD[1] && site.reads[1].bytes != 0 => 2,
        _ => 1,
    };
    // Hidden from the compiler, so that the verifier sees the bound.
    let word = call.word(core::hint::black_box(index as u8)) >> ((code & HIGH_HALF) / 2);
    (call.flags & unreadable == 0).then_some(if code < LOW_HALF {
        word
    } else {
        word as u32 as u64
    })
}
