//! Has the driver write a core of the suspended devices.

use std::{ffi::CString, os::unix::ffi::OsStrExt as _};

use acctrace_helper::{Outcome, Save};

use super::{Live, ffi::codes::dump};

impl Save for Live {
    fn save_core(&mut self, with_memory: bool) -> Outcome<String> {
        self.core_folder = None;
        let folder = tempfile::Builder::new().prefix("acctrace-").tempdir().map_err(|error| {
            format!(
                "cannot make a folder for the core: {error}; give the process a writable TMPDIR"
            )
        })?;
        let path = folder.path().join("device.nvcudmp");
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        let flags = if with_memory { dump::DEFAULT_FLAGS } else { dump::SKIP_GLOBAL_MEMORY };
        self.halted(move |engine| Ok(engine.api().generateCoredump(&name, flags)?))?;
        if !path.is_file() {
            return Err("the driver wrote no core; it needs a context on the device".into());
        }
        self.core_folder = Some(folder);
        Ok(path.to_string_lossy().into())
    }
}
