//! How Rust values become the arguments of a call. A buffer brings its own length.

use std::ffi::{CStr, c_void};

use serde_json::{Value, json};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{super::log::bytes, types::LoadedFunction};

/// Each argument is an integer or a pointer, so on x86-64 it is passed as one word.
pub(super) trait Parameter {
    /// Of each word: an integer's size, `n` for a count of any size, and `*` before the size of
    /// what a pointer leads to.
    fn shape() -> String;
    fn push(&mut self, words: &mut Vec<u64>);
    fn logged(&self) -> Value;
}

/// The API puts the count of these before the pointer.
pub(crate) struct CountFirst<'a>(pub(crate) &'a mut [u32]);

/// With the index of the first.
pub(crate) struct Rows<'a>(pub(crate) &'a mut [LoadedFunction], pub(crate) u32);

pub(super) type Callback = extern "C" fn(*mut c_void);

macro_rules! parameters {
    ($([$($generic:tt)*] $type:ty, $shape:expr, |$it:ident| $words:expr, $logged:expr;)*) => {$(
        impl<$($generic)*> Parameter for $type {
            fn shape() -> String {
                $shape.into()
            }

            fn push(&mut self, words: &mut Vec<u64>) {
                let $it = self;
                words.extend($words);
            }

            fn logged(&self) -> Value {
                let $it = self;
                $logged
            }
        }
    )*};
}

fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

/// A longer buffer is used in part.
fn count<T>(buffer: &[T]) -> u64 {
    buffer.len().min(u32::MAX as usize) as u64
}

parameters! {
    [] u32, "4", |it| [u64::from(*it)], json!(it);
    [] u64, "8", |it| [*it], json!(it);
    [T: FromBytes + IntoBytes + Immutable] &mut T, format!("*{}", size_of::<T>()),
        |it| [address(&raw mut **it)], bytes(it.as_bytes());
    [T: FromBytes + IntoBytes + Immutable] &mut [T], format!("*{} n", size_of::<T>()),
        |it| [address(it.as_mut_ptr()), count(it)], bytes(it.as_bytes());
    [] &[u8], "*1 n", |it| [address(it.as_ptr()), count(it)], bytes(it);
    [] &CStr, "*1", |it| [address(it.as_ptr())], json!(it.to_string_lossy());
    [] CountFirst<'_>, "n *4", |it| [count(it.0), address(it.0.as_mut_ptr())], bytes(it.0.as_bytes());
    [] Rows<'_>, "*16 4 n", |it| [address(it.0.as_mut_ptr()), it.1.into(), count(it.0)],
        json!({ "first": it.1, "rows": bytes(it.0.as_bytes()) });
    [] Callback, "*1 *1", |it| [*it as usize as u64, 0], { let _ = it; json!("callback") };
}
