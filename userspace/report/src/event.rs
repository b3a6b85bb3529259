//! What a report uses of each record. Text is borrowed from the line or the live record.

use std::{borrow::Cow, ops::Deref};

use acctrace_model::launch::Dimensions;
use serde::{Deserialize, Serialize};

/// Takes the events of one or more traces, each trace's in the order in which they were written.
pub trait Sink {
    fn take(&mut self, event: &Event<'_>);
}

/// One record of a trace.
pub struct Event<'a>(pub(crate) Kind<'a>);

pub(crate) enum Kind<'a> {
    /// Another trace begins, with stack ids and a clock of its own.
    Begin(&'a Header),
    Launch(&'a Launch<'a>),
    Operation(&'a Operation<'a>),
    Stack(&'a Stack<'a>),
    RuntimeLoad(&'a RuntimeLoad<'a>),
    Lost(&'a Lost<'a>),
    Warning(u64),
    /// Any other record shows only that tracing went on at this time.
    Time(u64),
}

/// serde borrows a `Cow` only where it is a field, and not inside an `Option`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

impl Text<'_> {
    fn owned(&self) -> Text<'static> {
        Text(self.0.as_ref().to_owned().into())
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The default stands for a missing header.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Header {
    pub(crate) host: String,
    pub(crate) time_ns: u64,
    pub(crate) unix_time_ns: u64,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Launch<'a> {
    pub(crate) time_ns: u64,
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) backend: Text<'a>,
    pub(crate) api: Text<'a>,
    pub(crate) kernel: Option<Text<'a>>,
    pub(crate) symbol: Option<Text<'a>>,
    pub(crate) unnamed_reason: Option<Text<'a>>,
    pub(crate) handle: u64,
    pub(crate) grid: Option<Dimensions>,
    pub(crate) block: Option<Dimensions>,
    pub(crate) work_items: Option<Dimensions>,
    pub(crate) shared_bytes: Option<u64>,
    pub(crate) stream: Option<u64>,
    #[serde(default)]
    pub(crate) captured: bool,
    /// Set for a replay.
    pub(crate) kernels: Option<Vec<GraphKernel<'a>>>,
    pub(crate) kernels_incomplete: Option<Text<'a>>,
    pub(crate) stack: Option<u64>,
    pub(crate) rank: Option<u32>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct GraphKernel<'a> {
    pub(crate) kernel: Option<Text<'a>>,
    pub(crate) symbol: Option<Text<'a>>,
    pub(crate) handle: u64,
    pub(crate) grid: Option<Dimensions>,
    pub(crate) block: Option<Dimensions>,
    pub(crate) shared_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Shape {
    pub(crate) grid: Option<Dimensions>,
    pub(crate) block: Option<Dimensions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) work_items: Option<Dimensions>,
    pub(crate) shared_bytes: Option<u64>,
}

/// A kernel that was launched, alone or in a graph.
pub(crate) struct KernelUse<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) symbol: Option<&'a str>,
    pub(crate) unnamed_reason: Option<&'a str>,
    pub(crate) handle: u64,
    pub(crate) shape: Shape,
}

impl Launch<'_> {
    pub(crate) fn each_kernel(&self, mut visit: impl FnMut(&KernelUse<'_>)) {
        let Some(kernels) = &self.kernels else {
            let &Self { handle, grid, block, work_items, shared_bytes, .. } = self;
            return visit(&KernelUse {
                name: self.kernel.as_deref(),
                symbol: self.symbol.as_deref(),
                unnamed_reason: self.unnamed_reason.as_deref(),
                handle,
                shape: Shape { grid, block, work_items, shared_bytes },
            });
        };
        for &GraphKernel { ref kernel, ref symbol, handle, grid, block, shared_bytes } in kernels {
            visit(&KernelUse {
                name: kernel.as_deref(),
                symbol: symbol.as_deref(),
                unnamed_reason: None,
                handle,
                shape: Shape { grid, block, work_items: None, shared_bytes },
            });
        }
    }

    pub(crate) fn owned(&self) -> Launch<'static> {
        let owned = |text: &Option<Text<'_>>| text.as_ref().map(Text::owned);
        let owned_kernel = |each: &GraphKernel<'_>| GraphKernel {
            kernel: owned(&each.kernel),
            symbol: owned(&each.symbol),
            handle: each.handle,
            grid: each.grid,
            block: each.block,
            shared_bytes: each.shared_bytes,
        };
        Launch {
            time_ns: self.time_ns,
            pid: self.pid,
            tid: self.tid,
            backend: self.backend.owned(),
            api: self.api.owned(),
            kernel: owned(&self.kernel),
            symbol: owned(&self.symbol),
            unnamed_reason: owned(&self.unnamed_reason),
            handle: self.handle,
            grid: self.grid,
            block: self.block,
            work_items: self.work_items,
            shared_bytes: self.shared_bytes,
            stream: self.stream,
            captured: self.captured,
            kernels: self.kernels.as_ref().map(|all| all.iter().map(owned_kernel).collect()),
            kernels_incomplete: owned(&self.kernels_incomplete),
            stack: self.stack,
            rank: self.rank,
        }
    }
}

impl KernelUse<'_> {
    pub(crate) fn title(&self) -> Cow<'_, str> {
        self.name.map_or_else(|| format!("<unnamed {:#x}>", self.handle).into(), Cow::from)
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Operation<'a> {
    #[serde(rename = "type")]
    pub(crate) kind: Text<'a>,
    pub(crate) time_ns: u64,
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) api: Text<'a>,
    pub(crate) direction: Option<Text<'a>>,
    pub(crate) address: Option<u64>,
    pub(crate) bytes: Option<u64>,
    pub(crate) stream: Option<u64>,
    pub(crate) duration_ns: Option<u64>,
    pub(crate) result: Option<i32>,
    pub(crate) error: Option<Text<'a>>,
    #[serde(default)]
    pub(crate) unfinished: bool,
    #[serde(default)]
    pub(crate) captured: bool,
    pub(crate) rank: Option<u32>,
}

impl Operation<'_> {
    /// The error's name, or else its code.
    pub(crate) fn failure(&self) -> Option<Cow<'_, str>> {
        let by_code = || Some(format!("error {}", self.result.filter(|code| *code != 0)?).into());
        self.error.as_deref().map(Cow::from).or_else(by_code)
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Stack<'a> {
    pub(crate) id: u64,
    /// The innermost comes first.
    pub(crate) frames: Vec<Frame<'a>>,
    pub(crate) incomplete: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Frame<'a> {
    pub(crate) function: Option<Text<'a>>,
    pub(crate) file: Option<Text<'a>>,
    pub(crate) line: Option<u32>,
    pub(crate) module: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct RuntimeLoad<'a> {
    pub(crate) time_ns: u64,
    pub(crate) pid: u32,
    pub(crate) process: Text<'a>,
    pub(crate) late: bool,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Lost<'a> {
    pub(crate) time_ns: u64,
    pub(crate) cause: Text<'a>,
    pub(crate) count: u64,
}
