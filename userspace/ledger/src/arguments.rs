//! From the bytes of a launch's arguments to values.

use acctrace_model::{
    argument::{Argument, Arguments},
    backend::HandleType,
    parameter::Parameter,
};
use acctrace_symbols::Process;

use crate::{
    Call, Common,
    book::{Mappings, Runtime},
};

const MAX_ARGUMENT_BYTES: u32 = 32 << 10;
/// In a list of extras, the tag that comes before the packed arguments.
const BUFFER_TAG: u64 = 1;

/// Where a launch's arguments are.
pub enum Passed {
    /// Copies, by index.
    Separate(Vec<Vec<u8>>),
    Packed(Vec<u8>),
    /// Still in the memory of the waiting thread. Either pointer may be null.
    At {
        array: u64,
        extra: u64,
    },
    OnHandle,
    /// Nowhere, for this reason.
    Missing(&'static str),
}

impl Common {
    pub(crate) fn arguments(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): (&mut Runtime, &mut Mappings),
        (handle_type, handle): (&'static HandleType, u64),
        passed: Passed,
    ) -> Arguments {
        let parameters = self.parameters(call, (runtime, mappings), handle_type, handle);
        let mut list = parameters.list.clone();
        let (values, missing): (Vec<Option<Vec<u8>>>, _) = match passed {
            Passed::Missing(reason) => (Vec::new(), reason),
            Passed::OnHandle => {
                let set = &runtime.handles.entry(handle_type, handle, call.time_ns).arguments;
                list.resize(list.len().max(set.len()), Parameter::default());
                for (parameter, set) in list.iter_mut().zip(set) {
                    parameter.size =
                        set.as_ref().map_or(parameter.size, |set| set.size.try_into().ok());
                }
                let values = set
                    .iter()
                    .map(|set| Some(set.as_ref()?.bytes.as_deref().unwrap_or_default().into()));
                (values.collect(), "some were set before the trace began")
            }
            passed => {
                let value =
                    |(index, parameter)| bytes_of(&passed, Process(call.tid), index, parameter);
                (
                    list.iter().enumerate().map(value).collect(),
                    "some have no known size, or cannot be read",
                )
            }
        };
        let is_whole = values.iter().flatten().count() == list.len();
        let mut values = values.into_iter();
        let argument = |parameter: Parameter| {
            let mut argument = Argument::default();
            let bytes = values.next().flatten();
            argument.local = parameter.size > Some(0) && bytes.as_ref().is_some_and(Vec::is_empty);
            argument.value =
                bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| parameter.value(&bytes));
            let pointer = argument.value.as_ref().and_then(|value| value.as_address());
            argument.allocation = pointer
                .and_then(|pointer| runtime.allocations.locate(call, mappings, self, pointer));
            (argument.name, argument.type_name, argument.size) =
                (parameter.name, parameter.type_name, parameter.size);
            argument
        };
        let known = list.into_iter().map(argument).collect();
        Arguments::new(known, parameters.unknown.clone().or((!is_whole).then(|| missing.into())))
    }
}

fn bytes_of(
    passed: &Passed,
    thread: Process,
    index: usize,
    parameter: &Parameter,
) -> Option<Vec<u8>> {
    let size = parameter.size.filter(|size| *size <= MAX_ARGUMENT_BYTES)? as usize;
    let word = |array: u64, index: usize| {
        let mut bytes = [0; 8];
        thread
            .read_memory(array.wrapping_add(index as u64 * 8), &mut bytes)
            .then(|| u64::from_le_bytes(bytes))
    };
    let address = match *passed {
        Passed::Separate(ref copies) => {
            return copies.get(index).filter(|copy| copy.len() == size).cloned();
        }
        Passed::Packed(ref all) => {
            return Some(all.get(parameter.offset? as usize..)?.get(..size)?.into());
        }
        Passed::At { array: 0, extra } => {
            let tag_at = [0, 2].into_iter().find(|at| word(extra, *at) == Some(BUFFER_TAG))?;
            word(extra, tag_at + 1)?.wrapping_add(parameter.offset?.into())
        }
        Passed::At { array, .. } => word(array, index)?,
        _ => return None,
    };
    let mut bytes = vec![0; size];
    thread.read_memory(address, &mut bytes).then_some(bytes)
}
