//! Brings the engine into the process, by the steps of NVIDIA's manual.

use std::{
    fs::{File, OpenOptions},
    io::{Read as _, Write as _},
    os::unix::{
        ffi::OsStrExt as _,
        fs::{FileTypeExt as _, OpenOptionsExt as _},
    },
    time::{Duration, Instant},
};

use acctrace_helper::{Host, Outcome, Process};
use serde_json::json;

use super::{
    engine::{Engine, Phase},
    ffi::{
        Failure,
        codes::{capability, error},
    },
    legacy::Legacy,
    log,
    preconditions::{self, Libraries},
    target::{self, Target},
    wait_until,
    worker::Worker,
};

/// Without lazy loading a late attach is told of no code.
const WANTED: u32 = capability::LAZY_FUNCTION_LOADING
    | capability::SUSPEND_EVENTS
    | capability::REPORT_EXCEPTIONS_IN_EXITED_WARPS
    | capability::NO_CONTEXT_PUSH_POP_EVENTS
    | capability::FLUSH_PRINTF_ON_SUSPEND;
/// acctrace waits 30 s, and a failure has to be undone in that time too.
const PATIENCE: Duration = Duration::from_secs(18);
const INJECTION_PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_WITHOUT_FLAG: Duration = Duration::from_secs(2);
const RETRY_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PERIOD: Duration = Duration::from_millis(100);
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    /// A thread stands at the start of `cuInit`.
    AtStart,
    Late,
}

/// The engine, and the process that it is attached to.
pub(super) struct Session {
    pub(super) target: Target,
    pub(super) worker: Worker,
    pub(super) has_set_path: bool,
}

impl Session {
    pub(super) fn attach(host: &Host, process: &Process, when: When) -> Outcome<Self> {
        let deadline = Instant::now() + PATIENCE;
        let (target, libraries) = preconditions::check(host, process, when)?;
        log::open()?;
        let worker = Worker::start(libraries.clone(), host.waker())?;
        let mut session = Self { target, worker, has_set_path: false };
        // The trap at `cuInit` may have come after an earlier call of it.
        let is_first = when == When::AtStart
            && session.target.get(target::INITIALIZED)? == 0
            && session.attach_fd()?.is_none();
        if is_first {
            session.initialize()?;
        }
        Legacy::default().bequeath(host)?;
        let attached = session.introduce(&libraries).and_then(|()| match is_first {
            true => session.finish(),
            false => session.attach_late(deadline),
        });
        match attached {
            Ok(()) => Ok(session),
            Err(reason) => {
                // The first failure says more.
                let _ = session.detach();
                Err(reason)
            }
        }
    }

    fn introduce(&mut self, libraries: &Libraries) -> Outcome<()> {
        let (revision, supported) = self.worker.run(|engine| {
            let mut supported = 0;
            engine.api().getSupportedDebuggerCapabilities(&mut supported)?;
            Ok((engine.api().version.revision(), supported))
        })?;
        if self.target.get(target::IPC_FLAG)? != 0 {
            self.end_orphaned_session()?;
        }
        let path = [libraries.engine.as_os_str().as_bytes(), b"\0"].concat();
        if libraries.needs_path
            && path.len() <= MAX_PATH_BYTES
            && self.target.get(target::INJECTION_PATH).is_ok_and(|start| start as u8 == 0)
        {
            self.has_set_path = true;
            self.target.write(target::INJECTION_PATH, &path)?;
        }
        let values = [
            (target::CLIENT_PID, std::process::id()),
            (target::CLIENT_REVISION, revision),
            (target::SESSION, 0),
            // It selects cuda-gdb's own protocol, and cuda-gdb leaves it set.
            (target::RPC_ENABLED, 0),
            (target::CAPABILITIES, WANTED & supported),
        ];
        values.into_iter().try_for_each(|(name, value)| self.target.set(name, value))
    }

    /// Its client was killed. These are the steps of a detach that need no client.
    fn end_orphaned_session(&self) -> Outcome<()> {
        self.target.set(target::IPC_FLAG, 0)?;
        self.target.call(target::DETACH)?;
        self.target.set(target::INITIALIZED, 0)
    }

    fn attach_late(&self, deadline: Instant) -> Outcome<()> {
        let is_loaded = self.target.get(target::INITIALIZED)? != 0;
        let pipe = self.attach_fd()?.filter(|_| !is_loaded).and_then(|fd| self.open_pipe(fd));
        self.target.write(target::INTERNAL_ERROR, &[0; 8])?;
        match &pipe {
            Some(pipe) => self.inject_by_pipe(pipe)?,
            None if is_loaded => {}
            None => self.inject_by_call()?,
        }
        self.initialize()?;
        if pipe.is_none() && !is_loaded {
            self.worker.run(|engine| Ok(engine.api().initializeAttachStub()?))?;
        }
        if self.target.get(target::MUST_RUN)? != 0 {
            self.await_replay(deadline)?;
        }
        self.finish()
    }

    /// The manual and cuda-gdb set the flag after the replay. NVIDIA's LLDB, which attaches only to
    /// drivers with the fd, says that no event comes before it. An older driver gets both in turn.
    fn await_replay(&self, deadline: Instant) -> Outcome<()> {
        let is_complete = || self.worker.run(|engine| engine.has_reached(Phase::Attached));
        if self.target.address(target::ATTACH_FD).is_err() {
            self.target.host()?.lend(None)?;
            wait_until(PATIENCE_WITHOUT_FLAG, is_complete)?;
        }
        self.target.set(target::IPC_FLAG, 1)?;
        self.target.host()?.lend(None)?;
        let patience = deadline.saturating_duration_since(Instant::now());
        wait_until(patience, is_complete)?.then_some(()).ok_or_else(|| SLOW.into())
    }

    fn finish(&self) -> Outcome<()> {
        self.target.set(target::IPC_FLAG, 1)?;
        self.worker.run(Engine::begin)
    }

    /// Drivers before 590 have none, and later ones only once they are initialised.
    fn attach_fd(&self) -> Outcome<Option<u32>> {
        if self
            .target
            .address(target::ATTACH_FD)
            .and(self.target.address(target::ATTACH_FINISHED))
            .is_err()
        {
            return Ok(None);
        }
        Ok(Some(self.target.get(target::ATTACH_FD)?).filter(|fd| fd.cast_signed() >= 0))
    }

    /// A program that closes what it did not open may have a file of its own under that number.
    fn open_pipe(&self, fd: u32) -> Option<File> {
        let path = format!("/proc/{}/fd/{fd}", self.target.pid);
        std::fs::metadata(&path).ok().filter(|file| file.file_type().is_fifo())?;
        OpenOptions::new().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
    }

    /// The driver loads the engine on a thread of its own, at a moment that it knows to be safe.
    fn inject_by_pipe(&self, mut pipe: &File) -> Outcome<()> {
        log::write("attach_fd", || json!({}));
        let (host, finished) = (self.target.host()?, self.target.address(target::ATTACH_FINISHED)?);
        pipe.write_all(&[0])
            .map_err(|error| format!("cannot ask the driver to attach: {error}"))?;
        let is_reached = host.run_to(finished, INJECTION_PATIENCE);
        // Where not all threads were stopped, the driver may have got there before the breakpoint.
        if is_reached == Ok(true) || self.target.get(target::INITIALIZED)? != 0 {
            return self.check_driver();
        }
        // The driver must not act on the request when nobody waits for that any more.
        let _ = pipe.read(&mut [0]);
        is_reached.and(Err(SLOW.into()))
    }

    /// The call refuses while another thread holds a lock of the driver, so those run in between.
    fn inject_by_call(&self) -> Outcome<()> {
        let started = Instant::now();
        loop {
            self.target.call(target::ATTACH)?;
            let is_busy = self.target.get(target::INTERNAL_ERROR)? == error::ATTACH_NOT_POSSIBLE;
            if !is_busy || started.elapsed() > RETRY_PATIENCE {
                return self.check_driver();
            }
            self.target.write(target::INTERNAL_ERROR, &[0; 8])?;
            self.target.host()?.lend(None)?;
            std::thread::sleep(RETRY_PERIOD);
        }
    }

    fn check_driver(&self) -> Outcome<()> {
        match self.target.get(target::INTERNAL_ERROR)? {
            0 => Ok(()),
            code => Err(Failure::of("attach", code).into()),
        }
    }

    /// It fails until the engine's half in the process is up.
    fn initialize(&self) -> Outcome<()> {
        let started = Instant::now();
        loop {
            let Err(failure) = self.worker.initialize()? else { return Ok(()) };
            let may_pass = matches!(
                failure.code,
                error::ATTACH_NOT_POSSIBLE
                    | error::UNINITIALIZED
                    | error::INITIALIZATION_FAILURE
                    | error::COMMUNICATION_FAILURE
            );
            if !may_pass || started.elapsed() > RETRY_PATIENCE {
                return Err(failure.into());
            }
            self.check_driver()?;
            std::thread::sleep((started.elapsed() / 4).clamp(RETRY_PERIOD / 100, RETRY_PERIOD));
        }
    }
}

const SLOW: &str = "the driver did not complete the attach in time; try at a launch, or start \
                    the program under 'acctrace --device-debug'";
