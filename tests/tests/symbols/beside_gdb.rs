//! Every frame of every thread, and a breakpoint on every function and line, compared with gdb's.

use std::{collections::BTreeSet, fs};

use acctrace_model::target::Target as _;
use acctrace_saved::Core;
use acctrace_symbols::{Machine as _, StackEntry, native_stack};
use serde_json::Value;

use crate::{
    build::{C, CPP, Program, RUST, source},
    oracle::crash,
};

fn functions(sources: &[&str]) -> Vec<&'static str> {
    let names = match sources[0] {
        "stacks.c" => {
            "main;park;middle;innermost;recurse;jumps_last;on_fault;rarely;mostly_hot;worker;\
             chosen_version;no_such_function"
        }
        "classes.cpp" => {
            "main;hidden;area;geometry::area;geometry::area(int);area(const char*, double);\
             geometry::scale<int>;scale;Shape::Shape;geometry::Shape::~Shape;doubled;\
             geometry::Shape::doubled;Shape::operator();Shape::operator<;local;local(long);\
             _ZN8geometry4areaEi;Shape::area"
        }
        _ => "methods::main;methods::give_up;methods::geometry::Shape::doubled",
    };
    names.split(';').collect()
}

/// Without parameters, template arguments and return type, which each tool writes in its own way.
fn bare(function: &str, is_rust: bool) -> String {
    let mut depth = 0;
    let function = function.replace("->", "").replace("::<", "<").replace(" const", "");
    let outside = function.chars().filter(|character| {
        let was_outside = depth == 0;
        depth += i32::from("<({".contains(*character)) - i32::from(">)}".contains(*character));
        was_outside && depth == 0
    });
    let name = String::from_iter(outside);
    let name = name.split_whitespace().last().unwrap_or_default();
    // gdb names an impl by its number, and a lambda's scope not at all.
    let is_local = is_rust || name.ends_with("operator");
    name.rsplit(if is_local { "::" } else { " " }).next().unwrap().into()
}

fn file_name(path: Option<&str>) -> &str {
    path.and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

fn our_frame(core: &Core, StackEntry { frame, activation }: &StackEntry, is_rust: bool) -> String {
    let kind = match activation {
        Some(activation) if activation.is_signal_frame => return format!("{:#x}", frame.address),
        None => "tail",
        _ if frame.inlined => "inlined",
        _ => "call",
    };
    let mut registers = Vec::new();
    if let Some(activation) = activation {
        registers.extend([3, 6, 7, 12].map(|number| activation.registers.0[number]));
        for (slot, value) in activation.saved_at.iter().zip(activation.registers.0) {
            let mut word = [0; 8];
            let Some(slot) = slot else { continue };
            core.read_memory(*slot, &mut word).unwrap();
            assert_eq!(Some(u64::from_le_bytes(word)), value, "{frame}");
        }
        assert_eq!(activation.saved_at[16].is_some(), activation.level > 0, "{frame}");
    }
    let function = bare(frame.function.as_deref().unwrap_or_default(), is_rust);
    let (file, line) = (file_name(frame.file.as_deref()), frame.line.unwrap_or(0));
    format!("{:#x} {kind} {function} {file}:{line} {registers:x?}", frame.address)
}

fn gdb_frame(frame: &Value, is_rust: bool) -> String {
    let (address, kind) = (frame["address"].as_u64().unwrap(), frame["kind"].as_str().unwrap());
    let registers = match kind {
        "signal" => return format!("{address:#x}"),
        "tail" => Vec::new(),
        _ => frame["registers"].as_array().unwrap().iter().map(Value::as_u64).collect(),
    };
    let function = bare(frame["function"].as_str().unwrap_or_default(), is_rust);
    let (file, line) = (file_name(frame["file"].as_str()), frame["line"].as_u64().unwrap_or(0));
    format!("{address:#x} {kind} {function} {file}:{line} {registers:x?}")
}

fn compare(program: Program, sources: &[&str]) {
    let mut asked = Vec::new();
    for file in sources.iter().chain((sources == C).then_some(&"inlined.h")) {
        let lines = fs::read_to_string(source(file)).unwrap().lines().count();
        asked.extend((1..=lines + 1).map(|line| format!("{file}:{line}")));
    }
    // After the lines, since gdb misses inlined copies in units that it has not read yet.
    asked.extend(functions(sources).into_iter().map(String::from));
    compare_asked(&program, &asked, sources == RUST, false);
}

fn compare_asked(program: &Program, asked: &[String], is_rust: bool, in_libraries: bool) {
    let (core, answers) = crash(program, "", asked, in_libraries);
    let (mut differences, mut frames, mut places) = (Vec::new(), 0, 0);
    for (tid, expected) in answers["stacks"].as_object().unwrap() {
        let mut stack = native_stack(&core, tid.parse().unwrap(), 1000).unwrap();
        // Of the functions at a tail call, gdb shows only the innermost.
        stack.entries.dedup_by(|outer, inner| {
            outer.activation.is_none() && outer.frame.address == inner.frame.address
        });
        let ours = Vec::from_iter(stack.entries.iter().map(|at| our_frame(&core, at, is_rust)));
        let gdbs =
            Vec::from_iter(expected.as_array().unwrap().iter().map(|at| gdb_frame(at, is_rust)));
        if ours != gdbs || stack.incomplete.is_some() {
            let only = |one: &[String], other: &[String]| {
                Vec::from_iter(one.iter().filter(|each| !other.contains(each)).cloned())
            };
            let (ours, gdbs) = (only(&ours, &gdbs), only(&gdbs, &ours));
            differences.push(format!("ours {ours:#?}, gdb's {gdbs:#?} {:?}", stack.incomplete));
        }
        frames += gdbs.len();
    }
    for place in asked {
        let mut ours = match place.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
            Some((file, Ok(line))) => core.space().line_places(file, line).unwrap_or_default().1,
            _ => core.space().function_places(place),
        };
        ours.sort_unstable();
        let mut gdbs: Vec<u64> = serde_json::from_value(answers["places"][place].clone()).unwrap();
        // gdb would stop twice for one call, first in the PLT.
        gdbs.retain(|address| !core.space().is_stub(*address));
        // gdb 13 takes a cold part that lies below its function for a part of the prologue.
        let as_gdb = ours.iter().map(|at| match core.space().function_at(*at) {
            Some(function) if *at < function.entry => function.body,
            _ => *at,
        });
        if ours != gdbs && !BTreeSet::from_iter(as_gdb).iter().eq(&gdbs) {
            differences.push(format!("break {place}: ours {ours:x?}, gdb's {gdbs:x?}"));
        }
        places += gdbs.len();
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(frames >= 10 && places >= 30, "only {frames} frames and {places} places");
}

#[test]
fn the_c_library_with_its_debug_package() {
    let functions = "malloc free realloc _int_malloc tcache_get checked_request2size qsort_r fopen64 \
                     pthread_create getaddrinfo __vfprintf_internal futex_wake setenv mktime execve";
    let mut asked = Vec::from_iter((3000..5000).step_by(41).map(|line| format!("malloc.c:{line}")));
    asked.extend((100..900).step_by(37).map(|line| format!("pthread_create.c:{line}")));
    asked.extend(functions.split(' ').map(String::from));
    compare_asked(&Program::build("gcc -g", C), &asked, false, true);
}

#[test]
fn the_cpp_library_inlined() {
    let lines = |file, last| (100..last).step_by(29).map(move |line| format!("{file}:{line}"));
    let mut asked = Vec::from_iter(lines("stl_tree.h", 2500).chain(lines("stl_algo.h", 2000)));
    let functions = "std::sort push_back _M_realloc_insert _M_erase std::__insertion_sort \
                     _M_get_insert_unique_pos _M_invoke ~vector";
    asked.extend(functions.split(' ').map(String::from));
    for compiler in ["g++ -g -O2", "clang++ -g -O2"] {
        compare_asked(&Program::build(compiler, &["containers.cpp"]), &asked, false, true);
    }
}

macro_rules! cases {
    ($($name:ident: $sources:ident, $compiler:literal $(, $step:literal)*;)*) => {$(
        #[test]
        fn $name() {
            compare(Program::build($compiler, $sources).then(&[$($step),*]), $sources);
        }
    )*};
}

cases! {
    gcc_o0_dwarf4: C, "gcc -O0 -gdwarf-4";
    gcc_o0_dwarf5: C, "gcc -O0 -gdwarf-5 -fcf-protection";
    gcc_o2_dwarf4: C, "gcc -O2 -gdwarf-4";
    gcc_o2_dwarf5: C, "gcc -O2 -gdwarf-5";
    clang_o0_dwarf4: C, "clang -O0 -gdwarf-4";
    clang_o0_dwarf5: C, "clang -O0 -gdwarf-5";
    clang_o2_dwarf4: C, "clang -O2 -gdwarf-4";
    clang_o2_dwarf5: C, "clang -O2 -gdwarf-5";
    gcc_cpp_o0: CPP, "g++ -O0 -gdwarf-5";
    gcc_cpp_o2: CPP, "g++ -O2 -gdwarf-5";
    gcc_cpp_type_units: CPP, "g++ -O2 -gdwarf-4 -fdebug-types-section";
    clang_cpp_o0: CPP, "clang++ -O0 -gdwarf-4";
    clang_cpp_o2: CPP, "clang++ -O2 -gdwarf-5";
    rust_o0: RUST, "rustc -g -Copt-level=0";
    rust_o2: RUST, "rustc -g -Copt-level=2";
    link_time_optimised: C, "gcc -O2 -g -flto";
    zlib_without_pie: C, "gcc -O2 -g -gz=zlib -no-pie";
    zstd: C, "gcc -O2 -g", "objcopy --compress-debug-sections=zstd program";
    zdebug: C, "gcc -O2 -g", "objcopy --compress-debug-sections=zlib-gnu program";
    separate_file_with_debug_frame: C, "gcc -O2 -g -fno-asynchronous-unwind-tables",
        "objcopy --only-keep-debug program program.debug", "strip program",
        "objcopy --add-gnu-debuglink=program.debug program";
    shared_by_dwz: C, "gcc -O2 -g", "cp program twin", "dwz -m shared -M shared program twin";
    split_dwarf: C, "gcc -O0 -g -gsplit-dwarf";
}
