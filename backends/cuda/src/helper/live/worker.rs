//! The one thread that calls the API. A synchronous event holds a thread of the program, so this
//! must go on while acctrace is busy or suspended, and while the helper waits for a call.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use acctrace_helper::{Event, Outcome, Waker};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use serde_json::json;

use super::{
    engine::Engine,
    ffi::{Api, Failure},
    log,
    preconditions::Libraries,
};

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

const GONE: &str = "the CUDA debugger's thread has ended";
const HUNG: &str = "the CUDA debugger does not answer";

pub(super) struct Worker {
    jobs: Sender<Job>,
    notify: Sender<()>,
    has_news: Arc<AtomicBool>,
    /// For each job. Once it has run out there is none left.
    pub(super) patience: Cell<Duration>,
}

impl Worker {
    pub(super) fn start(libraries: Libraries, waker: Waker) -> Outcome<Self> {
        let ((jobs, queue), (notify, notices)) =
            (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
        let (has_news, (tell, opened)) =
            (Arc::<AtomicBool>::default(), crossbeam_channel::bounded(1));
        let news = has_news.clone();
        let work = move || match Api::open(&libraries.driver, &libraries.engine) {
            Ok(api) => {
                log::write("table", || json!({ "version": api.version.0 }));
                let _ = tell.send(Ok(()));
                serve(Engine::new(api), (&queue, &notices), &news, &waker)
            }
            Err(reason) => drop(tell.send(Err(reason))),
        };
        let spawned =
            thread::Builder::new().name("cuda-debugger".into()).stack_size(8 << 20).spawn(work);
        spawned.map_err(|error| format!("cannot start a thread: {error}"))?;
        opened.recv().or(Err(GONE))??;
        Ok(Self { jobs, notify, has_news, patience: Duration::MAX.into() })
    }

    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let (tell, result) = crossbeam_channel::bounded(1);
        let job: Job = Box::new(move |engine| drop(tell.send(work(engine))));
        let (patience, lost) = (self.patience.get(), |is_timeout| {
            self.patience.set(Duration::ZERO);
            if is_timeout { HUNG } else { GONE }
        });
        self.jobs.send_timeout(job, patience).map_err(|error| lost(error.is_timeout()))?;
        result.recv_timeout(patience).map_err(|error| lost(error.is_timeout()))?
    }

    pub(super) fn initialize(&self) -> Outcome<Result<(), Failure>> {
        let notify = self.notify.clone();
        let listener = move || {
            log::write("callback", || json!({}));
            let _ = notify.try_send(());
        };
        self.run(|engine| Ok(engine.initialize(listener)))
    }

    /// A step can take long, and must not keep acctrace waiting for the answer that there is none.
    pub(super) fn poll(&self) -> Outcome<Vec<Event>> {
        if self.has_news.swap(false, Ordering::SeqCst) {
            self.run(Engine::poll)
        } else {
            Ok(Vec::new())
        }
    }
}

fn serve(
    mut engine: Engine,
    (jobs, notices): (&Receiver<Job>, &Receiver<()>),
    has_news: &AtomicBool,
    waker: &Waker,
) {
    loop {
        let next = engine.advance(notices.try_recv().is_ok());
        if engine.has_news() && !has_news.swap(true, Ordering::SeqCst) {
            waker.wake();
        }
        let mut either = crossbeam_channel::Select::new();
        either.recv(jobs);
        either.recv(notices);
        let _ = either.ready_deadline(next);
        match jobs.recv_timeout(Default::default()) {
            Ok(job) => job(&mut engine),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
