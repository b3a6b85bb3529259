//! Calls beside launches: what each changes, and the records that it gives.

use acctrace_model::{
    api::{Effect, Function, Input, Output, Value, Way},
    backend::HandleType,
    kernel::MAX_NAME_BYTES,
    operation::{Direction, Operation, OperationKind},
};

use crate::{
    Call, Ledger,
    book::Runtime,
    handles::{Handle, SetArgument},
    returns::{OpenCall, Returned, Step},
};

/// More than this are calls that were left by an exception or a `longjmp`.
const MAX_OPEN_CALLS: usize = 8192;
const DIRECTIONS: [Direction; 4] = [
    Direction::HostToHost,
    Direction::HostToDevice,
    Direction::DeviceToHost,
    Direction::DeviceToDevice,
];

/// A call's arguments.
pub struct Entered<'a> {
    pub function: &'static Function,
    pub arguments: &'a [Option<u64>],
    /// As much of the function's `Input` as could be copied.
    pub input: &'a [u8],
    /// Where its return address is, if its return will be seen.
    pub frame: Option<u64>,
    /// When the function starts to run, which is after any wait in the probe.
    pub started_ns: u64,
}

/// A call after which a handle may mean another kernel.
pub enum Release {
    Retain(&'static HandleType, u64),
    Release(&'static HandleType, u64),
    Module(u64),
    Everything,
}

impl Entered<'_> {
    pub(crate) fn argument(&self, number: u8) -> Option<u64> {
        *self.arguments.get(usize::from(number))?
    }

    pub(crate) fn stream(&self) -> Option<u64> {
        self.argument(self.function.stream?)
    }

    /// `None` unless the text is whole.
    pub(crate) fn text(&self) -> Option<&[u8]> {
        self.input.strip_suffix(&[0]).filter(|text| (1..=MAX_NAME_BYTES).contains(&text.len()))
    }

    fn product(&self, factors: &[Value]) -> Option<u64> {
        let value = |factor: &Value| match *factor {
            Value::Argument(number) => self.argument(number),
            Value::Input(at) => {
                Some(u64::from_le_bytes(*self.input.get(at.into()..)?.first_chunk()?))
            }
            _ => None,
        };
        factors.iter().map(value).reduce(|a, b| a?.checked_mul(b?))?
    }

    /// A new handle with the name in the input; without one, it is named from memory.
    fn handle(&self, source: &'static str, module: Option<u8>) -> Handle {
        let module = module.and_then(|number| self.argument(number));
        let named = |text| Handle::named(&String::from_utf8_lossy(text), source, module);
        self.text().map(named).unwrap_or_default()
    }
}

impl Ledger {
    pub fn release(&mut self, call: &Call<'_>, release: Release) {
        let (book, common) = self.book(call.pid, call.time_ns);
        book.check_gaps(call, &mut common.records);
        let (runtime, _) = book.runtime(call.api, call.time_ns);
        let Runtime { handles, images, allocations, .. } = runtime;
        match release {
            Release::Retain(handle_type, handle) => handles.add_reference(handle_type, handle),
            Release::Release(handle_type, handle) => handles.drop_reference(handle_type, handle),
            // A module that was not seen being loaded may be a part of this one.
            Release::Module(module) => {
                images.remove(module);
                handles.retain(|handle| handle.module.is_some_and(|own| images.has(own)));
            }
            Release::Everything => (*handles, *images, *allocations) = Default::default(),
        }
    }

    pub fn enter(&mut self, call: &Call<'_>, entered: &Entered<'_>) {
        let (book, common) = self.book(call.pid, call.time_ns);
        book.check_gaps(call, &mut common.records);
        let origin = book.origin.clone();
        let (runtime, mappings) = book.runtime(call.api, call.time_ns);
        let (mut kind, mut on_success) = (None, Step::Nothing);
        let first = entered.argument(0).unwrap_or(0);
        match entered.function.effect {
            Effect::Create { handle_type, module } => {
                on_success = Step::Name(handle_type, entered.handle(call.function, module).into());
            }
            Effect::Register { handle_type, handle, module } => {
                let new = entered.handle(call.function, Some(module));
                runtime.handles.insert(
                    handle_type,
                    entered.argument(handle).unwrap_or(0),
                    new,
                    call.time_ns,
                );
            }
            Effect::Derive { handle_type, from, from_type } => {
                let source =
                    entered.argument(from).and_then(|from| runtime.handles.get(from_type, from));
                let named = source.filter(|source| source.symbol().is_some()).cloned();
                on_success = Step::Name(handle_type, named.unwrap_or_default().into());
            }
            Effect::LoadModule { image } => {
                on_success =
                    Step::Load(runtime.images.keep(call, mappings, common, entered, image));
            }
            Effect::SetArgument { handle_type } => {
                let (index, third) = (entered.argument(1), entered.argument(2).unwrap_or(0));
                let value = match entered.function.input {
                    Input::None => SetArgument { size: 8, bytes: Some(third.to_le_bytes().into()) },
                    _ => {
                        let is_whole = entered.input.len() as u64 == third;
                        SetArgument { size: third, bytes: is_whole.then(|| entered.input.into()) }
                    }
                };
                let index = index.unwrap_or(0) as u32 as usize;
                runtime.handles.set_argument((handle_type, first), index, value, call.time_ns);
            }
            Effect::Allocate { bytes } => {
                let address = matches!(entered.function.output, Output::None).then_some(first);
                kind = Some(OperationKind::Alloc { address, bytes: entered.product(bytes) });
                on_success = Step::Allocate;
            }
            Effect::Retain => runtime.allocations.add_reference(first),
            // Another thread may get this address before the call returns.
            Effect::Free { address } => {
                let address = entered.argument(address);
                let bytes = runtime.allocations.drop_reference(address.unwrap_or(0));
                kind = bytes.map(|bytes| OperationKind::Free { address, bytes });
            }
            Effect::Copy { direction, bytes } => {
                let direction = match direction {
                    Way::Fixed(direction) => Some(direction),
                    Way::Kind(at) => entered
                        .argument(at)
                        .and_then(|kind| DIRECTIONS.get(kind as u32 as usize).copied()),
                    _ => None,
                };
                kind = Some(OperationKind::Copy { direction, bytes: entered.product(bytes) });
            }
            Effect::Sync => kind = Some(OperationKind::Sync {}),
            Effect::Graph(effect) => {
                let change = common.enter_graph_call(call, (runtime, mappings), entered, effect);
                on_success = change.map_or(Step::Nothing, Step::Graph);
            }
            _ => {}
        }
        let operation = kind.map(|kind| {
            let mut operation = Operation::new(kind, call.api.backend.name, call.function);
            (operation.time_ns, operation.pid, operation.tid) = (call.time_ns, call.pid, call.tid);
            (operation.stream, operation.origin) = (entered.stream(), origin.unwrap_or_default());
            operation.captured = kind != OperationKind::Sync {}
                && runtime.graphs.is_capturing(call, operation.stream);
            operation
        });
        let (time_ns, api, output) = (call.time_ns, call.api, entered.function.output);
        let open = OpenCall {
            time_ns,
            started_ns: entered.started_ns,
            api,
            output,
            operation,
            on_success,
        };
        let Some(frame) = entered.frame else {
            return open.finish(runtime, None, &mut common.records);
        };
        if book.open_calls.len() >= MAX_OPEN_CALLS {
            common
                .records
                .extend(book.open_calls.drain().filter_map(|(_, call)| call.abandon(false)));
        }
        // Only a call that was left without a return can still have this frame.
        common
            .records
            .extend(book.open_calls.insert(frame, open).and_then(|left| left.abandon(false)));
    }

    pub fn leave(&mut self, pid: u32, frame: u64, returned: Returned) {
        if let Some(book) = self.books.get_mut(&pid)
            && let Some(open) = book.open_calls.remove(&frame)
        {
            let (runtime, _) = book.runtime(open.api, returned.time_ns);
            open.finish(runtime, Some(returned), &mut self.common.records);
        }
    }
}
