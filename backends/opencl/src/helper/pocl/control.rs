//! Decides what each trap of a host thread means, and reports one stop at a time.

use std::ops::Range;

use acctrace_helper::{
    Cause, Control, Event, HostTrap, Launch, Outcome, Resume, Stop, TrapCause, Traps,
};

use super::{
    Pocl,
    stepping::Stepping,
    worker::{Turn, Worker},
};

const MERGED: &str = "this kernel's work-items run merged, so the one in focus only stands for \
                      its block; the registers are the whole block's";

pub(super) enum Verdict {
    Go,
    Step(Range<u64>),
    /// It is judged again later.
    Hold,
    Report(Vec<Event>),
}

impl Pocl {
    pub(super) fn stop(&self, worker: &Worker, cause: Cause) -> Verdict {
        let kernel = worker.command.describe(&worker.code.name, worker.device);
        let is_vague = worker.turn == Turn::Merged && worker.lanes > 1 && cause != Cause::Step;
        let note = is_vague.then(|| Event::Note { text: MERGED.into() });
        let (warp, lanes) = (self.warp(worker), worker.running_lanes());
        let stop =
            Stop { cause, kernel, warp, lanes, breakpoint: self.wanted.breakpoint_of(worker) };
        Verdict::Report(note.into_iter().chain([Event::Stopped(stop.into())]).collect())
    }

    pub(super) fn judge_watch(&self, worker: &Worker, trap: &HostTrap) -> Option<Verdict> {
        let TrapCause::Watch { watches } = &trap.cause else { return None };
        Some(self.stop(worker, Cause::Watch { address: self.wanted.watch_of(worker, watches)? }))
    }

    pub(super) fn judge_breakpoint(&self, worker: &Worker) -> Option<Verdict> {
        self.wanted.breakpoint_of(worker).map(|_| self.stop(worker, Cause::Breakpoint))
    }

    fn judge(&mut self, trap: &HostTrap) -> Outcome<Verdict> {
        if let TrapCause::Signal { signal, address } = &trap.cause {
            self.faults.retain(|(tid, _)| *tid != trap.tid);
            self.faults.push((trap.tid, trap.pc));
            let cause = Cause::Fault { description: signal.clone(), address: *address };
            let worker = self.worker(trap.tid, Some(trap.pc))?;
            return Ok(worker.map_or(Verdict::Go, |worker| self.stop(&worker, cause)));
        }
        // The other workers wait for the end of a step, so that none takes the focus away.
        match &self.stepping {
            Some(stepping) if stepping.tid == trap.tid => return self.judge_step(trap),
            Some(_) => return Ok(Verdict::Hold),
            None if self.is_at_loader(trap) => return self.judge_loader(trap),
            None => {}
        }
        if let Some(verdict) = self.judge_launch(trap)? {
            return Ok(verdict);
        }
        let Some(worker) = self.worker(trap.tid, Some(trap.pc))? else { return Ok(Verdict::Go) };
        let verdict = self.judge_arrival(&worker).or_else(|| self.judge_watch(&worker, trap));
        Ok(verdict.or_else(|| self.judge_breakpoint(&worker)).unwrap_or(Verdict::Go))
    }

    fn release(&mut self, tid: u32, step: Option<Range<u64>>) {
        self.workers.remove(&tid);
        // It fails only for a thread that has died meanwhile.
        let _ = self.host.go(tid, step);
    }

    /// Whether the trap can never be an event of the device.
    fn is_foreign(&mut self, trap: &HostTrap) -> bool {
        match trap.cause {
            TrapCause::Signal { .. } => {
                !matches!(self.worker(trap.tid, Some(trap.pc)), Ok(Some(_)))
            }
            _ => self.is_at_loader(trap) && self.is_called_by_pocl(trap.tid) != Ok(true),
        }
    }
}

impl Control for Pocl {
    fn suspend(&mut self) -> Outcome<()> {
        (self.is_stopped, self.stepping) = (true, None);
        self.workers.clear();
        self.plant()
    }

    fn resume(&mut self, how: Resume) -> Outcome<()> {
        let (mut stepped, mut range) = (None, None);
        let earlier = self.stepping.take();
        self.barred = None;
        if let Some(step) = how.step {
            let reported = self.reported.as_ref().and_then(|trap| self.workers.get(&trap.tid));
            let worker = match reported.cloned().flatten().filter(|it| it.has(&step.thread)) {
                None => self.all_workers()?.into_iter().find(|it| it.has(&step.thread)),
                known => known,
            };
            let worker = worker.ok_or("that work-item's block is not on the device")?;
            let mut stepping = Stepping::new(&worker, step, earlier);
            range = stepping.next_move(&worker).ok_or("that work-item has left the kernel")?;
            // Another work-item's hit is still to be reported, and the worker waits for that.
            let is_held = self.held.iter().any(|trap| trap.tid == worker.tid);
            stepped = Some(worker.tid).filter(|_| range.is_some() || !is_held);
            self.held.retain(|trap| Some(trap.tid) != stepped);
            (self.stepping, self.barred) = (Some(stepping), Some(worker.code.entry()));
        }
        if let Some(trap) = self.reported.take() {
            self.release(trap.tid, None);
        }
        stepped.inspect(|tid| self.release(*tid, range));
        self.is_stopped = false;
        self.workers.clear();
        self.plant()
    }

    fn enter(&mut self, launch: Option<&Launch>) -> Outcome<()> {
        self.entering = launch.map(|launch| self.begin_entering(launch)).transpose()?;
        self.plant()
    }

    fn set_traps(&mut self, traps: Traps) -> Outcome<()> {
        self.want(traps)
    }

    fn poll(&mut self) -> Outcome<Vec<Event>> {
        let (mut events, mut next) = (Vec::new(), 0);
        while let Some(trap) = self.held.get(next).filter(|_| !self.is_stopped).cloned() {
            let verdict = self.judge(&trap).unwrap_or_else(|text| {
                self.stepping.take_if(|stepping| stepping.tid == trap.tid);
                events.push(Event::Note { text });
                Verdict::Go
            });
            match verdict {
                Verdict::Hold => {
                    next += 1;
                    continue;
                }
                Verdict::Go => self.release(trap.tid, None),
                Verdict::Step(range) => self.release(trap.tid, Some(range)),
                Verdict::Report(report) => {
                    events.extend(report);
                    (self.is_stopped, self.reported) = (true, Some(trap));
                }
            }
            self.held.remove(next);
        }
        self.plant()?;
        Ok(events)
    }

    fn trapped(&mut self, trap: HostTrap) -> Outcome<Vec<Event>> {
        self.workers.remove(&trap.tid);
        let is_fault = matches!(trap.cause, TrapCause::Signal { .. });
        if is_fault && self.faults.contains(&(trap.tid, trap.pc)) {
            self.release(trap.tid, None);
            return Ok(vec![Event::Note { text: "the fault takes its course".into() }]);
        }
        match (self.is_foreign(&trap), is_fault) {
            (true, true) => return Ok(Vec::new()),
            (true, false) => self.release(trap.tid, None),
            (false, _) => self.held.push_back(trap),
        }
        // Without an event, acctrace would take the fault for one of the host.
        if is_fault && self.is_stopped {
            return Ok(vec![Event::Note { text: "another block has faulted too".into() }]);
        }
        self.poll()
    }
}
