//! Sessions over a `Target` that is no `Machine`. Only other programs make them.

use std::{sync::Arc, time::Duration};

use acctrace_model::{
    launch::Launch,
    pattern::Match,
    target::{Backtrace, Frame, Register, Target, TargetError, Thread},
};
use acctrace_saved::About;
use acctrace_symbols::{AddressSpace, Machine, ModuleCache, Process, Stack, StackEntry};

use super::{Session, view::View};

impl Session {
    /// For one stop of any target. It has no breakpoints or steps, and no variables.
    pub fn new(
        target: Box<dyn Target>,
        launch: Launch,
        matched: Match,
        max_stop: Option<Duration>,
    ) -> Self {
        let mut about = About::default();
        (about.pid, about.tid, about.launch) = (launch.pid, launch.tid, Some((launch, matched)));
        Self {
            view: Some(View::new(Box::new(Bare::new(target)), about)),
            max_stop,
            ..Self::default()
        }
    }
}

/// A target of which no code is known.
struct Bare(Box<dyn Target>, AddressSpace);

impl Bare {
    fn new(target: Box<dyn Target>) -> Self {
        Self(
            target,
            AddressSpace::new(Vec::new(), Arc::new(Process::own()), &ModuleCache::default()),
        )
    }
}

impl Target for Bare {
    fn threads(&self) -> Vec<Thread> {
        self.0.threads()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        self.0.registers(tid)
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.0.read_memory(address, buffer)
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.0.backtrace(tid, limit)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        self.0.source_line(frame)
    }
}

impl Machine for Bare {
    fn space(&self) -> &AddressSpace {
        &self.1
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        let Backtrace { frames, incomplete } = self.backtrace(tid, limit)?;
        // Its registers are what expressions need.
        let mut innermost = acctrace_symbols::activations(self, tid, 1)
            .ok()
            .and_then(|(mut frames, _)| frames.pop());
        let entries =
            frames.into_iter().map(|frame| StackEntry { frame, activation: innermost.take() });
        Ok(Stack { entries: entries.collect(), incomplete })
    }
}
