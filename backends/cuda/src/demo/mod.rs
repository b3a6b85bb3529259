//! A matrix product on the first GPU, from PTX that the driver compiles.

mod ffi;

use acctrace_model::demo::Demo;

pub static DEMO: Demo = Demo { device: ffi::device_name, multiply: ffi::multiply };
