//! What a trapped thread has met, and whether that is a reason to stop.

use acctrace_model::text::Safe;
use acctrace_ptrace::{Cause, Motion, Registers};
use acctrace_symbols::{Machine, native_stack, signal_name};
use acctrace_values::{Expression, Format, History, Scope, Type, Value, ValueError};

use super::{
    Breakpoint, Breakpoints, Goal, HaltCause, Kind, Reason, Runner,
    plan::{Plan, Progress, Then},
};

/// Enough for a condition, whose values may depend on what the callers passed.
pub(super) const FRAMES: usize = 4;

pub(super) enum Verdict {
    Go(Motion),
    Halt(Reason),
}

impl Runner {
    pub(super) fn judge(
        &mut self,
        machine: &dyn Machine,
        tid: u32,
        cause: &Cause,
        registers: &Registers,
        history: &mut History,
    ) -> Verdict {
        if *cause == Cause::CtrlC {
            return Verdict::Halt(HaltCause::Interrupt.into());
        }
        if let Cause::Signal { number, address } = *cause {
            let signal = signal_name(number);
            return Verdict::Halt(
                HaltCause::Signal { signal, address: address.map(|at| format!("{at:#x}")) }.into(),
            );
        }
        let mut found = self
            .breakpoints
            .first_hit(|each| each.on_trap(machine, tid, cause, registers, history));
        // A breakpoint where a `finish` ends must not cost it its result.
        let has_finished = |plan: &Plan| {
            plan.goal == Goal::Finish
                && plan
                    .awaited
                    .is_some_and(|(at, then)| then == Then::Stop && at.is_reached(tid, registers))
        };
        if self.plan.as_ref().is_some_and(has_finished) {
            found.take_if(|hit| matches!(hit.cause, HaltCause::Breakpoint { .. }));
        }
        let progress =
            (self.plan.as_mut().filter(|plan| plan.tid == tid && found.is_none())).map(|plan| {
                plan.on_trap(machine, self.hooks.get_or_insert_default(), cause, registers)
            });
        match (found, progress) {
            (Some(hit), _) => Verdict::Halt(hit),
            (_, None) => Verdict::Go(Motion::Free),
            (_, Some(Progress::Go(motion))) => Verdict::Go(motion),
            (_, Some(Progress::Done { hidden })) => {
                self.on_arrival(machine, registers, hidden, history)
            }
            (_, Some(Progress::Lost)) => {
                let error =
                    "the step cannot go on, since the way back from here is not known; use 'stepi'";
                Verdict::Halt(HaltCause::Error { error: error.into() }.into())
            }
        }
    }

    fn on_arrival(
        &mut self,
        machine: &dyn Machine,
        registers: &Registers,
        hidden: usize,
        history: &mut History,
    ) -> Verdict {
        let Some(Plan { tid, goal, times, return_type, has_escaped, .. }) = self.plan.take() else {
            return Verdict::Go(Motion::Free);
        };
        let stack = native_stack(machine, tid, hidden + FRAMES).unwrap_or_default();
        let frame = stack.entries.iter().filter_map(|entry| entry.activation).nth(hidden);
        if let Some(frame) = frame.filter(|_| times > 1)
            && let Some((plan, motion)) = Plan::begin(machine, tid, &frame, goal, times - 1)
        {
            self.plan = Some(plan);
            return Verdict::Go(motion);
        }
        let by_name = || {
            let (_, api) = self.launch_return.filter(|(at, _)| at.is_reached(tid, registers))?;
            let code = registers.rax as i32;
            let name = if code == 0 { api.success } else { api.error_name(code) };
            Some(
                name.map_or(
                    format!("{code}, which is no known {} result", api.backend.name),
                    |name| format!("{name} ({code})"),
                ),
            )
        };
        let by_name = by_name().filter(|_| goal == Goal::Finish);
        if by_name.is_some() {
            history.record(Value::integer(registers.rax, 4, true));
        }
        let by_type =
            || Some(returned(&Scope::new(machine, tid, &stack, 0), &return_type?, history));
        let cause = match goal {
            Goal::Finish if has_escaped => HaltCause::Finish { returned: None },
            Goal::Finish => HaltCause::Finish { returned: by_name.or_else(by_type) },
            _ => HaltCause::Step,
        };
        Verdict::Halt(Reason { hidden, ..cause.into() })
    }
}

/// What a function has just returned, which goes into the history.
pub(super) fn returned(scope: &Scope<'_>, ty: &Type, history: &mut History) -> String {
    match scope.returned(ty) {
        Ok(value) => {
            let text = scope.show(&value, Format::default());
            format!("${} = {text}", history.record(value))
        }
        Err(error) => format!("not known: {error}"),
    }
}

impl Breakpoints {
    /// Lets each count its hit, and removes those that are spent with it.
    pub(super) fn first_hit(
        &mut self,
        mut judge: impl FnMut(&mut Breakpoint) -> Option<Reason>,
    ) -> Option<Reason> {
        let mut found = None;
        self.all.retain_mut(|breakpoint| {
            let Some(hit) = judge(breakpoint) else { return true };
            let is_gone = matches!(hit.cause, HaltCause::OutOfScope { .. });
            found.get_or_insert(hit);
            !breakpoint.is_temporary && !is_gone
        });
        found
    }
}

impl Breakpoint {
    fn on_trap(
        &mut self,
        machine: &dyn Machine,
        tid: u32,
        cause: &Cause,
        registers: &Registers,
        history: &mut History,
    ) -> Option<Reason> {
        let breakpoint = self.number;
        let is_met = match (&self.kind, cause) {
            _ if self.lanes.is_some() => false,
            (Kind::Watch(each), _)
                if each.scope.is_some_and(|end| end.is_reached(tid, registers)) =>
            {
                return Some(HaltCause::OutOfScope { breakpoint }.into());
            }
            (Kind::Watch(each), Cause::Watch(hits)) => {
                hits.iter().any(|hit| each.watches.contains(hit))
            }
            (Kind::Code(places), _) => {
                !registers.is_in_system_call() && places.addresses().any(|at| at == registers.rip)
            }
            _ => false,
        };
        (is_met && self.tid.is_none_or(|only| only == tid)).then_some(())?;
        self.on_hit((machine, tid, registers.rip), &|_| None, history)
    }

    /// The thread has met it at that address. `names` are for the condition.
    pub(super) fn on_hit(
        &mut self,
        (machine, tid, address): (&dyn Machine, u32, u64),
        names: &dyn Fn(&str) -> Option<Value>,
        history: &mut History,
    ) -> Option<Reason> {
        let breakpoint = self.is_enabled.then_some(self.number)?;
        let hidden = match &self.kind {
            Kind::Code(places) => places.location.hidden_at(machine.space(), address),
            _ => 0,
        };
        let stack = self.condition.as_ref().and_then(|_| match machine.lanes() {
            Some(_) => machine.stack(tid, hidden + FRAMES).ok(),
            None => native_stack(machine, tid, hidden + FRAMES).ok(),
        });
        let stack = stack.unwrap_or_default();
        let scope = Scope::new(machine, tid, &stack, hidden).with_names(names);
        let mut hit = HaltCause::Breakpoint { breakpoint };
        if let Kind::Watch(watchpoint) = &mut self.kind {
            let new = scope.reread(&watchpoint.value);
            let old = Some(std::mem::replace(&mut watchpoint.value, new))
                .filter(|old| *old != watchpoint.value);
            (old.is_some() || watchpoint.watches.iter().any(|each| each.reads)).then_some(())?;
            let show = |value| scope.show(value, Format::default());
            let (old_value, new_value) = (old.as_ref().map(show), show(&watchpoint.value));
            hit = HaltCause::Watchpoint {
                breakpoint,
                expression: watchpoint.expression.to_string(),
                old_value,
                new_value,
            };
        }
        let mut holds = |condition: &Expression| -> Result<bool, ValueError> {
            scope.is_true(&scope.evaluate(condition, history)?)
        };
        match self.condition.as_ref().map(&mut holds) {
            Some(Ok(false)) => return None,
            Some(Err(error)) => {
                let error = format!(
                    "the condition of breakpoint {breakpoint} fails here: {}",
                    Safe(&error.to_string())
                );
                hit = HaltCause::Error { error };
            }
            _ => {}
        }
        self.hits += 1;
        let is_ignored = self.ignored > 0;
        self.ignored -= u64::from(is_ignored);
        (!is_ignored).then_some(Reason { hidden, ..hit.into() })
    }
}
