//! Looks whether a thread is still in a call, without stopping it.

use std::{fs::File, os::unix::fs::FileExt as _, sync::Mutex, time::Duration};

use acctrace_model::sync::lock;
use acctrace_symbols::{AddressSpace, FrameRegisters, ModuleCache, Process, unwind};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use crate::workers::spawn;

/// Reading a process's memory waits for a lock that a hung driver may hold for ever.
const PATIENCE: Duration = Duration::from_millis(250);
const MAX_FRAMES: usize = 256;
/// Its place in `/proc/PID/stat`.
const VIRTUAL_SIZE: usize = 23;

#[derive(Clone, Copy)]
pub(super) struct Question {
    pub(super) tid: u32,
    /// The place of the return address, and that address.
    pub(super) frame: [u64; 2],
    /// Its return would have been seen, unless it was left by an exception.
    pub(super) is_followed: bool,
    /// The stack pointer and the instruction at which it was last found inside.
    pub(super) stood_at: Option<[u64; 2]>,
    pub(super) was_busy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finding {
    Inside(Option<[u64; 2]>),
    /// The return address is there, but a thread that runs cannot be unwound.
    Busy,
    Outside,
}

type Job = (u32, Vec<Question>, Sender<Vec<Finding>>);

/// The thread that does the reading. One that gets stuck is left to itself.
static READER: Mutex<Option<Sender<Job>>> = Mutex::new(None);

/// For one process.
#[derive(Default)]
pub(super) struct Peeker {
    outstanding: Option<Receiver<Vec<Finding>>>,
}

impl Peeker {
    /// One finding for each question, or none if the process has no memory any more.
    pub(super) fn ask(&mut self, pid: u32, questions: Vec<Question>) -> Vec<Finding> {
        if questions.is_empty() {
            return Vec::new();
        }
        let unchecked =
            |it: &Question| if it.is_followed { Finding::Inside(None) } else { Finding::Busy };
        let if_stuck = questions.iter().map(unchecked).collect();
        self.outstanding.take_if(|answer| !answer.is_empty());
        if self.outstanding.is_some() {
            return if_stuck;
        }
        let (reader, (tell, answer)) = (&mut *lock(&READER), crossbeam_channel::bounded(1));
        let _ = reader.get_or_insert_with(start_reader).send((pid, questions, tell));
        match answer.recv_timeout(PATIENCE) {
            Ok(findings) => return findings,
            Err(RecvTimeoutError::Timeout) => self.outstanding = Some(answer),
            Err(RecvTimeoutError::Disconnected) => {}
        }
        *reader = None;
        if_stuck
    }
}

fn start_reader() -> Sender<Job> {
    let (jobs, to_do) = crossbeam_channel::unbounded::<Job>();
    let _ = spawn("peeking", move || {
        for (pid, questions, tell) in to_do {
            let _ = tell.send(look(pid, &questions).unwrap_or_default());
        }
    });
    jobs
}

fn look(pid: u32, questions: &[Question]) -> Option<Vec<Finding>> {
    let thread = Some(Process(pid).live_thread()).filter(|thread| thread.is_live())?;
    let memory = File::open(thread.entry("mem")).ok()?;
    let word = |address| {
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_ne_bytes(bytes))
    };
    let findings = questions.iter().map(|question| question.answer(pid, &word)).collect();
    // One that is just exiting has lost its stacks, and not left its calls.
    thread.stat_fields([VIRTUAL_SIZE]).filter(|[bytes]| *bytes > 0).map(|_| findings)
}

impl Question {
    pub(super) fn new(tid: u32, frame: [u64; 2], is_followed: bool) -> Self {
        Self { tid, frame, is_followed, stood_at: None, was_busy: false }
    }

    fn answer(&self, pid: u32, word: &dyn Fn(u64) -> Option<u64>) -> Finding {
        let [place, return_address] = self.frame;
        let state = Process(pid).read_line(&format!("task/{}/syscall", self.tid));
        let Some(state) = state.ok().filter(|_| word(place) == Some(return_address)) else {
            return Finding::Outside;
        };
        let mut last =
            state.rsplit(' ').map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
        let (Some(Some(instruction)), Some(Some(stack))) = (last.next(), last.next()) else {
            return if self.is_followed { Finding::Inside(None) } else { Finding::Busy };
        };
        let at = Some([stack, instruction]);
        let is_called_from_there = || {
            let Ok(space) = AddressSpace::read(Process(self.tid), &ModuleCache::default()) else {
                return true;
            };
            let (frames, end) =
                unwind(&space, word, FrameRegisters::with_only(stack, instruction), MAX_FRAMES);
            // Where the frames break off, there is only the address to go by.
            frames.iter().any(|frame| frame.address == return_address)
                || end.is_some()
                || frames.len() == MAX_FRAMES
        };
        match stack <= place && (self.is_followed || self.stood_at == at || is_called_from_there())
        {
            true => Finding::Inside(at),
            false => Finding::Outside,
        }
    }
}
