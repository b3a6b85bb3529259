//! Puts each group of Python frames just inside of the native frame that runs it.

use std::{fmt::Display, ops::Range};

use acctrace_model::target::Frame;
use acctrace_symbols::{Stack, StackEntry, UnwindError};

use crate::{
    Problem,
    frames::{Call, Frames, Group},
    interpreter::EVAL_LOOP,
};

const UNSURE_PLACE: &str = "the place of some Python frames among the native ones is not known";
const UNSURE_ORDER: &str = "the order of the frames of different Python interpreters is not known";

pub(crate) fn merge(native: Stack, python: Frames, eval_loop: &Range<u64>, limit: usize) -> Stack {
    let (groups, native_is_cut) = (&python.groups, native.incomplete.is_some());
    let (places, mut is_sure) = if groups.iter().any(|group| group.anchor.is_some()) {
        (by_anchor(&native.entries, groups), true)
    } else {
        by_count(&native.entries, groups.len(), eval_loop, native_is_cut, python.problem.is_some())
    };
    let mut stack = Stack { entries: Vec::new(), incomplete: native.incomplete };
    let mut rest = native.entries.iter();
    for (index, group) in groups.iter().enumerate() {
        // One without a place goes with the next that has one, or to the end.
        let place = places[index..].iter().flatten().next().copied();
        let due = place
            .map_or(usize::MAX, |place| (place + rest.len()).saturating_sub(native.entries.len()));
        stack.entries.extend(rest.by_ref().take(due).cloned());
        is_sure &= places[index].is_some() || stack.entries.len() >= limit;
        let address = places[index].map_or(0, |place| native.entries[place].frame.address);
        stack.entries.extend(group.calls.iter().map(|call| entry(call, address)));
    }
    stack.entries.extend(rest.cloned());
    if stack.entries.len() > limit {
        stack.entries.truncate(limit);
        stack.incomplete = Some(UnwindError::Limit.to_string());
    }
    for (applies, doubt) in [(!is_sure, UNSURE_PLACE), (python.order_is_unsure, UNSURE_ORDER)] {
        if applies {
            add_note(&mut stack, doubt);
        }
    }
    python.problem.iter().fold(stack, noting)
}

pub(crate) fn without_interpreter(stack: Stack) -> Stack {
    match stack.entries.iter().any(is_named_eval_loop) {
        true => noting(stack, &Problem::NoRuntime),
        false => stack,
    }
}

pub(crate) fn noting(mut stack: Stack, problem: &Problem) -> Stack {
    add_note(&mut stack, format_args!("Python frames may be missing: {problem}"));
    stack
}

fn add_note(stack: &mut Stack, note: impl Display) {
    let before = stack.incomplete.take().map(|reason| reason + "; ").unwrap_or_default();
    stack.incomplete = Some(format!("{before}{note}"));
}

fn entry(Call { code, offset }: &Call, address: u64) -> StackEntry {
    let frame = Frame {
        address,
        function: Some(code.name.clone()),
        file: Some(code.file.clone()),
        line: code.line(*offset),
        module: Some(Frame::PYTHON.to_owned()),
        inlined: false,
    };
    StackEntry { frame, activation: None }
}

/// For each group, the entry whose part of the stack holds its anchor.
fn by_anchor(entries: &[StackEntry], groups: &[Group]) -> Vec<Option<usize>> {
    let mut next = 0;
    let place = |group: &Group| {
        let anchor = group.anchor?;
        let holds = |entry: &StackEntry| {
            (!entry.frame.inlined || is_named_eval_loop(entry))
                && stack_area(entry).is_some_and(|area| area.contains(&anchor))
        };
        next += entries[next..].iter().position(holds)?;
        Some(next)
    };
    groups.iter().map(place).collect()
}

/// Pairs the groups with the eval loop's frames in order, and tells whether their numbers agree.
fn by_count(
    entries: &[StackEntry],
    groups: usize,
    eval_loop: &Range<u64>,
    native_is_cut: bool,
    python_is_cut: bool,
) -> (Vec<Option<usize>>, bool) {
    let is_eval_loop = |entry: &StackEntry| {
        let is_within =
            entry.activation.is_some_and(|it| eval_loop.contains(&it.at.lookup_address));
        is_named_eval_loop(entry) || is_within && !entry.frame.inlined
    };
    // In a stripped file the loop's rarely run part has no name, but its frames are as large.
    let shape =
        |entry: &StackEntry| stack_area(entry).map(|area| area.end.wrapping_sub(area.start));
    let model = entries.iter().find(|entry| is_eval_loop(entry) && shape(entry).is_some());
    let is_cold_part = |entry: &StackEntry| {
        model.is_some_and(|model| {
            let StackEntry { frame, .. } = entry;
            let alike = shape(model) == shape(entry) && model.frame.module == frame.module;
            alike && frame.function.is_none()
        })
    };
    let all = 0..entries.len();
    let mut loops: Vec<_> = all.clone().filter(|at| is_eval_loop(&entries[*at])).collect();
    if loops.len() < groups {
        loops =
            all.filter(|at| is_eval_loop(&entries[*at]) || is_cold_part(&entries[*at])).collect();
    }
    let is_sure = groups == 0
        || loops.len() == groups
        || if loops.len() < groups { native_is_cut } else { python_is_cut };
    // A loop that is just starting or ending has no frame, and is the innermost.
    let spare = if python_is_cut { 0 } else { loops.len().saturating_sub(groups) };
    ((0..groups).map(|group| loops.get(spare + group).copied()).collect(), is_sure)
}

/// The compiler adds endings such as `.cold` to the name. One that left by a tail call runs nothing.
fn is_named_eval_loop(entry: &StackEntry) -> bool {
    entry.activation.is_some()
        && entry.frame.function.as_ref().is_some_and(|name| name.starts_with(EVAL_LOOP))
}

/// A signal frame has none, since it may span the gap between two stacks.
fn stack_area(entry: &StackEntry) -> Option<Range<u64>> {
    let activation = entry.activation.as_ref().filter(|activation| !activation.is_signal_frame)?;
    Some(activation.stack_pointer()?..activation.cfa?)
}
