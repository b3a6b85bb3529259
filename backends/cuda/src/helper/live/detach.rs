//! Takes the engine out of the process, by the steps of NVIDIA's manual.

use std::time::Duration;

use acctrace_helper::Outcome;

use super::{
    attach::Session,
    engine::{Engine, Phase},
    target, wait_until,
};

const CLEANUP_PATIENCE: Duration = Duration::from_secs(5);
/// Without acctrace the process may be stopped, and no cleanup come.
const LAST_CLEANUP_PATIENCE: Duration = Duration::from_secs(1);
/// An engine that hangs must not keep the driver's flags from being cleared.
const ENGINE_PATIENCE: Duration = Duration::from_secs(5);

impl Session {
    /// Each step is tried whatever became of those before it, since the program must run on. The
    /// first failure is returned.
    pub(super) fn detach(self) -> Outcome<()> {
        let Self { target, worker, has_set_path } = &self;
        worker.patience.set(ENGINE_PATIENCE);
        let withdrawn = worker.run(Engine::withdraw);
        let (needs_heir, mut steps) = (withdrawn.is_err(), vec![withdrawn]);
        let has_engine = worker.run(|engine| Ok(engine.is_initialized())) == Ok(true);
        if has_engine {
            steps.push(worker.run(|engine| Ok(engine.api().clearAttachState()?)));
        }
        if target.host.is_some() && (has_engine || target.get(target::INITIALIZED) != Ok(0)) {
            steps.push(target.call(target::DETACH));
        }
        // It is a set of flags, which the engine wants back unchanged.
        let flags = target.get(target::MUST_RUN).ok().filter(|flags| has_engine && *flags != 0);
        let cleanup = flags.map(|flags| {
            worker.run(move |engine| Ok(engine.api().requestCleanupOnDetach(flags)?))
        });
        steps.push(target.set(target::INITIALIZED, 0));
        steps.push(target.set(target::CAPABILITIES, 0));
        steps.extend(cleanup.map(|requested| requested.and_then(|()| self.await_cleanup())));
        // Clearing it sooner would keep the cleanup's events from coming.
        steps.push(target.set(target::IPC_FLAG, 0));
        steps.push(worker.run(Engine::end));
        steps.extend([target::CLIENT_PID, target::CLIENT_REVISION].map(|name| target.set(name, 0)));
        steps.extend(has_set_path.then(|| target.set(target::INJECTION_PATH, 0)));
        steps.extend(target.host.as_ref().filter(|_| !needs_heir).map(|host| host.bequeath(None)));
        steps.into_iter().collect()
    }

    fn await_cleanup(&self) -> Outcome<()> {
        let is_lent = self.target.host().and_then(|host| host.lend(None)).is_ok();
        let patience = if is_lent { CLEANUP_PATIENCE } else { LAST_CLEANUP_PATIENCE };
        let is_complete = || self.worker.run(|engine| engine.has_reached(Phase::Detached));
        wait_until(patience, is_complete)?.then_some(()).ok_or_else(|| {
            "the driver did not confirm the detach; a later attach to the device may fail".into()
        })
    }
}
