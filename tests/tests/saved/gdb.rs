//! gdb's view of a core.

use std::{path::Path, process::Command};

use acctrace_symbols::Machine;
use acctrace_tests::{CommandExt as _, Finished};

pub(crate) fn gdb(arguments: &[&Path], commands: &[&str]) -> Finished {
    let mut gdb = Command::new("gdb");
    gdb.args(["-q", "-nx", "-batch", "-iex", "set debuginfod enabled off"]).args(arguments);
    gdb.args(commands.iter().flat_map(|each| ["-ex", each])).run().with_status(0)
}

/// Compares every thread's registers, and the address and line of each frame of the program's own.
/// Returns how many frames that is.
#[track_caller]
pub(crate) fn assert_same_threads(machine: &dyn Machine, program: &Path, core: &Path) -> usize {
    let names = machine.registers(machine.threads()[0].tid).unwrap();
    let names: Vec<_> = names.iter().map(|register| register.name).collect();
    let registers = format!("thread apply all info registers {}", names.join(" "));
    let commands = ["set print frame-info location-and-address", &registers, "thread apply all bt"];
    let output = gdb(&[program, core], &commands).stdout;
    let sections: Vec<_> = output.split("\nThread ").skip(1).collect();
    assert_eq!(sections.len(), 2 * machine.threads().len(), "{output}");
    let mut compared = 0;
    for thread in machine.threads() {
        let mark = format!("LWP {})", thread.tid);
        let lines = (sections.iter().filter(|it| it.lines().next().unwrap().contains(&mark)))
            .flat_map(|section| section.lines())
            .map(|line| line.split_whitespace().collect::<Vec<_>>());
        let theirs: Vec<_> = (lines.clone())
            .filter(|words| words.first().is_some_and(|first| names.contains(first)))
            .map(|words| format!("{} {}", words[0], words[1]))
            .collect();
        let ours = machine.registers(thread.tid).unwrap().into_iter();
        assert_eq!(
            ours.map(|it| format!("{} {:#x}", it.name, it.value)).collect::<Vec<_>>(),
            theirs
        );

        let theirs: Vec<_> = lines
            .filter(|words| words.last().is_some_and(|last| last.contains("scene.c:")))
            .map(|words| format!("{} {} {}", words[1], words[3], words[words.len() - 1]))
            .collect();
        let ours: Vec<_> = (machine.backtrace(thread.tid, 999).unwrap().frames.into_iter())
            .filter_map(|it| {
                Some(format!("{:#018x} {} {}:{}", it.address, it.function?, it.file?, it.line?))
            })
            .filter(|line| line.contains("scene.c:"))
            .collect();
        assert_eq!(ours, theirs, "{output}");
        compared += ours.len();
    }
    compared
}
