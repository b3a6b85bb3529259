//! Waits for a device without blocking on it, while only the runtime's own threads run.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use super::Caller;
use crate::{Host, HostFrame, Outcome};

const FIRST_WORK_PATIENCE: Duration = Duration::from_secs(1);
const LATER_WORK_PATIENCE: Duration = Duration::from_millis(50);
/// A copy that takes longer may need a thread that was not recognised.
const COPY_PATIENCE: Duration = Duration::from_secs(1);
const LAST_COPY_PATIENCE: Duration = Duration::from_secs(2);
const MAX_FRAMES: usize = 128;
/// The libraries that start threads for others.
const STARTERS: [&str; 6] = ["libc.", "libc-", "libpthread", "ld-musl", "libstdc++", "libc++"];

#[derive(Default)]
pub struct RuntimeThreads {
    /// How the file names of the runtime's libraries begin.
    libraries: Vec<String>,
    /// For each thread, the file name of the library that it began in.
    origins: HashMap<u32, Option<String>>,
}

impl RuntimeThreads {
    /// `library` is a path or a file name. Those whose names begin with its stem count too.
    pub fn add(&mut self, library: &str) {
        let stem = file_name(library).split('.').next().unwrap_or_default();
        if !stem.is_empty() && self.libraries.iter().all(|known| known != stem) {
            self.libraries.push(stem.into());
        }
    }

    /// They run until the request is answered.
    pub fn lend(&mut self, host: &Host) -> Outcome<()> {
        let mut known = std::mem::take(&mut self.origins);
        for thread in host.threads()? {
            let look = || Some(origin(&host.frames(thread.tid, MAX_FRAMES).ok()?));
            self.origins.extend(known.remove(&thread.tid).or_else(look).map(|it| (thread.tid, it)));
        }
        let is_own = |origin: &String| self.libraries.iter().any(|stem| origin.starts_with(stem));
        let own = self.origins.iter().filter(|(_, origin)| origin.as_ref().is_some_and(is_own));
        host.lend(Some(&own.map(|(tid, _)| *tid).collect::<Vec<_>>()))
    }

    /// Gives the program's earlier work a moment, and says whether it is done.
    pub fn await_work(
        &mut self,
        caller: &mut Caller,
        is_first_look: bool,
        mut is_done: impl FnMut(&mut Caller) -> Outcome<bool>,
    ) -> Outcome<bool> {
        let limit = if is_first_look { FIRST_WORK_PATIENCE } else { LATER_WORK_PATIENCE };
        self.wait(caller, limit, &mut is_done)
    }

    /// Fails unless the copy ends in time.
    pub fn await_copy(
        &mut self,
        caller: &mut Caller,
        mut is_done: impl FnMut(&mut Caller) -> Outcome<bool>,
    ) -> Outcome<()> {
        if self.wait(caller, COPY_PATIENCE, &mut is_done)? {
            return Ok(());
        }
        caller.host.lend(None)?;
        poll(caller, LAST_COPY_PATIENCE, &mut is_done)?.then_some(()).ok_or_else(|| {
            "the runtime puts the copy behind earlier work that has not finished; try again, or at \
             a later launch"
                .into()
        })
    }

    fn wait(&mut self, caller: &mut Caller, limit: Duration, is_done: IsDone<'_>) -> Outcome<bool> {
        if is_done(caller)? {
            return Ok(true);
        }
        self.lend(&caller.host)?;
        poll(caller, limit, is_done)
    }
}

type IsDone<'a> = &'a mut dyn FnMut(&mut Caller) -> Outcome<bool>;

fn poll(caller: &mut Caller, limit: Duration, is_done: IsDone<'_>) -> Outcome<bool> {
    let started = Instant::now();
    loop {
        let is_last = started.elapsed() >= limit;
        let is_done = is_done(caller)?;
        if is_done || is_last {
            return Ok(is_done);
        }
        thread::sleep(started.elapsed() / 8);
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `None` for the main thread, and for a stack that was not unwound to its end.
fn origin(frames: &[HostFrame]) -> Option<String> {
    let is_starter = |name: &&str| STARTERS.iter().any(|start| name.starts_with(start));
    let mut names = frames.iter().rev().map(HostFrame::file_name);
    names.next().filter(is_starter)?;
    names.find(|name| !is_starter(name)).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_belongs_to_the_library_that_it_began_in() {
        let origin = |modules: &[&str]| {
            let frame =
                |name| HostFrame { module: Some(format!("/lib/{name}")), ..HostFrame::default() };
            origin(&modules.iter().map(frame).collect::<Vec<_>>())
        };
        let worker = ["libc.so.6", "libdriver.so", "libstdc++.so.6", "libc.so.6"];
        assert_eq!(origin(&worker).as_deref(), Some("libdriver.so"));
        let visitor = ["libc.so.6", "libdriver.so", "program", "libc.so.6"];
        assert_eq!(origin(&visitor).as_deref(), Some("program"));
        assert_eq!(origin(&visitor[..2]), None);
    }
}
