//! Kernel handles and launches. The queries take no lock and make no system call, so acctrace can
//! work out their answers without stopping the program.

use std::{
    ffi::{CString, c_char, c_int},
    mem::MaybeUninit,
    ptr, slice,
};

use super::{call, given, result, text};
use crate::{
    compiler::PARAMETER_BYTES,
    port::{Call, Code, LaunchCall, Parameter},
};

const PARAMETER_COUNT: u32 = 1;
const PARAMETER_TYPE: u32 = 2;
const PARAMETER_NAME: u32 = 3;
const INVALID: c_int = Code::InvalidValue as c_int;

/// It lasts as long as the program.
struct Kernel {
    module: u64,
    name: CString,
    /// The size, type and name of each.
    parameters: Vec<(usize, CString, CString)>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockModuleGetKernel(
    kernel: Option<&mut MaybeUninit<&'static Kernel>>,
    module: u64,
    name: *const c_char,
) -> c_int {
    result(|| {
        // SAFETY: the caller gives a C string.
        let name = unsafe { text(name) }?;
        let found: Vec<Parameter> = call(Call::Parameters { module, kernel: name.clone() })?;
        let in_c = |text: String| CString::new(text).unwrap_or_default();
        let described = |p: Parameter| (p.bytes as usize, in_c(p.type_name), in_c(p.name));
        let parameters = found.into_iter().map(described).collect();
        given(kernel)?.write(Box::leak(Box::new(Kernel { module, name: in_c(name), parameters })));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn mockKernelName(kernel: Option<&Kernel>) -> *const c_char {
    kernel.map_or(ptr::null(), |kernel| kernel.name.as_ptr())
}

/// # Safety
/// `value` is null or has `size` bytes, and `needed` is null or can be written.
unsafe fn give(answer: &[u8], size: usize, value: *mut u8, needed: *mut usize) -> c_int {
    // SAFETY: as above.
    unsafe {
        if !needed.is_null() {
            needed.write(answer.len());
        }
        match value.is_null() {
            true => {}
            false if size < answer.len() => return INVALID,
            false => value.copy_from_nonoverlapping(answer.as_ptr(), answer.len()),
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockKernelInfo(
    kernel: Option<&Kernel>,
    query: u32,
    size: usize,
    value: *mut u8,
    needed: *mut usize,
) -> c_int {
    let (Some(kernel), PARAMETER_COUNT) = (kernel, query) else { return INVALID };
    // SAFETY: the caller promises the same.
    unsafe { give(&(kernel.parameters.len() as u32).to_ne_bytes(), size, value, needed) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockParameterInfo(
    kernel: Option<&Kernel>,
    index: u32,
    query: u32,
    size: usize,
    value: *mut u8,
    needed: *mut usize,
) -> c_int {
    let answer = match (kernel.and_then(|kernel| kernel.parameters.get(index as usize)), query) {
        (Some((_, answer, _)), PARAMETER_TYPE) | (Some((_, _, answer)), PARAMETER_NAME) => answer,
        _ => return INVALID,
    };
    // SAFETY: the caller promises the same.
    unsafe { give(answer.as_bytes_with_nul(), size, value, needed) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockLaunch(
    kernel: Option<&Kernel>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: u64,
    arguments: *const *const u8,
) -> c_int {
    // Even a launch without a kernel or arguments goes to the device, which tells a debugger
    // that waits for it.
    let (module, name, described) = kernel.map_or((0, "".into(), &[][..]), |kernel| {
        (kernel.module, kernel.name.to_string_lossy(), &kernel.parameters)
    });
    let mut parameters = Vec::new();
    for (index, (bytes, ..)) in described.iter().enumerate().filter(|_| !arguments.is_null()) {
        // SAFETY: the caller gives a pointer to each argument.
        parameters.extend(unsafe { slice::from_raw_parts(*arguments.add(index), *bytes) });
        parameters.resize((index + 1) * PARAMETER_BYTES, 0);
    }
    let launch = LaunchCall {
        module,
        kernel: name.into(),
        grid: [grid_x, grid_y, grid_z].map(u64::from),
        block: [block_x, block_y, block_z].map(u64::from),
        shared_bytes,
        stream,
        parameters,
        // SAFETY: it has no precondition.
        thread: unsafe { libc::pthread_self() },
    };
    result(|| call(Call::Launch(launch)))
}
