//! The commands that list, change and remove breakpoints.

use super::{
    Answer, CommandError, Output, Session,
    parse::{MISUSED, nothing},
    values::expression,
};
use crate::run::{Kind, Location, Places, Runner};

impl Session {
    pub(super) fn info_breakpoints(&mut self, rest: &str) -> Answer {
        let (runner, _) = nothing(rest).and(self.live_parts())?;
        let breakpoints =
            runner.breakpoints.listed().filter_map(|each| runner.row_of(each)).collect();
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
                    .listed()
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
            .listed()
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

    /// With no location, those on the current frame's line, or else at its address.
    pub(super) fn clear(&mut self, text: &str) -> Answer {
        let frame = self.live_parts()?.1.entry().ok().map(|entry| entry.frame);
        let (location, here) = match frame.filter(|_| text.is_empty()) {
            Some(frame) => match frame.file.zip(frame.line) {
                Some((file, line)) => (Location::Line { file, line }, Some(frame.address)),
                None => (Location::Address(frame.address), None),
            },
            None => (self.location(text)?, None),
        };
        let (runner, view) = self.live_parts()?;
        let wanted = Places::new(location, view.machine.space());
        let is_wanted = |address| wanted.addresses().chain(here).any(|each| each == address);
        let found = runner.breakpoints.listed().filter(|each| {
            each.lanes.is_some() == view.device.is_some()
                && matches!(&each.kind, Kind::Code(places)
                if places.location == wanted.location || places.addresses().any(is_wanted))
        });
        let numbers = found.map(|each| each.number.to_string()).collect::<Vec<_>>().join(" ");
        if numbers.is_empty() {
            return Err(CommandError::NoBreakpointAt(wanted.location.to_string()));
        }
        self.delete(&numbers)?;
        Output::Message { message: format!("Deleted breakpoint {numbers}") }.into()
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
