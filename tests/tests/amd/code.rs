//! Code objects: where they come from, and what is read in them beside LLVM's tools.

use std::path::Path;

use acctrace_tests::{
    AmdGpu, assert_contains,
    device_code::{hipcc, llvm_tool, output_of},
    program_source,
};
use serde_json::Value;

use crate::{ARCHITECTURES, assert_ends_right, at_launch, at_launch_of, at_line, line};

fn hexadecimal(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

#[test]
fn code_is_found_in_files_and_memory_and_when_the_launch_loads_it() {
    for (settings, name) in [
        (&["real_library"][..], "memory://"),
        (&["real_library", "lazy"], "memory://"),
        (&["real_library", "file_uri"], "/code%20objects#offset=8192"),
        (&["file_uri", "lazy"], "/code%20objects#offset=8192"),
    ] {
        let gpu = AmdGpu::new("gfx90a", settings);
        let mut prompt = at_launch(&gpu, "matmul");
        assert_eq!(prompt.run("enter")["frame"]["line"], line("first of matmul"));
        assert_contains(&prompt.text("info sharedlibrary"), name);
        assert_eq!(prompt.print("n"), "16");
        assert_ends_right(&gpu, prompt);
    }
}

#[test]
fn a_breakpoint_waits_for_code_that_is_not_loaded() {
    let gpu = AmdGpu::new("gfx90a", &["lazy"]);
    let mut prompt = at_line(&gpu, "matmul", "the store", "block 1,1 thread 3,5");
    assert_eq!(prompt.print("row * 100 + column"), "1311");
    assert_ends_right(&gpu, prompt);
}

/// The address and the name of each instruction of a function.
fn listing(code: &Path, function: &str) -> Vec<(u64, String)> {
    let chosen = format!("--disassemble-symbols={function}");
    let text = output_of(llvm_tool("llvm-objdump").arg(chosen).arg(code));
    let instruction = |line: &str| {
        let address = hexadecimal(line.split_once("// ")?.1.split(':').next()?);
        Some((address, line.split_whitespace().next()?.to_owned()))
    };
    text.lines().filter_map(instruction).collect()
}

/// The simulator cannot run optimised code, so the launch stays held.
fn compare_with_llvm(gpu: &AmdGpu, code: &Path) {
    let mut prompt = at_launch_of(gpu, code, "matmul");
    prompt.all_ok(&["info kernels", "target device"]);
    let modules = prompt.ok("info sharedlibrary")["value"]["modules"].take();
    let bias = hexadecimal(modules[0]["start"].as_str().unwrap());
    for symbol in ["matmul", "reduce", "fault", "_Z7productff"] {
        let (theirs, name) = (listing(code, symbol), symbol.replace("_Z7productff", "product"));
        let ours = prompt.ok(&format!("disassemble {name}"))["value"]["instructions"].take();
        let instruction = |it: &Value| {
            let name = it["text"].as_str().unwrap().split(' ').next().unwrap();
            (hexadecimal(it["address"].as_str().unwrap()) - bias, name.to_owned())
        };
        let ours = Vec::from_iter(ours.as_array().unwrap().iter().map(instruction));
        // LLVM also lists the padding.
        assert_eq!(ours, theirs[..ours.len()], "{symbol}");
        assert!(["s_endpgm", "s_setpc_b64", "s_branch"].contains(&&*ours.last().unwrap().1));

        let addresses = Vec::from_iter(ours.iter().map(|it| it.0).step_by(ours.len().div_ceil(40)));
        let mut symbolizer = llvm_tool("llvm-symbolizer");
        symbolizer.args(["--output-style=JSON", "--obj"]).arg(code);
        let answers = output_of(symbolizer.args(addresses.iter().map(|it| format!("{it:#x}"))));
        let answers: Value = serde_json::from_str(&answers).unwrap();
        let places = addresses.iter().zip(answers.as_array().unwrap());
        let places = places.map(|(address, it)| (address + bias, &it["Symbol"][0]));
        let places = Vec::from_iter(places.filter(|(_, theirs)| theirs["Line"] != 0));
        assert!(places.len() > 1, "{answers}");
        for (address, theirs) in places {
            let ours = prompt.ok(&format!("info line *{address:#x}"))["value"].take();
            let file = |path: &Value| Path::new(path.as_str().unwrap()).canonicalize().unwrap();
            assert_eq!(ours["line"], theirs["Line"].to_string(), "{ours} {theirs}");
            assert_eq!(file(&ours["file"]), file(&theirs["FileName"]));
            assert!(ours["symbol"].as_str().unwrap().starts_with(&name), "{ours}");
        }
    }
}

#[test]
fn symbols_instructions_and_lines_are_llvms() {
    for architecture in ARCHITECTURES {
        let gpu = AmdGpu::new(architecture, &[]);
        let (mut hipcc, optimised) = (hipcc(&[architecture]), gpu.path("optimised.hsaco"));
        hipcc.args(["--genco", "--no-gpu-bundle-output", "-O3", "-g", "-o"]).arg(&optimised);
        output_of(hipcc.arg(program_source("device/conformance.cu")));
        compare_with_llvm(&gpu, &gpu.kernels);
        compare_with_llvm(&gpu, &optimised);
    }
}
