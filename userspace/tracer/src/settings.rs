//! What the probes are to do.

use acctrace_abi as abi;
use acctrace_model::{api::Group, selection::Selection};

use crate::{LinkKind, TracerError};

/// What the probes do at a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Record launches and hold nobody, so a kernel is named only where that can wait.
    RecordUnnamed,
    /// Hold a thread at an unknown handle, and record the launches that match.
    Record { filtered: bool },
    /// Hold a thread at an unknown handle and at a match.
    Break,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    pub mode: Mode,
    /// Whether `attach` gets pids.
    pub per_process: bool,
    pub selection: Selection,
    /// Groups that are dropped from the selection where each probe takes long to remove.
    pub optional: Vec<Group>,
    /// Names and matches come from the gate's user alone.
    pub(crate) gate_judges: bool,
    /// They are the daemon's, and hold only the processes of its guests.
    pub(crate) has_guests: bool,
}

impl Settings {
    pub fn new(mode: Mode, per_process: bool, selection: Selection) -> Self {
        Self {
            mode,
            per_process,
            selection,
            optional: Vec::new(),
            gate_judges: false,
            has_guests: false,
        }
    }

    /// For probes that record everything, and can serve a command that stops processes.
    pub fn of_daemon() -> Self {
        let mut selection = Selection::default();
        selection.recorded = vec![Group::Memory, Group::Copies, Group::Syncs];
        selection.groups = Vec::from_iter(Group::NAMED.map(|(_, group)| group));
        selection.groups.push(Group::Arguments);
        selection.arguments = true;
        Self { has_guests: true, ..Self::new(Mode::Break, true, selection) }
    }

    pub(crate) fn adapt_to(&mut self, link_kind: LinkKind) {
        if link_kind == LinkKind::PerfEvent {
            self.selection.groups.retain(|group| !self.optional.contains(group));
        }
    }

    pub(crate) fn do_without_holds(&mut self) -> Result<(), TracerError> {
        if self.has_guests {
            return Ok(());
        } else if self.mode == Mode::Break || self.selection.needs_arguments() {
            return Err(TracerError::CannotHold);
        }
        self.mode = Mode::RecordUnnamed;
        Ok(())
    }

    pub(crate) fn flags(&self) -> u32 {
        if self.has_guests {
            return abi::RECORD_ALL | abi::HOLD_MATCH;
        }
        let Selection { patterns, condition, stacks, .. } = &self.selection;
        let is_filtered = !patterns.is_empty()
            || matches!(self.mode, Mode::Record { filtered: true } | Mode::Break);
        // These need a look at the process while it stands at a kernel's first launch.
        let is_plain = !is_filtered && !stacks && !self.selection.needs_arguments();
        let flags = [
            (abi::HOLD_UNKNOWN | abi::HOLD_CALLS, self.mode != Mode::RecordUnnamed),
            (abi::HOLD_MATCH, self.mode == Mode::Break),
            (abi::ALL_MATCH, !is_filtered),
            (abi::CREATED_MATCH, is_plain),
            (abi::COPY_STACKS, *stacks),
            (abi::HAS_CONDITION, condition.is_some()),
        ];
        flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum()
    }
}
