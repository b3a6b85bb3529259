//! Ends the helpers before the process is let go. Some can do that properly only in a stop.

use std::time::{Duration, Instant};

use acctrace_debugger::Notice;

use super::Debugger;
use crate::{printer::status, signals};

const STOP_PATIENCE: Duration = Duration::from_secs(1);

impl Debugger {
    pub(super) fn close_helpers(&mut self) {
        if self.session.needs_stop_to_leave() && !self.watch.target_exited {
            self.stop_unseen();
        }
        self.session.close_helpers();
        signals::let_detach_wait(false);
        self.session.take_notes().iter().for_each(|note| status!("{note}"));
    }

    /// Any stop will do.
    fn stop_unseen(&mut self) {
        let deadline = Instant::now() + STOP_PATIENCE;
        self.session.interrupt();
        loop {
            match self.watch.notices.recv_deadline(deadline) {
                Ok(Notice::Halted(process)) => {
                    self.session.enter_halt(process);
                    break;
                }
                Ok(Notice::Stopped(stop)) => {
                    self.session.enter_launch(*stop);
                    break;
                }
                Ok(Notice::Host(event)) => self.session.on_event(event),
                Ok(Notice::Seen(_)) => {}
                _ => break,
            }
        }
    }
}
