//! The user's breakpoints, watchpoints and launch breakpoints, under one numbering.

use acctrace_model::{condition::Condition, pattern::Pattern, target::Frame};
use acctrace_symbols::{AddressSpace, StackFrame};
use acctrace_values::Expression;
use serde::Serialize;

use super::{LaneFilter, Places, Watchpoint};
use crate::control::LaunchBreakpoint;

/// The numbers of another debugger's breakpoints begin here.
const FIRST_UNLISTED: u32 = 1 << 31;

pub(crate) enum Kind {
    Code(Places),
    Watch(Box<Watchpoint>),
    Launch(Pattern, Option<Condition>),
}

pub(crate) struct Breakpoint {
    pub(crate) number: u32,
    pub(crate) kind: Kind,
    pub(crate) condition: Option<Expression>,
    /// The only thread that it stops.
    pub(crate) tid: Option<u32>,
    /// Set when it is on the device.
    pub(crate) lanes: Option<LaneFilter>,
    /// Its line may be a kernel's, and must not slide into the next function of the host.
    pub(crate) stays_in_function: bool,
    pub(crate) is_enabled: bool,
    pub(crate) is_temporary: bool,
    pub(crate) hits: u64,
    /// So many more hits do not stop.
    pub(crate) ignored: u64,
}

#[derive(Default)]
pub(crate) struct Breakpoints {
    pub(crate) all: Vec<Breakpoint>,
    made: u32,
    unlisted_made: u32,
}

impl Breakpoints {
    pub(crate) fn add(
        &mut self,
        kind: Kind,
        condition: Option<Expression>,
        is_temporary: bool,
    ) -> u32 {
        self.made += 1;
        let number = self.made;
        self.all.push(Breakpoint {
            number,
            kind,
            condition,
            tid: None,
            lanes: None,
            stays_in_function: false,
            is_enabled: true,
            is_temporary,
            hits: 0,
            ignored: 0,
        });
        number
    }

    pub(crate) fn add_unlisted(&mut self, kind: Kind, lanes: Option<LaneFilter>) -> u32 {
        self.add(kind, None, false);
        (self.made, self.unlisted_made) = (self.made - 1, self.unlisted_made.wrapping_add(1));
        let number = FIRST_UNLISTED | self.unlisted_made;
        self.all.last_mut().into_iter().for_each(|it| (it.number, it.lanes) = (number, lanes));
        number
    }

    pub(crate) fn listed(&self) -> impl Iterator<Item = &Breakpoint> {
        self.all.iter().filter(|each| each.number < FIRST_UNLISTED)
    }

    pub(crate) fn get(&mut self, number: u32) -> Option<&mut Breakpoint> {
        self.all.iter_mut().find(|each| each.number == number)
    }

    pub(crate) fn remove(&mut self, number: u32) {
        self.all.retain(|each| each.number != number);
    }

    pub(super) fn enabled(&self) -> impl Iterator<Item = &Breakpoint> {
        self.all.iter().filter(|each| each.is_enabled)
    }

    pub(super) fn launches(&self) -> Vec<LaunchBreakpoint> {
        let launch = |each: &Breakpoint| {
            let Kind::Launch(pattern, condition) = &each.kind else { return None };
            Some(LaunchBreakpoint {
                number: each.number,
                pattern: pattern.clone(),
                condition: condition.clone(),
            })
        };
        self.enabled().filter_map(launch).collect()
    }
}

/// A breakpoint as it is listed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct BreakpointRow {
    pub number: u32,
    /// `breakpoint`, `watchpoint` or `launch`.
    pub kind: &'static str,
    /// The location, expression or pattern; safe for a terminal.
    pub what: String,
    pub condition: Option<String>,
    /// The only thread that it stops.
    pub tid: Option<u32>,
    /// `host` or `device`.
    pub target: &'static str,
    /// The only block, and the only thread of a block, that it stops.
    pub block: Option<[u64; 3]>,
    pub thread: Option<[u64; 3]>,
    pub enabled: bool,
    pub temporary: bool,
    /// No loaded code has the location yet.
    pub pending: bool,
    pub hits: u64,
    pub ignore: u64,
    pub places: Vec<Frame>,
}

impl Breakpoint {
    pub(crate) fn row(&self, space: &AddressSpace) -> BreakpointRow {
        let (mut addresses, mut condition) =
            (Vec::new(), self.condition.as_ref().map(ToString::to_string));
        let (kind, what) = match &self.kind {
            Kind::Code(places) => {
                addresses.extend(places.addresses());
                ("breakpoint", places.location.to_string())
            }
            Kind::Watch(watchpoint) => ("watchpoint", watchpoint.expression.to_string()),
            Kind::Launch(pattern, own) => {
                condition = own.as_ref().map(ToString::to_string);
                ("launch", pattern.to_string())
            }
        };
        addresses.sort_unstable();
        let place = |&address| {
            let Kind::Code(places) = &self.kind else { return None };
            let frames = space.frames_at(StackFrame { address, lookup_address: address });
            frames.into_iter().nth(places.location.hidden_at(space, address))
        };
        BreakpointRow {
            number: self.number,
            kind,
            what,
            condition,
            tid: self.tid,
            target: if self.lanes.is_some() { "device" } else { "host" },
            block: self.lanes.and_then(|lanes| lanes.block),
            thread: self.lanes.and_then(|lanes| lanes.thread),
            enabled: self.is_enabled,
            temporary: self.is_temporary,
            pending: matches!(self.kind, Kind::Code(_)) && addresses.is_empty(),
            hits: self.hits,
            ignore: self.ignored,
            places: addresses.iter().filter_map(place).collect(),
        }
    }
}
