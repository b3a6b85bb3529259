//! Run control and memory, where AMD's GPUs differ from others and from one another.

use acctrace_tests::{AmdGpu, CommandExt as _, Prompt, Service, assert_contains};
use nix::sys::signal::{Signal, kill};

use crate::{ARCHITECTURES, assert_ends_right, assert_focus, at_launch, at_line, each_gpu, line};

/// What `reduce` first puts in `partial[lane]`.
fn weighted(block: i64, lane: i64) -> i64 {
    (block * 64 + lane + 1) * [3, -1, 4, 2][lane as usize % 4]
}

#[test]
fn a_block_has_two_waves_of_32_lanes() {
    let gpu = AmdGpu::new("gfx1030", &[]);
    let mut prompt = at_line(&gpu, "matmul", "in product", "block 1,1 thread 3,5");
    let focus = prompt.ok("focus")["value"]["focus"].take();
    assert_eq!((&focus["warp"], &focus["lane"]), (&1.into(), &11.into()));
    assert_contains(&prompt.text("info devices"), "gfx1030");
    assert_eq!(prompt.print("x"), "104");
    assert_eq!(prompt.run("finish")["frame"]["line"], line("the call"));
    assert_eq!(prompt.print("row * 100 + column"), "1311");
    assert_focus(&prompt.ok("focus warp 0 lane 31")["value"], [1, 1, 0], [7, 3, 0]);
    assert_ends_right(&gpu, prompt);
}

#[test]
fn a_step_over_a_barrier_lets_the_blocks_other_wave_run() {
    let gpu = AmdGpu::new("gfx1030", &[]);
    let mut prompt = at_line(&gpu, "reduce", "fills partial", "block 1 thread 3");
    for marker in ["first barrier", "halves"] {
        let stop = prompt.run("next");
        assert_focus(&stop, [1, 0, 0], [3, 0, 0]);
        assert_eq!(stop["frame"]["line"], line(marker));
    }
    assert_eq!(prompt.print("partial[62]"), weighted(1, 62).to_string());
    assert_ends_right(&gpu, prompt);
}

/// The library runs a copy of some instructions, and simulates those that depend on their address.
#[test]
fn waves_pass_breakpoints_on_every_kind_of_instruction() {
    for gpu in each_gpu() {
        let mut prompt = at_launch(&gpu, "reduce");
        prompt.run("enter");
        let all = ["reduce", "__work_group_barrier"]
            .map(|name| prompt.ok(&format!("disassemble {name}"))["value"]["instructions"].take());
        let mut names = Vec::new();
        for instruction in all.iter().flat_map(|function| function.as_array().unwrap()) {
            let name = instruction["text"].as_str().unwrap().split(' ').next().unwrap();
            if !names.contains(&name) || name == "s_barrier" {
                names.push(name);
                let address = instruction["address"].as_str().unwrap();
                prompt.ok(&format!("break *{address} block 3 thread 0 if blockIdx.x == 0"));
            }
        }
        for name in ["s_barrier", "s_cbranch_execz", "s_endpgm", "s_getpc_b64", "s_swappc_b64"] {
            assert!(names.contains(&name), "{names:?}");
        }
        prompt.ok(&format!("break :{} block 2 thread 0", line("adds a pair")));
        for width in ["32", "16", "8", "4", "2", "1"] {
            assert_focus(&prompt.run("continue"), [2, 0, 0], [0; 3]);
            assert_eq!(prompt.print("width"), width);
        }
        prompt.send("continue");
        assert_contains(&prompt.finish().with_status(0).stdout, "reduce is right");
        gpu.assert_no_violation();
    }
}

#[test]
fn each_address_space_is_the_focused_lanes() {
    for (gpu, lanes) in each_gpu().into_iter().zip([64, 32]) {
        let mut prompt = at_line(&gpu, "reduce", "adds a pair", "block 2 thread 5");
        let own: u64 = prompt.print("(unsigned)(long)&own").parse().unwrap();
        let mut word = |space: &str, address: u64| {
            let text = prompt.text(&format!("x/1dw {space}#{address}"));
            text.split_whitespace().last().unwrap().parse::<i64>().unwrap()
        };
        assert_eq!(word("local", 4 * 63), weighted(2, 63));
        assert_eq!(word("private_lane", own), 2 * 64 + 5 + 1);
        // The lanes' words are interleaved.
        assert_eq!(word("private_wave", own * lanes + 4 * 9), 2 * 64 + 9 + 1);
        assert_contains(&prompt.error("x/1dw local#65536"), "cannot read memory");

        // What one lane gains, another loses.
        prompt.all_ok(&["set var partial[62] = partial[62] + 7", "focus thread 6"]);
        assert_eq!(prompt.print("partial[62]"), (weighted(2, 62) + 7).to_string());
        prompt.all_ok(&["set var partial[63] = partial[63] - 7", "set var own[0] = 0"]);
        assert_contains(&prompt.text("thread apply 6 print own[0]"), "= 134");
        assert_eq!(prompt.print("own[0]"), "0");
        assert_ends_right(&gpu, prompt);
    }
}

/// The call that finds the variable in global memory has another signature in version 0.81.
#[test]
fn a_lanes_own_variable_is_watched_with_each_version() {
    for (architecture, library) in ARCHITECTURES.into_iter().zip(["real_library", "version=0.81"]) {
        let gpu = AmdGpu::new(architecture, &[library]);
        let mut prompt = at_line(&gpu, "reduce", "adds a pair", "block 1 thread 1");
        assert_contains(&prompt.error("watch partial[0]"), "cannot watch shared memory");
        prompt.ok("watch width");
        for width in ["16", "8"] {
            let stop = prompt.run("continue");
            assert_focus(&stop, [1, 0, 0], [1, 0, 0]);
            assert_eq!(stop["new_value"], width);
        }
        assert_ends_right(&gpu, prompt);
    }
}

#[test]
fn a_watchpoint_too_many_leaves_the_others() {
    let gpu = AmdGpu::new("gfx90a", &["real_library"]);
    let mut prompt = at_launch(&gpu, "matmul");
    prompt.run("enter");
    prompt.all_ok(&["watch a[0]", "watch a[64]", "watch b[0]", "watch c[9 * 16 + 4]"]);
    assert_contains(&prompt.error("watch c[0]"), "no more than 4 watchpoints");
    assert_focus(&prompt.run("continue"), [0, 1, 0], [4, 1, 0]);
    assert_ends_right(&gpu, prompt);
}

/// gfx1030 reports it some instructions late.
#[test]
fn a_fault_names_its_lane_and_then_takes_its_course() {
    for (gpu, command) in each_gpu().into_iter().zip(["detach", "continue"]) {
        let alone = std::process::Command::new(&gpu.program).arg(&gpu.kernels).arg("fault").run();
        assert_contains(&alone.stderr, "Queue aborting");
        let mut prompt = at_launch(&gpu, "fault");
        let stop = prompt.run("continue");
        assert_focus(&stop, [2, 0, 0], [37, 0, 0]);
        assert_eq!(stop["frame"]["line"], line("the bad store"));
        assert_eq!(stop["address"], prompt.print("/x (long)(out + index)"));
        prompt.send(command);
        prompt.expect_status(alone.stderr.trim());
        gpu.assert_no_violation();
    }
}

#[test]
fn a_process_that_was_not_prepared_is_entered() {
    let gpu = AmdGpu::new("gfx90a", &["real_library", "unprepared"]);
    let service = Service::start(&gpu.program, &[gpu.kernels.to_str().unwrap(), "service"]);
    let mut command = gpu.acctrace(&["--break-on-launch", "matmul", "--json"]);
    let mut prompt = Prompt::at_first_stop(command.on(&service));
    assert_eq!(prompt.run("enter")["cause"], "entered");
    prompt.ok(&format!("break :{} block 1,1 thread 3,5", line("the store")));
    assert_focus(&prompt.run("continue"), [1, 1, 0], [3, 5, 0]);
    assert_eq!(prompt.print("row * 100 + column"), "1311");
    prompt.send("detach");
    prompt.finish().with_status(0);
    service.assert_unharmed();
    gpu.assert_no_violation();
}

/// Its waves stand past breakpoints, which only the helper knew of.
#[test]
fn another_helper_clears_up_after_one_that_was_killed() {
    for gpu in each_gpu() {
        let mut prompt = at_line(&gpu, "matmul", "the call", "block 0 thread 0");
        prompt.all_ok(&["break product", &format!("break :{}", line("the store"))]);
        (0..3).for_each(|_| drop(prompt.run("continue")));
        kill(prompt.helper(), Signal::SIGKILL).unwrap();
        prompt.send("detach");
        assert_contains(&prompt.finish().with_status(0).stdout, "matmul is right");
        assert_eq!(gpu.notes().matches("event: attached").count(), 2, "{}", gpu.notes());
        gpu.assert_no_violation();
    }
}
