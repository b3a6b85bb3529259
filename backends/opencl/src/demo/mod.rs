//! A matrix product on the first OpenCL device. With PoCL that is the processor.

mod ffi;

use acctrace_model::demo::Demo;

pub static DEMO: Demo = Demo { device: ffi::device_name, multiply: ffi::multiply };

const AT_LAUNCH: usize = 3;
const TOUR: [&str; 10] = [
    "info launch",
    "print a[5]",
    "stats a",
    "enter",
    "tbreak :8 block 1,2 thread 3,4",
    "continue",
    "info locals",
    "info lanes block",
    "target host",
    "bt 12",
];

/// The commands that show what this back end can do at the demo's launch on that device.
pub fn tour(device: &str) -> &'static [&'static str] {
    let is_pocl = ["pthread-", "basic-"].iter().any(|driver| device.starts_with(driver));
    if is_pocl { &TOUR } else { &TOUR[..AT_LAUNCH] }
}
