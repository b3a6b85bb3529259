//! Run control, and the host's part in entering a launch.

use std::time::Duration;

use acctrace_helper::{Control, Event, HostTrap, Launch, Outcome, Resume, Traps};

use super::{
    Live,
    engine::{Engine, HeldLaunch},
    wait_until,
};

/// Every warp of an earlier launch of the same kernel would have to be stepped past the entry's
/// breakpoint, so earlier work gets this long to finish first.
const EARLIER_WORK_PATIENCE: Duration = Duration::from_secs(1);
const EMPTY_LOOKS: u32 = 3;

/// The engine says nothing of a launch that fails, so its return is watched.
pub(super) struct Call {
    tid: u32,
    return_address: u64,
    has_begun: bool,
}

impl Live {
    /// The number under which the process itself knows the thread of the stop.
    fn own_tid(&self, tid: u32) -> Outcome<u32> {
        let theirs = |tid: &u32| std::fs::exists(format!("/proc/{}/task/{tid}", self.process.pid));
        let ours = Vec::from_iter(self.host.threads()?.into_iter().map(|thread| thread.tid));
        if ours.contains(&self.process.pid) && theirs(&tid).unwrap_or(false) {
            return Ok(tid);
        }
        let function = self.host.symbol("syscall", None)?.ok_or("the process has no C library")?;
        let result = self.host.call(function, &[libc::SYS_gettid as u64]);
        result.map(|tid| tid as u32).map_err(|reason| format!("gettid {reason}"))
    }

    fn await_earlier_work(&self) -> Outcome<()> {
        let mut empty_looks = 0;
        let is_done = || {
            let is_busy = self.run(|engine| Ok(!engine.has_news() && engine.has_warps()?))?;
            empty_looks = if is_busy { 0 } else { empty_looks + 1 };
            Ok(empty_looks >= EMPTY_LOOKS)
        };
        wait_until(EARLIER_WORK_PATIENCE, is_done).map(drop)
    }

    fn launch_failure(&self, tid: u32) -> Outcome<Option<String>> {
        let result = self.host.registers(tid)?.into_iter().find(|register| register.name == "rax");
        let code = result.map(|it| it.value as i32).filter(|code| *code != 0);
        let name =
            |code| crate::API.error_name(code).map_or_else(|| format!("error {code}"), Into::into);
        Ok(code.map(|code| format!("the launch failed with {}", name(code))))
    }
}

impl Control for Live {
    fn suspend(&mut self) -> Outcome<()> {
        self.run(Engine::suspend)
    }

    fn resume(&mut self, how: Resume) -> Outcome<()> {
        self.core_folder = None;
        let call = self.call.as_mut().filter(|_| how.step.is_none());
        let is_launching = call.is_some_and(|call| !std::mem::replace(&mut call.has_begun, true));
        self.run(|engine| engine.resume(how))?;
        if is_launching { self.await_earlier_work() } else { Ok(()) }
    }

    fn enter(&mut self, launch: Option<&Launch>) -> Outcome<()> {
        let Some(launch) = launch else {
            self.call = None;
            return self.host.plant(&[], &[]).and(self.run(|engine| engine.enter(None)));
        };
        let frames = self.host.frames(launch.tid, 2)?;
        let return_address = frames.get(1).ok_or("the caller of the launch cannot be found")?.pc;
        let held = HeldLaunch { tid: self.own_tid(launch.tid)?, grid: launch.grid };
        self.run(move |engine| engine.enter(Some(held)))?;
        self.call = Some(Call { tid: launch.tid, return_address, has_begun: false });
        self.host.plant(&[return_address], &[])
    }

    fn set_traps(&mut self, traps: Traps) -> Outcome<()> {
        self.legacy.add(&traps, &self.host)?;
        self.run(|engine| engine.set_traps(traps))
    }

    fn poll(&mut self) -> Outcome<Vec<Event>> {
        self.session()?.worker.poll()
    }

    fn trapped(&mut self, trap: HostTrap) -> Outcome<Vec<Event>> {
        if self
            .call
            .take_if(|call| (call.tid, call.return_address) == (trap.tid, trap.pc))
            .is_some()
        {
            let failure = self.launch_failure(trap.tid)?;
            self.host.plant(&[], &[])?;
            self.run(|engine| engine.on_launch_returned(failure))?;
        }
        self.host.go(trap.tid, None).map(|()| Vec::new())
    }
}
