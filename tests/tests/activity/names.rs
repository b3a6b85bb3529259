//! Names, without a call in the process.

use acctrace_tests::{Runtime, assert_contains};

use crate::{attached_late, built, from_the_start, table, trace, while_frozen, words};

const NAME: &str = "kernel name_source";

#[test]
fn a_handle_that_is_seen_being_made_needs_no_wait_and_no_living_process() {
    let (_workshop, steps) = built("steps", Runtime::CudaStandIn);
    let run = while_frozen(trace(&[]), &steps, &words(":wait relu :free _Z6matmulPf"), None);
    assert_eq!(
        table(&run, "launch", NAME),
        ["relu cuModuleGetFunction", "matmul(float*) cuModuleGetFunction"]
    );
    assert!(run.each("lost", "").is_empty(), "a thread waited for acctrace");
}

#[test]
fn handles_are_followed_where_the_function_leaves_by_a_jump() {
    let (_workshop, steps) = built("steps", Runtime::Pocl);
    let run = from_the_start(trace(&[]), &steps, &words("relu :free matmul :again"));
    assert_eq!(
        table(&run, "launch", NAME),
        ["relu clCreateKernel", "matmul clCreateKernel", "matmul clCreateKernel"]
    );
}

#[test]
fn names_are_read_from_untouched_pages_at_a_pages_end_and_at_any_length() {
    let (workshop, program) = built("awkward_names", Runtime::CudaHeader);
    let (file, lengths) = (workshop.path("names"), words("510 511 512 1022 1600 65536 65537"));
    let run =
        from_the_start(trace(&[]), &program, &[&[file.to_str().unwrap()], &lengths[..]].concat());
    let mut names = words("untouched across_pages at_the_end")
        .into_iter()
        .map(String::from)
        .collect::<Vec<_>>();
    names.extend(lengths[..6].iter().map(|length| "k".repeat(length.parse().unwrap())));
    let mut expected: Vec<_> =
        names.iter().map(|name| format!("{name} cuModuleGetFunction")).collect();
    expected.push("null null".into());
    assert_eq!(table(&run, "launch", NAME), expected);
}

#[test]
fn both_types_of_handle_are_named_whether_new_or_old() {
    let (_workshop, program) = built("handle_lives", Runtime::CudaHeader);
    assert_eq!(
        table(&from_the_start(trace(&[]), &program, &[]), "launch", NAME),
        [
            "dropped cuModuleGetFunction",
            "kept cuModuleGetFunction",
            "library cuLibraryGetKernel",
            "library cuLibraryGetKernel"
        ]
    );
    let from_memory = ["dropped memory", "kept memory", "library memory", "library memory"];
    assert_eq!(table(&attached_late(trace(&[]), &program, &["wait"]), "launch", NAME), from_memory);
    let unfollowed = from_the_start(trace(&["--without", "names"]), &program, &[]);
    assert_eq!(table(&unfollowed, "launch", NAME), from_memory);
}

#[test]
fn an_old_handle_is_named_on_every_runtime_though_its_process_exits_at_once() {
    for (runtime, expected) in [
        (Runtime::CudaStandIn, "relu memory"),
        (Runtime::Pocl, "relu memory"),
        (Runtime::Amd, "relu(float*) host_symbol"),
    ] {
        let (_workshop, steps) = built("steps", runtime);
        let run = attached_late(trace(&[]), &steps, &words("relu :wait :again :exit=0"));
        assert_eq!(table(&run, "launch", NAME), [expected]);
    }
    let (_workshop, graphs) = built("graphs", Runtime::HipStandIn);
    assert_eq!(
        table(&attached_late(trace(&[]), &graphs, &words("wait side")), "launch", NAME),
        ["first memory"]
    );
}

#[test]
fn without_any_wait_an_old_handle_is_named_afterwards() {
    for runtime in [Runtime::CudaStandIn, Runtime::Pocl] {
        let (_workshop, steps) = built("steps", runtime);
        let tracer = trace(&["--no-stop", "--kernel", "relu"]);
        let run =
            while_frozen(tracer, &steps, &words("relu :wait :again=2 other :wait"), Some("ready"));
        assert_eq!(table(&run, "launch", NAME), ["relu memory"; 2]);
        assert!(run.each("lost", "").is_empty());
    }
}

#[test]
fn a_name_that_is_read_too_late_is_null_and_never_the_next_kernels() {
    let (_workshop, steps) = built("steps", Runtime::CudaStandIn);
    let arguments = words(":private relu :wait :again :free matmul :wait");
    let run = while_frozen(trace(&["--no-stop"]), &steps, &arguments, Some("ready"));
    let handles = run.each("launch", "/handle");
    assert_eq!(handles[0], handles[1]);
    assert_eq!(table(&run, "launch", NAME), ["null null", "matmul memory"]);
    assert_contains(&table(&run, "launch", "unnamed_reason")[0], "may have been freed");

    let run = while_frozen(trace(&["--no-stop"]), &steps, &words("relu :wait :again"), None);
    assert_contains(&table(&run, "launch", "unnamed_reason")[0], "the process exited");
}

#[test]
fn a_modules_function_is_named_where_a_stub_is_usual() {
    let (_workshop, program) = built("graphs", Runtime::HipStandIn);
    let run = from_the_start(trace(&[]), &program, &["by_function"]);
    assert_eq!(table(&run, "launch", NAME), ["of_a_module hipModuleGetFunction"]);
}
