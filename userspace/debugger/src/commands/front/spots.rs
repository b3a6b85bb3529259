//! An editor's breakpoints. It may set those of the host before there has been a stop.

use super::TargetKind;
use crate::{
    BreakpointRow,
    commands::{CommandError, Session, values::expression},
    run::{Kind, LaneFilter, Location, Places},
};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spot {
    Line {
        file: String,
        line: u32,
    },
    Function(String),
    /// A pattern.
    Launch(String),
}

impl Session {
    /// Returns its number. It is planted when the process is resumed.
    pub fn add_spot(
        &mut self,
        target: TargetKind,
        spot: &Spot,
        condition: Option<&str>,
    ) -> Result<u32, CommandError> {
        let location = match spot {
            Spot::Line { file, .. } if file.ends_with(".py") => {
                return Err(CommandError::PythonBreakpoint);
            }
            Spot::Line { file, line } => Location::Line { file: file.clone(), line: *line },
            Spot::Function(name) => Location::Function(name.clone()),
            Spot::Launch(pattern) => {
                let kind = Kind::Launch(pattern.parse()?, condition.map(str::parse).transpose()?);
                let runner = self.runner.as_mut().ok_or(CommandError::NotLive)?;
                let number = runner.breakpoints.add(kind, None, false);
                runner.select_launches();
                return Ok(number);
            }
        };
        let condition = condition.map(expression).transpose()?;
        let lanes = (target == TargetKind::Device).then(LaneFilter::default);
        let space = match target {
            TargetKind::Host => self.with_runner(|runner| runner.space.clone()),
            TargetKind::Device => {
                let device = &self.open_device()?.device;
                device.link.require("control", "stop kernels")?;
                Some(device.code.space.clone())
            }
        };
        let mut places = Places::pending(location);
        if let Some(space) = space {
            places = Places::new(places.location, &space);
            places.keep_within_functions(&space);
        }
        let breakpoints = &mut self.runner.as_mut().ok_or(CommandError::NotLive)?.breakpoints;
        let number = breakpoints.add(Kind::Code(places), condition, false);
        if let Some(added) = breakpoints.get(number) {
            (added.lanes, added.stays_in_function) = (lanes, lanes.is_none());
        }
        Ok(number)
    }

    /// Brings the host's into force while the process runs.
    pub fn plant_host_spots(&mut self) {
        self.with_runner(|runner| {
            let failure = runner.plant_host().err();
            runner.notes.extend(failure.map(|error| format!("warning: {error}")));
        });
    }

    /// `None` if it is gone, or there has been no stop yet.
    pub fn breakpoint(&self, number: u32) -> Option<BreakpointRow> {
        let runner = self.runner.as_ref()?;
        runner.row_of(runner.breakpoints.all.iter().find(|each| each.number == number)?)
    }

    /// For a spot or a trap. It stops nothing from now on.
    pub fn remove_breakpoint(&mut self, number: u32) {
        self.with_runner(|runner| {
            let removed = runner.breakpoints.get(number);
            let is_launch = removed.is_some_and(|each| matches!(each.kind, Kind::Launch(..)));
            runner.breakpoints.remove(number);
            if is_launch {
                runner.select_launches();
            }
        });
    }
}
