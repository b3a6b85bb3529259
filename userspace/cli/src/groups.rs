//! Which probe groups a run uses.

use acctrace_model::{api::Group, selection::Selection};
use acctrace_tracer::{Mode, Settings};
use clap::ValueHint;

use crate::arguments::UsageError;

const GROUP_NAMES: &str = "GROUP[,GROUP]";
/// Their calls become records.
const OPERATIONS: [Group; 3] = [Group::Memory, Group::Copies, Group::Syncs];

#[derive(clap::Args, Default)]
pub(crate) struct Groups {
    /// Leave these calls unprobed: names, graphs, memory, copies, syncs
    #[arg(long, value_name = GROUP_NAMES, value_delimiter = ',', value_hint = ValueHint::Other)]
    without: Vec<Group>,
    /// Probe these calls even where they are off, as the last three are under a filter
    #[arg(long, value_name = GROUP_NAMES, value_delimiter = ',', value_hint = ValueHint::Other)]
    with: Vec<Group>,
}

impl Groups {
    /// Fills in the groups of `selection`. The scope is yet to be set.
    pub(crate) fn settings(
        &self,
        mode: Mode,
        mut selection: Selection,
    ) -> Result<Settings, UsageError> {
        if let Some((name, _)) = Group::NAMED
            .iter()
            .find(|(_, group)| self.with.contains(group) && self.without.contains(group))
        {
            return Err(UsageError(format!(
                "'{name}' is in both --with and --without; take it out of one"
            )));
        }
        let shows_all =
            mode != Mode::Break && selection.patterns.is_empty() && selection.condition.is_none();
        let is_shown = |group: &Group| {
            (shows_all || self.with.contains(group)) && !self.without.contains(group)
        };
        selection.recorded = OPERATIONS.into_iter().filter(is_shown).collect();
        let mut groups = vec![Group::Names, Group::Graphs];
        groups.extend(&selection.recorded);
        groups.extend(selection.arguments.then_some(Group::Memory));
        groups.extend(selection.needs_arguments().then_some(Group::Arguments));
        groups.retain(|group| !self.without.contains(group));
        selection.groups = groups;
        let mut settings = Settings::new(mode, false, selection);
        settings.optional =
            OPERATIONS.into_iter().filter(|group| !self.with.contains(group)).collect();
        Ok(settings)
    }
}
