//! Runs a test in a process of its own, which dies if it asks for too much memory.

use std::{env, process::Command, thread};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

const MARK: &str = "ACCTRACE_TEST_ALONE";
const ADDRESS_SPACE_BYTES: u64 = 1 << 30;

pub(crate) fn capped(body: impl FnOnce()) {
    capped_after(|| (), |()| body());
}

/// `prepare` may run compilers, which need more.
pub(crate) fn capped_after<T>(prepare: impl FnOnce() -> T, body: impl FnOnce(T)) {
    if env::var_os(MARK).is_some() {
        let (prepared, (_, hard)) = (prepare(), getrlimit(Resource::RLIMIT_AS).unwrap());
        setrlimit(Resource::RLIMIT_AS, ADDRESS_SPACE_BYTES, hard).unwrap();
        return body(prepared);
    }
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", thread::current().name().unwrap()]).env(MARK, "1");
    // Each thread's arena would count with 64 MiB.
    let output = again.env("MALLOC_ARENA_MAX", "1").output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(said.contains("ok. 1 passed"), "{}: {said:.4000}", output.status);
}
