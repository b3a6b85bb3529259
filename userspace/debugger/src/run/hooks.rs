//! The functions at which a debugger learns that libraries have changed, or frames were left.

use std::path::PathBuf;

use acctrace_symbols::Module;

const LONG_JUMPS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];

#[derive(Default)]
pub(super) struct Hooks {
    pub(super) loader: Vec<u64>,
    pub(super) catches: Vec<u64>,
    pub(super) long_jumps: Vec<u64>,
}

impl Hooks {
    pub(super) fn find(modules: &[(PathBuf, Module)]) -> Self {
        // Elsewhere these names are only imported, and a large library's symbols take long to read.
        let find = |libraries: &[&str], names: &[&str]| {
            let is_home = |(index, (path, _)): &(usize, &(PathBuf, Module))| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                *index == 0 || libraries.iter().any(|start| name.starts_with(start))
            };
            let homes = modules.iter().enumerate().filter(is_home);
            let named = homes.flat_map(|(_, (_, module))| {
                names.iter().filter_map(|name| module.symbol_named(name))
            });
            named.map(|addresses| addresses.start).collect()
        };
        Self {
            loader: find(&["ld-", "ld."], &["_dl_debug_state"]),
            catches: find(&["libstdc++", "libc++abi"], &["__cxa_begin_catch"]),
            long_jumps: find(&["libc.", "libc-", "ld-musl"], &LONG_JUMPS),
        }
    }
}
