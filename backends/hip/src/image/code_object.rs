//! The MessagePack metadata of an AMDGPU code object, version 3 or later.

use acctrace_model::parameter::{ImageError, Parameter, ValueKind};
use acctrace_signature::{
    add_debug_info,
    image::{Budget, DeviceElf, Lookup, checked_layout},
};
use serde::Deserialize;

pub(super) const MACHINE: u16 = 224;
const R_AMDGPU_ABS32: u32 = 6;
const NT_AMDGPU_METADATA: u32 = 32;
/// Real metadata nests five deep.
const MAX_DEPTH: usize = 32;
/// Decoding takes this many times longer than unpacking, and more memory.
const DECODING_COST: u64 = 4;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels", borrow, default)]
    kernels: Vec<Kernel<'a>>,
}

#[derive(Deserialize)]
struct Kernel<'a> {
    #[serde(rename = ".name")]
    name: &'a str,
    #[serde(rename = ".symbol")]
    descriptor: &'a str,
    #[serde(rename = ".kernarg_segment_size")]
    total: u32,
    #[serde(rename = ".args", borrow, default)]
    arguments: Vec<Argument<'a>>,
}

#[derive(Deserialize)]
struct Argument<'a> {
    #[serde(rename = ".name")]
    name: Option<&'a str>,
    #[serde(rename = ".type_name")]
    type_name: Option<&'a str>,
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    value_kind: &'a str,
}

pub(super) fn parameters(code: &[u8], symbol: &str, budget: &mut Budget) -> Lookup {
    let elf = DeviceElf::parse(code, MACHINE, budget)?;
    let notes = elf.notes(b"AMDGPU", NT_AMDGPU_METADATA, budget)?;
    if notes.is_empty() {
        return Err(ImageError::Unsupported("code object without MessagePack metadata"));
    }
    // Linking several objects leaves a note for each.
    for note in notes {
        budget.scan(note.len())?;
        if memchr::memmem::find(note, symbol.as_bytes()).is_none() {
            continue;
        }
        budget.spend(DECODING_COST * note.len() as u64)?;
        let mut decoder = rmp_serde::Deserializer::from_read_ref(note);
        decoder.set_max_depth(MAX_DEPTH);
        let metadata = Metadata::deserialize(&mut decoder);
        let kernels = metadata.or(Err(ImageError::Damaged("metadata note")))?.kernels;
        if let Some(kernel) = kernels.iter().find(|kernel| kernel.is_called(symbol)) {
            let shown = kernel.arguments.iter().filter(|each| !each.is_hidden());
            let mut layout =
                checked_layout(shown.map(Argument::parameter).collect(), kernel.total)?;
            if let Some(layout) = &mut layout {
                add_debug_info(layout, &elf, R_AMDGPU_ABS32, kernel.name, budget);
            }
            return Ok(layout);
        }
    }
    Ok(None)
}

impl Kernel<'_> {
    fn is_called(&self, symbol: &str) -> bool {
        [self.name, self.descriptor, self.descriptor.trim_end_matches(".kd")].contains(&symbol)
    }
}

impl Argument<'_> {
    /// The runtime appends these, such as the grid's size.
    fn is_hidden(&self) -> bool {
        self.value_kind.starts_with("hidden_")
    }

    fn parameter(&self) -> Parameter {
        let mut parameter = self.type_name.map(Parameter::of_type).unwrap_or_default();
        if self.value_kind == "global_buffer" {
            parameter.kind = ValueKind::Pointer;
        } else if parameter.size.is_some_and(|size| size != self.size) {
            parameter.kind = ValueKind::Unknown;
        }
        // These are the compiler's names, such as `data.coerce`, or `rest1` and `rest3` for a
        // pack. Only OpenCL's, which come with a type, are sure to be the source's.
        parameter.name = self.name.filter(|_| self.type_name.is_some()).map(str::to_owned);
        parameter.offset = Some(self.offset);
        parameter.sized(self.size)
    }
}
