//! Finds the name of a handle, by the methods that its back end lists.

use std::{collections::HashMap, time::Duration};

use acctrace_model::{
    backend::NamingMethod,
    gate::HeldLaunch,
    kernel::{Kernel, KernelName, MAX_NAME_BYTES},
    target::TargetError,
};
use acctrace_symbols::{AddressSpace, ModuleCache, Process, demangle};

use crate::{
    AttachError,
    call::{Argument, CallError, Caller, Returned},
    memory::{Memory, read_string},
    tracee::Tracee,
};

/// How soon a handle is tried again when its thread could not be stopped.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A process whose runtime has hung this often is not called again.
const MAX_FAILED_CALLS: u32 = 3;
const MAX_PROCESSES_REMEMBERED: usize = 4096;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Reason(&'static str),
    #[error("{0}")]
    Attach(AttachError),
    #[error("this runtime has no {0}")]
    Missing(&'static str),
    #[error("{0} {1}")]
    Call(&'static str, CallError),
    #[error("{0} returned error {1}")]
    Error(&'static str, i32),
    #[error("{0} gave no usable name")]
    NoName(&'static str),
}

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
        mut thread: Result<&mut Tracee, AttachError>,
        idle: &mut dyn FnMut(Duration),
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
            let found = match (method, &mut thread) {
                (NamingMethod::Impossible(reason), _) => Err(Failure::Reason(reason)),
                (NamingMethod::HostSymbol { stub_prefix }, _) => host_symbol(&space, launch.handle)
                    .map(|symbol| (without_stub_prefix(symbol, stub_prefix), "host_symbol")),
                _ if given_up => {
                    Err(Failure::Reason("the runtime hung too often to be asked again"))
                }
                (_, Ok(tracee)) => {
                    ask_runtime(Caller { tracee, space: &space, idle }, held, method)
                }
                (_, Err(error)) => Err(Failure::Attach(error.clone())),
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
                Failure::Attach(_) | Failure::Call(_, CallError::Refused(_)) => {
                    retry = Some(RETRY_AFTER)
                }
                Failure::Call(_, CallError::TimedOut) => {
                    self.count_failed_call(launch.pid);
                    retry = Some(RETRY_AFTER * 30);
                    break;
                }
                Failure::Call(_, CallError::Lost(_)) => break,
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

fn host_symbol(space: &AddressSpace, address: u64) -> Result<String, Failure> {
    let find = || {
        let module = space.module_at(address)?;
        let in_file = address.wrapping_sub(module.bias);
        let (symbol, start) = module.elf().symbol_at(in_file)?;
        (start == in_file && (1..=MAX_NAME_BYTES).contains(&symbol.len())).then_some(symbol)
    };
    find().ok_or(Failure::Reason("no symbol is at that address"))
}

/// Turns a stub's symbol into its kernel's. In a mangled name the length before it changes too.
fn without_stub_prefix(symbol: String, prefix: Option<&str>) -> String {
    let Some((prefix, (before, after))) = prefix.and_then(|p| Some((p, symbol.split_once(p)?)))
    else {
        return symbol;
    };
    if before.is_empty() {
        return after.to_owned();
    }
    // The name before the length may itself end in digits, so each split is tried.
    let wanted = demangle(&symbol).replacen(prefix, "", 1);
    let shortened = |digits: usize| {
        let (head, length) = before.split_at_checked(before.len().checked_sub(digits)?)?;
        Some(format!("{head}{}{after}", length.parse::<usize>().ok()?.checked_sub(prefix.len())?))
    };
    (2..=5).filter_map(shortened).find(|name| demangle(name) == wanted).unwrap_or(symbol)
}

fn ask_runtime(
    mut caller: Caller<'_>,
    held: &HeldLaunch,
    method: NamingMethod,
) -> Result<(String, &'static str), Failure> {
    use Argument::{Scratch, Value};
    let (NamingMethod::OutPointer(function)
    | NamingMethod::Returned(function)
    | NamingMethod::InfoQuery { function, .. }) = method
    else {
        return Err(Failure::Reason("that is not a call"));
    };
    let runtime = caller.space.module_at(held.probe_address).ok_or(Failure::Missing(function))?;
    let address =
        runtime.elf().exports(function).first().ok_or(Failure::Missing(function))?.address;
    let mut call = |arguments: &[Argument], scratch_bytes| {
        let returned = caller.call(address.wrapping_add(runtime.bias), arguments, scratch_bytes);
        returned.map_err(|error| Failure::Call(function, error))
    };
    let scratch_if_zero = |Returned { value, scratch }| match value as i32 {
        0 => Ok(scratch),
        code => Err(Failure::Error(function, code)),
    };
    let no_name = |_: TargetError| Failure::NoName(function);
    let (memory, handle) = (Memory(held.launch.tid), Value(held.launch.handle));

    let text_at = match method {
        NamingMethod::InfoQuery { query, .. } => {
            let size = call(&[handle, Value(query), Value(0), Value(0), Scratch], 8)?;
            let size = memory.word(scratch_if_zero(size)?).map_err(no_name)?;
            if size > MAX_NAME_BYTES as u64 {
                return Err(Failure::NoName(function));
            }
            scratch_if_zero(call(
                &[handle, Value(query), Value(size), Scratch, Value(0)],
                size + 1,
            )?)?
        }
        NamingMethod::Returned(_) => {
            call(&[handle, Value(held.launch.stream.unwrap_or(0))], 0)?.value
        }
        _ => memory.word(scratch_if_zero(call(&[Scratch, handle], 8)?)?).map_err(no_name)?,
    };
    let read = |address, buffer: &mut [u8]| memory.read(address, buffer);
    let text = read_string(read, text_at, MAX_NAME_BYTES + 1).map_err(no_name)?;
    match text.len() {
        1..=MAX_NAME_BYTES => Ok((String::from_utf8_lossy(&text).into_owned(), function)),
        _ => Err(Failure::NoName(function)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_prefix_is_taken_out_of_plain_and_mangled_names() {
        let long = "k".repeat(106);
        for (stub, kernel) in [
            ("__sixteen_chars_matmul".to_owned(), "matmul".to_owned()),
            ("_Z22__sixteen_chars_matmulPf".into(), "_Z6matmulPf".into()),
            ("_ZN2v222__sixteen_chars_matmulEPf".into(), "_ZN2v26matmulEPf".into()),
            (format!("_Z122__sixteen_chars_{long}v"), format!("_Z106{long}v")),
            ("_Z6matmulPf".into(), "_Z6matmulPf".into()),
        ] {
            assert_eq!(without_stub_prefix(stub, Some("__sixteen_chars_")), kernel);
        }
    }
}
