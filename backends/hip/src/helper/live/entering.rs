//! Stops the held launch, and no other, at the start of its kernel.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use acctrace_helper::{Event, HostTrap, Launch, Outcome};

use super::Live;
use crate::{API, helper::gpu::Wave};

/// A thread of the runtime may write the packet after the launch has returned.
const SUBMISSION_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Entering {
    launch: Launch,
    /// Until the launching thread has got there.
    return_address: Option<u64>,
    /// For each queue, the number of the next packet. Earlier ones are earlier launches.
    next_packets: HashMap<u64, u64>,
    /// Where to stop in each copy of the kernel, and the entry of that.
    pub(super) starts: HashMap<u64, u64>,
    idle_since: Option<Instant>,
}

impl Entering {
    pub(super) fn return_address(&self) -> Option<u64> {
        self.return_address
    }
}

impl Live {
    pub(super) fn enter(&mut self, launch: Option<&Launch>) -> Outcome<()> {
        self.run.entering = launch.map(|launch| self.plan_entry(launch)).transpose()?;
        self.find_entries();
        self.judge_again();
        self.patch().inspect_err(|_| self.run.entering = None)
    }

    fn plan_entry(&self, launch: &Launch) -> Outcome<Entering> {
        if launch.captured {
            return Err("the launch goes into a graph, and does not run now; set a breakpoint in its kernel".into());
        }
        if launch.symbol.is_none() {
            return Err(
                "the launch names no one kernel; use 'target device' and 'break KERNEL'".into()
            );
        }
        let frames = self.host.frames(launch.tid, 2)?;
        let caller = frames.get(1).ok_or("the caller of the launch cannot be found")?;
        let next = |queue| Ok((queue, self.gpu.session.packets(queue)?.0.end));
        Ok(Entering {
            launch: launch.clone(),
            return_address: Some(caller.pc),
            next_packets: self.kernel_queues()?.into_iter().map(next).collect::<Outcome<_>>()?,
            starts: HashMap::new(),
            idle_since: None,
        })
    }

    /// The runtime may load the kernel only during the launch. Before the end of its prologue, the
    /// arguments are not where the debug information has them.
    pub(super) fn find_entries(&mut self) {
        let Some(entering) = &mut self.run.entering else { return };
        let symbol = entering.launch.symbol.as_deref().map(|it| it.trim_end_matches(".kd"));
        let session = &self.gpu.session;
        let starts = self.gpu.code.all().filter_map(|loaded| {
            let outline = loaded.outline(session);
            let kernel = outline.functions.iter().find(|it| Some(&*it.symbol) == symbol)?;
            let (entry, first) = (kernel.addresses.start, kernel.kernel_start?);
            let body = loaded.body_of(session, entry).filter(|it| kernel.addresses.contains(it));
            Some((body.unwrap_or(first).max(first), entry))
        });
        entering.starts = starts.collect();
    }

    pub(super) fn is_at_entry(&self, wave: &Wave) -> bool {
        let Some(Entering { launch, next_packets, starts, .. }) = &self.run.entering else {
            return false;
        };
        let Some(entry) = starts.get(&wave.pc) else { return false };
        self.run.unreported.contains(&wave.id)
            && wave.dispatch.as_ref().is_some_and(|dispatch| {
                dispatch.entry == *entry
                    && next_packets.get(&dispatch.queue).is_none_or(|next| dispatch.packet >= *next)
                    && launch.block.is_none_or(|block| block == dispatch.kernel.block)
                    && launch.grid.is_none_or(|grid| grid == dispatch.kernel.grid)
            })
    }

    fn miss_entry(&mut self, reason: String) -> Outcome<()> {
        self.run.news.push_back(Event::NotEntered { reason });
        self.host.waker().wake();
        self.gpu.session.list(crate::helper::ffi::All::Waves)?;
        self.enter(None)
    }

    pub(super) fn on_launch_returned(&mut self, trap: &HostTrap) -> Outcome<()> {
        let is_own =
            |it: &&mut Entering| it.launch.tid == trap.tid && it.return_address == Some(trap.pc);
        let Some(entering) = self.run.entering.as_mut().filter(is_own) else { return Ok(()) };
        entering.return_address = None;
        let result = self.host.registers(trap.tid)?.into_iter().find(|it| it.name == "rax");
        // The one launch function of C++ returns nothing.
        let code =
            result.filter(|_| !entering.launch.api.contains("GGL")).map_or(0, |it| it.value as i32);
        if code == 0 {
            return Ok(());
        }
        let error = API.error_name(code).map_or_else(|| format!("error {code}"), Into::into);
        let reason = format!("{} failed with {error}", entering.launch.api);
        self.miss_entry(reason)
    }

    pub(super) fn look_for_launch(&mut self, is_idle: bool) -> Outcome<()> {
        let Some(entering) = self.run.entering.as_mut().filter(|it| it.return_address.is_none())
        else {
            return Ok(());
        };
        entering.idle_since = is_idle.then(|| entering.idle_since.unwrap_or_else(Instant::now));
        if entering.idle_since.is_none_or(|since| since.elapsed() < SUBMISSION_PATIENCE) {
            return Ok(());
        }
        let reason = match entering.starts.is_empty() {
            true => "no code object that can be read has its kernel",
            false => "the GPU has not run it; it may have gone into a graph",
        };
        self.miss_entry(reason.into())
    }
}
