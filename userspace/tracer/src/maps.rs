//! The BPF maps that several threads use.

use std::sync::{Mutex, MutexGuard, PoisonError};

use acctrace_abi::{Config, Ticket};
use aya::maps::{Array, HashMap, MapData};

use crate::{
    TracerError, audience::Audiences, kernels::Kernels, program::BpfObject, sites::Sites,
    sys::Plain,
};

pub(crate) struct Shared {
    pub(crate) sites: Sites,
    pub(crate) audiences: Mutex<Audiences>,
    pub(crate) kernels: Mutex<Kernels>,
    pub(crate) pulse: Mutex<Array<MapData, u64>>,
    pub(crate) epochs: Mutex<Array<MapData, u32>>,
    config: Mutex<(Config, Array<MapData, Plain<Config>>)>,
    tickets: Mutex<HashMap<MapData, Plain<Ticket>, u8>>,
}

impl Shared {
    pub(crate) fn take(object: &mut BpfObject, sites: Sites) -> Result<Self, TracerError> {
        let mut table: Array<MapData, _> = object.take_map("SITES")?;
        for (index, site) in (0..).zip(sites.compile()) {
            table.set(index, Plain(site), 0).map_err(TracerError::from_map)?;
        }
        Ok(Self {
            sites,
            audiences: Mutex::new(Audiences::new(object.take_map("AUDIENCES")?)),
            kernels: Mutex::default(),
            pulse: Mutex::new(object.take_map("PULSE")?),
            epochs: Mutex::new(object.take_map("EPOCHS")?),
            config: Mutex::new((Config::default(), object.take_map("CONFIG")?)),
            tickets: Mutex::new(object.take_map("TICKETS")?),
        })
    }

    pub(crate) fn configure(&self, change: impl FnOnce(&mut Config)) {
        let (config, map) = &mut *lock(&self.config);
        change(config);
        // Storing to an array within its bounds cannot fail.
        let _ = map.set(0, Plain(*config), 0);
    }

    pub(crate) fn is_waiting(&self, ticket: Ticket) -> bool {
        lock(&self.tickets).get(&Plain(ticket), 0).is_ok()
    }

    /// False when the thread had already stopped waiting.
    pub(crate) fn end_wait(&self, ticket: Ticket) -> bool {
        lock(&self.tickets).remove(&Plain(ticket)).is_ok()
    }
}

/// Each use leaves these values whole, so a panic elsewhere is no reason to refuse them.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
