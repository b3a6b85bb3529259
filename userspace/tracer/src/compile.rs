//! Turns descriptions into the tables that the probes follow.

mod conditions;

use acctrace_abi::{self as abi, IndirectRead, MemoryCopy, NO_WORD};
use acctrace_model::{
    api::{Api, Effect, Function, GraphEffect, Input, Output, Passing, Value, Way},
    backend::{Field, LaunchFunction, LifeCycle, Read, Shape},
};

pub(crate) use self::conditions::tests;
use crate::{
    Mode, Settings,
    sites::{Role, Site, Sites, argument_word, field_word},
};

const BLANK: abi::Site = abi::Site {
    traits: 0,
    copy: MemoryCopy { pointer_word: NO_WORD, length_word: NO_WORD, bytes: 0 },
    action: abi::FOLLOW,
    handle_word: 0,
    handle_space: 0,
    stack_words: 0,
    list_word: NO_WORD,
    reads: [IndirectRead { pointer_word: NO_WORD, bytes: 0, count_word: NO_WORD }; 2],
    output_word: NO_WORD,
    output_bytes: 0,
    output_space: 0,
    arguments_word: NO_WORD,
    extra_word: NO_WORD,
    fields: [NO_WORD; 8],
};

/// A row of the `SITES` map.
pub(crate) fn site(site: &Site, sites: &Sites, settings: &Settings) -> abi::Site {
    let life_cycle = |action, handle_space| abi::Site { action, handle_space, ..BLANK };
    match site.role {
        Role::Launch(function, passing) => launch(site.api, function, passing, sites),
        Role::LifeCycle(LifeCycle::Retain(handle)) => {
            life_cycle(abi::RETAIN, sites.space_of(handle))
        }
        Role::LifeCycle(LifeCycle::Release(handle)) => {
            life_cycle(abi::RELEASE, sites.space_of(handle))
        }
        Role::LifeCycle(LifeCycle::Unload) => life_cycle(abi::UNLOAD, 0),
        Role::Follow(function) => followed(site.api, function, sites, settings),
    }
}

fn launch(
    api: &Api,
    function: &LaunchFunction,
    passing: Option<&Passing>,
    sites: &Sites,
) -> abi::Site {
    let mut site = abi::Site { action: abi::LAUNCH, traits: abi::OUTERMOST_ONLY, ..BLANK };
    let sizes = |read| Some([0, 8, 16].map(|offset| Field::Read64 { read, offset }));
    let (grid, block, counts) = match function.shape {
        Shape::Blocks { grid, block } => (Some(grid), block, 0),
        Shape::WorkItems { global, block } => (Some(global), Some(block), abi::COUNTS_WORK_ITEMS),
        Shape::Sizes { .. } => (sizes(0), sizes(1), abi::COUNTS_WORK_ITEMS | abi::COUNTS_SIZES),
        Shape::Unstated => (None, None, 0),
    };
    site.traits |= counts;
    if api.is_graph(function.handle_type) {
        site.traits |= abi::REPLAYS;
    }
    let axes = |three: Option<[Field; 3]>| [0, 1, 2].map(|axis| three.map(|three| three[axis]));
    let fields =
        [&axes(grid)[..], &axes(block), &[function.shared_bytes, function.stream]].concat();
    site.fields = std::array::from_fn(|index| fields[index].map_or(NO_WORD, field_code));

    let (array, extra) = match passing {
        Some(Passing::InCall { array, extra, .. }) => (*array, *extra),
        _ => (None, None),
    };
    let word = |field: Option<Field>| field.and_then(field_word).unwrap_or(NO_WORD);
    (site.arguments_word, site.extra_word) = (word(array), word(extra));
    (site.handle_word, site.handle_space) =
        (word(Some(function.handle)), sites.space_of(function.handle_type));
    let used = fields.into_iter().chain([Some(function.handle), array, extra]).flatten();
    site.stack_words = stack_words(used.filter_map(|field| match field {
        Field::Arg64(at) | Field::Arg32(at) | Field::ArgHigh32(at) => Some(at),
        _ => None,
    }));
    for (compiled, read) in site.reads.iter_mut().zip(function.reads) {
        let (pointer_word, bytes, count_word) = match *read {
            Read::Struct { pointer, bytes } => (pointer, bytes, NO_WORD),
            Read::Sizes { pointer, count } => (pointer, 3 * 8, count),
            Read::List { pointer, bytes, count } => {
                site.list_word = count;
                (pointer, bytes, NO_WORD)
            }
        };
        *compiled = IndirectRead { pointer_word, bytes, count_word };
    }
    site
}

fn field_code(field: Field) -> u8 {
    let half = match field {
        Field::Constant(1) => return abi::FIELD_ONE,
        Field::Arg32(_) => abi::LOW_HALF,
        Field::Read32 { offset, .. } if offset % 8 == 0 => abi::LOW_HALF,
        Field::ArgHigh32(_) | Field::Read32 { .. } => abi::HIGH_HALF,
        _ => 0,
    };
    field_word(field).map_or(NO_WORD, |word| word | half)
}

fn stack_words(arguments: impl Iterator<Item = u8>) -> u8 {
    (arguments.max().unwrap_or(0) + 1).saturating_sub(abi::REGISTER_WORDS as u8)
}

fn followed(api: &Api, function: &Function, sites: &Sites, settings: &Settings) -> abi::Site {
    const OPERATION: u16 = abi::AWAITS_RETURN | abi::OUTERMOST_ONLY;
    let mut site = BLANK;
    let mut used: Vec<u8> = function.stream.into_iter().collect();
    site.traits = match function.effect {
        Effect::Create { handle_type, .. } => {
            site.output_space = sites.space_of(handle_type);
            abi::AWAITS_RETURN | abi::CREATES
        }
        Effect::Derive { handle_type, from, from_type } => {
            site.output_space = sites.space_of(handle_type);
            (site.handle_word, site.handle_space) = (from, sites.space_of(from_type));
            abi::AWAITS_RETURN | abi::CREATES | abi::DERIVES
        }
        Effect::Register { handle_type, handle, .. } => {
            (site.handle_word, site.handle_space) = (handle, sites.space_of(handle_type));
            abi::REGISTERS_HANDLE
        }
        Effect::LoadModule { .. } if settings.selection.needs_arguments() => {
            abi::AWAITS_RETURN | abi::NEEDS_WAIT
        }
        Effect::LoadModule { .. } => abi::AWAITS_RETURN,
        Effect::Allocate { .. } => OPERATION,
        Effect::Retain => abi::OUTERMOST_ONLY,
        Effect::Free { .. } => OPERATION | abi::FREES,
        Effect::Copy { direction, bytes } => {
            used.extend(bytes.iter().filter_map(|value| {
                if let Value::Argument(at) = value { Some(*at) } else { None }
            }));
            used.extend(if let Way::Kind(at) = direction { Some(at) } else { None });
            OPERATION | abi::DISPENSABLE
        }
        Effect::Sync => OPERATION | abi::DISPENSABLE,
        Effect::Graph(effect) => {
            site.handle_space = api.graphs.map_or(0, |graphs| sites.space_of(graphs.executable));
            site.output_space = site.handle_space;
            abi::OUTERMOST_ONLY | graph_traits(effect, settings.mode == Mode::Break)
        }
        _ => 0,
    };
    site.stack_words = stack_words(used.into_iter());
    match function.input {
        Input::Text(pointer) => {
            (site.copy.pointer_word, site.traits) = (pointer, site.traits | abi::COPIES_TEXT)
        }
        Input::Struct { pointer, bytes } => {
            (site.copy.pointer_word, site.copy.bytes) = (pointer, bytes)
        }
        Input::Sized { pointer, length } => {
            (site.copy.pointer_word, site.copy.length_word) = (pointer, length)
        }
        _ => {}
    }
    match function.output {
        Output::Stored(at) => (site.output_word, site.output_bytes) = (argument_word(at), 8),
        Output::Returned { code: Some(at) } => {
            (site.output_word, site.output_bytes) = (argument_word(at), 4)
        }
        _ => {}
    }
    site
}

fn graph_traits(effect: GraphEffect, armed: bool) -> u16 {
    // A graph that is older than the trace is often destroyed as soon as it has been used.
    let asks = if armed { abi::NEEDS_WAIT } else { 0 };
    match effect {
        GraphEffect::RecordEvent { .. }
        | GraphEffect::RecordEventWithFlags { .. }
        | GraphEffect::WaitEvent { .. } => abi::ONLY_IN_CAPTURE,
        GraphEffect::Destroy => abi::CHANGES_HANDLE,
        GraphEffect::BeginCapture { .. } => abi::AWAITS_RETURN | abi::BEGINS_CAPTURE,
        GraphEffect::EndCapture => abi::AWAITS_RETURN | abi::ENDS_CAPTURE,
        GraphEffect::Clone { .. } => abi::AWAITS_RETURN | asks,
        GraphEffect::Instantiate { .. } => abi::AWAITS_RETURN | abi::CREATES | asks,
        GraphEffect::Update { .. } => abi::AWAITS_RETURN | abi::CHANGES_HANDLE | asks,
        GraphEffect::SetNode { in_executable: true, .. } | GraphEffect::EnableNode => {
            abi::AWAITS_RETURN | abi::CHANGES_HANDLE
        }
        _ => abi::AWAITS_RETURN,
    }
}
