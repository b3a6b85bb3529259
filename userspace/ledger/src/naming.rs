//! Names a handle without the process's help.

use std::{sync::Arc, thread, time::Duration};

use acctrace_model::{
    backend::{HandleType, NamingMethod},
    kernel::{Kernel, KernelName},
    naming::{QueryError, ask_name},
    selection::Selection,
};
use acctrace_symbols::{AddressSpace, demangle};
use foldhash::HashMap;

use crate::{
    Call, Common,
    book::Mappings,
    handles::{Handles, Judged, Name},
    offsets::Offsets,
    queries::Queries,
};

const MAX_INTERNED_BYTES: usize = 64 << 20;
/// Less is not worth a search for unused names.
const MIN_SWEPT_BYTES: usize = 128 << 10;
const MAX_REMEMBERED: usize = 4096;
const RETRY_AFTER_NS: u64 = 100_000_000;
/// Another thread may hold one of the runtime's locks.
const TRIES: u32 = 4;
const PAUSE: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(crate) struct Namer {
    /// Some programs make a handle for each launch.
    interned: HashMap<(Arc<str>, &'static str), Judged>,
    interned_bytes: usize,
    /// What the last sweep has left.
    kept_bytes: usize,
    offsets: Offsets,
    seen: foldhash::HashSet<Arc<Kernel>>,
    /// Kernels that do not match, each once.
    pub(crate) unmatched: Vec<Arc<Kernel>>,
}

struct Failure {
    reasons: Vec<String>,
    /// The runtime's own code could not be followed to its answer.
    needs_call: bool,
    may_pass: bool,
}

impl Failure {
    fn new(reason: &str, may_pass: bool) -> Self {
        Self { reasons: vec![reason.into()], needs_call: false, may_pass }
    }
}

impl Common {
    pub(crate) fn name(
        &mut self,
        call: &Call<'_>,
        (handles, mappings): (&mut Handles, &mut Mappings),
        handle_type: &'static HandleType,
        handle: u64,
    ) -> Judged {
        let found = match handles.get(handle_type, handle).map(|known| &known.name) {
            Some(Name::Judged(judged)) if call.time_ns < judged.retry_ns => return judged.clone(),
            Some(Name::Raw { symbol, source }) => Ok((symbol.clone(), *source)),
            _ => match name_as_other_type(call, handles, handle) {
                Some(found) => Ok(found),
                None => self.read_name(call, (handles, mappings), handle_type, handle),
            },
        };
        let judged = match found {
            Ok((symbol, source)) => self.namer.intern(symbol, source, &self.selection),
            Err(Failure { mut reasons, needs_call, may_pass }) => {
                reasons.dedup();
                let kernel = Arc::new(Kernel::unnamed(reasons.join("; ")));
                let retry_ns = if may_pass { call.time_ns + RETRY_AFTER_NS } else { u64::MAX };
                Judged { matches: self.selection.matches(&kernel), kernel, needs_call, retry_ns }
            }
        };
        let will_be_called = judged.needs_call && call.is_waiting;
        if !judged.matches && !will_be_called {
            self.namer.note_unmatched(&judged.kernel);
        }
        handles.entry(handle_type, handle, call.time_ns).name = Name::Judged(judged.clone());
        judged
    }

    fn read_name(
        &mut self,
        call: &Call<'_>,
        (handles, mappings): (&Handles, &mut Mappings),
        handle_type: &'static HandleType,
        handle: u64,
    ) -> Result<(Arc<str>, &'static str), Failure> {
        if handle == 0 {
            return Err(Failure::new("the handle is null or cannot be read", false));
        }
        let gone = || Failure::new("the process exited before the name could be read", true);
        let mut tries = 1;
        let found = loop {
            let space = mappings.with(handle, call, &self.files).ok_or_else(gone)?;
            let found = follow_runtime(call, space, handle_type, handle).or_else(|failure| {
                let read = || self.namer.offsets.read(call, space, handle_type, handles, handle);
                failure
                    .needs_call
                    .then(read)
                    .flatten()
                    .map(|name| (name, "learned_offset"))
                    .ok_or(failure)
            });
            match &found {
                Err(_) if mappings.expire(call) => {}
                Err(Failure { may_pass: true, .. }) if tries < TRIES => {
                    thread::sleep(PAUSE * tries)
                }
                _ => break found,
            }
            tries += 1;
        };
        if call.history.released_since(call, handle) {
            return Err(Failure::new(
                "the handle may have been freed before its name was read",
                true,
            ));
        }
        found.map(|(symbol, source)| (symbol.into(), source))
    }
}

/// Where a graph's node can have several types of kernel, so can a launch.
fn name_as_other_type(
    call: &Call<'_>,
    handles: &Handles,
    handle: u64,
) -> Option<(Arc<str>, &'static str)> {
    let mut types = call.api.graphs?.kernel_types.iter();
    types.find_map(|handle_type| match &handles.get(handle_type, handle)?.name {
        Name::Raw { symbol, source } => Some((symbol.clone(), *source)),
        Name::Judged(judged) => {
            judged.kernel.name().map(|name| ((*name.symbol).into(), name.source))
        }
        Name::NotAsked => None,
    })
}

fn follow_runtime(
    call: &Call<'_>,
    space: &AddressSpace,
    handle_type: &HandleType,
    handle: u64,
) -> Result<(String, &'static str), Failure> {
    let mut failure = Failure { reasons: Vec::new(), needs_call: false, may_pass: false };
    for &method in handle_type.naming {
        if let NamingMethod::HostSymbol { stub_prefix } = method
            && let Some(symbol) = space.kernel_symbol(handle, stub_prefix)
        {
            return Ok((symbol, "host_symbol"));
        }
        let error = match ask_name(&mut Queries::new(call, space), method, handle, 0) {
            Ok((symbol, _)) => return Ok((symbol, "memory")),
            Err(error) => error,
        };
        if let QueryError::Call(_, cause) = &error {
            failure.needs_call |= !cause.is_fault();
            failure.may_pass |= cause.may_pass();
        }
        failure.reasons.push(error.to_string());
    }
    Err(failure)
}

impl Namer {
    fn intern(&mut self, symbol: Arc<str>, source: &'static str, selection: &Selection) -> Judged {
        if self.interned_bytes > MAX_INTERNED_BYTES {
            self.forget_judgements();
        }
        let judge = |(symbol, _): &(Arc<str>, _)| {
            let name =
                KernelName { demangled: demangle(symbol), symbol: symbol.to_string(), source };
            let kernel = Arc::new(Kernel::Named(name));
            self.interned_bytes += weight(&kernel);
            Judged {
                matches: selection.matches(&kernel),
                kernel,
                needs_call: false,
                retry_ns: u64::MAX,
            }
        };
        self.interned.entry((symbol, source)).or_insert_with_key(judge).clone()
    }

    pub(crate) fn forget_judgements(&mut self) {
        (self.interned, self.interned_bytes, self.kept_bytes) = Default::default();
    }

    /// For when a process has ended. Those that compile kernels make up new names without end.
    pub(crate) fn drop_unused(&mut self) {
        if self.interned_bytes >= self.kept_bytes + MIN_SWEPT_BYTES.max(self.kept_bytes / 4) {
            self.interned.retain(|_, judged| Arc::strong_count(&judged.kernel) > 1);
            self.interned_bytes = self.interned.values().map(|judged| weight(&judged.kernel)).sum();
            self.kept_bytes = self.interned_bytes;
        }
    }

    pub(crate) fn note_unmatched(&mut self, kernel: &Arc<Kernel>) {
        if self.seen.len() < MAX_REMEMBERED && self.seen.insert(kernel.clone()) {
            self.unmatched.push(kernel.clone());
        }
    }
}

fn weight(kernel: &Kernel) -> usize {
    256 + kernel.name().map_or(0, |name| name.demangled.len() + 2 * name.symbol.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_in_use_outlast_many_processes() {
        let (mut namer, selection) = (Namer::default(), Selection::default());
        let used = namer.intern("used".into(), "test", &selection);
        for number in 0..10_000 {
            namer.intern(format!("brief_{number}").into(), "test", &selection);
            namer.drop_unused();
        }
        assert!(namer.interned.len() < 1000);
        assert!(Arc::ptr_eq(&used.kernel, &namer.intern("used".into(), "test", &selection).kernel));
    }
}
