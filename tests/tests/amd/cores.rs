//! Cores that lack something, or are damaged.

use std::{fs, path::Path};

use acctrace_tests::{AmdGpu, CommandExt as _, Finished, Prompt, Random, assert_contains};

use crate::{assert_focus, line, with_commands};

fn with_real_library() -> AmdGpu {
    AmdGpu::new("gfx90a", &["real_library"])
}

fn try_commands(gpu: &AmdGpu, files: &[&Path]) -> Finished {
    let mut command = gpu.open(files);
    let commands = ["bt full", "info lanes", "info registers", "x/4i $pc"];
    let run = with_commands(&mut command, &commands).run();
    let has_crashed = ["panicked", "SIG"].iter().any(|word| run.stderr.contains(word));
    assert!(matches!(run.status.code(), Some(0 | 1)) && !has_crashed, "{run:?}");
    run
}

fn note_in(core: &[u8]) -> usize {
    core.windows(8).position(|name| name == b"AMDGPU\0\0").unwrap() + 8
}

#[test]
fn a_gpus_core_alone_asks_for_the_hosts() {
    let gpu = with_real_library();
    let cores = gpu.cores("fault", None);
    let run = try_commands(&gpu, &[&cores.gpu]).with_status(1);
    assert_contains(&run.stderr, "name the host's core after it");
}

#[test]
fn without_the_library_a_joined_core_still_has_the_host() {
    let gpu = with_real_library();
    let mut command = gpu.open(&[&gpu.cores("fault", None).joined]);
    let run = with_commands(command.env_remove("LD_LIBRARY_PATH"), &["thread apply all bt"]).run();
    let run = run.with_status(0);
    assert_contains(&run.stdout, "install rocm-dbgapi");
    assert_contains(&run.stdout, "in main at ");
}

#[test]
fn a_fault_in_a_wave_of_32_is_found_with_code_from_a_file() {
    let gpu = AmdGpu::new("gfx1030", &["file_uri"]);
    let core = gpu.cores("fault", None).joined;
    let (mut prompt, opened) = Prompt::at_record("opened_device", &mut gpu.open(&[&core]));
    assert_focus(&opened, [2, 0, 0], [37, 0, 0]);
    assert_eq!(opened["frame"]["line"], line("the bad store"));
    assert_eq!(prompt.print("id"), "165");

    let moved = gpu.path("root").join(gpu.path("").strip_prefix("/").unwrap());
    fs::create_dir_all(&moved).unwrap();
    fs::rename(gpu.path("code objects"), moved.join("code objects")).unwrap();
    let line_with = |options: &[&Path]| {
        Prompt::at_record("opened_device", gpu.open(&[&core]).args(options)).1["frame"]["line"]
            .take()
    };
    assert!(line_with(&[]).is_null());
    assert_eq!(line_with(&["--sysroot".as_ref(), &gpu.path("root")]), line("the bad store"));
}

#[test]
fn waves_without_a_recorded_launch_keep_their_frames() {
    let gpu = AmdGpu::new("gfx90a", &["real_library", "unprepared"]);
    let core = gpu.cores("fault", None).joined;
    let (mut prompt, opened) = Prompt::at_record("opened_device", &mut gpu.open(&[&core]));
    assert_eq!(opened["focus"]["kernel"], "<unknown launch>");
    assert_eq!(opened["focus"]["lane"], 37);
    for coordinate in ["blockIdx", "threadIdx.x + 1"] {
        assert_contains(&prompt.ask(&format!("print {coordinate}")).to_string(), "not recorded");
    }
    assert_eq!(opened["frame"]["line"], line("the bad store"));
    assert_eq!(prompt.print("id"), "165");
}

#[test]
fn what_is_wrong_is_named() {
    let gpu = with_real_library();
    let cores = gpu.cores("fault", None);
    let (whole, files) = (fs::read(&cores.gpu).unwrap(), [&*cores.gpu, &cores.host]);
    try_commands(&gpu, &files).with_status(0);
    let refusal = |bytes: &[u8]| {
        fs::write(&cores.gpu, bytes).unwrap();
        try_commands(&gpu, &files).with_status(1).stderr
    };
    let note = note_in(&whole);
    assert_contains(&refusal(&whole[..note + 400]), "cut short");
    for (at, message) in [(0, "only 1 is known"), (24, "is damaged"), (36, "is damaged")] {
        let mut damaged = whole.clone();
        damaged[note + at..][..4].fill(0xff);
        assert_contains(&refusal(&damaged), message);
    }
}

#[test]
fn damaged_headers_and_notes_crash_nothing() {
    let (gpu, mut random) = (with_real_library(), Random(6));
    let cores = gpu.cores("fault", None);
    let whole = fs::read(&cores.gpu).unwrap();
    for round in 0..20 {
        let (mut damaged, note) = (whole.clone(), note_in(&whole));
        let (start, bytes) = if round % 2 == 0 { (16, note) } else { (note, 240) };
        (0..4).for_each(|_| damaged[start + random.below(bytes)] = random.below(256) as u8);
        fs::write(&cores.gpu, damaged).unwrap();
        try_commands(&gpu, &[&cores.gpu, &cores.host]);
    }
}
