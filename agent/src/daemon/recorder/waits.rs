//! The calls that a process's threads are in.
//!
//! A return can go unseen: the first from some place, one in a gap, one by an exception. So a wait
//! counts only once the thread's stack has confirmed it.

use std::borrow::Cow;

use acctrace_model::{history::Call, operation::Entry};

use super::peeking::{Finding, Peeker, Question};

const MAX_WAITS: usize = 256;
const MAX_PLACES: usize = 32;

#[derive(Clone)]
pub(super) struct Wait {
    pub(super) time_ns: u64,
    pub(super) api: Cow<'static, str>,
    stream: Option<u64>,
    pub(super) question: Question,
    is_confirmed: bool,
}

#[derive(Default)]
pub(super) struct Waits {
    open: Vec<Wait>,
    /// The latest call from each place. A thread that hangs in a gap most likely does so at one.
    places: Vec<Wait>,
    /// `None` in a gap, in which a thread may return and call again unseen.
    probed_ns: Option<u64>,
    peeker: Peeker,
}

impl Wait {
    fn is_at_place_of(&self, other: &Self) -> bool {
        (self.question.tid, self.question.frame) == (other.question.tid, other.question.frame)
    }
}

impl Waits {
    /// Those that an earlier daemon has saved.
    pub(super) fn of(calls: &[Call]) -> Self {
        let wait = |call: &Call| {
            let question = Question::new(call.tid, call.frame?, false);
            let api = call.api.clone().into();
            Some(Wait {
                time_ns: call.time_ns,
                api,
                stream: call.stream,
                question,
                is_confirmed: false,
            })
        };
        Self { open: calls.iter().filter_map(wait).collect(), ..Self::default() }
    }

    /// The thread has made another call.
    pub(super) fn end_of(&mut self, tid: u32) {
        self.open.retain(|wait| wait.question.tid != tid);
    }

    pub(super) fn end_at(&mut self, frame: u64) {
        self.open.retain(|wait| wait.question.frame[0] != frame);
    }

    pub(super) fn begin(&mut self, entry: &Entry) {
        let Entry { time_ns, tid, stream, .. } = *entry;
        let question = Question::new(tid, [entry.frame, entry.return_address], entry.is_followed);
        let wait = Wait { time_ns, api: entry.api.into(), stream, question, is_confirmed: false };
        self.places.retain(|earlier| !earlier.is_at_place_of(&wait));
        self.places.drain(..self.places.len().saturating_sub(MAX_PLACES - 1));
        self.places.push(wait.clone());
        self.end_of(tid);
        self.open.extend((self.open.len() < MAX_WAITS).then_some(wait));
    }

    pub(super) fn begin_gap(&mut self) {
        self.probed_ns = None;
        for wait in &mut self.open {
            (wait.question.is_followed, wait.is_confirmed) = (false, false);
        }
    }

    /// When a wait began in the gap is not known, so it counts from now.
    pub(super) fn end_gap(&mut self, now_ns: u64) {
        self.probed_ns = Some(now_ns);
        for place in &self.places {
            if !self.open.iter().any(|wait| wait.is_at_place_of(place)) {
                let question = Question { is_followed: false, ..place.question };
                self.open.push(Wait { time_ns: now_ns, question, ..place.clone() });
            }
        }
    }

    /// The process has ended, in the calls whose returns would have been seen.
    pub(super) fn conclude(&mut self) {
        self.open.iter_mut().for_each(|wait| wait.is_confirmed |= wait.question.is_followed);
    }

    /// Looks at the stacks of the threads that have been silent since `before_ns`. Returns whether
    /// that has changed anything.
    pub(super) fn check(&mut self, pid: u32, before_ns: u64) -> bool {
        let Some(probed_ns) = self.probed_ns else { return false };
        let is_due = |wait: &Wait| wait.time_ns.max(probed_ns) < before_ns;
        let questions = self.open.iter().filter(|it| is_due(it)).map(|it| it.question).collect();
        let (mut findings, mut has_changed) = (self.peeker.ask(pid, questions).into_iter(), false);
        self.open.retain_mut(|wait| {
            let Some(finding) = is_due(wait).then(|| findings.next()).flatten() else {
                return true;
            };
            let is_inside = match finding {
                Finding::Inside(at) => {
                    wait.question.stood_at = at;
                    true
                }
                // A thread that computes would soon have written over a stale address.
                Finding::Busy => std::mem::replace(&mut wait.question.was_busy, true),
                Finding::Outside => false,
            };
            has_changed |= std::mem::replace(&mut wait.is_confirmed, is_inside) != is_inside;
            finding != Finding::Outside
        });
        has_changed
    }

    pub(super) fn confirmed(&self) -> impl Iterator<Item = &Wait> {
        self.open.iter().filter(|wait| wait.is_confirmed)
    }

    /// The longest first.
    pub(super) fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::from_iter(self.confirmed().map(|wait| {
            let mut call = Call::default();
            (call.time_ns, call.tid, call.stream) = (wait.time_ns, wait.question.tid, wait.stream);
            (call.api, call.frame) = (wait.api.to_string(), Some(wait.question.frame));
            call
        }));
        calls.sort_by_key(|call| call.time_ns);
        calls
    }
}
