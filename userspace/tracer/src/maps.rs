//! What several threads use: the sites, the settings, and the threads that wait.

use std::sync::{Arc, Mutex};

use acctrace_abi::{self as abi, Config, Ticket};
use acctrace_model::{api::Api, kernel::Kernel, sync::lock};
use aya::maps::{Array, HashMap, MapData};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{
    Settings, TracerError, compile, program::BpfObject, sharing::Uplink, sites::Sites, sys::Plain,
    traps::Standing,
};

pub(crate) struct Shared {
    pub(crate) sites: Sites,
    /// One for each site.
    pub(crate) compiled: Vec<abi::Site>,
    /// A launch's kernel until the ledger has seen it.
    pub(crate) unidentified: Arc<Kernel>,
    waits: Waits,
}

type ConfigMap = Array<MapData, Plain<Config>>;

/// Where threads wait.
enum Waits {
    InProbes {
        config: Box<Mutex<(Config, ConfigMap)>>,
        tickets: Mutex<HashMap<MapData, Plain<Ticket>, u8>>,
        stopped_thread: Box<Mutex<Array<MapData, u32>>>,
    },
    AtTraps(Arc<Standing>),
    AtDaemon(Arc<Uplink>),
}

impl Shared {
    fn new(apis: &[&'static Api], settings: &Settings, waits: Waits) -> Self {
        let sites = Sites::new(apis, &settings.selection);
        let compiled =
            sites.iter().map(|(_, site)| compile::site(site, &sites, settings)).collect();
        let unidentified = Kernel::unnamed("its name was not looked for").into();
        Self { sites, compiled, unidentified, waits }
    }

    pub(crate) fn take(
        object: &mut BpfObject,
        apis: &[&'static Api],
        settings: &Settings,
    ) -> Result<Self, TracerError> {
        let config = Mutex::new((Config::default(), object.take_map("CONFIG")?)).into();
        let tickets = Mutex::new(object.take_map("TICKETS")?);
        let stopped_thread = Mutex::new(object.take_map("STOPPED_THREAD")?).into();
        let shared = Self::new(apis, settings, Waits::InProbes { config, tickets, stopped_thread });
        fill(object, "SITES", &shared.compiled)?;
        if let Some(condition) = &settings.selection.condition {
            fill(object, "TESTS", &compile::tests(condition.expression()))?;
        }
        Ok(shared)
    }

    pub(crate) fn at_traps(
        apis: &[&'static Api],
        settings: &Settings,
        standing: Arc<Standing>,
    ) -> Self {
        Self::new(apis, settings, Waits::AtTraps(standing))
    }

    pub(crate) fn at_daemon(apis: &[&'static Api], uplink: Arc<Uplink>) -> Self {
        Self::new(apis, &Settings::of_daemon(), Waits::AtDaemon(uplink))
    }

    pub(crate) fn uplink(&self) -> Option<&Uplink> {
        if let Waits::AtDaemon(uplink) = &self.waits { Some(uplink) } else { None }
    }

    pub(crate) fn configure(&self, change: impl FnOnce(&mut Config)) {
        match &self.waits {
            Waits::InProbes { config, .. } => {
                let (config, map) = &mut *lock(config);
                change(config);
                // Storing to an array within its bounds cannot fail.
                let _ = map.set(0, Plain(*config), 0);
            }
            Waits::AtTraps(standing) => change(&mut lock(&standing.config)),
            Waits::AtDaemon(uplink) => uplink.configure(change),
        }
    }

    /// The warden reports no trap of a thread in a call, so only the probes need to know.
    pub(crate) fn set_stopped_thread(&self, tid: u32) {
        match &self.waits {
            Waits::InProbes { stopped_thread, .. } => _ = lock(stopped_thread).set(0, tid, 0),
            Waits::AtTraps(_) => {}
            Waits::AtDaemon(uplink) => uplink.overlook(tid),
        }
    }

    pub(crate) fn is_waiting(&self, ticket: Ticket) -> bool {
        match &self.waits {
            Waits::InProbes { tickets, .. } => lock(tickets).get(&Plain(ticket), 0).is_ok(),
            Waits::AtTraps(standing) => standing.is_waiting(ticket),
            Waits::AtDaemon(uplink) => uplink.is_waiting(ticket),
        }
    }

    /// False when the thread had already stopped waiting.
    pub(crate) fn end_wait(&self, ticket: Ticket) -> bool {
        match &self.waits {
            Waits::InProbes { tickets, .. } => lock(tickets).remove(&Plain(ticket)).is_ok(),
            Waits::AtTraps(standing) => standing.end_wait(ticket),
            Waits::AtDaemon(uplink) => uplink.end_wait(ticket),
        }
    }

    /// Whether a match goes on, and is counted, because another process is stopped. The BPF
    /// programs see to that themselves.
    pub(crate) fn passes_during_stop(&self, pid: u32) -> bool {
        match &self.waits {
            Waits::InProbes { .. } => false,
            Waits::AtTraps(standing) => standing.passes_during_stop(pid),
            Waits::AtDaemon(uplink) => uplink.passes_during_stop(pid),
        }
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
