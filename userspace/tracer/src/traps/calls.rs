//! What a thread at a trap is doing: entering a function, leaving one, or jumping between two.

use acctrace_abi::{self as abi, Call, Cookie, Counter, Place, RETURN_WORD, Return, Site};
use acctrace_model::sync::lock;
use acctrace_ptrace::Registers;
use acctrace_symbols::Process;
use foldhash::{HashMap, HashSet};

use super::{TrapProbes, capture, places::Role};
use crate::reader::{Entry, Pieces};

/// More than this are calls that were left by an exception or a `longjmp`.
const MAX_FRAMES: usize = 8192;

/// A process's calls in progress, each by the address of its return address.
#[derive(Default)]
pub(super) struct Frames {
    pending: HashMap<u64, Pending>,
    tail_calls: HashSet<u64>,
    /// Stream captures that have begun and not ended.
    captures: u32,
}

struct Pending {
    /// The trap in its caller; `None` where its own `ret` has one.
    behind: Option<u64>,
    output: u64,
    output_bytes: u8,
}

impl Frames {
    fn leave(&mut self, call: &Call, frame: u64, behind: Option<u64>, value: u64) -> Option<Entry> {
        self.pending.get(&frame).filter(|pending| pending.behind == behind)?;
        let (Pending { output, output_bytes, .. }, mut stored) =
            (self.pending.remove(&frame)?, [0; 8]);
        let has_stored = output != 0
            && Process(call.tid).read_memory(output, &mut stored[..output_bytes.into()]);
        Some(Entry::Return(Return {
            time_ns: call.time_ns,
            pid: call.pid,
            has_stored: has_stored.into(),
            stack_pointer: frame,
            value,
            stored: u64::from_le_bytes(stored),
        }))
    }
}

impl TrapProbes {
    /// Serves a thread that has stood at a trap since `time_ns`, and lets it go or hands it to the
    /// gate. False for one in the dynamic loader, which the caller is to let go.
    pub fn serve(&mut self, pid: u32, tid: u32, time_ns: u64, registers: &Registers) -> bool {
        let role = self.processes.get(&pid).and_then(|each| each.places.role_at(registers.rip));
        let cookie = match role {
            Some(Role::Loader) => return false,
            Some(Role::Runtime(cookie)) => Some(cookie),
            None => None,
        };
        let (probe_address, gaps, flags) = (registers.rip, self.gaps, abi::WAITING);
        let call = Call { time_ns, pid, tid, probe_address, gaps, flags, ..Call::default() };
        let mut entries = Vec::new();
        self.read(call, cookie, registers, &mut entries);
        // What was read after the thread had gone on may be anything.
        if !self.standing.is_fresh(time_ns) {
            if self.standing.has(abi::HOLD_CALLS) {
                self.note_missed([(probe_address, 1)]);
            }
            entries.clear();
        }
        match entries.iter().filter(|entry| matches!(entry, Entry::Call(..))).count() {
            0 => self.standing.warden.pass(tid, time_ns),
            calls => self.standing.hold(tid, time_ns, calls),
        }
        let mut entries = entries.into_iter();
        lock(&self.stream).take_in(|_| entries.next());
        true
    }

    /// Whether serving a trap at `address` may have to wait for the warden.
    pub fn may_plant(&self, pid: u32, address: u64) -> bool {
        match self.processes.get(&pid).and_then(|each| each.places.role_at(address)) {
            Some(Role::Loader) => true,
            Some(Role::Runtime(cookie)) if !cookie.has(Cookie::EXITS_PROBED) => {
                self.site_at(cookie).is_some_and(|site| site.has(abi::AWAITS_RETURN))
            }
            _ => false,
        }
    }

    pub(super) fn site_at(&self, cookie: Cookie) -> Option<Site> {
        self.shared
            .compiled
            .get(cookie.site() as usize)
            .copied()
            .filter(|_| cookie.is_at(Place::Entry))
    }

    fn read(
        &mut self,
        mut call: Call,
        cookie: Option<Cookie>,
        registers: &Registers,
        entries: &mut Vec<Entry>,
    ) -> Option<()> {
        let site = cookie.and_then(|cookie| self.site_at(cookie));
        let frames = &mut self.processes.get_mut(&call.pid)?.frames;
        if frames.pending.len() + frames.tail_calls.len() >= MAX_FRAMES {
            (frames.pending, frames.tail_calls) = Default::default();
        }
        let &Registers { rip, rsp, rax, .. } = registers;
        entries.extend(frames.leave(&call, rsp.wrapping_sub(8), Some(rip), rax));
        let cookie = cookie?;
        if cookie.is_at(Place::Exit) {
            entries.extend(frames.leave(&call, rsp, None, rax));
        }
        call.stack_pointer = rsp.wrapping_add(site.map_or(0, |_| cookie.stack_depth()));
        let is_continued = site.is_some()
            && cookie.has(Cookie::TAIL_CALLED)
            && frames.tail_calls.remove(&call.stack_pointer);
        if cookie.has(Cookie::JUMPS_ON) {
            frames.tail_calls.insert(rsp);
        }
        let site = site.filter(|site| {
            !is_continued && (frames.captures > 0 || !site.has(abi::ONLY_IN_CAPTURE))
        })?;
        call.site = cookie.site() as u16;
        capture::arguments(&mut call, &site, registers);
        if site.has(abi::OUTERMOST_ONLY) && cookie.same_library(rip, call.words[RETURN_WORD]) {
            return None;
        }
        match site.action {
            abi::LAUNCH => entries.extend(self.launches(call, &site, registers)),
            _ => entries.extend(self.follow(call, &site, cookie)),
        }
        Some(())
    }

    fn launches(
        &self,
        call: Call,
        site: &Site,
        registers: &Registers,
    ) -> impl Iterator<Item = Entry> {
        let listed = capture::listed(&call, site);
        self.standing.count(Counter::ListTooLong, listed.saturating_sub(abi::MAX_LIST).into());
        let has_stacks = self.standing.has(abi::COPY_STACKS);
        (0..listed.min(abi::MAX_LIST)).map(move |index| {
            let pieces =
                if has_stacks { capture::stack(call.tid, registers) } else { Pieces::default() };
            Entry::Call(capture::launch(call, site, index), pieces)
        })
    }

    fn follow(&mut self, mut call: Call, site: &Site, cookie: Cookie) -> Option<Entry> {
        let process = self.processes.get_mut(&call.pid)?;
        let captures = &mut process.frames.captures;
        *captures = captures.saturating_add(site.has(abi::BEGINS_CAPTURE).into());
        *captures = captures.saturating_sub(site.has(abi::ENDS_CAPTURE).into());
        if site.has(abi::AWAITS_RETURN) {
            let has_exits = cookie.has(Cookie::EXITS_PROBED);
            let behind = || process.places.behind(call.words[RETURN_WORD], call.tid, &self.files);
            let behind = (!has_exits).then(behind).flatten();
            let (output, output_bytes) = (call.word(site.output_word), site.output_bytes);
            process
                .frames
                .pending
                .insert(call.stack_pointer, Pending { behind, output, output_bytes });
            if has_exits || behind.is_some() && self.plant(call.pid).is_ok() {
                call.flags |= abi::RETURNS_PROBED;
            }
        }
        Some(Entry::Call(call, capture::input(&call, site)))
    }
}
