//! Every value that acctrace shows of a core, beside the one that cuda-gdb shows.
//!
//! cuda-gdb 13.2 is no oracle for three kinds of value. These are settled otherwise, and counted.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
};

use acctrace_tests::Workshop;

use crate::{
    facts::{Facts, INLINED_AT, are_alike},
    ours,
    scene::{Ending, Plan, Scene},
    theirs,
};

const UNKNOWN: &str = "<optimised out>";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Same,
    /// cuda-gdb does not unwind past inlined frames, nor for a variable that has 64 bits or is
    /// spilled. But it shows acctrace's value once the lane has returned to that caller.
    SameAfterReturning,
    /// Of the lines of inlined functions at an instruction, cuda-gdb shows any one. The innermost
    /// must be nvdisasm's.
    OuterLine,
    /// While a variable is being copied, and so is in two places, cuda-gdb shows neither.
    OnlyWeKnow,
    /// cuda-gdb shows 64 bits of which half are dead, and in a caller what a call has yet to return.
    OnlyTheyClaim,
    Different,
}

fn verdict(key: &str, ours: Option<&String>, theirs: Option<&String>) -> Verdict {
    let Some((ours, theirs)) = ours.zip(theirs) else { return Verdict::Different };
    match () {
        () if are_alike(ours, theirs) => Verdict::Same,
        () if key.ends_with(" line") && ours.split(INLINED_AT).any(|line| line == theirs) => {
            Verdict::OuterLine
        }
        () if key.contains(" variable ") && theirs == UNKNOWN => Verdict::OnlyWeKnow,
        () if key.contains(" variable ") && ours == UNKNOWN => Verdict::OnlyTheyClaim,
        () => Verdict::Different,
    }
}

/// Asks cuda-gdb again about the callers' variables that differ, with the lanes back in those callers.
fn settle_callers(
    workshop: &Workshop,
    scene: &Scene,
    ours: &Facts,
    verdicts: &mut BTreeMap<String, Verdict>,
) {
    let mut by_level = BTreeMap::<_, Vec<_>>::new();
    for (key, verdict) in verdicts.iter_mut().filter(|(_, verdict)| **verdict != Verdict::Same) {
        if let Some((frame, name)) = key.split_once(" variable ")
            && let Some(&(level @ 1.., inlined)) = ours.levels.get(frame)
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

fn compare(plan: Plan, least: usize) {
    let workshop = Workshop::default();
    let scene =
        Scene::new(&workshop.cubin_of("cores/scenes.cu", plan.architecture, plan.options), &plan);
    let (core, has_variables) = (workshop.cuda_core(&scene.description(0)), plan.options == ["-G"]);
    let (ours, theirs) = thread::scope(|scope| {
        let theirs = scope.spawn(|| theirs::facts(&core, &scene, has_variables));
        (ours::facts(&core, &scene, has_variables), theirs.join().unwrap())
    });
    let keys = ours.values.keys().chain(theirs.values.keys());
    let judge =
        |key: &String| (key.clone(), verdict(key, ours.values.get(key), theirs.values.get(key)));
    let mut verdicts = BTreeMap::from_iter(keys.map(judge));
    settle_callers(&workshop, &scene, &ours, &mut verdicts);
    if plan.options == ["-lineinfo"] {
        check_lines_with_nvdisasm(&scene, &ours, &mut verdicts);
    }
    let mut counts = BTreeMap::new();
    verdicts.values().for_each(|verdict| *counts.entry(*verdict).or_insert(0) += 1);
    println!(
        "sm_{} {:?}: {} values of {} lanes: {counts:?}",
        plan.architecture,
        plan.options,
        verdicts.len(),
        scene.lanes.len()
    );
    let listed = |wanted: &[Verdict]| {
        let keys =
            verdicts.iter().filter(|(_, verdict)| wanted.contains(verdict)).map(|(key, _)| key);
        Vec::from_iter(keys.map(|key| {
            let lane = scene.lanes.iter().find(|lane| key.starts_with(&format!("{} ", lane.key())));
            let (own, other) = (ours.values.get(key), theirs.values.get(key));
            format!(
                "{key}: acctrace has {own:?}, cuda-gdb {other:?}, in {:x?}",
                lane.map(|lane| &lane.stack)
            )
        }))
    };
    let different = listed(&[Verdict::Different]);
    assert!(different.is_empty(), "{} differ:\n{}", different.len(), different.join("\n"));
    let (one_sided, variables) = (
        listed(&[Verdict::OnlyWeKnow, Verdict::OnlyTheyClaim]),
        verdicts.keys().filter(|key| key.contains(" variable ")).count(),
    );
    assert!(
        one_sided.len() * 40 <= variables,
        "of {variables}, only one side has:\n{}",
        one_sided.join("\n")
    );
    assert!(counts[&Verdict::Same] >= least, "{counts:?}");
}

macro_rules! cores {
    ($($name:ident: $architecture:literal $options:tt $driver:literal $stride:literal $least:literal $ending:expr;)*) => {$(
        #[test]
        fn $name() {
            use Ending::*;
            let (architecture, driver, stride) = ($architecture, $driver, $stride);
            compare(Plan { architecture, options: &$options, driver, ending: $ending, stride }, $least);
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
