//! Which processes to watch.

use std::{convert::Infallible, fmt, path::Path, str::FromStr};

use acctrace_symbols::{Process, RealFile};
use acctrace_tracer::TracerError;

use crate::AgentError;

const ID_DIGITS: usize = 64;
const SHORT_ID_DIGITS: usize = 12;

/// Which processes to watch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    Host,
    /// One process and its descendants. No other process meets a probe.
    Tree(u32),
    /// The processes of a container, and of those nested in it. No other process meets a probe.
    Container(ContainerId),
    /// A scope less some processes, which meet no probe. See [`Scope::excluding`].
    Except(&'static Scope, &'static [Exclusion]),
}

impl Scope {
    /// The list is kept until the program ends, so that a scope stays `Copy`.
    pub fn excluding(self, exclusions: &[Exclusion]) -> Self {
        if exclusions.is_empty() {
            return self;
        }
        Self::Except(Box::leak(Box::new(self)), exclusions.to_vec().leak())
    }

    pub(crate) fn exclusions(self) -> Vec<&'static Exclusion> {
        let Self::Except(inner, exclusions) = self else { return Vec::new() };
        exclusions.iter().chain(inner.exclusions()).collect()
    }

    /// The scope before any exclusion.
    pub fn base(self) -> Self {
        if let Self::Except(inner, _) = self { inner.base() } else { self }
    }

    /// Whether each process gets links of its own, as `Probes::load` must be told. One link can
    /// serve everybody only where nobody is left out and one file can be told from another.
    pub fn has_links_per_process(self) -> bool {
        self != Self::Host || !RealFile::sees_through_overlays()
    }

    pub(crate) fn excludes(self, process: Process) -> bool {
        let Self::Except(inner, exclusions) = self else { return false };
        exclusions.iter().any(|exclusion| exclusion.covers(process)) || inner.excludes(process)
    }
}

/// A process to leave alone. Its children are judged on their own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exclusion {
    Pid(u32),
    /// The short name, which the kernel cuts to 15 bytes, or the file name of the program.
    Name(String),
}

impl Exclusion {
    pub(crate) fn covers(&self, process: Process) -> bool {
        match self {
            Self::Pid(pid) => process.0 == *pid,
            Self::Name(name) => {
                let is_it = |path: &Path| path == name || path.file_name() == Some(name.as_ref());
                process.name() == *name
                    || process.command().first().is_some_and(|word| is_it(word.as_ref()))
                    || process.program().is_some_and(|path| is_it(&path))
            }
        }
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pid(pid) => pid.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl FromStr for Exclusion {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.parse().map_or_else(|_| Self::Name(text.into()), Self::Pid))
    }
}

/// A whole id. `{:.12}` shows the usual short form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ContainerId([u8; ID_DIGITS]);

impl ContainerId {
    /// The one running container whose id starts with `wanted`, which may be written
    /// `RUNTIME://ID` as Kubernetes does.
    pub fn find(wanted: &str) -> Result<Self, AgentError> {
        let prefix = wanted.split_once("://").map_or(wanted, |(_, id)| id).to_ascii_lowercase();
        if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(AgentError::ContainerName(wanted.into()));
        }
        let ids_of = |process: Process| {
            let mut ids = process.containers();
            ids.retain(|id| id.starts_with(&prefix) && process.live_thread().is_live());
            ids
        };
        let mut ids: Vec<_> = all_processes()?.into_iter().map(Process).flat_map(ids_of).collect();
        ids.sort();
        ids.dedup();
        if ids.len() > 1 {
            let shown = SHORT_ID_DIGITS.max(prefix.len() + 4);
            ids.iter_mut().for_each(|id| id.truncate(shown));
            return Err(AgentError::AmbiguousContainer { prefix, ids });
        }
        let id = ids.first().and_then(|id| id.as_bytes().try_into().ok());
        id.map(Self).ok_or(AgentError::NoContainer(prefix))
    }

    pub(crate) fn holds(self, process: Process) -> bool {
        // acctrace itself must not keep the container from being empty.
        process != Process::own() && process.containers().iter().any(|id| id.as_bytes() == self.0)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

pub(crate) fn all_processes() -> Result<Vec<u32>, TracerError> {
    Process::all().map_err(TracerError::during("list the processes in /proc"))
}
