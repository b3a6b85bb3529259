//! Readable names for C++ and Rust symbols.

use std::{fmt, thread};

/// A short symbol can expand without bound through its back-references.
const MAX_DEMANGLED_BYTES: usize = 256 * 1024;
/// A level takes kilobytes of stack, and any thread has room for this many.
const USUAL_DEPTH: u32 = 64;
/// GEMM libraries nest templates deeper. Such names get a stack of their own.
const MAX_DEPTH: u32 = 256;
const DEEP_STACK_BYTES: usize = 32 << 20;

/// The demangled name, or the symbol itself where it is not mangled.
pub fn demangle(symbol: &str) -> String {
    // A C++ variable in a namespace is also a valid Rust name, and reads the same.
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    demangle_cpp(symbol).unwrap_or_else(|| symbol.to_owned())
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    // Without this check, a kernel named `f` would come out as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    demangle_within(symbol, USUAL_DEPTH).or_else(|| {
        let deep = || demangle_within(symbol, MAX_DEPTH);
        let own = thread::Builder::new().name("demangler".into()).stack_size(DEEP_STACK_BYTES);
        thread::scope(|scope| own.spawn_scoped(scope, deep).ok()?.join().ok()?)
    })
}

fn demangle_within(symbol: &str, depth: u32) -> Option<String> {
    let parse = cpp_demangle::ParseOptions::default().recursion_limit(depth);
    let print = cpp_demangle::DemangleOptions::default().recursion_limit(2 * depth);
    let mut name = Bounded(String::new());
    let parsed = cpp_demangle::Symbol::new_with_options(symbol, &parse).ok()?;
    parsed.structured_demangle(&mut name, &print).ok()?;
    Some(name.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        for (symbol, name) in [
            ("_Z6matmulPKfS0_Pfi", "matmul(float const*, float const*, float*, int)"),
            ("_ZN3ops4gemmIfEEvPT_", "void ops::gemm<float>(float*)"),
            ("_ZN4demo8multiply17h0123456789abcdefE", "demo::multiply"),
            ("f", "f"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
