//! The one list of back ends.

use acctrace_model::{backend::Backend, demo::Demo};

pub(crate) static BACKENDS: [&Backend; 3] =
    [&acctrace_cuda::BACKEND, &acctrace_hip::BACKEND, &acctrace_opencl::BACKEND];

/// `acctrace demo` takes the first that has a device.
pub(crate) static DEMOS: [(&Backend, &Demo); 2] = [
    (&acctrace_cuda::BACKEND, &acctrace_cuda::demo::DEMO),
    (&acctrace_opencl::BACKEND, &acctrace_opencl::demo::DEMO),
];
