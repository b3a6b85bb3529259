//! Asks cuda-gdb.

use std::{collections::HashMap, fs, path::Path};

use acctrace_tests::cuda_cores::cuda_gdb;

use crate::{
    facts::{Facts, GLOBALS, THOROUGH, bare_name, hex},
    scene::{Lane, Scene},
};

const VARIABLES: &str = "frame apply all -c info args\nframe apply all -c info locals";
const SETTINGS: &str = "set width 0\nset height 0\nset print frame-arguments none\nset print frame-info location-and-address\nset print repeats unlimited\nset cuda hide_internal_frames off";

/// The output of each command by its key. What cuda-gdb says on opening has the key "".
fn answers(core: &Path, commands: &[(String, String)]) -> HashMap<String, String> {
    let [input, output] = ["commands", "answers"].map(|name| core.with_file_name(name));
    let script = commands.iter().map(|(key, command)| format!("echo \\n@@{key}\\n\n{command}\n"));
    fs::write(&input, format!("{SETTINGS}\n{}", String::from_iter(script))).unwrap();
    let log = fs::File::create(&output).unwrap();
    let mut gdb = cuda_gdb(core);
    gdb.stdin(fs::File::open(input).unwrap()).stdout(log.try_clone().unwrap()).stderr(log);
    let status = gdb.status().expect("run 'cargo xtask test'");
    let text = format!("\n{}", fs::read_to_string(output).unwrap().replace("(cuda-gdb) ", ""));
    assert!(status.success(), "{text}");
    let parts = text.split("\n@@").map(|part| part.split_once('\n').unwrap_or((part, "")));
    parts.map(|(key, answer)| (key.into(), answer.into())).collect()
}

/// From `... grid 7, block (1,0,0), thread (0,0,0), device 0, sm 1, warp 3, lane 0]`.
fn focus(text: &str) -> String {
    let line =
        text.lines().find(|line| line.contains("CUDA kernel")).unwrap_or_else(|| panic!("{text}"));
    let fields =
        Vec::from_iter(line.trim_end_matches(']').split(", ").map(|it| it.replace(['(', ')'], "")));
    [1, 2, 3, 4, 7].map(|at| &*fields[at]).join(" ")
}

/// The rows of a table, which begin with a number.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let rows =
        text.lines().map(|line| Vec::from_iter(line.trim_start_matches('*').split_whitespace()));
    rows.filter(|row| row.first().is_some_and(|first| first.parse::<u32>().is_ok()))
}

pub(crate) fn facts(core: &Path, scene: &Scene, has_variables: bool) -> Facts {
    let mut commands = Vec::new();
    let mut ask = |key: &str, what: &str, command: &str| {
        commands.push((format!("{key} {what}"), command.into()))
    };
    ask("all", "devices", "info cuda devices");
    ask("all", "kernels", "info cuda kernels");
    ask("all", "threads", "info cuda threads kernel all");
    for (number, lane) in scene.lanes.iter().enumerate() {
        let key = &lane.key();
        ask(key, "focus", &format!("cuda {key}"));
        ask(key, "where", "cuda kernel grid block thread device sm warp lane");
        ask(key, "state", &format!("info cuda lanes {key}"));
        ask(key, "frames", VARIABLES);
        if scene.opens_warp(number) {
            let Lane { device, sm, warp, .. } = lane;
            ask(key, "warp", &format!("info cuda warps device {device} sm {sm} warp {warp}"));
        }
        if number % THOROUGH == 0 {
            ask(key, "registers", "info registers");
            ask(key, "bank", "x/8xw $_cuda_const_bank(0, 16)");
            for (space, address) in scene.places() {
                let space = space.replace("param", "parameter");
                ask(
                    key,
                    &format!("{address:#x}"),
                    &format!("x/8xw (@{space} unsigned *){address:#x}"),
                );
            }
            GLOBALS.iter().for_each(|name| ask(key, name, &format!("output {name}")));
        }
    }
    ask("all", "instructions", &format!("cuda {}\ndisassemble $pc,+4096", scene.lanes[0].key()));
    let answers = answers(core, &commands);
    let mut facts = Facts::default();
    add_general(&mut facts, &answers);
    for (number, lane) in scene.lanes.iter().enumerate() {
        let key = lane.key();
        let answer = |what: &str| &answers[&format!("{key} {what}")];
        let place = format!("CUDA {}", answer("where").trim());
        facts.add(format!("{key} focus"), focus(&place));
        let row = rows(answer("state")).next().unwrap_or_else(|| panic!("{}", answer("state")));
        let state = if row[4] == "None" {
            row[1].replace("divergent", "diverged")
        } else {
            "faulted".into()
        };
        facts.add(format!("{key} state"), state);
        facts.add_frames(&key, answer("frames"));
        // Not `$pc`: beyond an inlined frame, that can contradict cuda-gdb's own backtrace.
        let headings = answer("frames").lines().filter_map(|line| line.strip_prefix('#'));
        for words in headings.map(|line| Vec::from_iter(line.split_whitespace())) {
            facts
                .values
                .insert(format!("{key} frame {} address", words[0]), hex(words[1]).to_string());
        }
        if scene.opens_warp(number) {
            let row = rows(answer("warp")).next().unwrap_or_else(|| panic!("{}", answer("warp")));
            let own = scene.lanes[number..].iter().take_while(|other| other.is_beside(lane));
            let states = own.map(|other| &answers[&format!("{} state", other.key())]);
            // Of a warp that has faulted, acctrace counts the lanes that have.
            let lanes = match states.filter(|text| !text.contains(" None")).count() {
                0 => format!("{} active", hex(row[1]).count_ones()),
                faulted => format!("{faulted} faulted"),
            };
            facts.add(lane.warp_key(), format!("{lanes} at {:#x}", hex(row[3])));
        }
        if number % THOROUGH != 0 {
            continue;
        }
        for row in answer("registers").lines().map(|line| Vec::from_iter(line.split_whitespace())) {
            // These are constants, and an error PC that is not valid is no register.
            if !matches!(
                row[..],
                [] | ["RZ" | "URZ" | "PT" | "UPT", ..] | ["errorpc", "<unavailable>"]
            ) {
                facts.add(format!("{key} register {}", row[0]), hex(row[1]));
            }
        }
        facts.add_words(format!("{key} bank"), answer("bank"));
        for (space, address) in scene.places() {
            facts
                .add_words(format!("{key} {space} {address:#x}"), answer(&format!("{address:#x}")));
        }
        for name in GLOBALS.iter().filter(|_| has_variables) {
            facts.add(format!("{key} global {name}"), answer(name).trim());
        }
    }
    facts
}

/// Only the frames of these lanes, by their keys.
pub(crate) fn variables(core: &Path, lanes: &[&str]) -> Facts {
    let commands =
        lanes.iter().map(|key| (key.to_string(), format!("cuda {key}\necho @\\n\n{VARIABLES}")));
    let (answers, mut facts) = (answers(core, &Vec::from_iter(commands)), Facts::default());
    lanes.iter().for_each(|key| facts.add_frames(key, answers[*key].split_once("@\n").unwrap().1));
    facts
}

/// The exception of each lane of the warp in focus, in lower case.
pub(crate) fn exceptions(core: &Path) -> Vec<String> {
    let answers = answers(core, &[("lanes".into(), "info cuda lanes".into())]);
    rows(&answers["lanes"]).map(|row| row[4..].join(" ").to_lowercase()).collect()
}

fn add_general(facts: &mut Facts, answers: &HashMap<String, String>) {
    let opening = &answers[""];
    let after = |label: &str| opening.lines().find_map(|line| line.strip_prefix(label));
    let exception = after("CUDA Exception: ").or(after("Assertion failed").map(|_| "Warp Assert"));
    facts.add("exception".into(), exception.unwrap_or("none").to_lowercase());
    if let Some(origin) = after("The exception was triggered at PC ") {
        facts.add("exception's address".into(), hex(origin.split(' ').next().unwrap()));
    }
    facts.add("first focus".into(), focus(opening));
    for row in rows(&answers["all devices"]) {
        facts.add(
            format!("device {}", row[0]),
            format!("{} {} {} {}", row[2..5].join(" "), row[6], row[7], row[9]),
        );
    }
    let mut kernels = HashMap::new();
    for row in rows(&answers["all kernels"]) {
        let key = format!("device {} grid {}", row[2], row[3]);
        let sizes = row[6..8].join(" ").replace(['(', ')'], "");
        facts.add(format!("{key} kernel"), format!("{} {sizes}", bare_name(&row[8..].join(" "))));
        kernels.insert(format!("Kernel {}", row[0]), (key, 0));
    }
    let mut current = "";
    for line in answers["all threads"].lines() {
        match Vec::from_iter(line.trim_start_matches('*').split_whitespace())[..] {
            ["Kernel", _] => current = line.trim(),
            [block, _, _, _, count, ..] if block.starts_with('(') => {
                kernels.get_mut(current).unwrap().1 += count.parse::<u32>().unwrap();
            }
            _ => {}
        }
    }
    kernels.into_values().for_each(|(key, lanes)| facts.add(format!("{key} lanes"), lanes));
    for line in answers["all instructions"].lines().map(|line| line.trim_start_matches("=>").trim())
    {
        if let Some((place, text)) = line.split_once(">:").filter(|_| line.starts_with("0x")) {
            facts.add_instruction(hex(place.split(' ').next().unwrap()), text);
        }
    }
}
