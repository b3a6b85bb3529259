//! Run control: what a debugger asks for, and what it is told.

mod hooks;

use std::{collections::VecDeque, mem};

use acctrace_helper::{Event, Resume, Step, Thread, Traps, linear};

use super::Machine;
use crate::{isa::WARP, port::Answer};

const MAX_WATCHES: usize = 16;

/// Dropping it leaves nothing behind in the machine.
#[derive(Default)]
pub(super) struct Debugger {
    pub(super) client: u64,
    traps: Traps,
    step: Option<Stepping>,
    /// The host thread whose next launch is to be entered, and then that launch.
    entering_thread: Option<u64>,
    entering_kernel: Option<u64>,
    until_idle: bool,
    /// Until the next `resume`.
    is_suspended: bool,
    has_given_stop: bool,
    events: VecDeque<Event>,
    has_news: bool,
}

struct Stepping {
    asked: Step,
    block: u64,
    warp: usize,
    lane: u32,
    has_moved: bool,
    turns: u32,
}

fn needs_resume(event: &Event) -> bool {
    matches!(event, Event::Stopped(_) | Event::CodeChanged | Event::LaneExited)
}

impl Debugger {
    pub(super) fn new(client: u64) -> Self {
        Self { client, ..Self::default() }
    }

    /// An event that has not been polled yet outlasts a `resume`.
    pub(super) fn holds(&self) -> bool {
        self.is_suspended || self.events.iter().any(needs_resume)
    }

    pub(super) fn tell(&mut self, event: Event) {
        if !matches!((self.events.back(), &event), (Some(Event::CodeChanged), Event::CodeChanged)) {
            self.events.push_back(event);
        }
        self.has_news = true;
    }

    pub(super) fn take_news(&mut self) -> bool {
        mem::take(&mut self.has_news)
    }

    /// One stop at most between two `resume`s.
    pub(super) fn poll(&mut self) -> Vec<Event> {
        let mut given = Vec::new();
        let is_stop = |event: &Event| matches!(event, Event::Stopped(_));
        while let Some(event) = self.events.pop_front_if(|it| !(self.has_given_stop && is_stop(it)))
        {
            self.is_suspended |= needs_resume(&event);
            self.has_given_stop |= is_stop(&event);
            given.push(event);
        }
        given
    }

    pub(super) fn suspend(&mut self) {
        (self.is_suspended, self.step) = (true, None);
    }

    pub(super) fn enter(&mut self, thread: Option<u64>) {
        (self.entering_thread, self.entering_kernel) = (thread, None);
    }

    pub(super) fn launched(&mut self, thread: u64, queued: &Answer<u64>) {
        match (self.entering_thread.take_if(|wanted| *wanted == thread), queued) {
            (Some(_), Ok(kernel)) => self.entering_kernel = Some(*kernel),
            (Some(_), Err(failure)) => self.tell(Event::NotEntered { reason: failure.1.clone() }),
            (None, _) => {}
        }
    }
}

impl Machine {
    pub(super) fn attached(&mut self, client: u64) -> Answer<&mut Debugger> {
        let debugger = self.debugger.as_mut().ok_or("no debugger is attached")?;
        Ok(Some(debugger).filter(|it| it.client == client).ok_or("another debugger is attached")?)
    }

    pub(crate) fn detach(&mut self, client: u64) {
        self.debugger.take_if(|debugger| debugger.client == client);
    }

    pub(super) fn set_traps(&mut self, client: u64, traps: &Traps) -> Answer<()> {
        let is_code = |at| self.modules.values().any(|module| module.index(at).is_some());
        if let Some(wrong) = traps.breakpoints.iter().find(|each| !is_code(each.address)) {
            return Err(format!("no instruction begins at {:#x}", wrong.address).into());
        } else if traps.watches.len() > MAX_WATCHES {
            return Err(format!("the device has {MAX_WATCHES} watches; delete one").into());
        }
        self.attached(client)?.traps = traps.clone();
        Ok(())
    }

    pub(super) fn resume(&mut self, client: u64, how: &Resume) -> Answer<()> {
        let is_same = |a: &Step, b: &Step| (a.thread, &a.range) == (b.thread, &b.range);
        let under_way = self.attached(client)?.step.as_ref().map(|step| &step.asked);
        let new = how.step.as_ref().filter(|new| under_way.is_none_or(|old| !is_same(old, new)));
        let begun = new.map(|step| self.begin(step));
        let debugger = self.attached(client)?;
        (debugger.is_suspended, debugger.has_given_stop) = (false, false);
        debugger.until_idle = how.until_idle;
        debugger.step.take_if(|_| how.step.is_none());
        if let Some(step) = begun {
            debugger.step = step;
            if debugger.step.is_none() {
                debugger.tell(Event::LaneExited);
            }
        }
        self.follow_up();
        Ok(())
    }

    /// Gives the turn to the step's block. `None` if its lane has gone.
    fn begin(&mut self, step: &Step) -> Option<Stepping> {
        let Thread { kernel, block, thread } = step.thread;
        let size = self.launches.iter().find(|each| each.kernel.id == kernel)?.kernel.block;
        let at =
            self.blocks.iter().position(|each| (each.kernel, each.index) == (kernel, block))?;
        self.blocks.rotate_left(at);
        let (block, number) = (&mut self.blocks[0], linear(thread, size) as usize);
        let (index, lane) = (number / WARP, (number % WARP) as u32);
        let warp =
            block.warps.get_mut(index).filter(|it| (it.present & !it.exited) >> lane & 1 != 0)?;
        // The step leaves a breakpoint at which it starts, and ends a barrier that it waits at.
        warp.reported |= warp.at(warp.pcs[lane as usize], warp.present & !warp.at_barrier);
        let has_moved = warp.waits(lane);
        Some(Stepping {
            asked: step.clone(),
            block: block.id,
            warp: index,
            lane,
            has_moved,
            turns: 0,
        })
    }

    /// Tells a debugger that what it waits for has ended.
    pub(super) fn follow_up(&mut self) {
        let Some(debugger) = &mut self.debugger else { return };
        let is_gone = |step: &mut Stepping| self.blocks.iter().all(|block| block.id != step.block);
        if debugger.step.take_if(is_gone).is_some() {
            debugger.tell(Event::LaneExited);
        }
        if self.launches.is_empty() && mem::take(&mut debugger.until_idle) {
            debugger.tell(Event::Idle);
        }
    }
}
