//! Which launches are wanted, and what is wanted of them.

use crate::{
    api::Group,
    condition::{Condition, Subject},
    graph::GraphKernel,
    kernel::Kernel,
    launch::Launch,
    pattern::{Match, Pattern, first_match},
    text::Safe,
};

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// With none, every launch matches.
    pub patterns: Vec<Pattern>,
    pub condition: Option<Condition>,
    /// The groups that are probed.
    pub groups: Vec<Group>,
    /// Those of them that give records.
    pub recorded: Vec<Group>,
    pub arguments: bool,
    pub stacks: bool,
    /// No launch matches, whatever the patterns.
    pub is_off: bool,
}

impl Selection {
    pub fn matches(&self, kernel: &Kernel) -> bool {
        !self.is_off && (self.patterns.is_empty() || first_match(&self.patterns, kernel).is_some())
    }

    /// Whether the arguments are to be shown, or decide the condition.
    pub fn needs_arguments(&self) -> bool {
        self.arguments || self.condition.iter().any(|each| each.arguments().next().is_some())
    }

    /// Whether a launch that matches is wanted as it is.
    pub fn is_plain(&self) -> bool {
        self.condition.is_none() && !self.arguments && !self.stacks
    }

    pub fn asks_about_capture(&self) -> bool {
        self.condition.iter().any(|condition| condition.subjects().contains(&&Subject::Captured))
    }
}

/// The first of `patterns` that matches the launch's kernel, or a kernel of the graph that it replays.
pub fn launch_match(patterns: &[Pattern], launch: &Launch) -> Option<Match> {
    first_match(patterns, &launch.kernel).or_else(|| {
        launch.graph.as_ref()?.kernels.iter().find_map(|node| {
            let Match { pattern, reason } = first_match(patterns, &node.kernel)?;
            let name = node.kernel.name()?.qualified();
            Some(Match { pattern, reason: format!("the graph runs {}, and {reason}", Safe(&name)) })
        })
    })
}

/// Whether the condition holds for the launch, or for one of the chosen kernels that it replays.
pub fn meets_condition(
    condition: &Condition,
    launch: &Launch,
    hit: u64,
    is_chosen: impl Fn(&Kernel) -> bool,
) -> bool {
    let holds_for = |node: &GraphKernel| {
        let mut launch = launch.clone();
        (launch.grid, launch.block, launch.shared_bytes) =
            (node.grid, node.block, node.shared_bytes);
        is_chosen(&node.kernel) && condition.holds(&launch, hit)
    };
    condition.holds(launch, hit)
        || launch.graph.iter().flat_map(|graph| &graph.kernels).any(holds_for)
}
