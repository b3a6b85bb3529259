//! Through the port's calls, as the runtime and the helper use the machine.

mod debugging;

use acctrace_helper::Bytes;
use serde::de::DeserializeOwned;

use super::Machine;
use crate::port::{Answer, Call, LaunchCall};

const CLIENT: u64 = 1;
const THREAD: u64 = 77;
const WORDS: u64 = 512;

/// A machine with room for four warps, and one kernel `k(int *out)`.
struct Bench {
    machine: Machine,
    module: u64,
    out: u64,
}

impl Bench {
    fn new(source: &str) -> Self {
        let mut bench = Self { machine: Machine::new(2, 64).unwrap(), module: 0, out: 0 };
        bench.module = bench.call(Call::Load { path: "k".into(), source: source.into() }).unwrap();
        bench.out = bench.call(Call::Allocate { bytes: WORDS * 4 }).unwrap();
        bench
    }

    fn call<T: DeserializeOwned>(&mut self, call: Call) -> Answer<T> {
        loop {
            if let Some(answer) = self.machine.answer(CLIENT, &call) {
                return rmp_serde::from_slice(&answer).unwrap();
            }
            assert!(self.machine.is_running(), "{call:?} would wait for ever");
            self.machine.tick();
        }
    }

    fn launch(&mut self, blocks: u64, threads: u64) -> Answer<()> {
        self.call(Call::Launch(LaunchCall {
            module: self.module,
            kernel: "k".into(),
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes: 0,
            stream: 0,
            parameters: self.out.to_le_bytes().into(),
            thread: THREAD,
        }))
    }

    fn results(&mut self, count: u64) -> Vec<i32> {
        self.call::<()>(Call::Synchronize).unwrap();
        let Bytes(bytes) =
            self.call(Call::CopyOut { address: self.out, length: count * 4 }).unwrap();
        bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect()
    }
}

/// `body` has `i`, and sets `r`. Five blocks of 50 do not fit at once, nor fill their warps.
#[track_caller]
fn assert_computes(above: &str, body: &str, expected: impl Fn(i32) -> i32) {
    let start = "int i = blockIdx.x * blockDim.x + threadIdx.x; int r = 0;";
    let mut bench =
        Bench::new(&format!("{above} kernel void k(int *out) {{ {start} {body} out[i] = r; }}"));
    bench.launch(5, 50).unwrap();
    assert_eq!(bench.results(250), Vec::from_iter((0..250).map(expected)), "{body}");
}

#[test]
fn operators_agree_with_rust() {
    assert_computes("", "r = 7 - i * 3 / 2 + -i % 5;", |i| 7 - i * 3 / 2 + -i % 5);
    assert_computes("", "r = i << 3 ^ -i >> 1 & 60 | 1;", |i| i << 3 ^ -i >> 1 & 60 | 1);
    assert_computes("", "r = i > 3 && i <= 9 || i >= 200 && i != 222 || !i;", |i| {
        matches!(i, 0 | 4..=9 | 200..=221 | 223..).into()
    });
    assert_computes("", "r = i && 100 / i < 9;", |i| (i != 0 && 100 / i < 9).into());
    assert_computes("", "float x = i / 8.0f; x *= 2.5; x -= 1; r = (int)x + (x > 9);", |i| {
        let x = i as f32 / 8.0 * 2.5 - 1.0;
        x as i32 + i32::from(x > 9.0)
    });
    assert_computes("", "r = gridDim.x * 100 + gridDim.y + blockIdx.z;", |_| 501);
}

#[test]
fn lanes_take_their_own_ways_through_loops_and_calls() {
    let next = "int next(int n) { if (n % 2) return 3 * n + 1; else return n / 2; }
        int steps(int n) { int count = 0; while (n > 1) { n = next(n); count++; } return count; }";
    fn steps(n: i32) -> i32 {
        if n > 1 { 1 + steps(if n % 2 == 1 { 3 * n + 1 } else { n / 2 }) } else { 0 }
    }
    assert_computes(next, "r = steps(i) * 1000 + steps(steps(i + 1));", |i| {
        steps(i) * 1000 + steps(steps(i + 1))
    });
}

#[test]
fn each_address_space_keeps_its_own_values() {
    let above = "constant int signs[2] = {1, -1};
        int total(const int *p, int n) { int s = 0; for (int k = 0; k < n; k++) s += p[k]; return s; }";
    let body = "shared int all[50]; int own[3];
        for (int k = 0; k < threadIdx.x; k++) own[k % 3] += i;
        all[threadIdx.x] = total(own, 3) * signs[i % 2];
        barrier();
        r = total(all + threadIdx.x, 50 - threadIdx.x);";
    assert_computes(above, body, |i| {
        (i..i / 50 * 50 + 50).map(|j| j % 50 * j * [1, -1][j as usize % 2]).sum()
    });
}

#[test]
fn a_barrier_does_not_wait_for_lanes_that_have_left() {
    let body = "if (i % 50 > 9) return; barrier(); r = 1;";
    assert_computes("", body, |i| (i % 50 <= 9).into());
}

#[test]
fn a_fault_ends_the_launch_and_names_its_lane() {
    for (statement, misalignment, reason) in [
        ("out[512] = 1;", 0, "invalid access at 0x10000000800"),
        ("out[0] = 1;", 2, "misaligned access at 0x10000000002"),
        ("shared int s[4]; s[4] = 1;", 0, "invalid access at 0x100000000010"),
        ("int x = 1 / 0;", 0, "division by zero"),
        ("assert(0);", 0, "failed assertion"),
    ] {
        let chosen = "blockIdx.x == 3 && threadIdx.x == 33";
        let mut bench =
            Bench::new(&format!("kernel void k(int *out) {{ if ({chosen}) {{ {statement} }} }}"));
        bench.out += misalignment;
        bench.launch(5, 64).unwrap();
        let failure = bench.call::<()>(Call::Synchronize).unwrap_err();
        assert_eq!(failure.1, format!("{reason} in k, block [3, 0, 0], thread [33, 0, 0]"));
        bench.launch(2, 64).unwrap();
        bench.call::<()>(Call::Synchronize).unwrap();
    }
}
