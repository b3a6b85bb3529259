//! The handle through which acctrace's threads use the warden.

mod connection;

use std::{
    io,
    os::{
        fd::{AsFd as _, OwnedFd},
        unix::{net::UnixStream, process::CommandExt as _},
    },
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::Duration,
};

use acctrace_model::{naming::Argument, relay::TracerIoctl, sync::lock};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};

use self::connection::Connection;
use crate::{
    AttachError, CallError, Called, Event, Listener, Motion, Owner, Parking, PlantError, Registers,
    ThreadStates, Traps,
    call::STOP_IS_OVER,
    protocol::{Reply, Request},
    server,
};

/// The warden's process name. It lacks "acctrace", so that `pkill acctrace` leaves it to its work.
pub const WARDEN_NAME: &str = "ptrace-warden";

const EXIT_PATIENCE: Duration = Duration::from_millis(150);

/// Clones are the same warden. When the last is dropped, it lets every thread go and ends.
#[derive(Clone)]
pub struct Warden(Arc<Connection>);

impl Warden {
    /// A warden that dies with this process, and so is fit only for holds, calls and stops, which
    /// need no undoing. It is frozen with this process too, and then keeps no time limit.
    /// `prepare_thread` runs first on each new thread.
    pub fn in_thread(prepare_thread: fn()) -> io::Result<Self> {
        let ((ours, theirs), (alive, ended)) = (UnixStream::pair()?, crossbeam_channel::bounded(0));
        thread::Builder::new().name("ptrace".into()).spawn(move || {
            prepare_thread();
            let _alive = alive;
            server::serve(theirs, None)
        })?;
        Self::connect(ours, ended, prepare_thread)
    }

    /// `command` must call `serve_standard_input`.
    pub fn in_process(mut command: Command, prepare_thread: fn()) -> io::Result<Self> {
        let ((ours, theirs), (alive, ended)) = (UnixStream::pair()?, crossbeam_channel::bounded(0));
        command.arg0(WARDEN_NAME).current_dir("/").stdin(OwnedFd::from(theirs));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        drop(command);
        thread::Builder::new()
            .name("warden-exit".into())
            .spawn(move || child.wait().map(|_| drop(alive)))?;
        let warden = Self::connect(ours, ended, prepare_thread)?;
        // Once it answers, it is out of the reach of signals to our process group.
        warden.ask(Request::Limit(None)).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(warden)
    }

    /// `listen` delays all other events, and must not wait for a reply from the warden.
    pub fn listen(&self, listener: Listener, listen: impl Fn(Event) + Send + Sync + 'static) {
        lock(&self.0.shared).listeners.push((listener, Arc::new(listen)));
    }

    /// How long a stop may last, and how long a thread may wait for the session.
    pub fn limit(&self, limit: Option<Duration>) {
        self.tell(Request::Limit(limit));
    }

    /// For a client that makes no stops: a hold then ends by itself after `PROBE_PATIENCE`, with
    /// `Event::Slipped`.
    pub fn limit_holds(&self) {
        self.tell(Request::LimitHolds);
    }

    /// Returns once the thread is bound to stop, and keeps it so until `release`.
    pub fn hold(&self, pid: u32, tid: u32) -> Result<(), AttachError> {
        self.take_hold(pid, tid, None)
    }

    /// As `hold`, and `Event::Caught` follows.
    pub fn catch(&self, pid: u32, tid: u32, token: u64) -> Result<(), AttachError> {
        self.take_hold(pid, tid, Some(token))
    }

    fn take_hold(&self, pid: u32, tid: u32, token: Option<u64>) -> Result<(), AttachError> {
        match self.ask(Request::Hold { pid, tid, token }) {
            Some(Reply::Held(result)) => result,
            _ => Err(AttachError::NoProcess(tid)),
        }
    }

    pub fn release(&self, tid: u32) {
        self.tell(Request::Release { tid });
    }

    /// For as long as the process has traps, a bad access by this code is a `Cause::Signal` even
    /// where the signal has a handler.
    pub fn report_faults(&self, pid: u32, code: Vec<std::ops::Range<u64>>) {
        self.tell(Request::ReportFaults { pid, code });
    }

    /// Calls a function in a thread that is held. `Event::Returned` follows.
    pub fn call(&self, tid: u32, function: u64, arguments: &[Argument], scratch_bytes: u64) {
        let value =
            |each: &Argument| if let Argument::Value(value) = *each { Some(value) } else { None };
        let arguments = arguments.iter().map(value).collect();
        self.tell(Request::Call { tid, function, arguments, scratch_bytes });
    }

    /// Stops `tid`, or all threads of its process, until `resume`. `Event::Threads` follows.
    pub fn stop(&self, serial: u64, pid: u32, tid: u32, all_threads: bool) {
        self.tell(Request::Stop { serial, pid, tid, all_threads });
    }

    /// Gives the current stop a new time limit, counted from now.
    pub fn limit_stop(&self, limit: Option<Duration>) {
        self.tell(Request::LimitStop(limit));
    }

    /// Calls a function in the thread of the current stop, and waits for it. Threads that it starts
    /// run, and so do all others if it is slow, until `end_loan`.
    pub fn call_in_stop(&self, tid: u32, function: u64, arguments: &[u64]) -> Called {
        match self.ask(Request::CallInStop { tid, function, arguments: arguments.into() }) {
            Some(Reply::Called(called)) => called,
            _ => Called::failed(CallError::refused(STOP_IS_OVER)),
        }
    }

    /// Lets these threads of the stopped process run until `end_loan`, or all but that of the stop.
    /// One that waits at a launch or a trap goes on waiting. Says whether any was let go.
    pub fn lend(&self, tids: Option<&[u32]>) -> bool {
        matches!(self.ask(Request::Lend(tids.map(Into::into))), Some(Reply::Done(true)))
    }

    /// Lends all threads until one reaches `address`, where that one stays. Says whether one did so
    /// in time; `None` if there can be no trap there.
    pub fn run_to(&self, pid: u32, address: u64, patience: Duration) -> Option<bool> {
        let Reply::Planted(Ok(planted)) = self.ask(Request::AimAt(address))? else { return None };
        lock(&self.0.shared).repairs.note(pid, planted.sites);
        let is_planted = planted.failures.iter().all(|(at, _)| *at != address);
        let reply = self.ask(Request::AwaitGoal(patience * u32::from(is_planted)));
        is_planted.then_some(matches!(reply, Some(Reply::Done(true))))
    }

    /// Returns once the stop is in place again; `None` if it is over.
    pub fn end_loan(&self) -> Option<ThreadStates> {
        if let Reply::Threads(threads) = self.ask(Request::EndLoan)? { Some(threads) } else { None }
    }

    /// Whether `park` would work. The process is left to run as it would have.
    pub fn try_parking(&self, tid: u32) -> Result<(), CallError> {
        self.ask_to_park(tid, true).map(drop)
    }

    /// Has the thread of the current stop stay where it is after `detach`, which is to follow.
    /// `None` for one in a system call, which does so by itself.
    pub fn park(&self, tid: u32) -> Result<Option<Parking>, CallError> {
        self.ask_to_park(tid, false)
    }

    fn ask_to_park(&self, tid: u32, is_trial: bool) -> Result<Option<Parking>, CallError> {
        let Some(Reply::Parked(parked)) = self.ask(Request::Park { tid, is_trial }) else {
            return Err(CallError::refused(STOP_IS_OVER));
        };
        let parking = parked?.map(|parked| Parking::open(tid, parked)).transpose();
        parking.map_err(|_| CallError::refused("this kernel lets only a tracer write to code"))
    }

    pub fn resume(&self) {
        self.tell(Request::Resume);
    }

    /// Follows all threads of the process, and makes these the owner's traps in it.
    /// Returns the addresses that could not have one.
    pub fn plant(
        &self,
        pid: u32,
        owner: Owner,
        traps: Traps,
    ) -> Result<Vec<(u64, PlantError)>, AttachError> {
        let Some(Reply::Planted(planted)) = self.ask(Request::Plant { pid, owner, traps }) else {
            return Err(AttachError::NoProcess(pid));
        };
        let planted = planted?;
        lock(&self.0.shared).repairs.note(pid, planted.sites);
        Ok(planted.failures)
    }

    /// Takes the owner's traps out, and lets the threads go that wait for it.
    pub fn unfollow(&self, pid: u32, owner: Owner) {
        self.tell(Request::Unfollow { pid, owner });
    }

    /// Answers for a thread that is stopped. It passes a trap at which it stands.
    pub fn go(&self, tid: u32, owner: Owner, motion: Motion) {
        self.tell(Request::Go { tid, owner, motion });
    }

    /// Answers `Event::Probed`. It does nothing to a thread that has gone on to another trap.
    pub fn pass(&self, tid: u32, time_ns: u64) {
        self.tell(Request::Pass { tid, time_ns });
    }

    /// False unless the thread is stopped and the kernel accepts them.
    pub fn set_registers(&self, tid: u32, registers: Registers) -> bool {
        let request = Request::SetRegisters { tid, registers: registers.into() };
        matches!(self.ask(request), Some(Reply::Done(true)))
    }

    /// The floating-point and vector registers, in XSAVE's standard layout.
    pub fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        if let Reply::Vectors(state) = self.ask(Request::Vectors { tid })? { state } else { None }
    }

    pub fn set_vector_registers(&self, tid: u32, state: &[u8]) -> bool {
        matches!(
            self.ask(Request::SetVectors { tid, state: state.into() }),
            Some(Reply::Done(true))
        )
    }

    /// Returns a socket through which a helper has that ioctl made for this one process.
    pub fn relay(&self, pid: u32, ioctl: TracerIoctl) -> io::Result<OwnedFd> {
        let (wardens, helpers) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        let request = (None::<u64>, Request::Relay { pid, ioctl });
        lock(&self.0.writer).send_with(&request, wardens.as_fd()).map(|()| helpers)
    }

    /// Waits a moment for the threads that were let go to be out of ptrace.
    pub fn settle(&self) {
        self.ask(Request::Settle);
    }

    /// Lets every thread go, and holds none again. One that is slow to stop is let go later.
    pub fn detach(&self) {
        self.ask(Request::Detach);
    }

    /// Ends the warden, and waits a moment for that, so that it leaves no orphan.
    pub fn dismiss(&self) {
        self.0.close();
        let _ = self.0.ended.recv_timeout(EXIT_PATIENCE);
    }
}
