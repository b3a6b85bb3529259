//! The demo's OpenCL calls. Its process ends right after them, which frees everything.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char, c_void},
    mem::ManuallyDrop,
    ptr::{null, null_mut},
};

use acctrace_model::{
    call,
    demo::{DemoError, Matrix, SIDE, TILE},
};
use libloading::Library;

type Handle = *mut c_void;
type Unused = *const c_void;

const SOURCE: &str = concat!(include_str!("matmul.cl"), "\0");
const CL_DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const CL_DEVICE_NAME: u32 = 0x102b;
const CL_MEM_COPY_HOST_PTR: u64 = 1 << 5;

/// Calls a function that returns a handle and reports its error through a last argument.
macro_rules! create {
    ($library:expr, $name:ident($($arguments:tt)*)) => {{
        let mut code = 0;
        let handle = call!($library, $name($($arguments)*, &mut code => *mut i32) -> Handle);
        DemoError::check(stringify!($name), code)?;
        handle
    }};
}

fn first_device() -> Result<(ManuallyDrop<Library>, Handle), DemoError> {
    let mut platforms: [Handle; 8] = [null_mut(); 8];
    let mut device: Handle = null_mut();
    // SAFETY: the signatures are those of cl.h, and the library is never unloaded.
    unsafe {
        let cl = Library::new("libOpenCL.so.1")
            .map(ManuallyDrop::new)
            .map_err(|_| DemoError::Library("libOpenCL.so.1 cannot be loaded".into()))?;
        call!(cl, clGetPlatformIDs(8 => u32, platforms.as_mut_ptr() => *mut Handle, null() => Unused));
        for platform in platforms.into_iter().take_while(|platform| !platform.is_null()) {
            let code = call!(cl, clGetDeviceIDs(
                platform => Handle, CL_DEVICE_TYPE_ALL => u64, 1 => u32,
                &mut device => *mut Handle, null() => Unused) -> i32);
            if code == 0 {
                return Ok((cl, device));
            }
        }
    }
    Err(DemoError::Library("no OpenCL platform has a device".into()))
}

pub(super) fn device_name() -> Result<String, DemoError> {
    let (cl, device) = first_device()?;
    let mut name = [0u8; 1024];
    // SAFETY: the signature is that of cl.h, and the buffer has the stated size.
    unsafe {
        call!(cl, clGetDeviceInfo(
            device => Handle, CL_DEVICE_NAME => u32, name.len() => usize,
            name.as_mut_ptr() => *mut u8, null() => Unused));
    }
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
}

pub(super) fn multiply(a: &Matrix, b: &Matrix) -> Result<Matrix, DemoError> {
    let (cl, device) = first_device()?;
    let mut product = [0.0; SIDE * SIDE];
    let (bytes, side) = (size_of::<Matrix>(), SIDE as i32);
    // SAFETY: the signatures are those of cl.h, and every buffer holds one `Matrix`.
    unsafe {
        let context = create!(cl, clCreateContext(
            null() => Unused, 1 => u32, &device => *const Handle, null() => Unused, null() => Unused));
        let queue =
            create!(cl, clCreateCommandQueue(context => Handle, device => Handle, 0 => u64));
        let program = create!(cl, clCreateProgramWithSource(
            context => Handle, 1 => u32, &SOURCE.as_ptr() => *const *const u8, null() => Unused));
        call!(cl, clBuildProgram(
            program => Handle, 0 => u32, null() => Unused, null() => Unused, null() => Unused,
            null() => Unused));
        let matmul =
            create!(cl, clCreateKernel(program => Handle, c"matmul".as_ptr() => *const c_char));
        let mut buffer = null_mut();
        for (index, matrix) in (0..).zip([a, b, &product]) {
            buffer = create!(cl, clCreateBuffer(
                context => Handle, CL_MEM_COPY_HOST_PTR => u64, bytes => usize,
                matrix => *const Matrix));
            call!(cl, clSetKernelArg(
                matmul => Handle, index => u32, size_of::<Handle>() => usize,
                &buffer => *const Handle));
        }
        call!(cl, clSetKernelArg(matmul => Handle, 3 => u32, 4 => usize, &side => *const i32));
        call!(cl, clEnqueueNDRangeKernel(
            queue => Handle, matmul => Handle, 2 => u32, null() => Unused,
            &[SIDE; 2] => *const [usize; 2], &[TILE; 2] => *const [usize; 2], 0 => u32,
            null() => Unused, null() => Unused));
        call!(cl, clEnqueueReadBuffer(
            queue => Handle, buffer => Handle, 1 => u32, 0 => usize, bytes => usize,
            &mut product => *mut Matrix, 0 => u32, null() => Unused, null() => Unused));
    }
    Ok(product)
}
