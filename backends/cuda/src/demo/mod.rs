//! A matrix product on the first GPU, from PTX that the driver compiles.

mod ffi;

use acctrace_model::demo::Demo;

pub static DEMO: Demo = Demo { device: ffi::device_name, multiply: ffi::multiply };

/// The commands that show what this back end can do at the demo's launch.
pub fn tour(_device: &str) -> &'static [&'static str] {
    &["info launch", "bt 4", "print ((float *)arg0)[5]", "stats/f32 arg0"]
}
