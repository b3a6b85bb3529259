//! `monitor`: acctrace's own commands, on the connection's target.

use acctrace_debugger::commands::{Outcome, Output, Session, resumes};
use acctrace_model::text::Safe;

use super::{GdbServer, MALFORMED, Refusal, exchange::Exchange, ok};
use crate::{REQUESTED, Wish};

const OWN_COMMANDS: &str = "Of the connection:
  info stop                              why the process is stopped
  info error                             why the latest request was refused
";

impl GdbServer {
    pub(super) fn monitor(
        &mut self,
        session: &mut Session,
        index: usize,
        line: &[u8],
    ) -> Option<Wish> {
        let client = &mut self.clients[index];
        let Some(line) = hex::decode(line).ok().and_then(|line| String::from_utf8(line).ok())
        else {
            client.reply(Err(MALFORMED.into()));
            return None;
        };
        let mut exchange = Exchange { session, client, shared: &mut self.shared };
        let (text, wish) = exchange
            .run(line.trim())
            .unwrap_or_else(|Refusal(why)| (format!("error: {why}\n"), None));
        session.take_notes().iter().for_each(|note| client.say(&format!("acctrace: {note}\n")));
        client.say(&text);
        client.reply(ok());
        self.clients.iter_mut().for_each(|client| client.sight = None);
        wish
    }
}

impl Exchange<'_> {
    fn run(&mut self, line: &str) -> Result<(String, Option<Wish>), Refusal> {
        let stop = self.shared.stop.as_ref().ok_or("the process is running")?;
        let words = Vec::from_iter(line.split_whitespace());
        match words[..] {
            [] | ["help"] => return Ok((Output::Help {}.to_string() + OWN_COMMANDS, None)),
            ["info", "stop"] => {
                return Ok((
                    format!("The {} is stopped: {}\n", stop.target.name(), stop.text),
                    None,
                ));
            }
            ["info", "error"] => {
                let error = self.client.last_error.as_deref().unwrap_or("No request was refused.");
                return Ok((format!("{}\n", Safe(error)), None));
            }
            ["target", ..] => {
                return Err(
                    "each target has a connection of its own; turn to that in your debugger".into(),
                );
            }
            ["handoff", ..] => {
                return Err("a served process cannot be handed off; detach first".into());
            }
            _ => {}
        }
        let before = self.sight().ok().and_then(|sight| sight.focus(sight.tid));
        // A command that needs no target works on a connection that has none.
        let is_turned = self.session.turn_to(self.client.target).is_ok();
        if let Some(tid) = self.client.chosen_tid.take().filter(|_| is_turned)
            && (self.is_host() || before.is_some())
            && self.session.sight(self.client.target)?.tid != tid
        {
            self.session.select(self.client.target, tid, None)?;
        }
        if resumes(line) && self.session.is_live() {
            self.client.deferred = Some(line.into());
            return Ok(("Your debugger's 'continue' will do that.\n".into(), None));
        }
        let (output, wish) = match self.session.execute(line)? {
            Outcome::Show(Output::Handoff(_)) => {
                return Err("a served process cannot be handed off".into());
            }
            Outcome::Show(output) => (output, None),
            Outcome::Hold(limit) => {
                let max_stop_ms = limit.map(|limit| limit.as_millis() as u64);
                (Output::Held { max_stop_ms }, Some(Wish::Hold(limit)))
            }
            Outcome::Continue => {
                return Ok(("Your debugger's 'continue' will do that.\n".into(), None));
            }
            Outcome::Detach => (Output::Done {}, Some(Wish::Detach(REQUESTED))),
        };
        let mut text = output.to_string();
        self.client.sight = None;
        let after = self.sight().ok().and_then(|sight| sight.focus(sight.tid));
        if let Some(after) = after {
            // The client does not say which lane its user has chosen.
            if matches!(
                output,
                Output::Value { .. }
                    | Output::Variables { .. }
                    | Output::Memory { .. }
                    | Output::Backtrace(_)
                    | Output::LaneRegisters { .. }
            ) {
                text = format!("{after}:\n{text}");
            }
            if before.is_none_or(|it| (it.kernel_id, it.block) != (after.kernel_id, after.block)) {
                self.client.has_news = true;
                text += "Your debugger's 'continue' will show this block, and not run it.\n";
            }
        }
        Ok((text, wish))
    }
}
