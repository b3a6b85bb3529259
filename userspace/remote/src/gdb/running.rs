//! Continuing and stopping. Both targets run and stop together, whichever client asks.

use acctrace_debugger::{
    HaltCause,
    commands::{Outcome, Session, TargetKind},
};

use super::{
    GdbServer, MALFORMED, Refusal, client::Client, exchange::Exchange, number, ok,
    threads::parse_thread,
};
use crate::{Ending, REQUESTED, Wish, sys};

#[derive(Debug, Default, PartialEq)]
struct Motion {
    is_step: bool,
    tid: Option<u32>,
    signal: Option<u8>,
    /// The threads that do not step are to run too.
    moves_others: bool,
}

fn is_motion(packet: &[u8]) -> bool {
    matches!(packet, [b'c' | b'C' | b's' | b'S', ..]) || packet.starts_with(b"vCont;")
}

impl Motion {
    fn parse(packet: &[u8]) -> Result<Self, Refusal> {
        let text = str::from_utf8(packet).or(Err(MALFORMED))?;
        let mut motion = Self::default();
        for action in text.strip_prefix("vCont;").unwrap_or(text).split(';') {
            let (action, thread) = action.split_once(':').unwrap_or((action, "-1"));
            let tid = parse_thread(thread)?;
            let (letter, signal) = match action.split_at_checked(1).ok_or(MALFORMED)? {
                (letter @ ("c" | "s"), "") => (letter, None),
                (letter @ ("C" | "S"), signal) => (letter, Some(u8::try_from(number(signal)?)?)),
                _ => return Err(MALFORMED.into()),
            };
            let is_step = letter.eq_ignore_ascii_case("s") && !motion.is_step;
            if is_step || signal.is_some() && !motion.is_step {
                motion.tid = tid;
            }
            motion.signal = motion.signal.or(signal).filter(|signal| *signal != 0);
            motion.is_step |= is_step;
            motion.moves_others |= !is_step;
        }
        Ok(motion)
    }
}

impl GdbServer {
    pub(super) fn on_packet(
        &mut self,
        session: &mut Session,
        index: usize,
        packet: &[u8],
    ) -> Option<Wish> {
        let client = &mut self.clients[index];
        match packet {
            b"QStartNoAckMode" => {
                client.reply(ok());
                client.last_sent = None;
            }
            [b'D'] | [b'D', b';', ..] => {
                client.reply(ok());
                return self.dismiss(session, index, REQUESTED);
            }
            b"k" => return self.dismiss(session, index, REQUESTED),
            [b'q', b'R', b'c', b'm', b'd', b',', line @ ..] => {
                return self.monitor(session, index, line);
            }
            _ if is_motion(packet) => return self.on_motion(session, index, packet),
            _ => {
                let reply = Exchange { session, client, shared: &mut self.shared }.answer(packet);
                client.reply(reply);
            }
        }
        None
    }

    fn on_motion(&mut self, session: &mut Session, index: usize, packet: &[u8]) -> Option<Wish> {
        let client = &mut self.clients[index];
        let motion = Motion::parse(packet).map_err(|why| client.reply(Err(why))).ok()?;
        let mut exchange = Exchange { session, client, shared: &mut self.shared };
        exchange.client.is_waiting = true;
        if exchange.client.has_news {
            exchange.report();
            return None;
        }
        // Later, gdb would take a watched value's change for its old value.
        if exchange.client.has_missed && !exchange.client.is_lldb && exchange.shared.stop.is_some()
        {
            exchange.client.has_missed = false;
            if exchange.have_libraries_changed() {
                exchange.tell_of_libraries();
                return None;
            }
        }
        exchange.client.is_stepping = motion.is_step;
        if exchange.shared.stop.is_some() {
            if let Err(Refusal(why)) = exchange.prepare(&motion) {
                exchange.refuse_motion(why);
                return None;
            }
            for client in &mut self.clients {
                (client.sight, client.has_news) = (None, false);
            }
        }
        // Nobody would answer a stop there.
        for client in &self.clients {
            let hooks = client.traps.values().filter(|trap| trap.is_in_loader);
            hooks.for_each(|trap| session.enable_trap(trap.number, client.is_waiting));
        }
        self.shared.stop.take().map(|_| Wish::Resume)
    }

    pub(super) fn tell_of_stop(&mut self, session: &mut Session) {
        let Some(stop) = &self.shared.stop else { return };
        let about = Some(stop.target).filter(|_| !matches!(stop.cause, Some(HaltCause::Interrupt)));
        for client in &mut self.clients {
            client.guard.take().inspect(|number| session.remove_breakpoint(*number));
            (client.sight, client.has_news) = (None, about == Some(client.target));
            match client.is_waiting {
                true => Exchange { session, client, shared: &mut self.shared }.report(),
                false => (client.has_missed, client.is_stale) = (true, true),
            }
        }
    }
}

impl Exchange<'_> {
    fn prepare(&mut self, motion: &Motion) -> Result<(), Refusal> {
        if !self.session.is_live() {
            return Err("a saved process cannot run".into());
        }
        let sight = self.sight()?;
        let tid = motion.tid.or(self.client.stepping_tid).unwrap_or_else(|| self.leading_tid());
        let is_at_launch = self.session.about().is_some_and(|about| about.launch.is_some());
        let is_entry = !self.is_host() && is_at_launch && (sight.tid == 0 || !motion.is_step);
        self.session.turn_to(self.client.target)?;
        let command = match self.client.deferred.take_if(|_| !motion.is_step) {
            Some(command) => command,
            None if is_entry => "enter".into(),
            None if motion.is_step => {
                self.session.select(self.client.target, tid, Some(0))?;
                if !self.is_host() {
                    self.guard_lane_step(&sight, tid);
                }
                "stepi".into()
            }
            None => "continue".into(),
        };
        if !self.is_host() && !motion.is_step {
            self.confine_returns(&sight, self.client.chosen_tid.unwrap_or(sight.tid));
        }
        self.client.lifted.clear();
        if !matches!(self.session.execute(&command)?, Outcome::Continue) {
            return Err(format!(
                "'{command}' has not moved the process; 'monitor frame' shows where it is"
            )
            .into());
        }
        if motion.is_step && !motion.moves_others && self.client.target == TargetKind::Host {
            self.session.step_alone(tid);
        }
        // A fatal signal is on its way already, and lldb's SIGSTOP only says "stopped".
        let is_repeated = |number: &u8| {
            *number == self.client.reported_signal
                && (self.shared.signal.is_some() || self.client.is_lldb)
        };
        let signal = motion.signal.filter(|number| self.is_host() && !is_repeated(number));
        if let Some(signal) = signal.and_then(|number| self.client.signal_named(number))
            && sys::signal_thread(self.shared.pid, tid, signal).is_ok()
        {
            self.shared.signal.get_or_insert(signal as u8);
        }
        Ok(())
    }

    /// An error in place of a stop would leave the client thinking that the process runs.
    fn refuse_motion(&mut self, why: String) {
        self.client.guard.take().inspect(|number| self.session.remove_breakpoint(*number));
        let Some(stop) = self.shared.stop.take() else { return };
        let (target, cause) = (self.client.target, Some(HaltCause::Error { error: why.clone() }));
        self.shared.stop = Some(super::Stop { target, host_tid: stop.host_tid, cause, text: why });
        self.report();
        // lldb is about to ask again why it has stopped.
        if !self.client.is_lldb {
            self.shared.stop = Some(stop);
        }
    }

    /// Answers a client that waits.
    fn report(&mut self) {
        self.client.is_waiting = false;
        let may_have_missed = std::mem::take(&mut self.client.has_missed) || !self.is_host();
        let has_new_code = may_have_missed && self.have_libraries_changed();
        if has_new_code && !self.client.is_lldb {
            self.client.has_news = true;
            return self.tell_of_libraries();
        }
        let lines = self.session.take_notes().into_iter().chain(self.unsaid_reason());
        lines.for_each(|line| self.client.say(&format!("acctrace: {line}\n")));
        let reply = self.stop_reply(false) + if has_new_code { "library:;" } else { "" };
        (self.client.has_news, self.client.is_stale) = (false, false);
        self.client.chosen_tid = None;
        self.client.send(reply);
    }
}

impl Client {
    /// For one that waits. Returns true, since it has nothing more to say.
    pub(super) fn tell_of_end(&mut self, ending: Ending, signal: Option<u8>) -> bool {
        match (ending, signal) {
            (Ending::Exited(status), Some(signal))
                if status.is_none_or(|it| it == 128 + signal) =>
            {
                self.send(format!("X{:02x}", self.signal_number(signal)))
            }
            (Ending::Exited(Some(status)), _) => self.send(format!("W{status:02x}")),
            (Ending::Exited(None), _) => {
                self.say("acctrace: the process has ended, and only its parent knows its status\n");
                self.send("W00")
            }
            (Ending::Detached(why), _) => self.say(&format!(
                "acctrace: detached ({}); the process runs on\n",
                why.replace('_', " ")
            )),
        }
        true
    }

    /// Returns whether the connection stays.
    pub(super) fn after_end(&mut self, packet: &[u8], ending: Ending, signal: Option<u8>) -> bool {
        match packet {
            _ if is_motion(packet) => return !self.tell_of_end(ending, signal),
            [b'D' | b'H' | b'T' | b'z', ..] => self.reply(ok()),
            [b'q', b'T', ..] => self.send(""),
            _ => self.reply(Err("the process has been let go".into())),
        }
        !matches!(packet, [b'D' | b'k', ..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn motions() {
        let parse = |text: &str| Motion::parse(text.as_bytes()).ok();
        let step = Motion { is_step: true, tid: Some(0x1f), ..Motion::default() };
        assert_eq!(parse("vCont;s:p5.1f"), Some(Motion { ..step }));
        assert_eq!(parse("vCont;s:1f;c:p5.-1"), Some(Motion { moves_others: true, ..step }));
        let signalled = Motion { is_step: false, signal: Some(30), moves_others: true, ..step };
        assert_eq!(parse("vCont;C1e:1f;c"), Some(signalled));
        for text in ["vCont;", "vCont;t", "c1000", "C", "C100", "vCont;s:zz"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
