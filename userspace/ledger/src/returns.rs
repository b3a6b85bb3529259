//! Calls that have yet to return, and what each does when it has.

use acctrace_model::{
    api::{Api, Output},
    backend::HandleType,
    operation::{Operation, OperationKind},
    record::Record,
};

use crate::{book::Runtime, graphs::Change, handles::Handle, images::Image};

pub struct Returned {
    pub time_ns: u64,
    pub value: u64,
    /// What is behind the function's output or result pointer.
    pub stored: Option<u64>,
}

pub(crate) struct OpenCall {
    pub(crate) time_ns: u64,
    pub(crate) started_ns: u64,
    pub(crate) api: &'static Api,
    pub(crate) output: Output,
    pub(crate) operation: Option<Operation>,
    pub(crate) on_success: Step,
}

pub(crate) enum Step {
    Nothing,
    Name(&'static HandleType, Box<Handle>),
    Load(Option<Image>),
    Allocate,
    Graph(Change),
}

impl OpenCall {
    /// A call whose return is not seen is taken to succeed, with an output that is not known.
    pub(crate) fn finish(
        mut self,
        runtime: &mut Runtime,
        returned: Option<Returned>,
        records: &mut Vec<Record>,
    ) {
        let (mut result, mut output, mut succeeded) = (None, None, true);
        if let Some(Returned { time_ns, value, stored }) = returned {
            (result, output, succeeded) = match self.output {
                Output::Void => (None, None, true),
                Output::Returned { .. } if value != 0 => (Some(0), Some(value), true),
                Output::Returned { .. } => (stored.map(|code| code as i32), None, false),
                _ => (Some(value as i32), stored.filter(|_| value as i32 == 0), value as i32 == 0),
            };
            self.operation.iter_mut().for_each(|operation| {
                operation.duration_ns = Some(time_ns.saturating_sub(self.started_ns))
            });
        }
        match (self.on_success, output, &mut self.operation) {
            (Step::Graph(change), ..) => runtime.graphs.apply(change, succeeded, output),
            (Step::Name(handle_type, new), Some(handle), _) => {
                runtime.handles.insert(handle_type, handle, *new, self.time_ns)
            }
            (Step::Load(image), Some(module), _) => runtime.images.insert(module, image),
            (
                Step::Allocate,
                _,
                Some(Operation { kind: OperationKind::Alloc { address, bytes }, .. }),
            ) => {
                *address = output.or(*address).filter(|_| succeeded);
                address.inspect(|address| runtime.allocations.insert(self.api, *address, *bytes));
            }
            _ => {}
        }
        if let Some(mut operation) = self.operation {
            operation.result = result;
            operation.error = result.and_then(|code| self.api.error_name(code));
            records.push(Record::Operation(operation));
        }
    }

    pub(crate) fn abandon(self, unfinished: bool) -> Option<Record> {
        let mut operation = self.operation?;
        operation.unfinished = unfinished;
        Some(Record::Operation(operation))
    }
}
