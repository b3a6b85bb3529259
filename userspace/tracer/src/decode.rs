//! From the raw words of a call to a launch.

use std::sync::Arc;

use acctrace_abi::{Call, REGISTER_WORDS, STACK_WORDS, UNREADABLE_STACK};
use acctrace_model::{
    backend::{Field, LaunchFunction, Shape},
    kernel::Kernel,
    launch::{Dimensions, Launch},
};

use crate::sites::{Site, field_word};

pub(crate) fn launch(
    call: &Call,
    site: &Site,
    function: &LaunchFunction,
    kernel: Arc<Kernel>,
) -> Launch {
    let mut launch = Launch::new(site.api.backend.name, site.name, kernel);
    (launch.time_ns, launch.pid, launch.tid) = (call.time_ns, call.pid, call.tid);
    launch.handle = value(call, function.handle).unwrap_or(0);
    launch.shared_bytes = function.shared_bytes.and_then(|field| value(call, field));
    launch.stream = function.stream.and_then(|field| value(call, field));
    let triple = |[x, y, z]: [Field; 3]| Some([value(call, x)?, value(call, y)?, value(call, z)?]);
    match function.shape {
        Shape::Unstated => {}
        Shape::Blocks { grid, block } => {
            (launch.grid, launch.block) = (triple(grid), block.and_then(triple));
        }
        Shape::WorkItems { global, block } => {
            (launch.work_items, launch.block) = (triple(global), triple(block));
        }
        Shape::Sizes { dimensions } => {
            let count = value(call, dimensions).filter(|count| (1..=3).contains(count));
            let sizes = |read| triple(sizes_in(read, count?));
            (launch.work_items, launch.block) = (sizes(0), sizes(1));
        }
    }
    if let (Some(work_items), Some(block)) = (launch.work_items, launch.block) {
        launch.grid = blocks_to_cover(work_items, block);
    }
    launch
}

pub(crate) fn arguments(call: &Call) -> [Option<u64>; REGISTER_WORDS + STACK_WORDS] {
    std::array::from_fn(|number| value(call, Field::Arg64(number as u8)))
}

fn sizes_in(read: u8, count: u64) -> [Field; 3] {
    [0, 1, 2].map(|axis| match u64::from(axis) < count {
        true => Field::Read64 { read, offset: axis * 8 },
        false => Field::Constant(1),
    })
}

fn blocks_to_cover(work_items: Dimensions, block: Dimensions) -> Option<Dimensions> {
    (!block.contains(&0)).then(|| [0, 1, 2].map(|axis| work_items[axis].div_ceil(block[axis])))
}

/// `None` where the probe could not read the memory that holds the field.
fn value(call: &Call, field: Field) -> Option<u64> {
    let word = || {
        let index = usize::from(field_word(field)?);
        let failure = match field {
            Field::Read64 { read, .. } | Field::Read32 { read, .. } => 1 << read,
            _ if index >= REGISTER_WORDS => UNREADABLE_STACK,
            _ => 0,
        };
        call.words.get(index).copied().filter(|_| call.flags & failure == 0)
    };
    let half = |shift: u8| word().map(|word| word >> shift & u64::from(u32::MAX));
    match field {
        Field::Constant(value) => Some(value),
        Field::Arg64(_) | Field::Read64 { .. } => word(),
        Field::Arg32(_) => half(0),
        Field::ArgHigh32(_) => half(32),
        Field::Read32 { offset, .. } => half(offset % 8 * 8),
    }
}
