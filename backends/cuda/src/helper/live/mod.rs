//! A running process: its memory through the driver's copy call, and its kernels through NVIDIA's
//! debugger API.

mod attach;
mod control;
mod detach;
mod engine;
mod environment;
mod ffi;
mod gpu;
mod inspect;
mod instructions;
mod legacy;
mod log;
mod memory;
mod preconditions;
mod save;
mod target;
mod worker;

use std::{
    thread,
    time::{Duration, Instant},
};

use acctrace_helper::{
    Buffers, Change, Control, Disassemble, Helper, Host, Inspect, Lifecycle, Outcome, Process,
    Save,
    reading::{ReservationQuery, StreamFunctions, StreamReader},
};

pub use self::ffi::binding_facts;
use self::{
    attach::{Session, When},
    control::Call,
    engine::Engine,
    legacy::Legacy,
};

const RESERVATIONS: ReservationQuery =
    ReservationQuery { function: "cuPointerGetAttribute", start_attribute: 11, size_attribute: 12 };

static FUNCTIONS: StreamFunctions = StreamFunctions {
    address_range: "cuMemGetAddressRange_v2",
    is_capturing: "cuStreamIsCapturing",
    exchange_capture_mode: "cuThreadExchangeStreamCaptureMode",
    query: "cuStreamQuery",
    create: "cuStreamCreate",
    destroy: "cuStreamDestroy_v2",
    copy_to_host: "cuMemcpyDtoHAsync_v2",
    current_context: Some("cuCtxGetCurrent"),
    last_error: None,
    per_thread_suffix: "_ptsz",
    libraries: &["libcuda"],
};

pub(super) struct Live {
    host: Host,
    process: Process,
    reader: StreamReader,
    session: Option<Session>,
    legacy: Legacy,
    /// That of the launch which is being entered.
    call: Option<Call>,
    /// It holds the latest core.
    core_folder: Option<tempfile::TempDir>,
}

impl Live {
    pub(super) fn new(host: Host, process: Option<Process>) -> Self {
        let reader = StreamReader::new(host.clone(), process.as_ref(), &crate::API, &FUNCTIONS)
            .with_reservations(RESERVATIONS);
        let process = process.unwrap_or_default();
        let (session, legacy, call, core_folder) = Default::default();
        Self { host, process, reader, session, legacy, call, core_folder }
    }

    fn open(&mut self, when: When) -> Outcome<()> {
        if self.session.is_none() {
            self.session = Some(Session::attach(&self.host, &self.process, when)?);
            self.legacy = Legacy::default();
        }
        let Some(text) = self.process.legacy.take() else { return Ok(()) };
        let Legacy(addresses) = Legacy::parse(&text)?;
        self.halted(move |engine| {
            addresses.into_iter().for_each(|address| engine.unset_inherited(address));
            Ok(())
        })
    }

    fn session(&self) -> Outcome<&Session> {
        self.session.as_ref().ok_or_else(|| "the device is not attached".into())
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.session()?.worker.run(work)
    }

    /// The API answers only about suspended devices.
    fn halted<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.run(|engine| engine.halt().and_then(|()| work(engine)))
    }
}

impl Lifecycle for Live {
    fn prepare(&mut self) -> Outcome<()> {
        self.open(When::AtStart)
    }

    fn leave(&mut self) -> Outcome<()> {
        self.session.take().map_or(Ok(()), Session::detach)
    }
}

impl Helper for Live {
    fn limits(&self) -> Option<String> {
        Some(
            "kernels need driver 575 or later with libcudadebugger, and no MPS; no watchpoints"
                .into(),
        )
    }

    fn buffers(&mut self) -> Option<&mut dyn Buffers> {
        Some(self)
    }

    fn inspect(&mut self) -> Option<&mut dyn Inspect> {
        Some(self)
    }

    fn control(&mut self) -> Option<&mut dyn Control> {
        Some(self)
    }

    fn change(&mut self) -> Option<&mut dyn Change> {
        Some(self)
    }

    fn disassemble(&mut self) -> Option<&mut dyn Disassemble> {
        Some(self)
    }

    fn lifecycle(&mut self) -> Option<&mut dyn Lifecycle> {
        Some(self)
    }

    fn save(&mut self) -> Option<&mut dyn Save> {
        Some(self)
    }

    fn detach(&mut self) {
        self.session.iter_mut().for_each(|session| session.target.host = None);
        // Nobody is left to tell.
        let _ = self.leave();
    }
}

/// Returns whether it came to hold in time.
fn wait_until(patience: Duration, mut holds: impl FnMut() -> Outcome<bool>) -> Outcome<bool> {
    let started = Instant::now();
    while !holds()? {
        if started.elapsed() > patience {
            return Ok(false);
        }
        thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    Ok(true)
}
