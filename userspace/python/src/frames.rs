//! A thread's Python frames, in groups that one call of the eval loop runs.

use std::{collections::HashMap, mem, sync::Arc};

use acctrace_model::sync::lock;
use acctrace_symbols::Machine;

use crate::{
    Problem,
    code::{Code, Codes},
    interpreter::Interpreter,
    layout::Layout,
    memory::{Memory, Walk},
    threads::Threads,
};

const MAX_FRAMES: usize = 8192;
/// Since 3.14 the lowest bits of a frame's reference to its code are flags.
const TAG_BITS: u64 = 3;
const OWNED_BY_GENERATOR: u8 = 1;
/// Since 3.12, this owner and those above it mark a call of the eval loop, on its C stack.
const OWNED_BY_EVAL_LOOP: u8 = 3;

pub(crate) struct Call {
    pub(crate) code: Arc<Code>,
    /// Of the current instruction, in bytes.
    pub(crate) offset: i64,
}

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) calls: Vec<Call>,
    /// An address within the native frame that runs these.
    pub(crate) anchor: Option<u64>,
}

/// The innermost comes first.
#[derive(Default)]
pub(crate) struct Frames {
    pub(crate) groups: Vec<Group>,
    pub(crate) problem: Option<Problem>,
    /// The groups are of several interpreters, and nothing tells which called which.
    pub(crate) order_is_unsure: bool,
}

impl Frames {
    pub(crate) fn of_thread(machine: &dyn Machine, interpreter: &Interpreter, tid: u32) -> Self {
        let memory = Memory(machine);
        let threads = interpreter.threads.get_or_init(|| Threads::list(memory, interpreter));
        let states = match threads.states_of(machine, tid) {
            Ok(states) => states,
            Err(problem) => return Self { problem: Some(problem), ..Self::default() },
        };
        let mut codes = lock(&interpreter.codes);
        let mut reader = Reader { memory, layout: &interpreter.layout, codes: &mut codes };
        let mut walks = [(); 2].map(|()| Walk::new("frames", MAX_FRAMES));
        let (mut found, mut busy_states) = (Self::default(), 0);
        for state in states {
            let mut groups = Vec::new();
            let problem = reader.read_state(state.address, &mut walks, &mut groups).err();
            found.problem = found.problem.or(problem);
            groups.retain(|group| !group.calls.is_empty());
            busy_states += usize::from(!groups.is_empty());
            found.groups.append(&mut groups);
        }
        found.problem = found.problem.or_else(|| threads.problem.clone());
        if busy_states > 1 {
            found.order_is_unsure = found.groups.iter().any(|group| group.anchor.is_none());
            if !found.order_is_unsure {
                found.groups.sort_by_key(|group| group.anchor);
            }
        }
        found
    }
}

struct Reader<'a> {
    memory: Memory<'a>,
    layout: &'a Layout,
    codes: &'a mut Codes,
}

impl Reader<'_> {
    fn read_state(
        &mut self,
        state: u64,
        [frames, c_frames]: &mut [Walk; 2],
        groups: &mut Vec<Group>,
    ) -> Result<(), Problem> {
        let (memory, Layout { minor, thread, frame: fields, .. }) = (self.memory, *self.layout);
        let c_frame = thread.c_frame.map_or(Ok(0), |offset| memory.word(state, offset))?;
        let mut anchors = Vec::new();
        if matches!(minor, 10 | 11) {
            // Without some anchors the frames can still be shown, and the merge tells its doubts.
            let _ = c_frames.follow(c_frame, |address| {
                if address == state.wrapping_add(thread.root_c_frame) {
                    return Ok(0);
                }
                anchors.push(address);
                memory.word(address, thread.previous_c_frame)
            });
        }
        // In 3.11 each names the innermost frame that it runs; the outer of two such counts.
        let anchor_of: HashMap<u64, u64> = (anchors.iter().filter(|_| minor == 11))
            .filter_map(|anchor| Some((memory.word(*anchor, thread.frame).ok()?, *anchor)))
            .collect();
        let mut holder = if matches!(minor, 11 | 12) { c_frame } else { state };
        let mut linked = Ok(());
        if holder == c_frame && holder != state.wrapping_add(thread.root_c_frame) {
            let outer = memory.word(c_frame, thread.previous_c_frame)?;
            if !self.leads_to(c_frame, outer)? {
                (holder, linked) = (outer, Err(Problem::Unlinked));
            }
        }
        let mut group = Group::default();
        let outcome = frames.follow(memory.word(holder, thread.frame)?, |frame| {
            let owner = if minor >= 11 { memory.byte(frame, fields.owner)? } else { 0 };
            if minor >= 12 && owner >= OWNED_BY_EVAL_LOOP {
                groups.push(Group { anchor: Some(frame), ..mem::take(&mut group) });
            } else {
                let call = self.read_call(frame)?;
                let has_started =
                    owner == OWNED_BY_GENERATOR || call.offset >= call.code.first_traceable;
                group.calls.extend(has_started.then_some(call));
                group.anchor = group.anchor.or_else(|| anchor_of.get(&frame).copied());
                if minor < 11 || minor == 11 && memory.byte(frame, fields.is_entry)? != 0 {
                    groups.push(mem::take(&mut group));
                }
            }
            memory.word(frame, fields.previous)
        });
        if minor == 10 && (anchors.len() == groups.len() || outcome.is_err()) {
            groups.iter_mut().zip(anchors).for_each(|(group, at)| group.anchor = Some(at));
        }
        groups.push(group);
        outcome.and(linked)
    }

    /// 3.11 and 3.12 publish a C frame before they fill it in. Until then it points to anything,
    /// and afterwards its frames end at those of the C frame outside it.
    fn leads_to(&self, inner: u64, outer: u64) -> Result<bool, Problem> {
        let (memory, Layout { thread, frame: fields, .. }) = (self.memory, self.layout);
        let (first, goal) = (memory.word(inner, thread.frame)?, memory.word(outer, thread.frame)?);
        let mut arrived = first == goal;
        let outcome = Walk::new("frames", MAX_FRAMES).follow(first, |frame| {
            let previous = memory.word(frame, fields.previous)?;
            arrived |= previous == goal;
            Ok(if arrived { 0 } else { previous })
        });
        Ok(arrived || matches!(outcome, Err(Problem::TooMany(_))))
    }

    fn read_call(&mut self, frame: u64) -> Result<Call, Problem> {
        let (memory, layout) = (self.memory, self.layout);
        let address = memory.word(frame, layout.frame.code)? & !TAG_BITS;
        let code = self.codes.get(memory, layout, address)?;
        let offset = match layout.minor {
            9 => memory.int(frame, layout.frame.instruction)?.into(),
            10 => 2 * i64::from(memory.int(frame, layout.frame.instruction)?),
            _ => {
                let start = self.instructions(frame, address)?;
                memory.word(frame, layout.frame.instruction)?.wrapping_sub(start).cast_signed()
            }
        };
        // A frame that has not started stands at most one instruction before the first.
        if !(-2..=i32::MAX.into()).contains(&offset) {
            return Err(Problem::Damaged("frame", frame));
        }
        Ok(Call { code, offset })
    }

    /// A free-threaded build gives each thread a copy, in an array that follows its length.
    fn instructions(&self, frame: u64, code: u64) -> Result<u64, Problem> {
        let (memory, layout) = (self.memory, self.layout);
        match layout.frame.copy_index.map_or(Ok(0), |offset| memory.int(frame, offset))? {
            0 => Ok(code.wrapping_add(layout.code.instructions)),
            index => {
                let entry = 8 + 8 * u64::from(index.cast_unsigned());
                memory.word(memory.word(code, layout.code.copies)?, entry)
            }
        }
    }
}
