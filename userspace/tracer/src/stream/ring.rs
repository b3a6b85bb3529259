//! The stream's BPF side: the ring, and what the programs are told so that they need not ask.

use std::sync::Arc;

use acctrace_abi::{self as abi, Call};
use acctrace_model::backend::Backend;

use crate::{
    TracerError,
    attach::Linker,
    callers::Callers,
    program::BpfObject,
    reader::Reader,
    verdicts::{Releases, Verdicts},
};

pub(crate) struct Ring {
    pub(crate) reader: Reader,
    pub(super) releases: Arc<Releases>,
    pub(crate) verdicts: Verdicts,
    pub(crate) callers: Callers,
}

impl Ring {
    pub(crate) fn take(
        object: &mut BpfObject,
        linker: Arc<Linker>,
        seal: u64,
    ) -> Result<Self, TracerError> {
        Ok(Self {
            reader: Reader::take(object, seal)?,
            releases: Releases::take(object)?.into(),
            verdicts: Verdicts::take(object)?,
            callers: Callers::new(linker),
        })
    }

    /// Whether the call's return will be seen.
    pub(super) fn cover_caller(&mut self, call: &Call, is_waiting: bool) -> bool {
        let is_covered = self.callers.cover(call, is_waiting);
        if is_waiting {
            let key = call.key(call.words[abi::RETURN_WORD], abi::RETURN_SPACE);
            self.verdicts.set(key, false, &[], None);
        }
        is_covered
    }

    pub(super) fn forget(&mut self, pid: u32, time_ns: u64, backend: Option<&Backend>) {
        self.verdicts.forget_handles(pid);
        if backend.is_none() {
            self.verdicts.forget_captures(pid);
            self.callers.forget(pid, time_ns);
        }
    }
}
