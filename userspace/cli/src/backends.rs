//! The one list of back ends.

use acctrace_helper::{Helper, Host, Process};
use acctrace_model::{api::Api, backend::Backend, demo::Demo};

pub(crate) static BACKENDS: [&Backend; 3] =
    [&acctrace_cuda::BACKEND, &acctrace_hip::BACKEND, &acctrace_opencl::BACKEND];

pub(crate) static APIS: [&Api; 3] =
    [&acctrace_cuda::API, &acctrace_hip::API, &acctrace_opencl::API];

/// `acctrace demo` takes the first that has a device.
pub(crate) static DEMOS: [(&Backend, &Demo); 2] = [
    (&acctrace_cuda::BACKEND, &acctrace_cuda::demo::DEMO),
    (&acctrace_opencl::BACKEND, &acctrace_opencl::demo::DEMO),
];

type Start = fn(Host, Option<Process>) -> Box<dyn Helper>;

pub(crate) static HELPERS: [(&Backend, Start); 1] =
    [(&acctrace_opencl::BACKEND, acctrace_opencl::helper::start)];
