//! The two ends of a `handoff`: the stop's last command, and the debugger after the detach.

use std::ops::ControlFlow;

use acctrace_debugger::{
    HaltCause,
    commands::{Handoff, Output},
};

use super::{Debugger, stop::AfterStop};
use crate::{handoff::Plan, printer::status};

/// Whether the thread of such a stop stands where the user wants it. Any other may have a lock
/// that the next debugger's attach needs.
pub(super) fn is_at_chosen_place(cause: &HaltCause) -> bool {
    use HaltCause::*;
    matches!(cause, Breakpoint { .. } | Watchpoint { .. } | Step | Finish { .. } | Signal { .. })
}

impl Debugger {
    pub(super) fn begin_handoff(
        &mut self,
        line: &str,
        mut handoff: Box<Handoff>,
    ) -> ControlFlow<AfterStop> {
        let warden = self.watch.remote.warden().clone();
        let plan = match Plan::new(&mut handoff, &warden, self.is_at_chosen_place) {
            Ok(plan) => plan,
            Err(error) => {
                self.console.show(&mut self.watch.printer, line, Err(error));
                return ControlFlow::Continue(());
            }
        };
        self.session.close_helpers();
        let committed = plan.commit(&handoff, &warden, self.stop_limit, self.is_own);
        let result = committed.map(|handover| self.handover = Some(handover));
        let reason = if result.is_ok() { "handoff" } else { "error" };
        let result = result.map(|()| Some(Output::Handoff(handoff)));
        self.console.show(&mut self.watch.printer, line, result);
        ControlFlow::Break(AfterStop::Detach(reason))
    }

    /// Returns whether a debugger has failed.
    pub(super) fn finish_handoff(&mut self) -> bool {
        let Some(handover) = self.handover.take() else { return false };
        if !std::mem::take(&mut self.console.script).is_empty() {
            status!("the --ex commands after 'handoff' do not run; give it the debugger's own");
        }
        handover.run(&mut self.watch).inspect_err(|error| status!("error: {error}")).is_err()
    }
}
