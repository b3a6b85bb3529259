//! The rules of the protocol's run control.

use acctrace_helper::{LaneState::*, *};
use serde::de::DeserializeOwned;

use super::{Bench, CLIENT, Call, THREAD};
use crate::isa::Space;

const SOURCE: &str = "kernel void k(int *out) {
        shared int all[64];
        if (threadIdx.x % 32 < 8)
            all[threadIdx.x] = 1;
        else
            all[threadIdx.x] = 2;
        barrier();
        out[blockIdx.x * 64 + threadIdx.x] = all[63 - threadIdx.x];
    }";

impl Bench {
    fn attached(blocks: u64) -> Self {
        let mut bench = Self::new(SOURCE);
        bench.ask::<Hardware>(Request::Attach { launch: None });
        bench.launch(blocks, 64).unwrap();
        bench
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> T {
        self.call(Call::Debug(request.into())).unwrap()
    }

    fn line(&self, line: u32) -> std::ops::Range<u64> {
        let module = &self.machine.modules[&self.module];
        let pair = module.program.statements.windows(2).find(|pair| pair[0].1 == line).unwrap();
        module.address(pair[0].0)..module.address(pair[1].0)
    }

    fn break_at(&mut self, lines: &[u32]) {
        let at = |line: &u32| Breakpoint { address: self.line(*line).start, ..Default::default() };
        let breakpoints = lines.iter().map(at).collect();
        self.ask(Request::SetTraps(Traps { breakpoints, ..Traps::default() }))
    }

    fn events(&mut self, step: Option<Step>) -> Vec<Event> {
        self.ask::<()>(Request::Resume(Resume { step, until_idle: true }));
        while self.machine.is_running() {
            self.machine.tick();
        }
        self.ask(Request::Poll)
    }

    fn stop(&mut self, step: Option<Step>) -> Option<Stop> {
        match &self.events(step)[..] {
            [Event::Stopped(stop)] => Some((**stop).clone()),
            [Event::Idle] => None,
            other => panic!("{other:?}"),
        }
    }

    fn step(&self, from: &Stop, x: u64, line: u32) -> Option<Step> {
        let thread = Thread { kernel: from.kernel.id, block: from.warp.block, thread: [x, 0, 0] };
        Some(Step { thread, range: self.line(line) })
    }
}

fn states(stop: &Stop) -> Vec<(u64, LaneState, Option<u64>)> {
    stop.warp.groups.iter().map(|group| (group.lanes.0[0], group.state, group.pc)).collect()
}

#[test]
fn every_warp_at_a_breakpoint_is_reported_once() {
    let mut bench = Bench::attached(3);
    bench.break_at(&[4]);
    let (low, high) = (bench.line(4).start, bench.line(6).start);
    let mut warps = Vec::new();
    while let Some(stop) = bench.stop(None) {
        assert_eq!(states(&stop), [(0xff, Active, Some(low)), (0xffff_ff00, Diverged, Some(high))]);
        warps.push((stop.warp.block[0], stop.warp.first_thread));
    }
    assert_eq!(warps, [(0, 0), (0, 32), (1, 0), (1, 32), (2, 0), (2, 32)]);
}

#[test]
fn a_step_follows_its_lane_through_divergence_and_a_barrier() {
    let mut bench = Bench::attached(2);
    bench.break_at(&[3, 4]);
    let first = bench.stop(None).unwrap();
    let (mut seen, mut line) = (Vec::new(), 3);
    while line < 8 {
        let stop = bench.stop(bench.step(&first, 9, line)).unwrap();
        let pc = stop.warp.groups[0].pc.unwrap();
        let at = [3, 4, 6, 7, 8].into_iter().find(|line| bench.line(*line).start == pc).unwrap();
        line = if stop.cause == Cause::Step { at } else { line };
        seen.push((stop.cause, stop.warp.block[0] * 64 + stop.warp.first_thread, at));
    }
    // The other warp is needed only at the barrier, and the other block never.
    let (hit, step) = (|warp, line| (Cause::Breakpoint, warp, line), |line| (Cause::Step, 0, line));
    assert_eq!(seen, [hit(0, 4), step(6), step(7), hit(32, 3), hit(32, 4), step(8)]);
    let out = bench.step(&first, 9, 8).map(|step| Step { range: 0..u64::MAX, ..step });
    assert!(matches!(bench.events(out)[..], [Event::LaneExited]));
    assert_eq!(bench.stop(None).unwrap().warp.block, [1, 0, 0]);
}

#[test]
fn a_watch_on_shared_memory_is_about_one_block() {
    let mut bench = Bench::attached(2);
    let (kernel, address) = (bench.machine.launches[0].kernel.id, Space::Shared.base() + 40 * 4);
    let owner = Some(Thread { kernel, block: [1, 0, 0], thread: [0; 3] });
    let watches = vec![Watch { address, bytes: 4, reads: true, owner }];
    bench.ask::<()>(Request::SetTraps(Traps { watches, ..Traps::default() }));
    for thread in [40, 23] {
        let stop = bench.stop(None).unwrap();
        let lanes =
            Vec::from_iter(stop.lanes.lanes().map(|at| stop.warp.first_thread + u64::from(at)));
        assert_eq!(
            (stop.cause, stop.warp.block[0], lanes),
            (Cause::Watch { address }, 1, vec![thread])
        );
    }
    assert!(bench.stop(None).is_none());
}

#[test]
fn only_the_chosen_launch_is_entered() {
    let mut bench = Bench::attached(1);
    bench.call::<()>(Call::Enter { thread: Some(THREAD) }).unwrap();
    bench.launch(2, 64).unwrap();
    let stop = bench.stop(None).unwrap();
    assert_eq!((stop.cause, stop.kernel.grid), (Cause::Entered, [2, 1, 1]));
    bench.call::<()>(Call::Enter { thread: Some(THREAD) }).unwrap();
    bench.launch(0, 64).unwrap_err();
    assert!(matches!(bench.events(None)[..], [Event::NotEntered { .. }, Event::Idle]));
}

#[test]
fn the_machine_runs_on_when_its_debugger_goes() {
    let mut bench = Bench::attached(2);
    bench.break_at(&[8]);
    bench.stop(None).unwrap();
    bench.machine.detach(CLIENT + 1);
    assert!(!bench.machine.is_running());
    bench.machine.detach(CLIENT);
    let expected = (0..128).map(|i| if i % 32 >= 24 { 1 } else { 2 });
    assert_eq!(bench.results(128), Vec::from_iter(expected));
}
