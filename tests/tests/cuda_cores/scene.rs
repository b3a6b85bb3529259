//! Describes a core in which lanes stand at the instructions of `scenes.cu`, each below real calls.

use std::{fmt::Write as _, path::Path};

use acctrace_tests::Random;

use crate::listing::{Code, Listing};

pub(crate) const GATHER: &str = "_ZN3ops6gatherIfEEvPT_5Range4Pairh";
/// Its last warp is half empty.
pub(crate) const BLOCK: [u32; 3] = [5, 4, 4];
const BLOCK_LANES: u32 = 80;
const GRID: [u32; 3] = [4, 3, 9];
const BLOCKS_PER_SM: usize = 5;

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    /// With this `CUDBGException_t`.
    Fault(u32),
    Breakpoint,
    Plain,
}

pub(crate) struct Plan {
    pub(crate) architecture: u32,
    pub(crate) options: &'static [&'static str],
    pub(crate) driver: u32,
    pub(crate) ending: Ending,
    /// One instruction in this many gets a lane.
    pub(crate) stride: usize,
}

#[derive(Default)]
pub(crate) struct Lane {
    pub(crate) device: u32,
    pub(crate) sm: u32,
    pub(crate) warp: u32,
    pub(crate) lane: u32,
    pub(crate) grid: u32,
    pub(crate) block: [u32; 3],
    pub(crate) thread: [u32; 3],
    /// The innermost first.
    pub(crate) stack: Vec<Code>,
    exception: u32,
}

#[derive(Default)]
pub(crate) struct Scene {
    pub(crate) listing: Listing,
    /// With `LANE` in the place of each lane.
    outline: String,
    pub(crate) lanes: Vec<Lane>,
    pub(crate) parameters: u64,
}

fn point(number: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [number % width, number / width % height, number / width / height]
}

fn written((section, offset): &Code) -> String {
    format!("{section}+{offset}")
}

fn spaced([x, y, z]: [u32; 3]) -> String {
    format!("{x} {y} {z}")
}

impl Scene {
    /// Two devices, of which the second runs two kernels. Each has a grid 7.
    pub(crate) fn new(cubin: &Path, plan: &Plan) -> Self {
        let parameters = match plan.architecture {
            80 => 0x160,
            90 => 0x210,
            _ => 0x380,
        };
        let mut scene = Self { listing: Listing::of(cubin), parameters, ..Self::default() };
        let mut random = Random(u64::from(plan.architecture * plan.driver));
        scene.outline = format!("core {} {} 64 1024 1\n", plan.driver, plan.architecture);
        for (device, grids) in
            [&[(7, GATHER, 1)][..], &[(7, "crowded", 1), (9, GATHER, 41)]].into_iter().enumerate()
        {
            let (mut blocks, text) = (Vec::new(), &mut scene.outline);
            writeln!(text, "device {} 32\ncubin {}", plan.architecture, cubin.display()).unwrap();
            for &(grid, kernel, stride) in grids {
                let (grid_size, block_size) = (spaced(GRID), spaced(BLOCK));
                writeln!(
                    text,
                    "grid {grid} .text.{kernel}+0 {parameters} {grid_size} {block_size}"
                )
                .unwrap();
                let found = Vec::from_iter(
                    scene.listing.stacks(kernel).into_iter().step_by(plan.stride * stride),
                );
                blocks.extend(
                    (0..)
                        .step_by(2)
                        .zip(found.chunks(60))
                        .map(|(at, stacks)| (grid, at + 1, stacks.to_vec())),
                );
            }
            let last = blocks.len() - 1;
            for sm in 0..32 {
                writeln!(scene.outline, "sm {sm} 0 0").unwrap();
                // Only every third multiprocessor is busy.
                let own = blocks
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| (at / BLOCKS_PER_SM * 3 + 1) as u32 == sm);
                for (at, (grid, number, stacks)) in own {
                    let (block, warp) =
                        (point(*number, GRID), 60 - (at % BLOCKS_PER_SM * 4) as u32);
                    let first = Lane {
                        device: device as u32,
                        sm,
                        warp,
                        lane: 0,
                        grid: *grid,
                        block,
                        ..Lane::default()
                    };
                    let ending =
                        if device == 1 && at == last { plan.ending } else { Ending::Plain };
                    scene.add_block(first, stacks, ending, &mut random);
                }
            }
        }
        scene
    }

    /// Some lanes have exited. Two or three of a warp are active, and the others have diverged.
    fn add_block(
        &mut self,
        first: Lane,
        stacks: &[Vec<Code>],
        mut ending: Ending,
        random: &mut Random,
    ) {
        writeln!(self.outline, "block {} {}", first.grid, spaced(first.block)).unwrap();
        let mut stacks = stacks.iter();
        for number in 0..BLOCK_LANES.div_ceil(32) {
            let mut free = Vec::from_iter(0..(BLOCK_LANES - 32 * number).min(32));
            let count = if free.len() == 32 { 24 } else { 12 };
            let mut pick = || 1u32 << free.swap_remove(random.below(free.len()));
            let mut groups =
                Vec::from_iter(stacks.by_ref().take(count).map(|stack| (pick(), stack)));
            let Some((active, stack)) = groups.first_mut() else { return };
            let (faulted, origin) = (pick(), written(stack.last().unwrap()));
            *active |= faulted;
            let (active, warp) = (*active, first.warp + number);
            let (is_broken, origin, exception) = match std::mem::replace(&mut ending, Ending::Plain)
            {
                Ending::Fault(exception) => (0, &*origin, exception),
                Ending::Breakpoint => (1, "0", 0),
                Ending::Plain => (0, "0", 0),
            };
            writeln!(self.outline, "warp {warp} {} {active} {is_broken} 0 {origin}", 32 * number)
                .unwrap();
            for lane in 0..32 {
                let Some((_, stack)) = groups.iter().find(|(mask, _)| mask >> lane & 1 != 0) else {
                    continue;
                };
                let (exception, thread) =
                    (exception * (faulted >> lane & 1), point(32 * number + lane, BLOCK));
                self.outline += "LANE\n";
                self.lanes.push(Lane {
                    warp,
                    lane,
                    thread,
                    exception,
                    stack: stack.to_vec(),
                    ..first
                });
            }
        }
    }

    /// With `returns`, each lane that is deep enough has left that many frames, and stands at its call.
    pub(crate) fn description(&self, returns: usize) -> String {
        let mut parts = self.outline.split("LANE");
        let mut text = parts.next().unwrap().to_owned();
        for (lane, rest) in self.lanes.iter().zip(parts) {
            let (left, kept) =
                lane.stack.split_at(if returns < lane.stack.len() { returns } else { 0 });
            let pc = (kept[0].0.clone(), kept[0].1 - if left.is_empty() { 0 } else { 16 });
            let stack = Vec::from_iter([&pc].into_iter().chain(&kept[1..]).map(written));
            write!(
                text,
                "lanes {} {} {} {}",
                1u32 << lane.lane,
                lane.exception,
                stack.len() - 1,
                stack.join(" ")
            )
            .unwrap();
            for state in left.iter().map(|code| &self.listing.instructions[code]) {
                write!(text, " return {} {}", state.stack_bytes, state.saved.len()).unwrap();
                state
                    .saved
                    .iter()
                    .for_each(|(register, at)| write!(text, " {register} {at}").unwrap());
            }
            text += rest;
        }
        text
    }
}
