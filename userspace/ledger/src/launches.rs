//! A launch's way through the ledger: `identify` it, then `choose` it or not.

use std::{sync::Arc, time::Duration};

use acctrace_model::{
    backend::HandleType,
    graph::{Graph, GraphKernel},
    kernel::Kernel,
    launch::Launch,
    record::Record,
    selection::meets_condition,
    text::Safe,
};

use crate::{
    Call, Common, Ledger, Parameters, Passed, Sample,
    handles::{Judged, Name},
};

const MAX_WARNINGS: usize = 3;

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Identity {
    pub matches: bool,
    /// Only a call in the process itself could name it.
    pub needs_call: bool,
    /// After this long it is worth trying again.
    pub expires: Option<Duration>,
}

impl Ledger {
    /// Gives a launch its name, graph and origin, and puts it into a capture if there is one.
    pub fn identify(
        &mut self,
        call: &Call<'_>,
        handle_type: &'static HandleType,
        launch: &mut Launch,
    ) -> Identity {
        let (book, common) = self.book(call.pid, call.time_ns);
        book.check_gaps(call, &mut common.records);
        launch.origin.clone_from(&book.origin);
        let (runtime, mappings) = book.runtime(call.api, call.time_ns);
        let is_replay = call.api.is_graph(handle_type);
        let Judged { kernel, matches, needs_call, retry_ns } = if is_replay {
            let (graph, matches, retry_ns) =
                common.replay(call, (runtime, mappings), launch.handle);
            launch.graph = Some(graph);
            Judged { kernel: common.replay_kernel.clone(), matches, needs_call: false, retry_ns }
        } else {
            common.name(call, (&mut runtime.handles, mappings), handle_type, launch.handle)
        };
        launch.kernel = kernel;
        launch.captured = runtime.graphs.is_capturing(call, launch.stream);
        match launch.graph.as_deref() {
            _ if !launch.captured => {}
            Some(Graph { kernels, incomplete, .. }) => {
                runtime.graphs.capture(call, launch.stream, kernels, *incomplete)
            }
            None => {
                let mut node = GraphKernel::new(launch.kernel.clone(), launch.handle);
                (node.grid, node.block, node.shared_bytes) =
                    (launch.grid, launch.block, launch.shared_bytes);
                runtime.graphs.capture(call, launch.stream, &[node], None);
            }
        }
        let expires = (retry_ns != u64::MAX).then(|| retry_ns.saturating_sub(call.time_ns));
        Identity { matches, needs_call, expires: expires.map(Duration::from_nanos) }
    }

    /// Takes what a call in the process has found.
    pub fn learn(
        &mut self,
        call: &Call<'_>,
        (handle_type, handle): (&'static HandleType, u64),
        kernel: Arc<Kernel>,
        expires: Option<Duration>,
    ) {
        let (book, common) = self.book(call.pid, call.time_ns);
        let retry_ns = expires.map_or(u64::MAX, |after| call.time_ns + after.as_nanos() as u64);
        let judged = Judged {
            matches: common.selection.matches(&kernel),
            kernel,
            needs_call: false,
            retry_ns,
        };
        let known =
            book.runtime(call.api, call.time_ns).0.handles.entry(handle_type, handle, call.time_ns);
        if judged.kernel.name().is_some() || known.symbol().is_none() {
            (known.name, known.parameters) = (Name::Judged(judged), None);
        }
    }

    /// Takes a name that another ledger has for the handle.
    pub fn adopt(
        &mut self,
        call: &Call<'_>,
        (handle_type, handle): (&'static HandleType, u64),
        symbol: &str,
        source: &'static str,
    ) {
        let (book, common) = self.book(call.pid, call.time_ns);
        book.check_gaps(call, &mut common.records);
        let handles = &mut book.runtime(call.api, call.time_ns).0.handles;
        let known = handles.entry(handle_type, handle, call.time_ns);
        if known.symbol() != Some(symbol) {
            (known.name, known.parameters) = (Name::Raw { symbol: symbol.into(), source }, None);
        }
    }

    /// The answer that a handle has by now, unless it still needs a call.
    pub fn recall(
        &mut self,
        call: &Call<'_>,
        handle_type: &'static HandleType,
        handle: u64,
    ) -> Option<(Arc<Kernel>, bool)> {
        let (runtime, _) = self.book(call.pid, call.time_ns).0.runtime(call.api, call.time_ns);
        match &runtime.handles.get(handle_type, handle)?.name {
            Name::Judged(judged) if !judged.needs_call => {
                Some((judged.kernel.clone(), judged.matches))
            }
            _ => None,
        }
    }

    /// Kernels that do not match and have not been handed over before.
    pub fn take_unmatched(&mut self) -> Vec<Arc<Kernel>> {
        std::mem::take(&mut self.common.namer.unmatched)
    }

    pub fn parameters(
        &mut self,
        call: &Call<'_>,
        handle_type: &'static HandleType,
        handle: u64,
    ) -> Arc<Parameters> {
        let (book, common) = self.book(call.pid, call.time_ns);
        common.parameters(call, book.runtime(call.api, call.time_ns), handle_type, handle)
    }

    /// Whether a matching launch is wanted. If so it gets its arguments, where those are.
    /// `count_hit` gives its number among the matching launches.
    pub fn choose(
        &mut self,
        call: &Call<'_>,
        handle_type: &'static HandleType,
        launch: &mut Launch,
        passed: Passed,
        count_hit: impl FnOnce() -> u64,
    ) -> bool {
        if self.common.selection.is_plain() && !self.common.armed {
            return true;
        }
        let (book, common) = self.book(call.pid, call.time_ns);
        // A breakpoint is for the moment at which the kernel is about to run.
        if common.armed && launch.captured && !common.selection.asks_about_capture() {
            return false;
        }
        if common.selection.needs_arguments() && launch.graph.is_none() {
            let process = book.runtime(call.api, call.time_ns);
            launch.arguments =
                Some(common.arguments(call, process, (handle_type, launch.handle), passed).into());
        }
        if !common.meets_condition(launch, count_hit) {
            return false;
        }
        launch.arguments.take_if(|_| !common.selection.arguments);
        if common.selection.stacks && call.is_waiting {
            common.check_libraries(call, &mut book.stacks);
        }
        true
    }

    /// The thread need not wait for this.
    pub fn add_stack(&mut self, call: &Call<'_>, launch: &mut Launch, sample: Sample<'_>) {
        let (book, common) = self.book(call.pid, call.time_ns);
        launch.stack = Some(common.stack(call, &mut book.stacks, sample));
    }
}

impl Common {
    fn meets_condition(&mut self, launch: &mut Launch, count_hit: impl FnOnce() -> u64) -> bool {
        let Some(condition) = &self.selection.condition else { return true };
        let hit = count_hit();
        launch.hit = condition.reads_memory().then_some(hit);
        if meets_condition(condition, launch, hit, |kernel| self.selection.matches(kernel)) {
            return true;
        }
        let find = |name: &&str| {
            launch
                .arguments
                .as_ref()
                .and_then(|arguments| arguments.find(name)?.value.as_ref()?.as_number())
        };
        if let Some(name) = condition.arguments().find(|name| find(name).is_none())
            && self.warned_about.len() < MAX_WARNINGS
            && self.warned_about.insert(launch.kernel.clone())
        {
            let message = missing_argument(launch, name);
            self.records.push(Record::Warning { time_ns: launch.time_ns, message });
        }
        false
    }
}

fn missing_argument(launch: &Launch, name: &str) -> String {
    let arguments = launch.arguments.as_deref().cloned().unwrap_or_default();
    let instead = match &arguments.incomplete {
        Some(reason) if arguments.known.is_empty() => Safe(reason).to_string(),
        _ if launch.graph.is_some() => "a replay has no arguments".into(),
        _ => format!("it has {}", arguments.lines().collect::<Vec<_>>().join(", ")),
    };
    format!("the condition needs a number '{name}', which {} lacks: {instead}", launch.title())
}
