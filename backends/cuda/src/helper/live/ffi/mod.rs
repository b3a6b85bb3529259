//! Bindings to the CUDA debugger API, written from the facts in NVIDIA's cudadebugger.h.
#![allow(unsafe_code)]

mod calls;
pub(super) mod codes;
mod library;
mod parameters;
pub(super) mod system;
pub(super) mod types;

pub(super) use self::{
    calls::Api,
    codes::Failure,
    library::Version,
    parameters::{CountFirst, Rows},
};

/// For the test against NVIDIA's header: expressions of C++, and what the bindings take them to be.
pub fn binding_facts() -> Vec<(String, String)> {
    let numbers = codes::VALUES.iter().map(|&(name, value)| (name, value as usize));
    let version = ["MAJOR", "MINOR", "REVISION"].into_iter().zip(Version::OURS.0);
    let of_slot = |slot: &calls::Slot| {
        let shapes = Vec::from_iter(slot.shapes.iter().map(|shape| shape()));
        [
            ("SLOT", slot.index.to_string()),
            ("SINCE", slot.since.to_string()),
            ("SHAPE", shapes.join(" ")),
        ]
        .map(|(what, value)| (format!("{what}({})", slot.name), value))
    };
    (numbers.chain(types::LAYOUT.iter().copied()))
        .map(|(expression, value)| (expression.replace("r#", ""), value.to_string()))
        .chain(
            version.map(|(part, value)| (format!("CUDBG_API_VERSION_{part}"), value.to_string())),
        )
        .chain(calls::SLOTS.iter().flat_map(of_slot))
        .collect()
}
