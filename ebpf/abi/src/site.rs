//! How a probe learns which function it sits in.

pub const MAX_SITES: u32 = 1 << SITE_BITS;
/// Rows of the `AUDIENCES` map, which says for each attachment whose calls count: `NOBODY`,
/// `EVERYBODY` or one pid. Removing probes takes a while; a store here silences them at once.
pub const MAX_LINKS: u32 = 1 << LINK_BITS;
pub const NOBODY: u32 = 0;
pub const EVERYBODY: u32 = u32::MAX;
/// The most launches taken from one multi-device call.
pub const MAX_LIST: u32 = 64;
/// A word index that means "none".
pub const NO_WORD: u8 = u8::MAX;

pub const LAUNCH: u8 = 1;
pub const RETAIN: u8 = 2;
pub const RELEASE: u8 = 3;
pub const UNLOAD: u8 = 4;
/// Any other function.
pub const FOLLOW: u8 = 5;

/// Bits of `Site::traits`. This one: the handle is a graph, whose shape says nothing.
pub const REPLAYS: u16 = 1 << 0;
/// The grid's fields count work-items.
pub const COUNTS_WORK_ITEMS: u16 = 1 << 1;
/// The first read's count says how many axes there are.
pub const COUNTS_SIZES: u16 = 1 << 2;
/// A call from within the runtime is a part of another, and does not count.
pub const OUTERMOST_ONLY: u16 = 1 << 3;
pub const AWAITS_RETURN: u16 = 1 << 4;
/// Its output is a new handle, whose name user space will know.
pub const CREATES: u16 = 1 << 5;
/// With `CREATES`: only if the handle in its arguments is known.
pub const DERIVES: u16 = 1 << 6;
/// The handle in its arguments is a new one.
pub const REGISTERS_HANDLE: u16 = 1 << 7;
/// The handle in its arguments needs a new verdict.
pub const CHANGES_HANDLE: u16 = 1 << 8;
pub const BEGINS_CAPTURE: u16 = 1 << 9;
pub const ENDS_CAPTURE: u16 = 1 << 10;
pub const ONLY_IN_CAPTURE: u16 = 1 << 11;
/// User space must look at the process before the call goes on.
pub const NEEDS_WAIT: u16 = 1 << 12;
/// Losing it leaves nothing else in doubt.
pub const DISPENSABLE: u16 = 1 << 13;
/// Its `MemoryCopy` ends at a NUL.
pub const COPIES_TEXT: u16 = 1 << 14;
pub const FREES: u16 = 1 << 15;

shared! {
    /// A copy from behind a pointer argument.
    pub struct IndirectRead {
        pub pointer_word: u8,
        /// 0 when this read is not used.
        pub bytes: u8,
        /// When set, that word says how many 8-byte elements exist, and no more are read.
        pub count_word: u8,
    }
}

shared! {
    /// A copy of any length from behind a pointer argument.
    pub struct MemoryCopy {
        pub pointer_word: u8,
        /// When set, that word is the length.
        pub length_word: u8,
        pub bytes: u16,
    }
}

shared! {
    /// One probed function, whatever file it is found in.
    pub struct Site {
        pub traits: u16,
        pub copy: MemoryCopy,
        pub action: u8,
        pub handle_word: u8,
        pub handle_space: u8,
        pub stack_words: u8,
        /// When set, that word counts the structures behind the first read: one launch each.
        pub list_word: u8,
        pub reads: [IndirectRead; 2],
        /// The pointer behind which the function stores its output, and how many bytes.
        pub output_word: u8,
        pub output_bytes: u8,
        pub output_space: u8,
        /// The array of pointers to a launch's arguments, and the list that may have them packed.
        pub arguments_word: u8,
        pub extra_word: u8,
        /// Where the grid, block, shared bytes and stream are, for conditions.
        pub fields: [u8; 8],
    }
}

impl Site {
    #[inline(always)]
    pub fn has(&self, traits: u16) -> bool {
        self.traits & traits != 0
    }
}

/// What a probed place is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Entry,
    /// A `ret` of the function.
    Exit,
    /// In a caller, at or just after a return address.
    AfterCall,
    /// A jump from one probed function to another.
    TailCall,
}

const LINK_BITS: u32 = 14;
const SITE_BITS: u32 = 9;
const DEPTH_BITS: u32 = 6;
const PAGE_BITS: u32 = 15;
const PAGE_SHIFT: u32 = 12;
const PLACE_SHIFT: u32 = SITE_BITS + DEPTH_BITS + 2 * PAGE_BITS;

/// The attach cookie: what differs from file to file about a site.
#[derive(Clone, Copy)]
pub struct Cookie(pub u64);

impl Cookie {
    pub const MAX_STACK_DEPTH: u64 = ((1 << DEPTH_BITS) - 1) * 8;
    /// A mark on an entry: its function's exits are probed too.
    pub const EXITS_PROBED: u64 = 1 << (PLACE_SHIFT + 2);
    /// A mark on an entry: another probed function jumps here.
    pub const TAIL_CALLED: u64 = 1 << (PLACE_SHIFT + 3);
    /// A mark on an entry or a tail call: this very instruction is such a jump.
    pub const JUMPS_ON: u64 = 1 << (PLACE_SHIFT + 4);

    /// `probe` and `code` are addresses in the file; `stack_depth` is a multiple of 8.
    pub fn new(site: u16, stack_depth: u64, probe: u64, code: core::ops::Range<u64>) -> Self {
        let pages = |from: u64, to: u64| {
            (to >> PAGE_SHIFT).saturating_sub(from >> PAGE_SHIFT).min((1 << PAGE_BITS) - 1)
        };
        let before = pages(code.start, probe);
        let after = pages(probe, code.end.saturating_sub(1));
        let depth = stack_depth / 8;
        Self(((after << PAGE_BITS | before) << DEPTH_BITS | depth) << SITE_BITS | site as u64)
    }

    /// For all but an entry. `distance` is from the return address to a place after a call.
    pub fn at(place: Place, distance: u8) -> Self {
        Self((place as u64) << PLACE_SHIFT | distance as u64)
    }

    pub fn with_link(self, link: u32) -> Self {
        Self(self.0 | (link as u64) << (u64::BITS - LINK_BITS))
    }

    /// The row of `AUDIENCES`.
    #[inline(always)]
    pub fn link(self) -> u32 {
        self.field(u64::BITS - LINK_BITS, LINK_BITS) as u32
    }

    #[inline(always)]
    fn field(self, shift: u32, bits: u32) -> u64 {
        self.0 >> shift & ((1 << bits) - 1)
    }

    #[inline(always)]
    pub fn is_at(self, place: Place) -> bool {
        self.field(PLACE_SHIFT, 2) == place as u64
    }

    #[inline(always)]
    pub fn has(self, mark: u64) -> bool {
        self.0 & mark != 0
    }

    #[inline(always)]
    pub fn site(self) -> u32 {
        self.field(0, SITE_BITS) as u32
    }

    #[inline(always)]
    pub fn distance(self) -> u64 {
        self.field(0, u8::BITS)
    }

    /// Bytes between the stack pointer at the probe and the return address.
    #[inline(always)]
    pub fn stack_depth(self) -> u64 {
        self.field(SITE_BITS, DEPTH_BITS) * 8
    }

    /// Whether `address` lies in the same library's code as the probe.
    #[inline(always)]
    pub fn same_library(self, probe: u64, address: u64) -> bool {
        let before = self.field(SITE_BITS + DEPTH_BITS, PAGE_BITS);
        let after = self.field(SITE_BITS + DEPTH_BITS + PAGE_BITS, PAGE_BITS);
        let first = (probe >> PAGE_SHIFT).wrapping_sub(before);
        (address >> PAGE_SHIFT).wrapping_sub(first) <= before + after
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookie_keeps_its_fields_and_the_bounds_of_the_code() {
        let cookie = Cookie::new(255, Cookie::MAX_STACK_DEPTH, 0x5123, 0x2000..0x9000)
            .with_link(MAX_LINKS - 1);
        assert_eq!(cookie.link(), MAX_LINKS - 1);
        assert_eq!((cookie.site(), cookie.stack_depth()), (255, Cookie::MAX_STACK_DEPTH));
        let base = 0x7f00_0000_0000;
        let inside = |offset| cookie.same_library(base + 0x5123, base + offset);
        assert_eq!([0x1fff, 0x2000, 0x8fff, 0x9000].map(inside), [false, true, true, false]);
    }
}
