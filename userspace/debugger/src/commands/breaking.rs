//! The commands that make and change breakpoints.

use acctrace_listing::{Syntax, disassemble};
use acctrace_symbols::Machine;
use acctrace_values::check_names_at;

use super::{
    Answer, CommandError, Output, Session,
    parse::{MISUSED, conditional, nothing},
    source::function_code,
    stacks::DEFAULT_FRAMES,
    values::expression,
};
use crate::run::{Kind, Location, Places, Runner, Watchpoint};

impl Session {
    pub(super) fn add_breakpoint(&mut self, arguments: &str, is_temporary: bool) -> Answer {
        let (text, condition) = conditional(arguments);
        if text.split_once(char::is_whitespace).is_some_and(|(first, _)| first == "launch") {
            return self
                .add_launch_breakpoint(arguments["launch".len()..].trim_start(), is_temporary);
        }
        self.live_parts()?;
        let condition = condition.map(expression).transpose()?;
        let location = match text {
            "" => Location::Address(
                self.view()?.entry()?.activation.ok_or(CommandError::NoRegisters)?.at.address,
            ),
            _ => self.location(text)?,
        };
        let machine = &*self.view()?.machine;
        let places = Places::new(location.clone(), machine.space());
        match location {
            Location::Address(address)
                if places.addresses().next().is_none() || !starts_instruction(machine, address) =>
            {
                return Err(CommandError::NoInstruction(address));
            }
            Location::Line { file, .. } if file.ends_with(".py") => {
                return Err(CommandError::PythonBreakpoint);
            }
            _ => {}
        }
        if let Some(condition) = &condition {
            // Only the innermost function's names can be checked beforehand.
            let check = |address| match places.location.hidden_at(machine.space(), address) {
                0 => check_names_at(machine.space(), address, condition),
                _ => Ok(()),
            };
            let mut checks = places.addresses().map(check).peekable();
            let first = checks.next_if(Result::is_err);
            first.filter(|_| checks.all(|check| check.is_err())).transpose()?;
        }
        let number =
            self.live_parts()?.0.breakpoints.add(Kind::Code(places), condition, is_temporary);
        self.confirm(number)
    }

    pub(super) fn add_launch_breakpoint(&mut self, arguments: &str, is_temporary: bool) -> Answer {
        let (pattern, condition) = conditional(arguments);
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
        let (runner, view) = self.live_parts()?;
        let (stack, bytes) = (
            view.machine.stack(view.tid, DEFAULT_FRAMES).unwrap_or_default(),
            place.end - place.start,
        );
        let watchpoint =
            Watchpoint::new(expression(text)?, (value, place), reads, (view.tid, &stack));
        let kind = Kind::Watch(watchpoint.ok_or(CommandError::TooLarge(bytes))?.into());
        let number = runner.breakpoints.add(kind, condition, false);
        self.confirm(number)
    }

    /// Keeps a new breakpoint only if its traps can be had.
    fn confirm(&mut self, number: u32) -> Answer {
        let (runner, view) = self.live_parts()?;
        if let Err(error) = runner.plant() {
            runner.breakpoints.remove(number);
            let _ = runner.plant();
            return Err(error.into());
        }
        let breakpoint =
            runner.breakpoints.get(number).ok_or(CommandError::NoBreakpoint(number))?;
        Output::Breakpoint { breakpoint: breakpoint.row(view.machine.space()).into() }.into()
    }

    pub(super) fn info_breakpoints(&mut self, rest: &str) -> Answer {
        let (runner, view) = nothing(rest).and(self.live_parts())?;
        let breakpoints =
            runner.breakpoints.all.iter().map(|each| each.row(view.machine.space())).collect();
        Output::Breakpoints { breakpoints }.into()
    }

    /// Has `change` work on the breakpoints with these numbers, or on all.
    fn change(
        &mut self,
        numbers: &str,
        change: impl Fn(&mut Runner, u32) -> Result<(), CommandError>,
    ) -> Answer {
        let (runner, _) = self.live_parts()?;
        let mut chosen = Vec::new();
        for word in numbers.split_whitespace().skip_while(|word| *word == "breakpoints") {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let range = first.parse::<u32>().or(Err(MISUSED))?..=last.parse().or(Err(MISUSED))?;
            let before = chosen.len();
            chosen.extend(
                runner
                    .breakpoints
                    .all
                    .iter()
                    .map(|each| each.number)
                    .filter(|number| range.contains(number)),
            );
            if chosen.len() == before {
                return Err(CommandError::NoBreakpoint(*range.start()));
            }
        }
        let takes_all = chosen.is_empty();
        let mut touches_launches = false;
        for breakpoint in runner
            .breakpoints
            .all
            .iter()
            .filter(|each| takes_all || chosen.contains(&each.number))
            .map(|each| (each.number, matches!(each.kind, Kind::Launch(..))))
            .collect::<Vec<_>>()
        {
            touches_launches |= breakpoint.1;
            change(runner, breakpoint.0)?;
        }
        if touches_launches {
            runner.select_launches();
        }
        runner.plant()?;
        Output::Done {}.into()
    }

    pub(super) fn delete(&mut self, numbers: &str) -> Answer {
        self.change(numbers, |runner, number| {
            runner.breakpoints.remove(number);
            Ok(())
        })
    }

    pub(super) fn enable(&mut self, numbers: &str, is_enabled: bool) -> Answer {
        self.change(numbers, |runner, number| {
            runner
                .breakpoints
                .get(number)
                .into_iter()
                .for_each(|each| each.is_enabled = is_enabled);
            Ok(())
        })
    }

    pub(super) fn set_condition(&mut self, arguments: &str) -> Answer {
        let (number, text) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        number.parse::<u32>().or(Err(MISUSED))?;
        self.change(number, |runner, number| {
            let breakpoint =
                runner.breakpoints.get(number).ok_or(CommandError::NoBreakpoint(number))?;
            match &mut breakpoint.kind {
                Kind::Launch(_, condition) => *condition = text.map(str::parse).transpose()?,
                _ => breakpoint.condition = text.map(expression).transpose()?,
            }
            Ok(())
        })
    }

    pub(super) fn ignore(&mut self, arguments: &str) -> Answer {
        let (number, count) = arguments.split_once(char::is_whitespace).ok_or(MISUSED)?;
        let count = count.trim().parse().or(Err(MISUSED))?;
        self.change(number, |runner, number| {
            let breakpoint = runner
                .breakpoints
                .get(number)
                .filter(|each| !matches!(each.kind, Kind::Launch(..)));
            breakpoint.map(|each| each.ignored = count).ok_or(CommandError::IgnoredLaunch)
        })
    }
}

/// A trap within an instruction would change what the program does.
fn starts_instruction(machine: &dyn Machine, address: u64) -> bool {
    let by_unwind_table = || {
        let module = machine.space().module_at(address)?;
        Some(
            module
                .elf()
                .function_start(address.wrapping_sub(module.bias))?
                .wrapping_add(module.bias),
        )
    };
    let start =
        function_code(machine.space(), address).map(|code| code.start).or_else(by_unwind_table);
    let listed = start.and_then(|start| disassemble(machine, start..address + 1, Syntax::Att).ok());
    listed
        .is_some_and(|instructions| instructions.last().is_some_and(|last| last.address == address))
}
