//! The commands that make breakpoints.

use acctrace_model::text::Safe;
use acctrace_values::check_names_with;

use super::{
    Answer, CommandError, Output, Session,
    device::Choice,
    parse::{MISUSED, conditional},
    stacks::DEFAULT_FRAMES,
    values::expression,
};
use crate::run::{Kind, LaneFilter, Watchpoint};

/// What comes before `thread N`, and that number.
fn for_thread(text: &str) -> (&str, Option<&str>) {
    let split = || {
        let (rest, thread) = text.rsplit_once(char::is_whitespace)?;
        let (rest, thread) = if thread == "thread" { (text, "") } else { (rest, thread) };
        let rest = rest.trim_end().strip_suffix("thread")?;
        (rest.is_empty() || rest.ends_with(char::is_whitespace)).then(|| (rest.trim_end(), thread))
    };
    split().map_or((text, None), |(rest, thread)| (rest, Some(thread)))
}

impl Session {
    pub(super) fn add_breakpoint(&mut self, arguments: &str, is_temporary: bool) -> Answer {
        let (text, condition) = conditional(arguments);
        if text.split_once(char::is_whitespace).is_some_and(|(first, _)| first == "launch") {
            return self
                .add_launch_breakpoint(arguments["launch".len()..].trim_start(), is_temporary);
        }
        self.live_parts()?;
        let condition = condition.map(expression).transpose()?;
        // Only the device has blocks and coordinates.
        let names_lanes = |(_, choice): (&str, Choice)| {
            choice.block.is_some() || (choice.thread.is_some() && text.contains(','))
        };
        if Choice::split_off(text).is_ok_and(names_lanes) {
            self.choose_target("device")?;
        }
        let (text, thread, lanes) = match self.is_on_device() {
            true => self.for_lanes(text).map(|(text, lanes)| (text, None, Some(lanes)))?,
            false => (for_thread(text).0, for_thread(text).1, None),
        };
        let places = self.places(text)?;
        let view = self.view()?;
        let tid = thread.map(|thread| view.find_thread(thread)).transpose()?.map(|each| each.1.tid);
        let machine = &*view.machine;
        if let Some(condition) = &condition {
            // Only the innermost function's names can be checked beforehand.
            let check = |address| match places.location.hidden_at(machine.space(), address) {
                0 if lanes.is_none() || view.tid != 0 => {
                    check_names_with(machine.space(), address, condition, &|name| {
                        view.coordinate(name)
                    })
                }
                _ => Ok(()),
            };
            let mut checks = places.addresses().map(check).peekable();
            let first = checks.next_if(Result::is_err);
            first.filter(|_| checks.all(|check| check.is_err())).transpose()?;
        }
        let is_pending = lanes.is_some() && places.addresses().next().is_none();
        let hint = view.entry().ok().filter(|_| is_pending).map(|entry| match entry.frame.file {
            Some(file) => format!("this kernel's source is {}; 'break :LINE' means that file, and a line that has code", Safe(&file)),
            None => "this kernel has no debug information, so use 'break *ADDRESS', or --device-debug".into(),
        });
        let runner = self.live_parts()?.0;
        runner.notes.extend(hint);
        let breakpoints = &mut runner.breakpoints;
        let number = breakpoints.add(Kind::Code(places), condition, is_temporary);
        breakpoints.get(number).into_iter().for_each(|each| (each.tid, each.lanes) = (tid, lanes));
        self.confirm(number)
    }

    pub(super) fn add_launch_breakpoint(&mut self, arguments: &str, is_temporary: bool) -> Answer {
        let (pattern, condition) = conditional(arguments);
        for_thread(pattern).1.is_none().then_some(()).ok_or(MISUSED)?;
        let unquoted = ['\'', '"']
            .into_iter()
            .find_map(|quote| pattern.strip_prefix(quote)?.strip_suffix(quote));
        let kind = Kind::Launch(
            unquoted.unwrap_or(pattern).parse()?,
            condition.map(str::parse).transpose()?,
        );
        let (runner, _) = self.live_parts()?;
        let number = runner.breakpoints.add(kind, None, is_temporary);
        runner.select_launches();
        self.confirm(number)
    }

    pub(super) fn add_watchpoint(&mut self, arguments: &str, reads: bool) -> Answer {
        self.live_parts()?;
        let (text, condition) = conditional(arguments);
        // The address is what is watched in any case.
        let text = ["-location ", "-l "]
            .into_iter()
            .find_map(|flag| text.strip_prefix(flag))
            .unwrap_or(text);
        let condition = condition.map(expression).transpose()?;
        let value = self.evaluate(text, |scope, value| Ok(scope.reread(&value)))?;
        let place = value.place().ok_or(CommandError::NotInMemory)?;
        let lanes =
            self.own_lane()?.map(|own| LaneFilter { owner: own.owner, ..LaneFilter::default() });
        let (runner, view) = self.live_parts()?;
        let (stack, bytes) = (
            view.machine.stack(view.tid, DEFAULT_FRAMES).unwrap_or_default(),
            place.end - place.start,
        );
        let watchpoint =
            Watchpoint::new(expression(text)?, (value, place), reads, (view.tid, &stack));
        let kind = Kind::Watch(watchpoint.ok_or(CommandError::TooLarge(bytes))?.into());
        let number = runner.breakpoints.add(kind, condition, false);
        runner.breakpoints.get(number).into_iter().for_each(|each| each.lanes = lanes);
        self.confirm(number)
    }

    /// Keeps a new breakpoint only if its traps can be had.
    pub(super) fn confirm(&mut self, number: u32) -> Answer {
        let (runner, _) = self.live_parts()?;
        if let Err(error) = runner.plant() {
            runner.breakpoints.remove(number);
            let _ = runner.plant();
            return Err(error.into());
        }
        let added = runner.breakpoints.all.iter().find(|each| each.number == number);
        let row = added.and_then(|each| runner.row_of(each));
        Output::Breakpoint { breakpoint: row.ok_or(CommandError::NoBreakpoint(number))?.into() }
            .into()
    }
}
