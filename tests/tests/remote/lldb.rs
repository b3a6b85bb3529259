//! Debian's lldb.

use acctrace_tests::{Workshop, acctrace, assert_contains, line_of};

use crate::{IS_RIGHT, KERNELS, Product, Served, assert_in_order, busy_service, cuda_core};

#[test]
fn from_a_launch_into_a_lane_on_pocl() {
    let product = Product::new();
    let served = product.served();
    let store = line_of(KERNELS, "the store");
    let output = served.lldb(&[
        "bt",
        "target select 1",
        "continue",
        "thread list",
        "monitor tbreak product block 0,0 thread 0,0",
        "continue",
        "bt",
        "finish",
        "next",
        "next",
        "next",
        &format!("breakpoint set --line {store} --thread-name 'block 0,0,0 thread 3,1,0'"),
        "continue",
        "register read rip",
        "monitor print get_local_id(0) + 10 * get_local_id(1)",
        "target select 0",
        "detach",
    ]);
    assert_in_order(
        &output,
        &[
            "(lldb) bt",
            "stop reason = launch of matmul",
            "`clEnqueueNDRangeKernel",
            "`main(",
            "stop reason = kernel entry",
            "thread 1,0,0'",
            "stop reason = breakpoint",
            "(lldb) bt",
            "`product at",
            "matmul at",
            "device`launch",
            "block 0,0,0 thread 0,0,0', stop reason = step out",
            "block 0,0,0 thread 0,0,0', stop reason = step over",
            "block 0,0,0 thread 0,0,0', stop reason = step over",
            "block 0,0,0 thread 0,0,0', stop reason = step over",
            "thread 3,1,0'",
            &format!(".cl:{store}"),
            "$1 = 13",
            "detached",
        ],
    );
    assert_contains(&served.assert_detached("requested"), IS_RIGHT);
}

#[test]
fn a_cuda_core_shows_its_faulting_line() {
    let workshop = Workshop::default();
    let (core, line) = cuda_core(&workshop);
    let served = Served::start(acctrace(&["open", "--json", "--serve", "0"]).arg(&core));
    let output = served.lldb(&["bt", "frame select 0", "register read R1"]);
    let frames = ["(lldb) bt", "stop reason = fault: ", "`product at ", &line, "`matmul at "];
    assert_in_order(&output, &[&frames[..], &["// in product", "R1 = 0x"]].concat());
}

#[test]
fn breakpoints_steps_and_watchpoints_on_a_busy_host() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "4");
    let served = Served::attached(&service, &["--serve", "0"]);
    let output = served.lldb(&[
        "breakpoint set --name exercise --ignore-count 20",
        "continue",
        "breakpoint delete 1",
        "next",
        "finish",
        "watchpoint set variable watched",
        "continue",
        "watchpoint delete 1",
        "p table",
        "register read xmm0 fs_base",
        "bt all",
        "detach",
    ]);
    let stops = ["= breakpoint 1.1", "= step over", "= step out", "= watchpoint 1"];
    assert_in_order(
        &output,
        &[&stops[..], &["[3] = 11", "xmm0 = {", "fs_base = 0x", "`main("]].concat(),
    );
    served.assert_detached("requested");
    service.assert_unharmed();
}
