//! Questions to a runtime, answered by a dry run of its own code.

use acctrace_dry_run::{DryRun, DryRunError};
use acctrace_model::{
    api::{ExtentQuery, ParameterQuery},
    naming::{
        Argument::{self, Scratch, Value},
        QueryError, Returned, Runtime,
    },
    parameter::Parameter,
};
use acctrace_symbols::AddressSpace;

use crate::{Call, book::thread_of};

const MAX_PARAMETERS: u64 = 1024;
const MAX_TEXT_BYTES: u64 = 1024;

pub(crate) type Answer<T> = Result<T, QueryError<DryRunError>>;

/// The first answer to the runtime's parameter queries, or why each failed.
pub(crate) fn ask_parameters(
    call: &Call<'_>,
    space: &AddressSpace,
    handle: u64,
) -> Result<Vec<Parameter>, Vec<QueryError<DryRunError>>> {
    let (mut errors, mut ended, mut refused) = (Vec::new(), 0, 0);
    for query in call.api.parameters {
        let error = match Queries::new(call, space).parameters(*query, handle) {
            Ok(list) => return Ok(list),
            Err(error) => error,
        };
        if let (ParameterQuery::Layout { end, .. }, QueryError::Code(_, code)) = (query, &error) {
            *(if code == end { &mut ended } else { &mut refused }) += 1;
        }
        errors.push(error);
    }
    // A list that ends at once is empty, if the other types of handle are refused in another way.
    let is_empty = ended == 1 && refused > 0 && ended + refused == errors.len();
    if is_empty { Ok(Vec::new()) } else { Err(errors) }
}

pub(crate) struct Queries<'a> {
    pub(crate) run: DryRun<'a>,
    space: &'a AddressSpace,
    probe_address: u64,
    /// The function that was called last, which is most often the next.
    last: Option<(&'static str, u64)>,
}

impl<'a> Queries<'a> {
    pub(crate) fn new(call: &Call<'_>, space: &'a AddressSpace) -> Self {
        let run = DryRun::new(thread_of(call), space);
        Self { run, space, probe_address: call.probe_address, last: None }
    }

    /// Calls a function whose answer is the first word of its scratch memory.
    pub(crate) fn query_word(
        &mut self,
        function: &'static str,
        arguments: &[Argument],
    ) -> Answer<u64> {
        let scratch = self.query(function, arguments, 8)?;
        self.word(scratch).ok_or(QueryError::Unusable(function))
    }

    /// Like `query_word`; `arguments` is given the place for a second answer.
    fn query_pair(
        &mut self,
        function: &'static str,
        arguments: impl Fn(u64) -> Vec<Argument>,
    ) -> Answer<(u64, u64)> {
        let second = self.run.scratch(8);
        let first = self.query_word(function, &arguments(second))?;
        Ok((first, self.word(second).ok_or(QueryError::Unusable(function))?))
    }

    fn parameters(&mut self, query: ParameterQuery, handle: u64) -> Answer<Vec<Parameter>> {
        let handle = Value(handle);
        match query {
            ParameterQuery::Layout { function, end } => {
                let mut found = Vec::new();
                for index in 0..MAX_PARAMETERS {
                    match self.query_pair(function, |size| {
                        vec![handle, Value(index), Scratch, Value(size)]
                    }) {
                        Ok((offset, size)) => found.push(Parameter::at(offset as u32, size as u32)),
                        // At the very start, that code may as well mean another type of handle.
                        Err(QueryError::Code(_, code)) if code == end && index > 0 => {
                            return Ok(found);
                        }
                        Err(error) => return Err(error),
                    }
                }
                Err(QueryError::Unusable(function))
            }
            ParameterQuery::Info { count: (counter, query), function, type_name, name } => {
                let count =
                    self.query_word(counter, &[handle, Value(query), Value(4), Scratch, Value(0)])?;
                let mut text = |index, query| {
                    let size = Value(MAX_TEXT_BYTES);
                    let arguments = [handle, Value(index), Value(query), size, Scratch, Value(0)];
                    let address = self.query(function, &arguments, MAX_TEXT_BYTES).ok()?;
                    let text = self.text(address, MAX_TEXT_BYTES as usize)?;
                    (!text.is_empty()).then(|| String::from_utf8_lossy(&text).into_owned())
                };
                let parameter = |index| {
                    let typed = text(index, type_name).map(|name| Parameter::of_type(&name));
                    let mut parameter = typed.unwrap_or_default();
                    parameter.name = text(index, name);
                    parameter
                };
                Ok((0..count.min(MAX_PARAMETERS)).map(parameter).collect())
            }
            _ => Err(QueryError::Reason("that kind of query is not known")),
        }
    }

    /// The start and size of the allocation at `address`.
    pub(crate) fn extent(&mut self, query: ExtentQuery, address: u64) -> Option<(u64, u64)> {
        match query {
            ExtentQuery::ByAddress(function) => {
                self.query_pair(function, |size| vec![Scratch, Value(size), Value(address)]).ok()
            }
            ExtentQuery::ByHandle { function, query } => {
                let arguments = [Value(address), Value(query), Value(8), Scratch, Value(0)];
                Some((address, self.query_word(function, &arguments).ok()?))
            }
            _ => None,
        }
    }
}

impl Runtime for Queries<'_> {
    type Error = DryRunError;

    fn call(
        &mut self,
        function: &'static str,
        arguments: &[Argument],
        scratch_bytes: u64,
    ) -> Answer<Returned> {
        let remembered =
            self.last.filter(|(last, _)| *last == function).map(|(_, address)| address);
        let address = remembered.or_else(|| self.space.export_beside(self.probe_address, function));
        let address = address.ok_or(QueryError::Missing(function))?;
        self.last = Some((function, address));
        let scratch = self.run.scratch(scratch_bytes);
        let word = |argument: &Argument| if let Value(value) = argument { *value } else { scratch };
        let value = self.run.call(address, &arguments.iter().map(word).collect::<Vec<_>>());
        Ok(Returned { value: value.map_err(|error| QueryError::Call(function, error))?, scratch })
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        self.run.word(address).ok()
    }

    fn text(&mut self, address: u64, limit: usize) -> Option<Vec<u8>> {
        self.run.string(address, limit).ok()
    }
}
