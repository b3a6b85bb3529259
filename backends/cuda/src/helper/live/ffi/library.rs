//! Loads the driver's libraries into the helper, and gets the table of functions.

use std::{error::Error as _, ffi::c_void, fmt, path::Path, sync::Mutex};

use acctrace_helper::Outcome;
use acctrace_model::sync::lock;
use libloading::Library;

use super::{Api, Failure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub(crate) [u32; 3]);

impl Version {
    /// That of the header which the bindings follow.
    pub(crate) const OURS: Self = Self([13, 2, 172]);
    /// Driver 575's.
    const OLDEST: u32 = 1209;

    pub(super) fn release(self) -> u32 {
        self.0[0].saturating_mul(100).saturating_add(self.0[1])
    }

    pub(crate) fn revision(self) -> u32 {
        self.0[2]
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0[0], self.0[1])
    }
}

/// A vendor's library has threads of its own, so it stays.
fn load(path: &Path) -> Outcome<&'static Library> {
    // SAFETY: the process has chosen this library, and the helper has no more rights than it.
    let library = unsafe { Library::new(path) }.map_err(|error| {
        error.source().map_or_else(|| error.to_string(), |cause| cause.to_string())
    })?;
    Ok(Box::leak(Box::new(library)))
}

/// # Safety
/// `T` must be the symbol's type.
unsafe fn symbol<T: Copy>(driver: &Library, name: &str) -> Outcome<T> {
    // SAFETY: as the caller promises.
    let found = unsafe { driver.get::<T>(name) };
    found.map(|found| *found).map_err(|_| format!("libcuda lacks {name}; reinstall the driver"))
}

static LISTENER: Mutex<Option<Box<dyn Fn() + Send>>> = Mutex::new(None);

/// It runs on a thread of the engine, which refuses all calls from there.
extern "C" fn on_event(_: *mut c_void) {
    lock(&LISTENER).iter().for_each(|listener| listener());
}

impl Api {
    /// libcuda asks for libcudadebugger by its name alone, and so gets the `engine` loaded here.
    pub(crate) fn open(driver: &Path, engine: &Path) -> Outcome<Self> {
        load(engine).map_err(|reason| {
            format!(
                "the process has no usable libcudadebugger.so.1 ({reason}); install the driver's \
                 package of that name, and in a container mount it beside libcuda, as the NVIDIA \
                 Container Toolkit does for NVIDIA_DRIVER_CAPABILITIES=compute"
            )
        })?;
        let driver = load(driver).map_err(|reason| format!("cannot load libcuda: {reason}"))?;
        type GetVersion = unsafe extern "C" fn(&mut u32, &mut u32, &mut u32) -> u32;
        type GetApi = unsafe extern "C" fn(u32, u32, u32, &mut *const c_void) -> u32;
        let check = |call, code| if code == 0 { Ok(()) } else { Err(Failure::of(call, code)) };
        let [mut major, mut minor, mut revision] = [0; 3];
        // SAFETY: the header declares it so.
        check("cudbgGetAPIVersion", unsafe {
            symbol::<GetVersion>(driver, "cudbgGetAPIVersion")?(
                &mut major,
                &mut minor,
                &mut revision,
            )
        })?;
        let version = Version([major, minor, revision]).min(Version::OURS);
        if version.release() < Version::OLDEST {
            return Err(format!(
                "the driver has version {version} of the debugger API, and acctrace needs 12.9; \
                 install driver 575 or later"
            ));
        }
        let (Version([major, minor, revision]), mut table) = (version, std::ptr::null());
        // SAFETY: the header declares these so, and nothing else in the helper uses the variables.
        check("cudbgGetAPI", unsafe {
            *symbol::<*mut u32>(driver, "cudbgApiClientPid")? = std::process::id();
            *symbol::<*mut u32>(driver, "cudbgApiClientRevision")? = revision;
            symbol::<GetApi>(driver, "cudbgGetAPI")?(major, minor, revision, &mut table)
        })?;
        let api = (!table.is_null()).then_some(Self { table: table.cast(), version });
        api.ok_or_else(|| "libcuda gave no debugger functions; reinstall the driver".into())
    }

    /// `listener` is called when there are events.
    pub(crate) fn listen(&self, listener: impl Fn() + Send + 'static) -> Result<(), Failure> {
        *lock(&LISTENER) = Some(Box::new(listener));
        self.setNotifyNewEventCallback31(on_event)
    }
}
