//! Where each release keeps what a backtrace needs, on x86-64. From 3.13 on the interpreter
//! publishes most of this itself.

#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    /// The 11 of 3.11.
    pub(crate) minor: u8,
    pub(crate) first_interpreter: u64,
    pub(crate) next_interpreter: u64,
    pub(crate) first_thread: u64,
    pub(crate) thread: ThreadLayout,
    pub(crate) frame: FrameLayout,
    pub(crate) code: CodeLayout,
    pub(crate) object: ObjectLayout,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ThreadLayout {
    pub(crate) next: u64,
    pub(crate) pthread: u64,
    pub(crate) native_id: Option<u64>,
    /// In the C frame for 3.11 and 3.12, and else in the thread state.
    pub(crate) frame: u64,
    /// In 3.10 to 3.12, each call of the eval loop links a record on the C stack into a list.
    pub(crate) c_frame: Option<u64>,
    pub(crate) previous_c_frame: u64,
    /// The end of that list, in the thread state. 3.10 leaves its link unset.
    pub(crate) root_c_frame: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct FrameLayout {
    pub(crate) previous: u64,
    pub(crate) code: u64,
    /// An index before 3.11, and a pointer since.
    pub(crate) instruction: u64,
    /// Since 3.11.
    pub(crate) owner: u64,
    /// 3.11 alone.
    pub(crate) is_entry: u64,
    /// Which of the code's copies a free-threaded build runs.
    pub(crate) copy_index: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct CodeLayout {
    pub(crate) file: u64,
    /// The qualified one, since 3.11.
    pub(crate) name: u64,
    pub(crate) first_line: u64,
    pub(crate) line_table: u64,
    /// This and the next since 3.11.
    pub(crate) first_traceable: u64,
    pub(crate) instructions: u64,
    /// Goes with `FrameLayout::copy_index`.
    pub(crate) copies: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ObjectLayout {
    pub(crate) class: u64,
    pub(crate) class_name: u64,
    /// Of bytes and of strings.
    pub(crate) length: u64,
    pub(crate) bytes: u64,
    pub(crate) string_state: u64,
    /// Where the bits for width, compactness and ASCII begin in the state.
    pub(crate) string_state_shift: u32,
    pub(crate) ascii_text: u64,
    pub(crate) other_text: u64,
}

pub(crate) const V3_9: Layout = Layout {
    minor: 9,
    first_interpreter: 32,
    next_interpreter: 0,
    first_thread: 8,
    thread: ThreadLayout {
        next: 8,
        pthread: 176,
        native_id: None,
        frame: 24,
        c_frame: None,
        previous_c_frame: 0,
        root_c_frame: 0,
    },
    frame: FrameLayout {
        previous: 24,
        code: 32,
        instruction: 104,
        owner: 0,
        is_entry: 0,
        copy_index: None,
    },
    code: CodeLayout {
        file: 104,
        name: 112,
        first_line: 40,
        line_table: 120,
        first_traceable: 0,
        instructions: 0,
        copies: 0,
    },
    object: ObjectLayout {
        class: 8,
        class_name: 24,
        length: 16,
        bytes: 32,
        string_state: 32,
        string_state_shift: 2,
        ascii_text: 48,
        other_text: 72,
    },
};

pub(crate) const V3_10: Layout = Layout {
    minor: 10,
    thread: ThreadLayout {
        c_frame: Some(48),
        previous_c_frame: 8,
        root_c_frame: 264,
        ..V3_9.thread
    },
    frame: FrameLayout { instruction: 96, ..V3_9.frame },
    ..V3_9
};

pub(crate) const V3_11: Layout = Layout {
    minor: 11,
    first_interpreter: 40,
    next_interpreter: 0,
    first_thread: 16,
    thread: ThreadLayout {
        next: 8,
        pthread: 152,
        native_id: Some(160),
        frame: 8,
        c_frame: Some(56),
        previous_c_frame: 16,
        root_c_frame: 336,
    },
    frame: FrameLayout {
        previous: 48,
        code: 32,
        instruction: 56,
        owner: 69,
        is_entry: 68,
        copy_index: None,
    },
    code: CodeLayout {
        file: 112,
        name: 128,
        first_line: 72,
        line_table: 136,
        first_traceable: 168,
        instructions: 184,
        copies: 0,
    },
    object: V3_9.object,
};

pub(crate) const V3_12: Layout = Layout {
    minor: 12,
    first_thread: 72,
    thread: ThreadLayout {
        pthread: 136,
        native_id: Some(144),
        frame: 0,
        previous_c_frame: 8,
        root_c_frame: 272,
        ..V3_11.thread
    },
    frame: FrameLayout { previous: 8, code: 0, owner: 70, is_entry: 0, ..V3_11.frame },
    code: CodeLayout { first_line: 68, first_traceable: 176, instructions: 192, ..V3_11.code },
    object: ObjectLayout { ascii_text: 40, other_text: 56, ..V3_11.object },
    ..V3_11
};
