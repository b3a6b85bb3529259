//! Finds the name of a handle, by calling its runtime in a stopped thread.

use std::{collections::HashMap, time::Duration};

use acctrace_model::{
    backend::NamingMethod,
    gate::HeldLaunch,
    kernel::{Kernel, KernelName},
    naming::{Argument, QueryError, Returned, Runtime, ask_name},
};
use acctrace_ptrace::{AttachError, CallError};
use acctrace_symbols::{AddressSpace, ModuleCache, Process, demangle};

use crate::memory::{Memory, read_string};

/// Takes the function, its arguments and the size of its scratch memory. Gives its result, and the
/// address of that memory.
type Call<'a> = &'a mut dyn FnMut(u64, &[Argument], u64) -> Result<(u64, u64), CallError>;

/// How soon a handle is tried again when its thread could not be stopped.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A process whose runtime has hung this often is not called again.
const MAX_FAILED_CALLS: u32 = 3;
const MAX_PROCESSES_REMEMBERED: usize = 4096;

#[derive(Default)]
pub(crate) struct Namer {
    modules: ModuleCache,
    failed_calls: HashMap<u32, u32>,
}

impl Namer {
    /// The kernel, and how soon to ask again if a failure may pass.
    pub(crate) fn name(
        &mut self,
        held: &HeldLaunch,
        caught: Result<(), AttachError>,
        call: Call<'_>,
    ) -> (Kernel, Option<Duration>) {
        let launch = &held.launch;
        if launch.handle == 0 {
            return (Kernel::unnamed("the handle is null or cannot be read"), None);
        }
        let Ok(space) = AddressSpace::read(Process(launch.tid), &self.modules) else {
            return (Kernel::unnamed("the process's mappings cannot be read"), Some(RETRY_AFTER));
        };
        let (mut failures, mut retry) = (Vec::new(), None);
        for &method in held.handle_type.naming {
            let given_up = self.failed_calls.get(&launch.pid) >= Some(&MAX_FAILED_CALLS);
            let found = match (method, &caught) {
                (NamingMethod::Impossible(reason), _) => Err(QueryError::Reason(reason)),
                (NamingMethod::HostSymbol { stub_prefix }, _) => {
                    let symbol = space.kernel_symbol(launch.handle, stub_prefix);
                    let named = symbol.map(|symbol| (symbol, "host_symbol"));
                    named.ok_or(QueryError::Reason("no symbol is at that address"))
                }
                _ if given_up => {
                    Err(QueryError::Reason("the runtime hung too often to be asked again"))
                }
                (_, Ok(())) => {
                    let mut runtime = CalledRuntime { held, space: &space, call };
                    ask_name(&mut runtime, method, launch.handle, launch.stream.unwrap_or(0))
                }
                (_, Err(error)) => {
                    failures.push(error.to_string());
                    retry = Some(RETRY_AFTER);
                    continue;
                }
            };
            let failure = match found {
                Ok((symbol, source)) => {
                    let name = KernelName { demangled: demangle(&symbol), symbol, source };
                    return (Kernel::Named(name), None);
                }
                Err(failure) => failure,
            };
            failures.push(failure.to_string());
            match failure {
                QueryError::Call(_, CallError::Refused(_)) => retry = Some(RETRY_AFTER),
                QueryError::Call(_, CallError::TimedOut) => {
                    self.count_failed_call(launch.pid);
                    retry = Some(RETRY_AFTER * 30);
                    break;
                }
                QueryError::Call(_, CallError::Lost) => break,
                _ => {}
            }
        }
        failures.dedup();
        (Kernel::unnamed(failures.join("; ")), retry)
    }

    fn count_failed_call(&mut self, pid: u32) {
        if self.failed_calls.len() >= MAX_PROCESSES_REMEMBERED {
            self.failed_calls.clear();
        }
        *self.failed_calls.entry(pid).or_default() += 1;
    }
}

/// The runtime that a stopped thread has called.
struct CalledRuntime<'a> {
    held: &'a HeldLaunch,
    space: &'a AddressSpace,
    call: Call<'a>,
}

impl Runtime for CalledRuntime<'_> {
    type Error = CallError;

    fn call(
        &mut self,
        function: &'static str,
        arguments: &[Argument],
        scratch_bytes: u64,
    ) -> Result<Returned, QueryError<CallError>> {
        let address = self.space.export_beside(self.held.probe_address, function);
        let returned =
            (self.call)(address.ok_or(QueryError::Missing(function))?, arguments, scratch_bytes);
        let (value, scratch) = returned.map_err(|error| QueryError::Call(function, error))?;
        Ok(Returned { value, scratch })
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        Memory(self.held.launch.tid).word(address).ok()
    }

    fn text(&mut self, address: u64, limit: usize) -> Option<Vec<u8>> {
        let memory = Memory(self.held.launch.tid);
        read_string(|address, buffer| memory.read(address, buffer), address, limit).ok()
    }
}
