//! libcuda's debugger variables and functions in the process.

use std::{collections::HashMap, os::unix::fs::FileExt as _};

use acctrace_helper::{Given, Host, Outcome, Process};
use serde_json::json;

use super::log;

pub(super) const IPC_FLAG: &str = "cudbgIpcFlag";
pub(super) const RPC_ENABLED: &str = "cudbgRpcEnabled";
pub(super) const CLIENT_PID: &str = "cudbgApiClientPid";
pub(super) const CLIENT_REVISION: &str = "cudbgApiClientRevision";
pub(super) const SESSION: &str = "cudbgSessionId";
pub(super) const CAPABILITIES: &str = "cudbgDebuggerCapabilities";
pub(super) const INITIALIZED: &str = "cudbgDebuggerInitialized";
pub(super) const MUST_RUN: &str = "cudbgResumeForAttachDetach";
/// Its low half is the result, and its high half a place in the driver.
pub(super) const INTERNAL_ERROR: &str = "cudbgReportedDriverInternalErrorCode";
pub(super) const ATTACH: &str = "cudbgApiAttach";
pub(super) const DETACH: &str = "cudbgApiDetach";
pub(super) const ATTACH_FD: &str = "cudbgInitiateDebuggerAttachProcedureFd";
pub(super) const ATTACH_FINISHED: &str = "cudbgReportAttachProcedureFinished";
pub(super) const INJECTION_PATH: &str = "cudbgInjectionPath";

const REQUIRED: [&str; 11] = [
    IPC_FLAG,
    RPC_ENABLED,
    CLIENT_PID,
    CLIENT_REVISION,
    SESSION,
    CAPABILITIES,
    INITIALIZED,
    MUST_RUN,
    INTERNAL_ERROR,
    ATTACH,
    DETACH,
];
const OPTIONAL: [&str; 3] = [ATTACH_FD, ATTACH_FINISHED, INJECTION_PATH];

pub(super) struct Target {
    /// `None` once acctrace has gone.
    pub(super) host: Option<Host>,
    pub(super) pid: u32,
    addresses: HashMap<&'static str, u64>,
}

impl Target {
    pub(super) fn find(host: &Host, process: &Process) -> Outcome<Self> {
        let mut addresses = HashMap::new();
        for name in REQUIRED.into_iter().chain(OPTIONAL) {
            let found = host.symbol(name, Some(process.runtime_address))?;
            if found.is_none() && REQUIRED.contains(&name) {
                return Err(format!(
                    "{} has no debugger interface (it lacks {name}); run the program with \
                     NVIDIA's own libcuda",
                    process.runtime
                ));
            }
            addresses.extend(found.map(|address| (name, address)));
        }
        Ok(Self { host: Some(host.clone()), pid: process.pid, addresses })
    }

    pub(super) fn address(&self, name: &str) -> Outcome<u64> {
        self.addresses.get(name).copied().ok_or_else(|| format!("libcuda lacks {name}"))
    }

    pub(super) fn host(&self) -> Outcome<&Host> {
        self.host.as_ref().ok_or_else(|| "acctrace has gone".into())
    }

    pub(super) fn get(&self, name: &str) -> Outcome<u32> {
        let (address, mut bytes) = (self.address(name)?, [0; 4]);
        if read_memory(address, &mut bytes).is_none() {
            let read = self.host()?.read(address, 4)?;
            bytes = read.try_into().map_err(|_| format!("cannot read {name} in the process"))?;
        }
        let value = u32::from_le_bytes(bytes);
        log::write("get", || json!({ "symbol": name, "value": value }));
        Ok(value)
    }

    pub(super) fn set(&self, name: &str, value: u32) -> Outcome<()> {
        self.write(name, &value.to_le_bytes())
    }

    pub(super) fn write(&self, name: &str, bytes: &[u8]) -> Outcome<()> {
        let address = self.address(name)?;
        log::write("set", || json!({ "symbol": name, "value": log::bytes(bytes) }));
        write_memory(address, bytes).map_or_else(|| self.host()?.write(address, bytes), Ok)
    }

    pub(super) fn call(&self, name: &str) -> Outcome<()> {
        log::write("inferior_call", || json!({ "name": name }));
        let result = self.host()?.call(self.address(name)?, &[]);
        result.map(drop).map_err(|reason| format!("{name} {reason}"))
    }
}

/// Whether a debugger is attached, or was when it died.
pub(super) fn has_client(host: &Host, process: &Process) -> bool {
    let address = host.symbol(IPC_FLAG, Some(process.runtime_address)).ok().flatten();
    address.and_then(|at| host.read(at, 4).ok()).is_some_and(|flag| flag.iter().any(|it| *it != 0))
}

/// These two work on any thread, and when acctrace dies in the middle of an attach or a detach.
pub(super) fn read_memory(address: u64, to: &mut [u8]) -> Option<()> {
    Given::get().memory.as_ref()?.read_exact_at(to, address).ok()
}

pub(super) fn write_memory(address: u64, bytes: &[u8]) -> Option<()> {
    Given::get().memory.as_ref()?.write_all_at(bytes, address).ok()
}
