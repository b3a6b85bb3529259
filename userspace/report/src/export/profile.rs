//! Kernel runs as a tree: process, host stack, kernel. pprof and the flame graph both draw on it.

use std::io::{self, Write};

use acctrace_model::text::counted;

use super::{flame_graph, pprof};
use crate::{
    event::{self, Event, Kind, Launch, Sink, Stack},
    source::{MAX_PROCESSES, ProcessId, Source},
    table::Table,
};

const MAX_FRAMES: usize = 200_000;
const MAX_NODES: usize = 400_000;
const MAX_STACKS: usize = 100_000;
const MAX_DEPTH: usize = 256;

/// The parent of the processes.
pub(super) const ROOT: u32 = u32::MAX;

/// Its texts are numbers in `Profile::texts`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub(super) name: u32,
    pub(super) file: u32,
    pub(super) line: u32,
}

/// A parent's number is lower than its children's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) parent: u32,
    pub(super) frame: u32,
}

pub struct Profile {
    source: Source,
    /// The first is empty.
    pub(super) texts: Table<Box<str>, (), MAX_FRAMES, { 32 << 20 }>,
    pub(super) frames: Table<Frame, (), MAX_FRAMES>,
    /// Each with the runs that end at it.
    pub(super) nodes: Table<Node, u64, MAX_NODES>,
    /// The frames of the current trace's stacks, outermost first.
    stacks: Table<u64, Box<[u32]>, MAX_STACKS>,
    /// Where the launches of a process from a stack go, which saves walking the tree.
    callers: Table<(ProcessId, Option<u64>), u32, { MAX_STACKS + MAX_PROCESSES }>,
    /// The node for what there is no room for.
    overflow: usize,
    unknown_stacks: u64,
}

impl Default for Profile {
    fn default() -> Self {
        let mut profile = Self {
            source: Source::default(),
            texts: Table::default(),
            frames: Table::default(),
            nodes: Table::default(),
            stacks: Table::default(),
            callers: Table::default(),
            overflow: 0,
            unknown_stacks: 0,
        };
        profile.texts.intern("");
        profile.overflow = profile.child(ROOT, "[no room to keep apart]").unwrap_or(0) as usize;
        profile
    }
}

impl Profile {
    /// In gzip, as pprof expects.
    pub fn write_pprof(&self, output: impl Write) -> io::Result<()> {
        pprof::write(self, output)
    }

    /// As SVG.
    pub fn write_flame_graph(&self, output: impl Write) -> io::Result<()> {
        flame_graph::write(self, output)
    }

    /// What the profile lacks.
    pub fn remarks(&self) -> Vec<String> {
        let overflow = *self.nodes.value(self.overflow);
        let full = (overflow > 0).then(|| {
            let runs = counted(overflow, "run is", "runs are");
            format!("the profile is full, so {runs} in one frame; choose kernels with --kernel")
        });
        let unknown = (self.unknown_stacks > 0).then(|| {
            let launches = counted(self.unknown_stacks, "launch has", "launches have");
            format!("{launches} a stack that the trace lacks, or that there was no room for")
        });
        full.into_iter().chain(unknown).collect()
    }

    fn frame(&mut self, name: &str, file: &str, line: u32) -> Option<u32> {
        let name = self.texts.intern(name)? as u32;
        let file = if file.is_empty() { 0 } else { self.texts.intern(file)? as u32 };
        Some(self.frames.number_of(Frame { name, file, line })? as u32)
    }

    fn host_frame(&mut self, frame: &event::Frame<'_>) -> Option<u32> {
        let (file, line) = (frame.file.as_deref().unwrap_or_default(), frame.line.unwrap_or(0));
        match (&frame.function, frame.module.as_deref()) {
            (Some(function), _) => self.frame(function, file, line),
            (None, module) => {
                let module = module.and_then(|path| path.rsplit('/').next());
                self.frame(&format!("[{}]", module.unwrap_or("unknown")), file, line)
            }
        }
    }

    fn child(&mut self, parent: u32, name: &str) -> Option<u32> {
        let frame = self.frame(name, "", 0)?;
        Some(self.nodes.number_of(Node { parent, frame })? as u32)
    }

    fn add_stack(&mut self, stack: &Stack<'_>) -> Option<()> {
        let mut frames = Vec::new();
        if stack.incomplete.is_some() || stack.frames.len() > MAX_DEPTH {
            frames.push(self.frame("[incomplete stack]", "", 0)?);
        }
        for frame in stack.frames.iter().take(MAX_DEPTH).rev() {
            frames.push(self.host_frame(frame)?);
        }
        let bytes = size_of_val(&*frames);
        self.stacks.number(&stack.id, bytes, || (stack.id, frames.into())).map(drop)
    }

    fn caller(&mut self, launch: &Launch<'_>) -> Option<u32> {
        let process = self.source.process(launch.pid);
        let key = (process, launch.stack);
        if let Some(number) = self.callers.find(&key) {
            return Some(*self.callers.value(number));
        }
        let mut node = self.child(ROOT, &self.source.label(process, launch.rank))?;
        if let Some(id) = launch.stack {
            let Some(stack) = self.stacks.find(&id) else {
                self.unknown_stacks += 1;
                return self.child(node, "[unknown stack]");
            };
            for &frame in self.stacks.value(stack) {
                node = self.nodes.number_of(Node { parent: node, frame })? as u32;
            }
        }
        self.callers.number(&key, 0, || (key, node));
        Some(node)
    }

    fn add_launch(&mut self, launch: &Launch<'_>) {
        let mut parent = self.caller(launch);
        if launch.kernels.is_some() {
            parent = parent.and_then(|caller| self.child(caller, "[graph replay]"));
        }
        launch.each_kernel(|kernel| {
            let node = parent.and_then(|parent| self.child(parent, &kernel.title()));
            *self.nodes.value_mut(node.map_or(self.overflow, |node| node as usize)) += 1;
        });
    }
}

impl Sink for Profile {
    fn take(&mut self, event: &Event<'_>) {
        match event.0 {
            Kind::Launch(launch) if !launch.captured => self.add_launch(launch),
            // A stack that does not fit is counted when a launch names it.
            Kind::Stack(stack) => self.add_stack(stack).unwrap_or(()),
            Kind::Begin(header) => {
                self.source.begin(header);
                self.stacks.clear();
                self.callers.clear();
            }
            Kind::RuntimeLoad(load) => {
                // An exec, or a pid that is used again, brings another name.
                let known = self.source.name_of(self.source.process(load.pid));
                if known.is_some_and(|name| name != &*load.process) {
                    self.callers.clear();
                }
                self.source.note_name(load);
            }
            _ => {}
        }
    }
}
