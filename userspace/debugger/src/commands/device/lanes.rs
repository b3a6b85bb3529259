//! Warps and lanes, listed as ranges.

use acctrace_helper::{Kernel, LaneGroup, LaneState, Thread, Triple, Warp, coordinates, linear};
use acctrace_model::target::Frame;
use acctrace_symbols::{AddressSpace, StackFrame};
use serde::Serialize;

use super::Choice;
use crate::{
    commands::{Answer, CommandError, Output, Session, parse::MISUSED},
    device::{
        ranges::{Span, gathered, joined},
        volume, warp_size,
    },
};

const MAX_ROWS: usize = 1000;

/// Neighbours in the same state and place. With `gaps`, only `count` of those in the range.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RangeRow<P> {
    pub kernel_id: u64,
    pub current: bool,
    pub from: P,
    pub to: P,
    pub count: u64,
    pub gaps: bool,
    pub state: LaneState,
    pub frame: Option<Frame>,
    /// Of each warp: how many lanes are in that state and place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lanes: Option<u64>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct LaneAt {
    pub block: Triple,
    pub thread: Triple,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct WarpAt {
    pub block: Triple,
    pub warp: u64,
}

pub(in crate::commands) type LaneRow = RangeRow<LaneAt>;
pub(in crate::commands) type WarpRow = RangeRow<WarpAt>;

/// With the number of lanes, for a warp.
type Key = (LaneState, Option<u64>, Option<u64>);

/// The warps of one kernel that are to be listed, in order.
struct Listing<'a> {
    kernel: &'a Kernel,
    warps: Vec<&'a Warp>,
    warp_size: u64,
    space: &'a AddressSpace,
    focus: Option<Thread>,
}

impl Listing<'_> {
    /// `focus` is the number and the key of what has the focus.
    fn rows<P>(
        &self,
        spans: Vec<Span<Key>>,
        focus: Option<(u64, Key)>,
        at: impl Fn(u64) -> P,
    ) -> Vec<RangeRow<P>> {
        let frame = |address| {
            self.space.frames_at(StackFrame { address, lookup_address: address }).into_iter().next()
        };
        let row = |span: Span<Key>| RangeRow {
            kernel_id: self.kernel.id,
            current: focus.is_some_and(|(number, key)| {
                key == span.key && (span.first..=span.last).contains(&number)
            }),
            from: at(span.first),
            to: at(span.last),
            count: span.count,
            gaps: span.has_gaps(),
            state: span.key.0,
            frame: span.key.1.and_then(frame),
            lanes: span.key.2,
        };
        spans.into_iter().take(MAX_ROWS + 1).map(row).collect()
    }

    fn focused(&self) -> Option<(&Warp, u32, &LaneGroup)> {
        let focus = self.focus.filter(|focus| focus.kernel == self.kernel.id)?;
        self.warps.iter().filter(|warp| warp.block == focus.block).find_map(|warp| {
            let lane =
                linear(focus.thread, self.kernel.block).checked_sub(warp.first_thread)? as u32;
            Some((*warp, lane, warp.groups.iter().find(|group| group.lanes.contains(lane))?))
        })
    }

    fn lanes(&self) -> Vec<LaneRow> {
        let (Kernel { grid, block, .. }, size) = (self.kernel, volume(self.kernel.block));
        let number = |warp: &Warp, lane: u32| {
            linear(warp.block, *grid)
                .wrapping_mul(size)
                .wrapping_add(warp.first_thread + u64::from(lane))
        };
        let key = |group: &LaneGroup| (group.state, group.pc, None);
        let span = |warp, group, lanes: std::ops::Range<u32>, count| Span {
            key: key(group),
            first: number(warp, lanes.start),
            last: number(warp, lanes.end - 1),
            count,
        };
        let runs = self.warps.iter().flat_map(|warp| {
            let runs = warp.groups.iter().flat_map(|group| {
                group.lanes.runs().map(move |run| span(warp, group, run.clone(), run.len() as u64))
            });
            let mut runs = Vec::from_iter(runs);
            runs.sort_by_key(|run| run.first);
            runs
        });
        let groups = self.warps.iter().flat_map(|warp| {
            let whole = move |group| {
                Some(span(warp, group, LaneGroup::extent(group)?, group.lanes.count()))
            };
            warp.groups.iter().filter_map(whole)
        });
        let focus = self.focused().map(|(warp, lane, group)| (number(warp, lane), key(group)));
        self.rows(joined(runs).unwrap_or_else(|| gathered(groups)), focus, |number| LaneAt {
            block: coordinates(number / size, *grid),
            thread: coordinates(number % size, *block),
        })
    }

    fn warps(&self) -> Vec<WarpRow> {
        let (grid, per_block) =
            (self.kernel.grid, volume(self.kernel.block).div_ceil(self.warp_size));
        let span = |warp: &Warp| {
            let number = linear(warp.block, grid).wrapping_mul(per_block);
            let number = number.wrapping_add(warp.first_thread / self.warp_size);
            let key = warp.leading_group().map_or((LaneState::Exited, None, Some(0)), |group| {
                (group.state, group.pc, Some(group.lanes.count()))
            });
            Span { key, first: number, last: number, count: 1 }
        };
        let spans = || self.warps.iter().map(|warp| span(warp));
        let focus = self.focused().map(|(warp, ..)| span(warp)).map(|span| (span.first, span.key));
        self.rows(joined(spans()).unwrap_or_else(|| gathered(spans())), focus, |number| WarpAt {
            block: coordinates(number / per_block, grid),
            warp: number % per_block,
        })
    }
}

impl Session {
    /// With whether rows were left out. A bare `block` is the one that has the focus.
    fn list_ranges<R>(
        &mut self,
        arguments: &str,
        rows_of: impl Fn(&Listing<'_>) -> Vec<R>,
    ) -> Result<(Vec<R>, bool), CommandError> {
        let focus = self.focused_lane();
        let (kernel, block) = match (arguments, focus) {
            ("block", Some(focus)) => (Some(focus.kernel), Some(focus.block)),
            ("block", None) => (None, None),
            _ => match Choice::parse(arguments)? {
                Choice { kernel, block, thread: None, warp: None, lane: None } => (kernel, block),
                _ => return Err(MISUSED),
            },
        };
        let device = self.device()?;
        let (residents, mut rows) = (device.residents()?, Vec::new());
        for each in residents.kernels.iter().filter(|each| kernel.is_none_or(|id| id == each.id)) {
            let is_chosen =
                |warp: &&Warp| warp.kernel == each.id && block.is_none_or(|it| it == warp.block);
            rows.extend(rows_of(&Listing {
                kernel: each,
                warps: residents.warps.iter().filter(is_chosen).collect(),
                warp_size: warp_size(&device.hardware, each),
                space: &device.code.space,
                focus,
            }));
        }
        let is_cut = rows.len() > MAX_ROWS;
        rows.truncate(MAX_ROWS);
        Ok((rows, is_cut))
    }

    pub(in crate::commands) fn info_lanes(&mut self, arguments: &str) -> Answer {
        let (lanes, truncated) = self.list_ranges(arguments, |listing| listing.lanes())?;
        Output::Lanes { lanes, truncated }.into()
    }

    pub(in crate::commands) fn info_warps(&mut self, arguments: &str) -> Answer {
        let (warps, truncated) = self.list_ranges(arguments, |listing| listing.warps())?;
        Output::Warps { warps, truncated }.into()
    }
}
