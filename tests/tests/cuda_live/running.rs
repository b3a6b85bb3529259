//! Run control where CUDA differs from other back ends.

use acctrace_tests::{CudaGpu, Prompt, assert_contains, device_code::cuda_tool};
use serde_json::{Value, json};

use crate::{at_launch, calls, enter, line};

#[track_caller]
fn assert_ends_right(gpu: &CudaGpu, prompt: Prompt) {
    assert_contains(&prompt.run_out(), " is right");
    gpu.assert_no_violation();
}

fn hits(prompt: &mut Prompt) -> Value {
    prompt.ok("info breakpoints")["value"]["breakpoints"][0]["hits"].clone()
}

#[test]
fn a_breakpoint_waits_for_code_that_the_launch_loads() {
    let gpu = CudaGpu::new(590, &["load_at_launch"]);
    let mut prompt = at_launch(&gpu, "reduce", "reduce", &[]);
    let set = prompt.ok(&format!("break :{} block 1 thread 5", line("fills partial")));
    assert_eq!(set["value"]["breakpoint"]["pending"], true, "{set}");
    assert_eq!(prompt.run("continue")["focus"]["thread"], json!([5, 0, 0]));
    assert!(!calls(&gpu, "getLoadedFunctionInfo").is_empty());
    assert_eq!(calls(&gpu, "getElfImageByHandle").len(), 1);
    assert_ends_right(&gpu, prompt);
}

#[test]
fn a_breakpoint_follows_its_kernel_into_a_new_module() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "matmul", "reload", &[]);
    prompt.all_ok(&["delete", &format!("break :{} block 1,1 thread 2,3", line("the store"))]);
    let [first, second] = [(); 2].map(|()| prompt.run("continue")["frame"].clone());
    assert_eq!([&first["line"], &second["line"]], [line("the store"); 2]);
    assert_ne!(first["address"], second["address"]);
    assert!(!prompt.text("info sharedlibrary").contains(first["module"].as_str().unwrap()));
    assert_ends_right(&gpu, prompt);
}

#[test]
fn a_fault_whose_warp_has_exited_is_told() {
    let gpu = CudaGpu::new(590, &["fault_after_exit"]);
    let mut prompt = at_launch(&gpu, "fault", "fault", &["--device-debug"]);
    prompt.send("continue");
    let run = prompt.finish().with_status(1);
    assert_contains(&run.stderr, "in a warp that has already exited: warp illegal address");
    assert_contains(&run.stderr, &format!("conformance.cu:{})", line("the bad store")));
    gpu.assert_no_violation();
}

#[test]
fn a_launch_that_loads_its_code_is_entered() {
    for driver in [580, 590] {
        let gpu = CudaGpu::new(driver, &["load_at_launch"]);
        let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
        assert_eq!(prompt.ok("info kernels")["value"]["kernels"], json!([]));
        assert_eq!(enter(&mut prompt)["frame"]["line"], line("void matmul"));
        assert_ends_right(&gpu, prompt);
    }
}

#[test]
fn an_earlier_launch_of_the_kernel_is_not_taken_for_the_held_one() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "matmul", "queued", &[]);
    prompt.ok("info kernels");
    // The first launch is queued on the suspended device, and has yet to reach its entry.
    assert_eq!(prompt.run("continue host")["cause"], "launch");
    // A copy would wait for the device.
    assert_eq!(prompt.print("a[5]"), "2.5");
    assert!(!calls(&gpu, "readGlobalMemory").is_empty());
    assert_eq!(enter(&mut prompt)["focus"]["kernel_id"], 2);
    let modes = calls(&gpu, "setKernelLaunchNotificationMode");
    assert_eq!(modes.last().unwrap()["arguments"]["mode"], 1, "announcements were left on");
    assert_ends_right(&gpu, prompt);
}

#[test]
fn a_breakpoint_on_a_barrier_is_met_by_every_warp_once() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "reduce", "reduce", &[]);
    let entry = enter(&mut prompt)["frame"]["address"].clone();
    let mut nvdisasm = cuda_tool("nvdisasm");
    let listing = acctrace_tests::device_code::output_of(nvdisasm.arg("-c").arg(&gpu.kernels));
    let code = listing.split(".text.reduce:").nth(1).unwrap();
    // That in the loop, which each of 64 lanes meets six times.
    let barrier = code.lines().filter(|line| line.contains("BAR.SYNC")).nth(1).unwrap();
    let offset = barrier.split(['/', '*']).nth(2).unwrap();
    let address = format!("{} + 0x{offset}", entry.as_str().unwrap());
    prompt.all_ok(&["delete", &format!("break *{address} block 1"), "ignore 2 383"]);
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    assert_eq!((hits(&mut prompt), prompt.print("width")), (json!(6 * 64), "1".into()));
    prompt.send("continue");
    let stdout = prompt.finish().with_status(0).stdout;
    assert_eq!(stdout.matches(r#""cause":"breakpoint""#).count(), 1, "{stdout}");
    assert_contains(&stdout, "reduce is right");
    gpu.assert_no_violation();
}

#[test]
fn a_step_waits_for_its_lane_while_the_others_take_the_branch() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "reduce", "reduce", &[]);
    prompt.ok(&format!("tbreak :{} block 0 thread 20 if width == 32", line("adds a pair")));
    prompt.run("continue");
    let mut lines = Vec::new();
    while prompt.print("width") != "4" {
        let stop = prompt.run("next");
        assert_eq!(
            (&stop["cause"], &stop["focus"]["thread"]),
            (&json!("step"), &json!([20, 0, 0]))
        );
        lines.push(stop["frame"]["line"].clone());
        assert!(lines.len() < 30, "{lines:?}");
    }
    assert!(!lines.contains(&line("adds a pair").into()), "{lines:?}");
    assert!(!calls(&gpu, "resumeWarpsUntilPC60").is_empty());
    assert_ends_right(&gpu, prompt);
}

#[test]
fn a_step_over_a_barrier_reports_the_warps_that_it_needs() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "reduce", "reduce", &[]);
    enter(&mut prompt);
    prompt.ok(&format!("break :{} block 0 thread 40", line("fills partial")));
    let stop = prompt.run("next 12");
    assert_eq!(
        (&stop["cause"], &stop["focus"]["thread"]),
        (&json!("breakpoint"), &json!([40, 0, 0]))
    );
    assert_ends_right(&gpu, prompt);
}

#[test]
fn every_kind_of_register_and_memory_can_be_changed() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "reduce", "reduce", &[]);
    prompt.ok(&format!("tbreak :{} block 1 thread 3", line("adds a pair")));
    prompt.run("continue");
    for place in ["$R2", "$P1", "$UR4", "$UP1", "own[1]", "partial[9]", "sums[1]"] {
        let before = prompt.print(place);
        let other = if before == "1" { "0" } else { "1" };
        for value in [other, &before] {
            prompt.ok(&format!("set var {place} = {value}"));
            assert_eq!(prompt.print(place), value, "{place}");
        }
    }
    assert_ends_right(&gpu, prompt);
}

#[test]
fn a_fault_takes_its_course_after_the_stop() {
    let gpu = CudaGpu::default();
    let alone = {
        let mut program = std::process::Command::new(&gpu.program);
        acctrace_tests::CommandExt::run(program.arg(&gpu.kernels).arg("fault"))
    };
    let mut prompt = at_launch(&gpu, "fault", "fault", &["--device-debug"]);
    assert_contains(
        prompt.run("continue")["description"].as_str().unwrap(),
        "warp illegal address",
    );
    prompt.send("continue");
    let run = prompt.finish().with_status(1);
    assert_contains(&run.stderr, alone.with_status(1).stderr.trim());
    assert_eq!(run.stdout.matches(r#""cause":"fault""#).count(), 1);
    gpu.assert_no_violation();
}
