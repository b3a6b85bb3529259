//! The demo's driver calls. Its process ends right after them, which frees everything.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char, c_void},
    mem::ManuallyDrop,
    ptr::null_mut,
};

use acctrace_model::{
    call,
    demo::{DemoError, Matrix, SIDE, TILE},
};
use libloading::Library;

type Handle = *mut c_void;

const PTX: &str = concat!(include_str!("matmul.ptx"), "\0");

fn first_device() -> Result<(ManuallyDrop<Library>, i32), DemoError> {
    let mut device = 0;
    // SAFETY: the signatures are those of cuda.h, and the library is never unloaded.
    unsafe {
        let cuda = Library::new("libcuda.so.1")
            .map(ManuallyDrop::new)
            .map_err(|_| DemoError::Library("libcuda.so.1 cannot be loaded".into()))?;
        call!(cuda, cuInit(0 => u32));
        call!(cuda, cuDeviceGet(&mut device => *mut i32, 0 => i32));
        Ok((cuda, device))
    }
}

pub(super) fn device_name() -> Result<String, DemoError> {
    let (cuda, device) = first_device()?;
    let mut name = [0u8; 256];
    // SAFETY: the signature is that of cuda.h, and the buffer has the stated size.
    unsafe {
        call!(cuda, cuDeviceGetName(name.as_mut_ptr() => *mut u8, 255 => i32, device => i32))
    };
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
}

pub(super) fn multiply(a: &Matrix, b: &Matrix) -> Result<Matrix, DemoError> {
    let (cuda, device) = first_device()?;
    let [mut context, mut module, mut matmul]: [Handle; 3] = [null_mut(); 3];
    let (mut buffers, mut product) = ([0u64; 3], [0.0; SIDE * SIDE]);
    let (bytes, side) = (size_of::<Matrix>(), SIDE as u32);
    let (blocks, tile) = ((SIDE / TILE) as u32, TILE as u32);
    // SAFETY: the signatures are those of cuda.h, and every buffer holds one `Matrix`.
    unsafe {
        call!(cuda, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => i32));
        call!(cuda, cuCtxSetCurrent(context => Handle));
        call!(cuda, cuModuleLoadData(&mut module => *mut Handle, PTX.as_ptr() => *const u8));
        call!(cuda, cuModuleGetFunction(
            &mut matmul => *mut Handle, module => Handle, c"matmul".as_ptr() => *const c_char));
        for buffer in &mut buffers {
            call!(cuda, cuMemAlloc_v2(buffer => *mut u64, bytes => usize));
        }
        for (buffer, input) in buffers.into_iter().zip([a, b]) {
            call!(cuda, cuMemcpyHtoD_v2(buffer => u64, input => *const Matrix, bytes => usize));
        }
        let [a, b, c] = buffers.each_ref().map(|buffer| (&raw const *buffer).cast::<c_void>());
        let parameters = [a, b, c, (&raw const side).cast()];
        call!(cuda, cuLaunchKernel(
            matmul => Handle, blocks => u32, blocks => u32, 1 => u32, tile => u32, tile => u32,
            1 => u32, 0 => u32, null_mut() => Handle,
            parameters.as_ptr() => *const *const c_void, null_mut() => *mut Handle));
        call!(cuda, cuMemcpyDtoH_v2(&mut product => *mut Matrix, buffers[2] => u64, bytes => usize));
    }
    Ok(product)
}
