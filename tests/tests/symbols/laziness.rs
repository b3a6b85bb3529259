//! Look-ups keep little of a large file in memory.

use std::{fs, path::Path};

use acctrace_symbols::NameKind;

use crate::{
    build::{C, Program, source},
    loaded::{self, inlined_function, space},
};

fn resident_bytes(file: &Path) -> u64 {
    let all = fs::read_to_string("/proc/self/smaps").unwrap();
    let (_, after) = all.split_once(file.to_str().unwrap()).unwrap();
    let line = after.lines().find_map(|line| line.strip_prefix("Rss:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

#[test]
fn a_large_file_stays_out_of_memory() {
    for compiler in ["gcc", "clang"] {
        let sources = [C[0], C[1], "bulk.c"].map(|name| source(name).display().to_string());
        let program = Program::build(compiler, C).then(&[
            &format!("{compiler} -g -c {}", sources.join(" ")),
            &format!("gcc -o program {} stacks.o second_unit.o", "bulk.o ".repeat(1500)),
        ]);
        let (size, space) = (fs::metadata(&program.path).unwrap().len(), space(program.folder()));
        let check = |after: &str| {
            let resident = resident_bytes(&program.path);
            assert!(size > 64 << 20 && resident < size / 4, "{resident} of {size} after {after}");
        };
        let module = loaded::program(&space);
        let park = module.symbol_named("park").unwrap().start;
        assert!(module.places(park)[0].line.is_some());
        check("one address");
        space.prepare();
        check("preparing");
        assert_eq!(inlined_function(&space).as_deref(), Some("innermost"));
        assert_eq!(module.debug_info().unwrap().find("origin_of_all", NameKind::Variable).len(), 1);
        assert!(space.line_places("inlined.h", 7).is_some());
        check("searches");
    }
}
