//! What the values of a device need beyond a `Machine`.

use acctrace_model::target::TargetError;

pub trait Lanes {
    /// `level` is an `Activation`'s.
    fn frame(&self, tid: u32, level: usize) -> Option<LaneFrame>;
    /// The generic address at which that address space begins.
    fn window(&self, space: SpaceName<'_>) -> Option<u64>;
    /// As `Target::read_memory`, but shared and private memory are that lane's.
    fn read(&self, tid: u32, address: u64, buffer: &mut [u8]) -> Result<(), TargetError>;
    fn write(&self, tid: u32, address: u64, bytes: &[u8]) -> Result<(), TargetError>;
    /// The register of `Target::registers` in which a function returns a scalar.
    fn result_register(&self, is_float: bool) -> Option<&str>;
}

#[derive(Debug, Clone, Copy)]
pub enum SpaceName<'a> {
    /// A `DW_AT_address_class`.
    Class(u64),
    Named(&'a str),
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LaneFrame {
    /// The DWARF number, the value, and the register of `Target::registers` that holds it now.
    pub registers: Vec<(u64, u64, Option<&'static str>)>,
    /// The generic addresses that registers stand for as a frame base, where that is not their value.
    pub bases: Vec<(u64, u64)>,
    /// The lane's `[x, y, z]` and the block's size, where the whole block shares the frame. A
    /// variable that is an array `[z][y][x]` of that size then stands for the lane's element.
    pub element: Option<([u64; 3], [u64; 3])>,
    /// The frame's other variables hold another lane's values.
    pub only_elements: bool,
    /// The generic addresses of variables that have no location in the debug information.
    pub places: Vec<(String, u64)>,
}
