//! The conditions that only a look at a held launch's memory decides.

use std::{cell::RefCell, ops::ControlFlow};

use acctrace_model::{
    condition::{Condition, Count, Search},
    launch::Launch,
    parameter::Number,
    text::Safe,
};
use acctrace_saved::About;
use acctrace_symbols::Stack;
use acctrace_values::{Scope, decode};

use super::{
    CommandError, Session,
    launch_memory::LaunchMemory,
    numbers::Numbers,
    parameters::{Parameters, joined},
    view::View,
};
use crate::{LaunchStop, control::Candidate, run::Kind};

impl Session {
    /// Comes before `enter_launch`. False if the stop is not wanted after all, and has been ended.
    pub fn screen_launch(&mut self, stop: &mut LaunchStop) -> bool {
        let Some(runner) = &mut self.runner else { return true };
        let with_condition = |candidate: &Candidate| {
            let Kind::Launch(_, condition) = &runner.breakpoints.get(candidate.number)?.kind else {
                return None;
            };
            Some((candidate.clone(), condition.clone().filter(Condition::reads_memory)))
        };
        let candidates = Vec::from_iter(stop.process.candidates.iter().filter_map(with_condition));
        if candidates.iter().all(|(_, condition)| condition.is_none()) {
            return true;
        }
        let Some(target) = runner.glance(&stop.process) else { return true };
        let mut about = About::default();
        about.launch = Some((stop.launch.clone(), stop.matched.clone()));
        let view =
            View { buffers: self.buffers_of(&stop.launch), ..View::new(Box::new(target), about) };
        let unsettled = RefCell::default();
        let chosen = candidates.into_iter().find_map(|(candidate, condition)| {
            let finding = match &condition {
                Some(condition) => {
                    Some(view.judge(condition, &stop.launch, candidate.hit, &unsettled)?)
                }
                None => None,
            };
            Some((candidate, finding))
        });
        let Some(runner) = &mut self.runner else { return true };
        let Some((candidate, finding)) = chosen else {
            if let Some(reason) = unsettled.take().filter(|_| !self.has_doubted_screening) {
                self.has_doubted_screening = true;
                runner.notes.push(format!(
                    "warning: a launch has passed whose input may not have been final: {}",
                    Safe(&reason)
                ));
            }
            runner.pass();
            return false;
        };
        runner.chosen = Some(candidate.number);
        stop.matched = candidate.matched;
        let finding = joined([finding.filter(|text| !text.is_empty()), unsettled.take()]);
        stop.matched.reason.extend(finding.map(|finding| format!("; {}", Safe(&finding))));
        true
    }
}

impl View {
    /// `None` if the condition is false. Otherwise what was found, or why that is not known.
    fn judge(
        &self,
        condition: &Condition,
        launch: &Launch,
        hit: u64,
        unsettled: &RefCell<Option<String>>,
    ) -> Option<String> {
        if launch.graph.is_some() {
            return Some("the condition cannot be decided, since a replay has no arguments".into());
        }
        // No frame is needed, and unwinding would cost each launch its time.
        let (memory, stack) = (LaunchMemory::new(self, unsettled), Stack::default());
        let scope = Scope::new(&*self.machine, launch.tid, &stack, 0).with_buffers(&memory);
        let (parameters, mut findings) = (Parameters::of(&self.about), Vec::new());
        let holds = condition.decide(launch, hit, &mut |search| {
            let (is_there, finding) = look(&scope, &parameters, launch, search)
                .map_err(|why| format!("{search} cannot be decided: {why}"))?;
            findings.push(finding);
            Ok(is_there)
        });
        holds.map_or_else(Some, |holds| holds.then(|| findings.join("; ")))
    }
}

fn look(
    scope: &Scope<'_>,
    parameters: &Parameters<'_>,
    launch: &Launch,
    search: &Search,
) -> Result<(bool, String), String> {
    let (name, sought) = (&search.argument, search.sought);
    let number = |name: &str| launch.arguments.as_ref()?.find(name)?.value.as_ref()?.as_number();
    let lacking = |name: &str| format!("the kernel has no parameter '{name}'; see 'info launch'");
    let value = parameters.find(name).ok_or_else(|| parameters.doubt().unwrap_or(lacking(name)))?;
    if number(name) == Some(Number::Integer(0)) && value.type_name().ends_with(['*', '>']) {
        return Ok((false, format!("{name} is null")));
    }
    let mut numbers =
        Numbers::of(scope, &value, search.element, None).map_err(|error| match error {
            CommandError::NoElement(_) => {
                format!(
                    "the type of its numbers is not known; add it, as in '{}({name}, f32)'",
                    sought.function()
                )
            }
            error => error.to_string(),
        })?;
    let element = numbers.element;
    if !element.is_float() {
        return Err(format!(
            "it is of {element}, which has no {sought}; add the type that it holds"
        ));
    }
    let count = match &search.count {
        Some(Count::Fixed(count)) => Some(*count),
        Some(Count::Argument(name)) => match number(name).ok_or_else(|| lacking(name))? {
            Number::Integer(count @ 0..) => Some(count as u64),
            _ => return Err(format!("'{name}' is no count")),
        },
        _ => None,
    };
    // As in `print`, the count is of what the pointer points to, which may be a vector.
    let shape = count.map(|count| [&[count], &numbers.shape[1..]].concat());
    shape.map(|shape| numbers.reshape(shape)).transpose().map_err(|error| error.to_string())?;
    let (mut passed, mut found) = (0, None);
    let read = numbers.read(|bytes| {
        let all = decode(element, bytes);
        found = all.iter().position(|each| sought.is(*each)).map(|at| passed + at as u64);
        passed += all.len() as u64;
        Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    read.map_err(|error| error.to_string())?;
    let all = numbers.count();
    let within = if count.is_some() { "" } else { " to the end of its allocation" };
    Ok(match found {
        Some(index) => {
            (true, format!("{name} has {sought} at index {index}, of {all} {element}{within}"))
        }
        None => (false, format!("{name} has no {sought}")),
    })
}
