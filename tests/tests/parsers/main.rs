//! Every parser that acctrace has of its own, with damaged input and at the limits of
//! docs/limits.md. The harnesses are those of `cargo xtask fuzz`.

mod capped;
mod device_code;
mod files;
mod messages;
mod mutations;
mod words;

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, impl ToString>, reason: &str) {
    let error = result.err().unwrap_or_else(|| panic!("it is accepted, in spite of {reason:?}"));
    acctrace_tests::assert_contains(&error.to_string(), reason);
}
