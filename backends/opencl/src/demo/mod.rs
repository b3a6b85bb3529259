//! A matrix product on the first OpenCL device. With PoCL that is the processor.

mod ffi;

use acctrace_model::demo::Demo;

pub static DEMO: Demo = Demo { device: ffi::device_name, multiply: ffi::multiply };
