//! Loads the embedded BPF object.

use std::{
    collections::{HashMap, HashSet},
    ffi::CStr,
    os::fd::{AsFd as _, AsRawFd as _, OwnedFd},
};

use aya::maps::{Map, MapData, MapError};
use aya_obj::{Object, btf::BtfFeatures};

use crate::{
    LinkKind, TracerError,
    sys::{self, SharedWords},
};

pub(crate) const OBJECT: &[u8] = aya::include_bytes_aligned!("../../../ebpf/probes.bpf.o");
const SLEEPLESS_OBJECT: &[u8] = aya::include_bytes_aligned!("../../../ebpf/sleepless.bpf.o");
const LOG_BYTES: usize = 4 << 20;
const LOG_LINES_SHOWN: usize = 12;

/// The object, with its maps created and its code pointing at them.
pub(crate) struct BpfObject {
    object: Object,
    btf: OwnedFd,
    maps: HashMap<String, MapData>,
    pub(crate) can_sleep: bool,
}

impl BpfObject {
    /// The programs that can hold a thread, or else those that only record; and the loader's,
    /// which was the trial.
    pub(crate) fn best() -> Result<(Self, OwnedFd), TracerError> {
        let attempt = |can_sleep| {
            let object = Self::create(can_sleep)?;
            object.load_program("loader_step", LinkKind::PerfEvent).map(|program| (object, program))
        };
        match attempt(std::env::var_os("ACCTRACE_NO_SLEEPABLE").is_none()) {
            Err(TracerError::System { error, .. } | TracerError::Rejected { error, .. })
                if matches!(error.raw_os_error(), Some(libc::E2BIG | libc::EINVAL)) =>
            {
                attempt(false)
            }
            outcome => outcome,
        }
    }

    fn create(can_sleep: bool) -> Result<Self, TracerError> {
        let bytes = if can_sleep { OBJECT } else { SLEEPLESS_OBJECT };
        let mut object = Object::parse(bytes).map_err(TracerError::object)?;
        let definitions = std::mem::take(&mut object.maps);
        let mut maps = HashMap::new();
        for (name, definition) in &definitions {
            let map = MapData::create(definition.clone(), name, None);
            maps.insert(name.clone(), map.map_err(TracerError::from_map)?);
        }

        // Callbacks need BTF. It has no kind that is newer than Linux 5.15.
        let features = BtfFeatures::new(true, true, true, true, true, true, true, true);
        let btf = object.fixup_and_sanitize_btf(&features).map_err(TracerError::object)?;
        let btf = btf.ok_or_else(|| TracerError::object("it has no BTF"))?.to_bytes();
        let btf = sys::load_btf(&btf).map_err(TracerError::during("load BPF type information"))?;

        let text_sections: HashSet<_> = object.functions.keys().map(|key| key.0).collect();
        let descriptors = (definitions.iter())
            .map(|(name, definition)| (&**name, maps[name].fd().as_fd().as_raw_fd(), definition));
        object.relocate_maps(descriptors, &text_sections).map_err(TracerError::object)?;
        object.relocate_calls(&text_sections).map_err(TracerError::object)?;
        Ok(Self { object, btf, maps, can_sleep })
    }

    pub(crate) fn take_map<T: TryFrom<Map, Error = MapError>>(
        &mut self,
        name: &str,
    ) -> Result<T, TracerError> {
        let data = self.maps.remove(name).ok_or_else(|| missing(name))?;
        Map::from_map_data(data).and_then(T::try_from).map_err(TracerError::from_map)
    }

    /// An array of `bytes` in all, as memory that is shared with the programs.
    pub(crate) fn take_memory(
        &mut self,
        name: &str,
        bytes: usize,
    ) -> Result<SharedWords, TracerError> {
        let data = self.maps.remove(name).ok_or_else(|| missing(name))?;
        SharedWords::map(data.fd().as_fd(), bytes).map_err(TracerError::during("map BPF memory"))
    }

    pub(crate) fn load_program(&self, name: &str, kind: LinkKind) -> Result<OwnedFd, TracerError> {
        let program = self.object.programs.get(name).ok_or_else(|| missing(name))?;
        let function = &self.object.functions[&program.function_key()];
        let multi = kind == LinkKind::Multi;
        let load = |log: &mut [u8]| {
            sys::load_program(
                function,
                &program.license,
                self.btf.as_fd(),
                (self.can_sleep, multi),
                log,
            )
        };
        load(&mut []).map_err(|error| {
            if error.raw_os_error() == Some(libc::EPERM) {
                return TracerError::NotPermitted("load BPF programs");
            }
            // Logging slows the verifier, so only a failure pays for it.
            let mut log = vec![0; LOG_BYTES];
            drop(load(&mut log));
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let lines: Vec<_> = log.lines().collect();
            let log = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
            TracerError::Rejected { error, log }
        })
    }
}

fn missing(name: &str) -> TracerError {
    TracerError::object(format!("it has no {name}"))
}
