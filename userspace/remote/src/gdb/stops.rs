//! The replies that say where and why a thread is stopped.

use std::fmt::Write as _;

use acctrace_debugger::{HaltCause, commands::Trap};
use acctrace_model::text::Safe;
use nix::sys::signal::Signal::{SIGINT, SIGSTOP, SIGTRAP};
use serde_json::json;

use super::{
    MALFORMED, Reply,
    exchange::Exchange,
    threads::{Thread, parse_thread},
};

/// In lldb's words, and with gdb's field.
struct Reason {
    signal: u8,
    name: &'static str,
    description: Option<String>,
    field: String,
}

impl Exchange<'_> {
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
