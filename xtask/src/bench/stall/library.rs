//! The library that launches, with little debug information or with very much.

use std::{fs::File, iter, path::PathBuf};

use acctrace_tests::{Runtime, Workshop};
use anyhow::{Context as _, Result};
use xshell::{Shell, cmd};

const SOURCE: &str = "python/stalls";
const DEBUG_BYTES: u64 = 500_000_000;
const TYPES_IN_A_UNIT: usize = 1500;
const MEMBERS: usize = 40;

pub(super) fn small(workshop: &Workshop, runtime: Runtime) -> PathBuf {
    let library = workshop.path("libsmall.so");
    let built = workshop.program_with(SOURCE, runtime, &["-shared", "-fPIC"]);
    std::fs::rename(built, &library).unwrap();
    library
}

/// Links one compiled unit many times, and the launching one last. Also returns the megabytes of
/// `.debug_info`.
pub(super) fn large(workshop: &Workshop) -> Result<(PathBuf, u64)> {
    let shell = Shell::new()?;
    shell.change_dir(workshop.path(""));
    let debug_bytes = |file: &str| -> Result<u64> {
        let sections = cmd!(shell, "size -A {file}").quiet().read()?;
        let size =
            |line: &str| line.strip_prefix(".debug_info")?.split_whitespace().next()?.parse().ok();
        sections.lines().find_map(size).context("the compiler wrote no debug information")
    };
    shell.write_file("unit.c", unit())?;
    cmd!(shell, "gcc -g -c -fPIC unit.c").quiet().run()?;
    let units = iter::repeat_n("unit.o", DEBUG_BYTES.div_ceil(debug_bytes("unit.o")?) as usize);
    let launcher = workshop.program_with(SOURCE, Runtime::Pocl, &["-c", "-fPIC"]);
    cmd!(shell, "gcc -shared -o liblarge.so {units...} {launcher} -lOpenCL").quiet().run()?;
    let library = workshop.path("liblarge.so");
    // Writing back in the background would disturb the timing.
    File::open(&library)?.sync_data()?;
    Ok((library, debug_bytes("liblarge.so")? / 1_000_000))
}

/// Structures, and a function for each. All are static, so that copies of the unit do not clash.
fn unit() -> String {
    let members: String = (0..MEMBERS).map(|number| format!("long member_{number}; ")).collect();
    let layer = |number| {
        format!(
            "struct layer_{number} {{ {members}}};\n\
             __attribute__((used)) static long run_{number}(struct layer_{number} *layer)\n\
             {{ long first = layer->member_0; return first + {number}; }}\n"
        )
    };
    (0..TYPES_IN_A_UNIT).map(layer).collect()
}
