//! Finds and loads amd-dbgapi.

use std::{
    cell::Cell,
    error::Error as _,
    ffi::c_void,
    fs,
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    ptr::null_mut,
};

use acctrace_helper::Outcome;

use super::{abi::*, client::CALLBACKS};

const NAME: &str = "librocm-dbgapi.so.0";
/// That of ROCm 6.2. Earlier ones take another table of callbacks.
const FIRST_MINOR_VERSION: u32 = 76;
/// A minor version may change any function's parameters, so a later one must be read first.
const LAST_MINOR_VERSION: u32 = 82;
const CURE: &str = "install rocm-dbgapi of ROCm 6.2 or later (Debian's librocm-dbgapi0)";

thread_local! {
    static LOADED: Cell<Option<Library>> = const { Cell::new(None) };
}

/// It is initialised once, and never unloaded.
#[derive(Clone, Copy)]
pub(crate) struct Library(pub(super) &'static Functions);

/// The newest first, after the one that `/opt/rocm` names.
fn installations() -> Vec<PathBuf> {
    let names = fs::read_dir("/opt").into_iter().flatten().flatten();
    let mut names = Vec::from_iter(names.filter_map(|it| it.file_name().into_string().ok()));
    names.retain(|name| name.starts_with("rocm"));
    names.sort_by_cached_key(|name| {
        let version = Vec::from_iter(name.split(['-', '.']).flat_map(str::parse::<u32>));
        (name != "rocm", std::cmp::Reverse(version))
    });
    names.into_iter().map(|name| Path::new("/opt").join(name).join("lib")).collect()
}

impl Library {
    /// The first that fits: in `folders`, in ROCm's own, or else on the loader's path.
    pub(crate) fn find(folders: impl IntoIterator<Item = PathBuf>) -> Outcome<Self> {
        if let Some(loaded) = LOADED.get() {
            return Ok(loaded);
        }
        let files = folders.into_iter().chain(installations()).map(|folder| folder.join(NAME));
        let (mut files, mut first_failure) = (Vec::from_iter(files.filter(|it| it.exists())), None);
        // The loader would take that name for a library that has been refused.
        files.extend(files.is_empty().then(|| NAME.into()));
        for path in files {
            match Self::load(&path) {
                Ok(library) => {
                    LOADED.set(Some(library));
                    return Ok(library);
                }
                Err(reason) => drop(first_failure.get_or_insert(reason)),
            }
        }
        Err(first_failure.unwrap_or_default())
    }

    pub(super) fn minor_version(self) -> u32 {
        let mut minor = 0;
        // SAFETY: it skips the pointers that are null.
        unsafe { (self.0.get_version)(null_mut(), &mut minor, null_mut()) };
        minor
    }

    fn load(path: &Path) -> Outcome<Self> {
        let shown = path.display();
        // SAFETY: this is AMD's library, whose version is checked before any other call.
        unsafe {
            let library = libloading::Library::new(path).map_err(|error| {
                let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                format!("AMD's debugger library cannot be loaded: {cause}; {CURE}")
            })?;
            // Its LLVM aborts when it is loaded a second time.
            let library = ManuallyDrop::new(library);
            let find = |name: &str| library.get::<*mut c_void>(name).ok().map(|found| *found);
            let functions =
                Functions::load(find).map_err(|name| format!("{shown} lacks {name}; {CURE}"))?;
            let (mut major, mut minor, mut patch) = (0, 0, 0);
            (functions.get_version)(&mut major, &mut minor, &mut patch);
            if major != 0 || !(FIRST_MINOR_VERSION..=LAST_MINOR_VERSION).contains(&minor) {
                let is_old = major == 0 && minor < FIRST_MINOR_VERSION;
                let cure = if is_old { CURE } else { "update acctrace" };
                return Err(format!(
                    "{shown} has version {major}.{minor}.{patch}, and acctrace needs \
                     0.{FIRST_MINOR_VERSION} to 0.{LAST_MINOR_VERSION}; {cure}"
                ));
            }
            super::rights::lend(functions.get_version as *const c_void)
                .ok_or_else(|| format!("the imports of {shown} cannot be redirected"))?;
            let library = Self(Box::leak(Box::new(functions)));
            (library.0.set_log_level)(LOG_LEVEL_WARNING);
            library.check("initialize", (library.0.initialize)(&CALLBACKS))?;
            Ok(library)
        }
    }
}
