//! Cores for which cuda-gdb is no oracle: very old, very large and partial ones.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{
    CommandExt as _, Prompt, Workshop, acctrace, assert_contains,
    cuda_cores::{BUFFER, H100_LANES},
    line_of,
};
use serde_json::json;

use crate::ours::open;

const PROGRAM: &str = "device/conformance.cu";

/// The first warp is in `product`, where lane 1 has faulted. The second waits at a barrier.
pub(crate) fn small(cubin: &Path, driver: u32, has_memory: bool) -> String {
    let (cubin, has_memory) = (cubin.display(), u8::from(has_memory));
    format!(
        "core {driver} 5 32 256 {has_memory} device 90 2 cubin {cubin}
        grid 3 .text.matmul+0 0x210 2 2 1 8 8 1
        sm 0 0 0 sm 1 0 0 block 3 1 0 0
        warp 5 0 3 0 0 0
        lanes 1 0 1 .text._Z7productff+0x50 .text.matmul+0x730
        lanes 2 14 1 .text._Z7productff+0x50 .text.matmul+0x730
        warp 6 32 1 0 3 0
        lanes 1 0 0 .text.matmul+0x800"
    )
}

fn debug_cubin(workshop: &Workshop) -> PathBuf {
    workshop.cubin_of(PROGRAM, 90, &["-G"])
}

#[test]
fn the_rows_of_every_driver_give_the_same_answers() {
    let workshop = Workshop::default();
    let cubin = debug_cubin(&workshop);
    let answers = |driver| {
        let (mut prompt, opened) = open(&workshop.cuda_core(&small(&cubin, driver, true)));
        let texts =
            ["bt full", "info registers", "info kernels", "info devices"].map(|it| prompt.text(it));
        let state = prompt.ok("focus thread 0,4")["value"]["focus"]["state"].take();
        assert_eq!(state, if driver >= 590 { "at_barrier" } else { "active" });
        (opened, texts)
    };
    let (opened, texts) = answers(580);
    assert_eq!(opened["focus"]["thread"], json!([1, 0, 0]));
    assert_eq!(opened["frame"]["line"], line_of(PROGRAM, "in product"));
    assert_contains(&texts[0], &format!("a = {BUFFER:#x}"));
    for driver in [346, 400, 525, 550, 555, 565, 570, 575, 590, 700] {
        assert_eq!(answers(driver), (opened.clone(), texts.clone()), "driver {driver}");
    }
}

#[test]
fn a_full_h100_has_a_million_sections() {
    let workshop = Workshop::default();
    let (mut prompt, opened) = open(&workshop.full_h100_core());
    assert_eq!(
        (&opened["focus"]["block"], &opened["focus"]["thread"]),
        (&json!([1055, 0, 0]), &json!([255, 0, 0]))
    );
    assert_contains(opened["source_line"].as_str().unwrap(), "the bad store");
    assert_eq!(prompt.ok("info kernels")["value"]["kernels"][0]["lanes"], H100_LANES);
    assert_eq!(prompt.print("out"), format!("(int *) {BUFFER:#x}"));
    assert!(prompt.print("id").parse::<i32>().is_ok());
}

#[test]
fn a_fault_is_told_though_its_warp_has_exited() {
    let workshop = Workshop::default();
    let cubin = debug_cubin(&workshop);
    let line = line_of(PROGRAM, "in product");
    let told = format!("(conformance.cu:{line}), in a warp that has exited: as seeded");
    let faulted = "sm 0 14 .text._Z7productff+0x50";
    let others_run =
        small(&cubin, 580, true).replace("sm 0 0 0", faulted).replace("lanes 2 14", "lanes 2 0");
    for description in [&*others_run, others_run.split("sm 1").next().unwrap()] {
        let core = workshop.cuda_core(description);
        assert_contains(open(&core).1["fault"]["description"].as_str().unwrap(), &told);
        assert_contains(
            &acctrace(&["open", "--batch"]).arg(&core).run().with_status(0).stdout,
            &told,
        );
    }
}

#[test]
fn the_hosts_core_opens_beside_it() {
    let workshop = Workshop::default();
    let device = workshop.cuda_core(&small(&debug_cubin(&workshop), 580, true));
    let (program, host) = (workshop.path("seeded"), workshop.path("host.core"));
    let save = format!("generate-core-file {}", host.display());
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", "break main", "-ex", "run", "-ex", &save]).arg(&program);
    gdb.env_remove("DEBUGINFOD_URLS").run().with_status(0);
    for files in [&[&device, &host][..], &[&host, &device], &[&program, &host, &device]] {
        let mut command = acctrace(&["open", "--json"]);
        let (mut prompt, opened) = Prompt::at_record("opened_device", command.args(files));
        assert_eq!(opened["frame"]["line"], line_of(PROGRAM, "in product"));
        prompt.ok("target host");
        assert_eq!(prompt.ok("bt")["value"]["frames"][0]["function"], "main");
        prompt.ok("target device");
        assert_contains(&prompt.text("bt"), "in matmul at ");
    }
}

#[test]
fn memory_that_was_left_out_is_named() {
    let workshop = Workshop::default();
    let cubin = debug_cubin(&workshop);
    let (mut prompt, _) = open(&workshop.cuda_core(&small(&cubin, 580, false)));
    assert!(prompt.print("x").parse::<f32>().is_ok());
    for (space, name) in
        [("global", "global"), ("shared", "shared"), ("local", "local"), ("param", "parameter")]
    {
        assert_contains(
            &prompt.error(&format!("x/1xw {space}#0x210")),
            &format!("no {name} memory"),
        );
    }
}

#[test]
fn reads_cross_into_managed_memory_and_end_with_it() {
    let workshop = Workshop::default();
    let (mut prompt, _) = open(&workshop.cuda_core(&small(&debug_cubin(&workshop), 580, true)));
    prompt.ok("up");
    let [last, first] = ["a[1023]", "a[1024]"].map(|element| prompt.print(element));
    assert_eq!(prompt.print("a[1023]@2"), format!("{{{last}, {first}}}"));
    assert_contains(&prompt.error("print a[2048]"), &format!("{:#x}", BUFFER + 8192));
    assert_contains(&prompt.error("x/1xw shared#2048"), "cannot read memory");
    assert_contains(&prompt.error("x/1xw c3#0"), "constant bank 3");
    assert_contains(&prompt.error("set var row = 1"), "cannot");
}

#[test]
fn of_thousands_of_cubins_the_running_one_is_kept() {
    let workshop = Workshop::default();
    let idle =
        format!("cubin {}\n", workshop.cubin_of("more_kernels.cu", 90, &[]).display()).repeat(3000);
    let description =
        small(&debug_cubin(&workshop), 580, true).replace("cubin /", &format!("{idle} cubin /"));
    let (mut prompt, opened) = open(&workshop.cuda_core(&description));
    assert_eq!(opened["frame"]["line"], line_of(PROGRAM, "in product"));
    let modules = prompt.ok("info sharedlibrary")["value"]["modules"].as_array().unwrap().len();
    assert!((100..1100).contains(&modules), "{modules}");
}

#[test]
fn disassembling_names_callees_and_says_what_it_needs() {
    let workshop = Workshop::default();
    let core = workshop.cuda_core(&small(&debug_cubin(&workshop), 580, true));
    assert_contains(&open(&core).0.text("disassemble matmul"), "// _Z7productff");
    let with_home = |home: &Path| {
        let mut command = acctrace(&["open", "--batch", "--ex", "x/1i $pc"]);
        command
            .arg(&core)
            .env("PATH", "/usr/bin")
            .env("CUDA_HOME", home)
            .env_remove("CUDA_PATH")
            .run()
    };
    let installed = ["/usr/bin", "/usr/local/cuda/bin"]
        .iter()
        .any(|at| Path::new(at).join("nvdisasm").exists());
    let without = with_home(&workshop.path("nothing"));
    assert_eq!(without.stderr.contains("needs nvdisasm"), !installed, "{}", without.stderr);
    assert_contains(&with_home(&acctrace_tests::device_code::cuda_gdb_folder()).stdout, "=> ");
}
