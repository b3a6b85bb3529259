//! The threads or lanes, and their ids.

use std::fmt::Write as _;

use super::{
    MALFORMED, Refusal, Reply,
    exchange::{Exchange, xml},
    facade, number, ok,
};

/// The protocol needs a thread, even where there is nothing to show.
const PLACEHOLDER_TID: u32 = 1;

#[derive(Clone)]
pub(super) struct Thread {
    pub(super) tid: u32,
    pub(super) name: String,
    state: Option<String>,
    /// Of a lane.
    pub(super) pc: Option<u64>,
}

/// `None` for any thread, or for all.
pub(super) fn parse_thread(text: &str) -> Result<Option<u32>, Refusal> {
    let tid = match text.strip_prefix('p') {
        Some(both) => both.split_once('.').map_or("-1", |(_, tid)| tid),
        None => text,
    };
    match tid {
        "-1" => Ok(None),
        _ => Ok(Some(u32::try_from(number(tid)?).or(Err(MALFORMED))?).filter(|tid| *tid != 0)),
    }
}

impl Exchange<'_> {
    /// gdb asks one target for them while the other runs.
    pub(super) fn threads(&mut self) -> Vec<Thread> {
        let is_outdated = self.sight().is_ok() && !self.client.has_current_threads;
        if is_outdated
            || self.client.threads.is_empty()
            || matches!(self.client.sight, Some(Err(_)))
        {
            self.client.threads = self.read_threads();
            self.client.has_current_threads = true;
        }
        self.client.threads.clone()
    }

    fn read_threads(&mut self) -> Vec<Thread> {
        let placeholder = |name: &str, state| {
            let pc = Some(facade::NO_KERNEL);
            vec![Thread { tid: PLACEHOLDER_TID, name: name.into(), state, pc }]
        };
        let sight = match self.sight() {
            Ok(sight) => sight,
            Err(Refusal(why)) => {
                return placeholder(&format!("no {}", self.client.target.name()), Some(why));
            }
        };
        if self.is_host() {
            let threads = sight.machine.threads().into_iter().map(|thread| {
                let state = thread.running.map(|why| format!("running: {why}"));
                Thread { tid: thread.tid, name: thread.name, state, pc: None }
            });
            return threads.collect();
        }
        let lanes = sight.lanes().into_iter().map(|lane| {
            let pc = Some(lane.pc.unwrap_or(facade::NOT_RUNNING));
            Thread { tid: lane.tid, name: lane.name, state: Some(lane.state.into()), pc }
        });
        let lanes = Vec::from_iter(lanes);
        if lanes.is_empty() { placeholder("no kernel", None) } else { lanes }
    }

    /// The one that the stop is about, or else the one in focus.
    pub(super) fn leading_tid(&mut self) -> u32 {
        let tid = match &self.shared.stop {
            Some(stop) if self.is_host() => stop.host_tid,
            _ => self.sight().map_or(0, |sight| sight.tid),
        };
        tid.max(PLACEHOLDER_TID)
    }

    /// Splits lldb's `;thread:ID;` off a packet's arguments. Without it, the thread is that of `Hg`.
    pub(super) fn thread_of<'t>(&mut self, text: &'t str) -> Result<(&'t str, u32), Refusal> {
        let (rest, named) = match text.split_once(";thread:") {
            Some((rest, thread)) => (rest, parse_thread(thread.trim_end_matches(';'))?),
            None => (text, None),
        };
        Ok((rest, named.or(self.client.tid).unwrap_or_else(|| self.leading_tid())))
    }

    pub(super) fn thread_id(&self, tid: u32) -> String {
        match self.client.has_process_ids {
            true => format!("p{:x}.{tid:x}", self.pid()),
            false => format!("{tid:x}"),
        }
    }

    pub(super) fn current_thread_id(&mut self) -> String {
        let tid = self.client.tid.unwrap_or_else(|| self.leading_tid());
        self.thread_id(tid)
    }

    pub(super) fn set_thread(&mut self, arguments: &str) -> Reply {
        match arguments.split_at_checked(1).ok_or(MALFORMED)? {
            ("g", thread) => self.client.tid = parse_thread(thread)?,
            ("c", thread) => self.client.stepping_tid = parse_thread(thread)?,
            _ => return Err(MALFORMED.into()),
        }
        ok()
    }

    /// gdb asks this of the thread that it turns to.
    pub(super) fn check_thread(&mut self, thread: &str) -> Reply {
        let tid = parse_thread(thread)?.ok_or(MALFORMED)?;
        let has_registers = self.is_host() && self.sight()?.machine.registers(tid).is_ok();
        if !has_registers && !self.threads().iter().any(|each| each.tid == tid) {
            return Err("there is no such thread".into());
        }
        self.client.chosen_tid = Some(tid);
        ok()
    }

    pub(super) fn thread_ids(&mut self) -> String {
        let ids = self.threads().into_iter().map(|thread| self.thread_id(thread.tid));
        format!("m{}", Vec::from_iter(ids).join(","))
    }

    pub(super) fn threads_as_xml(&mut self) -> String {
        let mut text = String::from("<threads>");
        for Thread { tid, name, state, .. } in self.threads() {
            let (id, name, state) =
                (self.thread_id(tid), xml(&name), xml(&state.unwrap_or_default()));
            let _ = write!(text, r#"<thread id="{id}" name="{name}">{state}</thread>"#);
        }
        text + "</threads>"
    }
}
