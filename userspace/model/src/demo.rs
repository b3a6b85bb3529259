//! The sample workload that a back end may offer to `acctrace demo`.

mod ffi;

/// The side of the square matrices; a multiple of `TILE`.
pub const SIDE: usize = 64;
/// The side of a block.
pub const TILE: usize = 16;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DemoError {
    #[error("{0}")]
    Library(String),
    #[error("{function} returned error {code}")]
    Call { function: &'static str, code: i32 },
}

impl DemoError {
    /// Turns a runtime's result code, where 0 is success, into a result.
    pub fn check(function: &'static str, code: i32) -> Result<(), Self> {
        if code == 0 { Ok(()) } else { Err(Self::Call { function, code }) }
    }
}

pub type Matrix = [f32; SIDE * SIDE];

/// Both functions load the vendor's library, so they belong in a process of their own.
pub struct Demo {
    /// The name of the device that `multiply` would use.
    pub device: fn() -> Result<String, DemoError>,
    /// Multiplies two matrices with a kernel named `matmul`.
    pub multiply: fn(&Matrix, &Matrix) -> Result<Matrix, DemoError>,
}
