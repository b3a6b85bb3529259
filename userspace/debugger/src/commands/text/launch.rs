//! The answer to `info launch`.

use std::fmt;

use acctrace_model::{
    kernel::Kernel,
    launch::{Launch, by},
    pattern::Match,
    text::Safe,
};

pub(super) fn write_launch(
    f: &mut fmt::Formatter<'_>,
    launch: &Launch,
    matched: &Match,
) -> fmt::Result {
    let mut row = |label: &str, value: &dyn fmt::Display| writeln!(f, "{label:<13}{value}");
    row("kernel", &launch.title())?;
    match &*launch.kernel {
        Kernel::Named(name) => {
            if name.symbol != name.demangled {
                row("symbol", &Safe(&name.symbol))?;
            }
            row("named by", &name.source)?;
        }
        Kernel::Unnamed { reason } => row("unnamed", &Safe(reason))?,
    }
    row("matched", &format_args!("'{}': {}", Safe(&matched.pattern), matched.reason))?;
    row("call", &format_args!("{} ({})", launch.api, launch.backend))?;
    row("thread", &format_args!("{} of process {}", launch.tid, launch.pid))?;
    row("handle", &format_args!("{:#x}", launch.handle))?;
    let unstated = "not stated in this call";
    for (label, dimensions) in [("grid", launch.grid), ("block", launch.block)] {
        row(label, &dimensions.map_or(unstated.into(), |_| by(dimensions).to_string()))?;
    }
    if launch.work_items.is_some() {
        row("work-items", &by(launch.work_items))?;
    }
    row("shared bytes", &launch.shared_bytes.map_or(unstated.into(), |bytes| bytes.to_string()))?;
    row("stream", &launch.stream.map_or(unstated.into(), |stream| format!("{stream:#x}")))?;
    if launch.captured {
        row("captured", &"it goes into a graph, and does not run now")?;
    }
    let mut rows = |label, lines: Vec<String>| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(lines).try_for_each(|(label, line)| row(label, &line))
    };
    rows("kernels", launch.graph.iter().flat_map(|graph| graph.lines()).collect())?;
    rows("arguments", launch.arguments.iter().flat_map(|arguments| arguments.lines()).collect())
}
