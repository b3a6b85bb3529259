//! Asks acctrace.

use std::path::Path;

use acctrace_tests::{CommandExt as _, Prompt, acctrace, cuda_cores::path_with_cuda_tools};
use serde_json::Value;

use crate::{
    facts::{Facts, GLOBALS, INLINED_AT, THOROUGH, bare_name, hex},
    scene::{Lane, Scene},
};

const KERNELS_PER_DEVICE: u64 = 1_000_000_000_000;

/// With the record that tells why the device stands.
pub(crate) fn open(core: &Path) -> (Prompt, Value) {
    let mut running =
        acctrace(&["open", "--json"]).arg(core).env("PATH", path_with_cuda_tools()).start();
    let opened = running.expect_record("opened_device");
    (Prompt(running), opened)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value}"))
}

fn point(value: &Value) -> String {
    value.to_string().replace(['[', ']'], "")
}

fn focus(at: &Value) -> String {
    let (id, block, thread) =
        (at["kernel_id"].as_u64().unwrap(), point(&at["block"]), point(&at["thread"]));
    let (device, grid) = (id / KERNELS_PER_DEVICE, id % KERNELS_PER_DEVICE);
    format!("grid {grid} block {block} thread {thread} device {device} lane {}", at["lane"])
}

fn go_to(prompt: &mut Prompt, lane: &Lane) -> Value {
    let kernel = u64::from(lane.device) * KERNELS_PER_DEVICE + u64::from(lane.grid);
    let [block, thread] = [lane.block, lane.thread].map(|[x, y, z]| format!("{x},{y},{z}"));
    prompt.ok(&format!("focus kernel {kernel} block {block} thread {thread}"))["value"]["focus"]
        .take()
}

pub(crate) fn facts(core: &Path, scene: &Scene, has_variables: bool) -> Facts {
    let ((mut prompt, opened), mut facts) = (open(core), Facts::default());
    add_general(&mut facts, &mut prompt, &opened);
    for (number, lane) in scene.lanes.iter().enumerate() {
        let (key, at) = (lane.key(), go_to(&mut prompt, lane));
        facts.add(format!("{key} focus"), focus(&at));
        facts.add(format!("{key} state"), text(&at["state"]));
        let answer = prompt.ok("bt full");
        let frames = list(&answer["value"]["frames"]);
        let calls = frames.split_inclusive(|frame| frame["inlined"] == false);
        if has_variables {
            facts.add_frames(&key, text(&answer["text"]));
            let places = calls
                .enumerate()
                .flat_map(|(level, call)| (0..call.len()).map(move |at| (level, at)));
            for (number, (frame, place)) in frames.iter().zip(places).enumerate() {
                facts.add(format!("{key} frame {number} address"), hex(text(&frame["address"])));
                facts.levels.insert(format!("{key} frame {number}"), place);
            }
        } else {
            calls.enumerate().for_each(|(level, call)| {
                add_call(&mut facts, &format!("{key} frame {level}"), call)
            });
        }
        if number % THOROUGH != 0 {
            continue;
        }
        let registers = prompt.ok("info registers")["value"].take();
        for each in [list(&registers["registers"]), list(&registers["warp_registers"])].concat() {
            facts.add(format!("{key} register {}", text(&each["name"])), hex(text(&each["value"])));
        }
        facts.add_words(format!("{key} bank"), &prompt.text("x/8xw c0#16"));
        for (space, address) in scene.places() {
            let words = prompt.text(&format!("x/8xw {space}#{address:#x}"));
            facts.add_words(format!("{key} {space} {address:#x}"), &words);
        }
        for name in GLOBALS.iter().filter(|_| has_variables) {
            facts.add(format!("{key} global {name}"), prompt.print(name));
        }
    }
    go_to(&mut prompt, &scene.lanes[0]);
    for each in list(&prompt.ok("disassemble $pc,+4096")["value"]["instructions"]) {
        facts.add_instruction(hex(text(&each["address"])), text(&each["text"]));
    }
    facts
}

/// Without `-G`, cuda-gdb gives inlined functions no frames of their own.
fn add_call(facts: &mut Facts, key: &str, frames: &[Value]) {
    let line = |frame: &Value| {
        frame["file"].as_str().map_or("no line".into(), |file| format!("{file}:{}", frame["line"]))
    };
    let outermost = frames.last().unwrap();
    facts.add(format!("{key} function"), bare_name(text(&outermost["function"])));
    facts.add(format!("{key} address"), hex(text(&outermost["address"])));
    facts.add(format!("{key} line"), Vec::from_iter(frames.iter().map(line)).join(INLINED_AT));
}

fn add_general(facts: &mut Facts, prompt: &mut Prompt, opened: &Value) {
    let fault = opened["fault"]["description"].as_str().unwrap_or("none");
    facts.add("exception".into(), fault.split(" (").next().unwrap().to_lowercase());
    if fault != "none" {
        let origin =
            prompt.ok("info registers errorpc")["value"]["warp_registers"][0]["value"].take();
        assert!(fault.contains(text(&origin)) || origin == opened["frame"]["address"], "{opened}");
        facts.add("exception's address".into(), hex(text(&origin)));
    }
    facts.add("first focus".into(), focus(&opened["focus"]));
    for each in list(&prompt.ok("info devices")["value"]["devices"]) {
        let (name, architecture) = (text(&each["name"]), text(&each["architecture"]));
        let about = format!("{name} {architecture} {} {}", each["units"], each["warp_size"]);
        facts.add(format!("device {}", each["number"]), about);
    }
    for each in list(&prompt.ok("info kernels")["value"]["kernels"]) {
        let key = format!(
            "device {} grid {}",
            each["device"],
            each["id"].as_u64().unwrap() % KERNELS_PER_DEVICE
        );
        let (name, grid, block) =
            (bare_name(text(&each["kernel"])), point(&each["grid"]), point(&each["block"]));
        facts.add(format!("{key} kernel"), format!("{name} {grid} {block}"));
        facts.add(format!("{key} lanes"), &each["lanes"]);
    }
    for each in list(&prompt.ok("info warps")["value"]["warps"]) {
        let (id, first) = (each["kernel_id"].as_u64().unwrap(), &each["from"]);
        let (device, grid) = (id / KERNELS_PER_DEVICE, id % KERNELS_PER_DEVICE);
        let place = format!("block {} warp {}", point(&first["block"]), first["warp"]);
        let (state, address) = (text(&each["state"]), text(&each["frame"]["address"]));
        let about = format!("{} {state} at {address}", each["lanes"]);
        facts.add(format!("device {device} grid {grid} {place}"), about);
    }
}
