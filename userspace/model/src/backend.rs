//! A back end describes one vendor's runtime as data; no other crate knows the vendor.

use std::path::Path;

#[derive(Debug)]
pub struct Backend {
    /// The `backend` field of records.
    pub name: &'static str,
    /// The runtime's file name, up to `.so`.
    pub library: &'static str,
    /// How to get the runtime, for `acctrace doctor`.
    pub install: &'static str,
    pub launches: &'static [LaunchFunction],
    pub life_cycle: &'static [LifeCycleFunction],
}

impl Backend {
    /// Whether `path` is this runtime. Python wheels rename their copies to `LIBRARY-HASH.so`.
    pub fn owns(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((middle, version)) =
            name.strip_prefix(self.library).and_then(|rest| rest.split_once(".so"))
        else {
            return false;
        };
        let is_hash = |text: &str| text.len() >= 6 && text.bytes().all(|b| b.is_ascii_hexdigit());
        (middle.is_empty() || middle.strip_prefix('-').is_some_and(is_hash))
            && (version.is_empty() || version.starts_with('.'))
    }
}

/// Exported functions that launch kernels and share one signature.
#[derive(Debug)]
pub struct LaunchFunction {
    pub symbols: &'static [&'static str],
    pub reads: &'static [Read],
    pub handle: Field,
    pub handle_type: &'static HandleType,
    pub shape: Shape,
    pub shared_bytes: Option<Field>,
    pub stream: Option<Field>,
}

/// Memory behind a pointer argument, copied at the call. A function has at most two.
///
/// Arguments are numbered by the 8-byte slots of the C ABI, so a `dim3` by value takes two.
#[derive(Debug, Clone, Copy)]
pub enum Read {
    Struct {
        pointer: u8,
        bytes: u8,
    },
    /// `count` structures, each a launch of its own.
    List {
        pointer: u8,
        bytes: u8,
        count: u8,
    },
    /// `count` values of type `size_t`, three at most.
    Sizes {
        pointer: u8,
        count: u8,
    },
}

/// Where one integer of a call is found.
#[derive(Debug, Clone, Copy)]
pub enum Field {
    Constant(u64),
    Arg64(u8),
    Arg32(u8),
    /// The upper half of an argument slot.
    ArgHigh32(u8),
    Read64 {
        read: u8,
        offset: u8,
    },
    Read32 {
        read: u8,
        offset: u8,
    },
}

impl Field {
    /// Three 32-bit arguments in a row.
    pub const fn three_args(first: u8) -> [Self; 3] {
        [Self::Arg32(first), Self::Arg32(first + 1), Self::Arg32(first + 2)]
    }

    /// A structure of three 32-bit integers, passed by value.
    pub const fn dim3_arg(first: u8) -> [Self; 3] {
        [Self::Arg32(first), Self::ArgHigh32(first), Self::Arg32(first + 1)]
    }

    /// Three 32-bit integers in a row in memory.
    pub const fn dim3_read(read: u8, offset: u8) -> [Self; 3] {
        [
            Self::Read32 { read, offset },
            Self::Read32 { read, offset: offset + 4 },
            Self::Read32 { read, offset: offset + 8 },
        ]
    }
}

/// How a call gives the size of its launch.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// The call does not say.
    Unstated,
    Blocks {
        grid: [Field; 3],
        block: Option<[Field; 3]>,
    },
    WorkItems {
        global: [Field; 3],
        block: [Field; 3],
    },
    /// The first `Read::Sizes` counts work-items; the second, which may be null, is the block.
    Sizes {
        dimensions: Field,
    },
}

impl Shape {
    /// A grid and then a block, six 32-bit integers from `offset` in the first read.
    pub const fn blocks_read_at(offset: u8) -> Self {
        Self::Blocks {
            grid: Field::dim3_read(0, offset),
            block: Some(Field::dim3_read(0, offset + 12)),
        }
    }
}

/// Declare each as a `static`: its address tells it from other types.
#[derive(Debug)]
pub struct HandleType {
    /// Ways to name such a handle, tried in order.
    pub naming: &'static [NamingMethod],
}

#[derive(Debug, Clone, Copy)]
pub enum NamingMethod {
    /// The handle is an address in the program, and the symbol there is the name.
    /// A compiler may have put `stub_prefix` before the function's own name.
    HostSymbol { stub_prefix: Option<&'static str> },
    /// `int function(const char **name, handle)`, where 0 is success.
    OutPointer(&'static str),
    /// `const char *function(handle, stream)`. The function may ignore the stream.
    Returned(&'static str),
    /// `int function(handle, query, size, buffer, size_t *needed)`, where 0 is success.
    InfoQuery { function: &'static str, query: u64 },
    /// There is no name, for this reason.
    Impossible(&'static str),
}

/// Exported functions after which a handle may mean another kernel.
#[derive(Debug)]
pub struct LifeCycleFunction {
    pub symbols: &'static [&'static str],
    pub effect: LifeCycle,
}

#[derive(Debug, Clone, Copy)]
pub enum LifeCycle {
    /// Takes a reference to the handle in the first argument.
    Retain(&'static HandleType),
    /// Drops a reference to the handle in the first argument.
    Release(&'static HandleType),
    /// May free any handle of the process.
    Unload,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_is_known_by_its_file_name() {
        let backend =
            Backend { name: "x", library: "libacc", install: "", launches: &[], life_cycle: &[] };
        for name in ["libacc.so", "/a/libacc.so.590.48.01", "/w.libs/libacc-1a2b3c4d.so.1"] {
            assert!(backend.owns(Path::new(name)), "{name}");
        }
        for name in ["libaccrt.so.1", "libacc-tools.so", "libacc.sock", "/libacc.so/x", ""] {
            assert!(!backend.owns(Path::new(name)), "{name}");
        }
    }
}
