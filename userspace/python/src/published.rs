//! `_Py_DebugOffsets`, the table of offsets at the start of `_PyRuntime` since 3.13. The table's
//! own layout changes with each minor version, so a version that is not listed cannot be read.

use crate::layout::{CodeLayout, FrameLayout, Layout, ObjectLayout, ThreadLayout};

const COOKIE: [u8; 8] = *b"xdebugpy";
const FIRST_MINOR: u8 = 13;
const MAX_OFFSET: u64 = 1 << 20;

pub(crate) const LAST_MINOR: u8 = 15;

/// `None` if the table is damaged.
pub(crate) fn layout(table: &[u8; 1024], minor: u8) -> Option<Layout> {
    let (words, _) = table.as_chunks::<8>();
    let mut is_sound = words[0] == COOKIE;
    // Takes the number of the word in 3.13, 3.14 and 3.15.
    let mut offset = |word: [usize; 3]| {
        let value = u64::from_le_bytes(words[word[usize::from(minor - FIRST_MINOR)]]);
        is_sound &= value < MAX_OFFSET;
        value % MAX_OFFSET
    };
    let has_copies = offset([2, 2, 2]) != 0 && minor >= 14;
    let instructions = offset([43, 48, 56]);
    let copies = if has_copies { offset([0, 49, 57]) } else { 0 };
    let (class, ascii_text) = (offset([45, 51, 59]), offset([70, 80, 92]));
    let layout = Layout {
        minor,
        first_interpreter: offset([5, 5, 5]),
        next_interpreter: offset([8, 8, 8]),
        first_thread: offset([9, 9, 9]),
        thread: ThreadLayout {
            next: offset([21, 24, 24]),
            pthread: offset([24, 27, 30]),
            native_id: Some(offset([25, 28, 31])),
            frame: offset([23, 26, 26]),
            c_frame: None,
            previous_c_frame: 0,
            root_c_frame: 0,
        },
        frame: FrameLayout {
            previous: offset([29, 32, 40]),
            code: offset([30, 33, 41]),
            instruction: offset([31, 34, 42]),
            owner: offset([33, 36, 44]),
            is_entry: 0,
            copy_index: has_copies.then(|| offset([0, 38, 46])),
        },
        code: CodeLayout {
            file: offset([35, 40, 48]),
            name: offset([37, 42, 50]),
            first_line: offset([39, 44, 52]),
            line_table: offset([38, 43, 51]),
            // It is not published, but lies two words before a field that is.
            first_traceable: if has_copies { copies } else { instructions }.saturating_sub(16),
            instructions,
            copies,
        },
        object: ObjectLayout {
            class,
            class_name: class + 16,
            length: offset([65, 75, 87]),
            bytes: offset([66, 76, 88]),
            string_state: offset([68, 78, 90]),
            // The same builds give the two bits before these a byte of their own.
            string_state_shift: if has_copies { 8 } else { 2 },
            ascii_text,
            other_text: ascii_text + 16,
        },
    };
    is_sound.then_some(layout)
}
