//! The BPF maps that several threads use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use acctrace_abi::{self as abi, Config, Ticket};
use acctrace_model::{api::Api, kernel::Kernel};
use aya::maps::{Array, HashMap, MapData};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{
    Settings, TracerError, audience::Audiences, compile, program::BpfObject, sites::Sites,
    sys::Plain,
};

pub(crate) struct Shared {
    pub(crate) sites: Sites,
    /// One for each site.
    pub(crate) compiled: Vec<abi::Site>,
    /// A launch's kernel until the ledger has seen it.
    pub(crate) unidentified: Arc<Kernel>,
    pub(crate) audiences: Mutex<Audiences>,
    pub(crate) pulse: Mutex<Array<MapData, u64>>,
    config: Mutex<(Config, Array<MapData, Plain<Config>>)>,
    tickets: Mutex<HashMap<MapData, Plain<Ticket>, u8>>,
}

impl Shared {
    pub(crate) fn take(
        object: &mut BpfObject,
        apis: &[&'static Api],
        settings: &Settings,
    ) -> Result<Self, TracerError> {
        let sites = Sites::new(apis, &settings.selection);
        let compiled: Vec<_> =
            sites.iter().map(|(_, site)| compile::site(site, &sites, settings)).collect();
        fill(object, "SITES", &compiled)?;
        if let Some(condition) = &settings.selection.condition {
            fill(object, "TESTS", &compile::tests(condition.expression()))?;
        }
        Ok(Self {
            sites,
            compiled,
            unidentified: Kernel::unnamed("its name was not looked for").into(),
            audiences: Mutex::new(Audiences::new(object.take_map("AUDIENCES")?)),
            pulse: Mutex::new(object.take_map("PULSE")?),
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

fn fill<T>(object: &mut BpfObject, name: &str, rows: &[T]) -> Result<(), TracerError>
where
    T: FromBytes + IntoBytes + Immutable + Copy + 'static,
{
    let mut table: Array<MapData, _> = object.take_map(name)?;
    let stored = (0..).zip(rows).try_for_each(|(index, row)| table.set(index, Plain(*row), 0));
    stored.map_err(TracerError::from_map)
}

/// Each use leaves these values whole, so a panic elsewhere is no reason to refuse them.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
