//! What the probes remember about handles and processes.

use std::{
    mem::offset_of,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use acctrace_abi::{self as abi, HandleKey, Layout, ProcessState, Verdict};
use acctrace_ledger::{Call, History};
use acctrace_model::parameter::Parameter;
use aya::maps::{Array, HashMap, MapData};

use crate::{
    TracerError, monotonic_ns,
    program::BpfObject,
    sys::{Plain, SharedWords},
};

pub(crate) struct Verdicts {
    verdicts: HashMap<MapData, Plain<HandleKey>, Plain<Verdict>>,
    layouts: Array<MapData, Plain<Layout>>,
    layout_ids: foldhash::HashMap<Box<Layout>, u32>,
    processes: SharedWords,
}

impl Verdicts {
    pub(crate) fn take(object: &mut BpfObject) -> Result<Self, TracerError> {
        let process_bytes = abi::PROCESS_SLOTS as usize * size_of::<ProcessState>();
        Ok(Self {
            verdicts: object.take_map("VERDICTS")?,
            layouts: object.take_map("LAYOUTS")?,
            layout_ids: Default::default(),
            processes: object.take_memory("PROCESSES", process_bytes)?,
        })
    }

    /// If this fails the handle stays unknown, and its next launch asks again.
    pub(crate) fn set(
        &mut self,
        key: HandleKey,
        matches: bool,
        parameters: &[Parameter],
        expires: Option<Duration>,
    ) {
        let verdict = Verdict {
            layout: self.layout_id(parameters).unwrap_or(0),
            matches: matches.into(),
            retained: 0,
            expires_ns: expires.map_or(0, |after| monotonic_ns() + after.as_nanos() as u64),
        };
        let _ = self.verdicts.insert(Plain(key), Plain(verdict), 0);
    }

    fn layout_id(&mut self, parameters: &[Parameter]) -> Option<u32> {
        parameters.first()?;
        let bounded = |bytes: Option<u32>| {
            bytes.filter(|bytes| u64::from(*bytes) <= abi::MAX_ARGUMENT_BYTES).unwrap_or(0) as u16
        };
        let end = |each: &Parameter| {
            bounded(each.offset.zip(each.size).map(|(at, size)| at.saturating_add(size)))
        };
        let mut layout: Layout = [0; _];
        layout[0] = parameters.len().min(abi::MAX_ARGUMENTS) as u16;
        layout[1] = parameters.iter().map(end).max()?;
        layout[2..].iter_mut().zip(parameters).for_each(|(size, each)| *size = bounded(each.size));
        if let Some(id) = self.layout_ids.get(&layout) {
            return Some(*id);
        }
        // This fails once the table is full.
        let id = self.layout_ids.len() as u32 + 1;
        self.layouts.set(id, Plain(layout), 0).ok()?;
        self.layout_ids.insert(layout.into(), id);
        Some(id)
    }

    fn process_word(&self, pid: u32, offset: usize) -> &AtomicU64 {
        let row = (pid % abi::PROCESS_SLOTS) as usize * size_of::<ProcessState>();
        &self.processes.words()[(row + offset) / 8]
    }

    pub(crate) fn forget_handles(&self, pid: u32) {
        self.process_word(pid, offset_of!(ProcessState, epoch)).fetch_add(1, Relaxed);
    }

    pub(crate) fn set_flags(&self, pid: u32, flags: u32) {
        self.process_word(pid, offset_of!(ProcessState, flags)).store(flags.into(), Relaxed);
    }

    pub(crate) fn forget_captures(&self, pid: u32) {
        self.process_word(pid, offset_of!(ProcessState, captures)).store(0, Relaxed);
    }
}

/// When the probes last saw each handle being released.
pub(crate) struct Releases(SharedWords);

impl Releases {
    pub(crate) fn take(object: &mut BpfObject) -> Result<Self, TracerError> {
        object.take_memory("RELEASES", abi::RELEASE_SLOTS as usize * 8).map(Self)
    }

    fn any_since(&self, call: &Call<'_>, handle: u64) -> bool {
        self.0.words()[abi::release_slot(call.pid, handle) as usize].load(Relaxed) >= call.time_ns
    }
}

/// A thread that still stands at its call owns what it has passed, whatever others release.
pub(crate) struct Since<'a> {
    /// Without the probes' word, anything may have been released.
    pub(crate) releases: Option<&'a Releases>,
    pub(crate) stands: &'a dyn Fn(&Call<'_>) -> bool,
}

impl History for Since<'_> {
    fn released_since(&self, call: &Call<'_>, handle: u64) -> bool {
        let is_released = |each| self.releases.is_none_or(|all| all.any_since(call, each));
        (is_released(handle) || is_released(abi::ANY_UNLOAD)) && !(self.stands)(call)
    }

    fn freed_since(&self, call: &Call<'_>) -> bool {
        self.releases.is_none_or(|all| all.any_since(call, abi::ANY_FREE)) && !(self.stands)(call)
    }
}
