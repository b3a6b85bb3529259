//! The threads or lanes, and the replies that say why one is stopped.

use std::fmt::Write as _;

use acctrace_debugger::{HaltCause, commands::Trap};
use acctrace_model::text::Safe;
use nix::sys::signal::Signal::{SIGINT, SIGSTOP, SIGTRAP};
use serde_json::json;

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
    name: String,
    state: Option<String>,
    /// Of a lane.
    pc: Option<u64>,
}

/// In lldb's words, and with gdb's field.
struct Reason {
    signal: u8,
    name: &'static str,
    description: Option<String>,
    field: String,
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

    fn thread_id(&self, tid: u32) -> String {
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

    /// A lane's registers take a request to the device, so only its place comes unasked.
    fn expedited(&mut self, thread: &Thread) -> Vec<(usize, String)> {
        match thread.pc {
            Some(pc) => vec![(self.layout().pc, hex::encode(pc.to_le_bytes()))],
            None => self.general_registers(thread.tid),
        }
    }

    pub(super) fn threads_as_json(&mut self) -> String {
        let (leading, mut all) = (self.leading_tid(), Vec::new());
        for thread in self.threads() {
            let registers = self.expedited(&thread).into_iter();
            let registers = registers.map(|(number, value)| (number.to_string(), value.into()));
            let (name, registers) =
                (Safe(&thread.name).to_string(), serde_json::Map::from_iter(registers));
            let mut entry = json!({"tid": thread.tid, "name": name, "registers": registers});
            if thread.tid == leading {
                let Reason { signal, name, description, .. } = self.reason(false);
                (entry["signal"], entry["reason"]) = (signal.into(), name.into());
                description.into_iter().for_each(|text| entry["description"] = text.into());
            }
            all.push(entry);
        }
        json!(all).to_string()
    }

    pub(super) fn stop_info(&mut self, thread: &str) -> Reply {
        let tid = parse_thread(thread)?.ok_or(MALFORMED)?;
        if tid == self.leading_tid() {
            return Ok(self.stop_reply(false).into());
        }
        Ok(format!("T00thread:{};", self.thread_id(tid)).into())
    }

    /// What the protocol has no field for, and gdb must be told in words.
    pub(super) fn unsaid_reason(&mut self) -> Option<String> {
        let reason = self.reason(false);
        reason.description.filter(|_| !self.client.is_lldb && reason.name == "exception")
    }

    fn reason(&self, is_first: bool) -> Reason {
        let plain = |signal: u8, name, field: &str| Reason {
            signal: self.client.signal_number(signal),
            name,
            description: None,
            field: field.into(),
        };
        let trap = |wanted: &u32| {
            self.client.traps.iter().find(|(_, it)| it.number == *wanted).map(|(trap, _)| *trap)
        };
        let Some(stop) = &self.shared.stop else { return plain(0, "none", "") };
        let is_ours = stop.target == self.client.target;
        match &stop.cause {
            Some(HaltCause::Interrupt) => {
                return plain(
                    if self.client.is_lldb { SIGSTOP } else { SIGINT } as u8,
                    "signal",
                    "",
                );
            }
            _ if !is_ours => {}
            Some(HaltCause::Step) if self.client.is_stepping => {
                return plain(SIGTRAP as u8, "trace", "");
            }
            Some(HaltCause::Breakpoint { breakpoint }) if trap(breakpoint).is_some() => {
                return plain(SIGTRAP as u8, "breakpoint", "swbreak:;");
            }
            Some(HaltCause::Watchpoint { breakpoint, .. }) => {
                if let Some(Trap::Data { address, reads, .. }) = trap(breakpoint) {
                    let field = format!("{}:{address:x};", if reads { "awatch" } else { "watch" });
                    let description = Some(address.to_string());
                    return Reason { description, ..plain(SIGTRAP as u8, "watchpoint", &field) };
                }
            }
            Some(HaltCause::Signal { .. }) => {
                let reason = plain(self.shared.signal.unwrap_or_default(), "signal", "");
                return Reason { description: Some(stop.text.clone()), ..reason };
            }
            _ => {}
        }
        let other = (!is_ours).then(|| format!("the {} has stopped: ", stop.target.name()));
        let is_fault = is_ours && matches!(stop.cause, Some(HaltCause::Fault { .. }));
        let reason = match self.client.is_lldb {
            true if is_fault => plain(SIGTRAP as u8, "exception", ""),
            // lldb takes any other for a crash.
            true => plain(SIGSTOP as u8, "signal", ""),
            // With no signal gdb says only "stopped".
            false => plain(if is_first { SIGTRAP as u8 } else { 0 }, "exception", ""),
        };
        Reason { description: Some(other.unwrap_or_default() + &stop.text), ..reason }
    }

    pub(super) fn stop_reply(&mut self, is_first: bool) -> String {
        let (tid, threads) = (self.leading_tid(), self.threads());
        let Reason { signal, name, description, field } = self.reason(is_first);
        (self.client.tid, self.client.reported_signal) = (Some(tid), signal);
        let mut reply = format!("T{signal:02x}thread:{};", self.thread_id(tid));
        let leading = threads.iter().find(|thread| thread.tid == tid);
        for (number, value) in leading.map(|thread| self.expedited(thread)).unwrap_or_default() {
            let _ = write!(reply, "{number:02x}:{value};");
        }
        if !self.client.is_lldb {
            return reply + &field;
        }
        let tids = Vec::from_iter(threads.iter().map(|thread| format!("{:x}", thread.tid)));
        let _ = write!(reply, "threads:{};reason:{name};", tids.join(","));
        let name = leading.map(|thread| Safe(&thread.name).to_string());
        for (key, text) in [("hexname", name), ("description", description)] {
            reply.extend(text.map(|text| format!("{key}:{};", hex::encode(text))));
        }
        reply
    }

    /// After this one gdb reads the list of libraries, and continues.
    pub(super) fn tell_of_libraries(&mut self) {
        let tid = self.leading_tid();
        (self.client.tid, self.client.is_waiting) = (Some(tid), false);
        self.client.send(format!("T05thread:{};library:;", self.thread_id(tid)));
    }
}
