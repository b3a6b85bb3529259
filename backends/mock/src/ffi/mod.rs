//! The runtime library: the functions of `mockacc.h`, whose callers answer for their pointers.
#![allow(unsafe_code, non_snake_case, non_upper_case_globals)]

mod kernel;

use std::{
    cell::RefCell,
    ffi::{CStr, CString, OsStr, c_char, c_int},
    fs,
    io::{self, Read as _},
    mem,
    os::{
        fd::AsRawFd as _,
        unix::{ffi::OsStrExt as _, net::UnixStream, process::CommandExt as _},
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    slice,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use acctrace_helper::Bytes;
use serde::de::DeserializeOwned;

use crate::{
    machine::Machine,
    port::{Answer, Call, Code, Failure, Port},
};

/// Debuggers read it; 0 until there is a device.
#[unsafe(no_mangle)]
static mockDebugPort: AtomicU64 = AtomicU64::new(0);
/// Its standard input closes when the program ends.
static DEVICE: Mutex<Option<Child>> = Mutex::new(None);
thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// Each call has a connection of its own, so one that waits holds up no other thread.
fn call<T: DeserializeOwned>(call: Call) -> Answer<T> {
    match mockDebugPort.load(SeqCst) {
        0 => Err(Failure(Code::NoDevice, "call mockInit first".into())),
        number => Port::connect(number)?.call(&call),
    }
}

fn result(work: impl FnOnce() -> Answer<()>) -> c_int {
    let Err(Failure(code, reason)) = work() else { return 0 };
    LAST_ERROR.set(CString::new(reason).unwrap_or_default());
    code as c_int
}

fn given<T>(pointer: Option<T>) -> Answer<T> {
    pointer.ok_or_else(|| "a pointer is null".into())
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> Answer<String> {
    // SAFETY: as above.
    given((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()))
}

pub(crate) fn is_same_user(socket: &UnixStream) -> bool {
    let (mut peer, mut size) =
        (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as _);
    let (socket, out) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` has `size` bytes.
    unsafe {
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size) == 0
            && peer.uid == libc::geteuid()
    }
}

/// The device's executable lies beside this library.
fn device_path() -> Option<PathBuf> {
    // SAFETY: `dladdr` fills in plain data, and its name lasts as long as the library.
    let library = unsafe {
        let mut found = mem::zeroed();
        (libc::dladdr((&raw const DEVICE).cast(), &mut found) != 0)
            .then(|| CStr::from_ptr(found.dli_fname))?
    };
    Some(Path::new(OsStr::from_bytes(library.to_bytes())).with_file_name("mockacc-helper"))
}

fn start_device(path: &Path, units: u32, lanes_per_unit: u32) -> io::Result<Child> {
    let mut command = Command::new(path);
    command.arg("--device").args([units, lanes_per_unit].map(|number| number.to_string()));
    // Keys pressed at the program's terminal are not meant for the hardware.
    let mut device =
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut number = [0; 8];
    device.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.read_exact(&mut number)?;
    mockDebugPort.store(u64::from_le_bytes(number), SeqCst);
    Ok(device)
}

#[unsafe(no_mangle)]
extern "C" fn mockInit(units: u32, lanes_per_unit: u32) -> c_int {
    result(|| {
        Machine::new(units, lanes_per_unit)?;
        let mut device = DEVICE.lock().unwrap_or_else(PoisonError::into_inner);
        if device.is_some() {
            return Err("mockInit was called before".into());
        }
        let path = device_path().unwrap_or_default();
        let failed = |error| Failure(Code::NoDevice, format!("{}: {error}", path.display()));
        *device = Some(start_device(&path, units, lanes_per_unit).map_err(failed)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn mockLastError() -> *const c_char {
    LAST_ERROR.with_borrow(|text| text.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn mockMalloc(address: Option<&mut mem::MaybeUninit<u64>>, bytes: u64) -> c_int {
    result(|| {
        given(address)?.write(call(Call::Allocate { bytes })?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn mockFree(address: u64) -> c_int {
    result(|| call(Call::Free { address }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockCopyToDevice(address: u64, from: *const u8, bytes: usize) -> c_int {
    result(|| {
        // SAFETY: the caller's buffer has that size.
        let from = given((!from.is_null()).then(|| unsafe { slice::from_raw_parts(from, bytes) }))?;
        call(Call::CopyIn { address, bytes: Bytes(from.into()) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockCopyToHost(to: *mut u8, address: u64, length: u64) -> c_int {
    result(|| {
        let to = given(Some(to).filter(|to| !to.is_null()))?;
        let Bytes(bytes) = call(Call::CopyOut { address, length })?;
        // SAFETY: the caller's buffer has `length` bytes.
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len().min(length as usize)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mockModuleLoad(
    module: Option<&mut mem::MaybeUninit<u64>>,
    path: *const c_char,
) -> c_int {
    result(|| {
        // SAFETY: the caller gives a C string.
        let path = unsafe { text(path) }?;
        let unread = |error| Failure(Code::NotFound, format!("{path}: {error}"));
        let source = fs::read_to_string(&path).map_err(unread)?;
        let path = fs::canonicalize(&path).map_err(unread)?.to_string_lossy().into();
        given(module)?.write(call(Call::Load { path, source })?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn mockModuleUnload(module: u64) -> c_int {
    result(|| call(Call::Unload { module }))
}

#[unsafe(no_mangle)]
extern "C" fn mockSynchronize() -> c_int {
    result(|| call(Call::Synchronize))
}
