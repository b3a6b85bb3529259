//! Every value that acctrace shows of a core, beside the one that cuda-gdb shows.
//!
//! cuda-gdb 13.2 is no oracle for three kinds of value. These are settled otherwise, and counted.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    thread,
};

use acctrace_tests::Workshop;

use crate::{
    facts::{Facts, INLINED_AT, are_alike},
    ours, register_map,
    scene::{Ending, Plan, Scene},
    theirs,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Same,
    /// cuda-gdb misreads two kinds of entry in the map of registers, which `register_map` names.
    /// Without those, it shows what acctrace shows with them.
    SameWithTidyMap,
    /// cuda-gdb does not unwind past inlined frames, nor for a variable that has 64 bits or is
    /// spilled. But it shows acctrace's value once the lane has returned to that caller.
    SameAfterReturning,
    /// Of the lines of inlined functions at an instruction, cuda-gdb shows any one. The innermost
    /// must be nvdisasm's.
    OuterLine,
    Different,
}

fn verdict(key: &str, ours: Option<&String>, theirs: Option<&String>) -> Verdict {
    let Some((ours, theirs)) = ours.zip(theirs) else { return Verdict::Different };
    match () {
        () if are_alike(ours, theirs) => Verdict::Same,
        () if key.ends_with(" line") && ours.split(INLINED_AT).any(|line| line == theirs) => {
            Verdict::OuterLine
        }
        () => Verdict::Different,
    }
}

/// Asks cuda-gdb again about the variables that differ, with each lane back in the variable's frame.
fn settle_variables(
    workshop: &Workshop,
    (scene, cubin): (&Scene, &Path),
    ours: &Facts,
    verdicts: &mut BTreeMap<String, Verdict>,
) {
    register_map::tidy(cubin);
    let mut by_level = BTreeMap::<_, Vec<_>>::new();
    for (key, verdict) in verdicts.iter_mut().filter(|(_, verdict)| **verdict != Verdict::Same) {
        if let Some((frame, name)) = key.split_once(" variable ")
            && let Some(&(level, inlined)) = ours.levels.get(frame)
        {
            let lane = frame.split(" frame").next().unwrap();
            by_level.entry(level).or_default().push((
                lane,
                format!("{lane} frame {inlined} variable {name}"),
                key,
                verdict,
            ));
        }
    }
    for (level, open) in by_level {
        let lanes = Vec::from_iter(BTreeSet::from_iter(open.iter().map(|each| each.0)));
        let theirs = theirs::variables(&workshop.cuda_core(&scene.description(level)), &lanes);
        for (_, returned, key, settled) in open {
            *settled = match verdict(key, ours.values.get(key), theirs.values.get(&returned)) {
                Verdict::Same if level == 0 => Verdict::SameWithTidyMap,
                Verdict::Same => Verdict::SameAfterReturning,
                other => other,
            };
        }
    }
}

fn check_lines_with_nvdisasm(
    scene: &Scene,
    ours: &Facts,
    verdicts: &mut BTreeMap<String, Verdict>,
) {
    for lane in &scene.lanes {
        let key = format!("{} frame 0 line", lane.key());
        let (own, theirs) = (
            ours.values[&key].split(INLINED_AT),
            &scene.listing.instructions[&lane.stack[0]].lines,
        );
        if !own.take(theirs.len()).eq(theirs) {
            verdicts.insert(key, Verdict::Different);
        }
    }
}

/// Returns the differences, and how many values were simply the same. acctrace reads a core whose
/// description `change` has gone over.
#[expect(clippy::print_stdout, reason = "docs/cores.md has these counts")]
fn compare(plan: &Plan, change: fn(String) -> String) -> (Vec<String>, usize) {
    let (workshop, other_workshop) = (Workshop::default(), Workshop::default());
    let cubin = workshop.cubin_of("cores/scenes.cu", plan.architecture, plan.options);
    let (scene, has_variables) = (Scene::new(&cubin, plan), plan.options == ["-G"]);
    let (description, changed) = (scene.description(0), change(scene.description(0)));
    let core = workshop.cuda_core(&description);
    let own_core =
        if changed == description { core.clone() } else { other_workshop.cuda_core(&changed) };
    let (mut ours, mut theirs) = thread::scope(|scope| {
        let theirs = scope.spawn(|| theirs::facts(&core, &scene, has_variables));
        (ours::facts(&own_core, &scene, has_variables), theirs.join().unwrap())
    });
    if matches!(plan.ending, Ending::Plain) {
        // The core singles out no lane, so each debugger starts where it likes.
        ours.values.remove("first focus");
        theirs.values.remove("first focus");
    }
    let keys = ours.values.keys().chain(theirs.values.keys());
    let judge =
        |key: &String| (key.clone(), verdict(key, ours.values.get(key), theirs.values.get(key)));
    let mut verdicts = BTreeMap::from_iter(keys.map(judge));
    match plan.options {
        ["-G"] => settle_variables(&workshop, (&scene, &cubin), &ours, &mut verdicts),
        ["-lineinfo"] => check_lines_with_nvdisasm(&scene, &ours, &mut verdicts),
        _ => {}
    }
    let mut counts = BTreeMap::new();
    verdicts.values().for_each(|verdict| *counts.entry(*verdict).or_insert(0) += 1);
    let (values, lanes) = (verdicts.len(), scene.lanes.len());
    println!(
        "sm_{} {:?}: {values} values of {lanes} lanes: {counts:?}",
        plan.architecture, plan.options
    );
    let describe = |key: &String| {
        let lane = scene.lanes.iter().find(|lane| key.starts_with(&format!("{} ", lane.key())));
        let (own, other) = (ours.values.get(key), theirs.values.get(key));
        format!(
            "{key}: acctrace has {own:?}, cuda-gdb {other:?}, in {:x?}",
            lane.map(|it| &it.stack)
        )
    };
    let different = verdicts.iter().filter(|(_, verdict)| **verdict == Verdict::Different);
    (different.map(|(key, _)| describe(key)).collect(), counts[&Verdict::Same])
}

#[test]
fn the_comparison_notices_another_core() {
    let ending = Ending::Fault(14);
    let plan = Plan { architecture: 90, options: &["-G"], driver: 580, ending, stride: 61 };
    let (different, _) = compare(&plan, |description| {
        let with_other_seed = description.replace("core 580 90 ", "core 580 91 ");
        with_other_seed.replace(" 14 0 .text", " 6 0 .text").replace("device 90 32", "device 90 33")
    });
    let registers = [" register R0", " register P", " register UR0", " register UP"];
    let memory = [" bank ", " global 0x", " shared 0x", " local 0x", " param 0x", " generic 0x"];
    let others =
        ["frame 0 variable", "frame 1 variable", " global table", "exception:", "device 1:"];
    for kind in [&registers[..], &memory, &others].concat() {
        assert!(different.iter().any(|line| line.contains(kind)), "{kind:?} in {different:#?}");
    }
}

#[test]
fn every_exception_has_cuda_gdbs_name() {
    let workshop = Workshop::default();
    let cubin = workshop.cubin_of("device/conformance.cu", 90, &[]);
    let codes = Vec::from_iter((4..=35).filter(|code| ![11, 13, 15, 16].contains(code)));
    let core_with = |codes: &[u32]| {
        let mut text = format!("core 580 1 32 64 1 device 90 1 cubin {}\n", cubin.display());
        text += "grid 1 .text.fault+0 0x210 1 1 1 32 1 1 sm 0 0 0 block 1 0 0 0 warp 0 0 1 0 0 0";
        let lane = |(lane, code)| format!(" lanes {} {code} 0 .text.fault+0", 1u32 << lane);
        workshop.cuda_core(&(text + &String::from_iter((0..).zip(codes).map(lane))))
    };
    let name = |code: &u32| {
        let fault = ours::open(&core_with(&[*code])).1["fault"]["description"].take();
        let name = fault.as_str().unwrap().strip_suffix(&format!(" (CUDA exception {code})"));
        name.unwrap().to_lowercase()
    };
    assert_eq!(Vec::from_iter(codes.iter().map(name)), theirs::exceptions(&core_with(&codes)));
}

macro_rules! cores {
    ($($name:ident: $architecture:literal $options:tt $driver:literal $stride:literal $least:literal $ending:expr;)*) => {$(
        #[test]
        fn $name() {
            use Ending::*;
            let (architecture, driver, stride) = ($architecture, $driver, $stride);
            let plan = Plan { architecture, options: &$options, driver, ending: $ending, stride };
            let (different, same) = compare(&plan, |description| description);
            assert!(different.is_empty(), "{} differ:\n{}", different.len(), different.join("\n"));
            assert!(same >= $least, "only {same} values were compared");
        }
    )*};
}

// The architecture, nvcc's options, the driver, one instruction in how many, and the least values.
cores! {
    sm_80_debug: 80 ["-G"] 565 7 10_000 Fault(6);
    sm_90_debug: 90 ["-G"] 580 3 20_000 Fault(14);
    sm_100_debug: 100 ["-G"] 595 7 10_000 Breakpoint;
    sm_80_lines: 80 ["-lineinfo"] 570 7 2_000 Plain;
    sm_90_lines: 90 ["-lineinfo"] 575 7 2_000 Fault(12);
    sm_100_lines: 100 ["-lineinfo"] 700 7 2_000 Fault(5);
    sm_80_optimised: 80 [] 565 29 800 Fault(9);
    sm_90_optimised: 90 [] 580 29 800 Fault(4);
    sm_100_optimised: 100 [] 590 29 800 Fault(7);
}
