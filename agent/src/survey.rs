//! Who uses which runtime, from `/proc` alone.

use std::{
    io,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use acctrace_model::{backend::Backend, origin::Origin, sync::lock};
use acctrace_symbols::Process;

use crate::{AgentError, recognise::Recogniser, scope::all_processes};

const MAX_THREADS: usize = 8;
const PROCESSES_PER_THREAD: usize = 128;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Survey {
    /// In order of pid.
    pub users: Vec<RuntimeUser>,
    /// How many processes this user may not look into.
    pub unseen: usize,
}

/// A process that maps a runtime. All its text is untrusted.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RuntimeUser {
    pub pid: u32,
    /// The effective one.
    pub uid: u32,
    pub name: String,
    pub command: Vec<String>,
    pub origin: Origin,
    pub runtimes: Vec<MappedRuntime>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct MappedRuntime {
    pub backend: &'static str,
    pub path: String,
}

/// Needs no privilege for the caller's own processes, and stops none.
pub fn survey(backends: &'static [&'static Backend]) -> Result<Survey, AgentError> {
    let recogniser = Recogniser::new(backends);
    let (pids, unseen) = find_users(&recogniser, &all_processes()?);
    let users = pids.into_iter().filter_map(|pid| describe(&recogniser, Process(pid))).collect();
    Ok(Survey { users, unseen })
}

/// Those of `pids` that map a runtime, and how many could not be looked into.
pub(crate) fn find_users(recogniser: &Recogniser, pids: &[u32]) -> (Vec<u32>, usize) {
    let (next, unseen, users) = (AtomicUsize::new(0), AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || {
        while let Some(&pid) = pids.get(next.fetch_add(1, Relaxed)) {
            match recogniser.runtimes_of(Process(pid)) {
                Ok((_, runtimes)) if !runtimes.is_empty() => {
                    lock(&users).push(pid);
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    unseen.fetch_add(1, Relaxed);
                }
                _ => {}
            }
        }
    };
    let processors = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..pids.len().div_ceil(PROCESSES_PER_THREAD).min(processors).min(MAX_THREADS) {
            // A thread that cannot start leaves its share to the others.
            drop(thread::Builder::new().spawn_scoped(scope, work));
        }
        work();
    });
    let mut users = users.into_inner().unwrap_or_else(PoisonError::into_inner);
    users.sort_unstable();
    (users, unseen.into_inner())
}

/// `None` when the process has gone meanwhile.
fn describe(recogniser: &Recogniser, process: Process) -> Option<RuntimeUser> {
    let (thread, mapped) = recogniser.runtimes_of(process).ok()?;
    let mut runtimes: Vec<_> = (mapped.iter())
        .map(|(mapping, backend)| MappedRuntime {
            backend: backend.name,
            path: thread.exact_path(mapping).to_string_lossy().into_owned(),
        })
        .collect();
    runtimes.sort();
    runtimes.dedup();
    let (name, command, origin) = (process.name(), thread.command(), thread.origin());
    let uid = thread.status().ok()?.field("Uid")?.split_whitespace().nth(1)?.parse().ok()?;
    (!runtimes.is_empty()).then_some(RuntimeUser {
        pid: process.0,
        uid,
        name,
        command,
        origin,
        runtimes,
    })
}

/// In a pod, `ACCTRACE_HOST` has the name of the node.
pub fn host_name() -> String {
    let own = || nix::unistd::gethostname().unwrap_or_default();
    std::env::var_os("ACCTRACE_HOST").unwrap_or_else(own).to_string_lossy().into()
}
