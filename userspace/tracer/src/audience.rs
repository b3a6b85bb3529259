//! Whose calls an attachment's probes take notice of.

use std::{
    io,
    sync::{Arc, Mutex},
};

use acctrace_abi::{EVERYBODY, MAX_LINKS, NOBODY};
use acctrace_model::sync::lock;
use aya::maps::{Array, MapData};

pub(crate) struct Audiences {
    map: Array<MapData, u32>,
    free: Vec<u32>,
}

impl Audiences {
    pub(crate) fn new(map: Array<MapData, u32>) -> Self {
        Self { map, free: (0..MAX_LINKS).rev().collect() }
    }
}

/// A row of the map. It is free again when dropped, so it must outlive the links that name it.
pub(crate) struct Audience {
    pub(crate) row: u32,
    all: Arc<Mutex<Audiences>>,
}

impl Audience {
    pub(crate) fn new(all: &Arc<Mutex<Audiences>>, pid: Option<u32>) -> io::Result<Self> {
        let row = lock(all).free.pop();
        let row =
            row.ok_or_else(|| io::Error::other(format!("{MAX_LINKS} files are probed already")))?;
        let audience = Self { row, all: all.clone() };
        audience.set(pid.unwrap_or(EVERYBODY));
        Ok(audience)
    }

    pub(crate) fn dismiss(&self) {
        self.set(NOBODY);
    }

    fn set(&self, value: u32) {
        let _ = lock(&self.all).map.set(self.row, value, 0);
    }
}

impl Drop for Audience {
    fn drop(&mut self) {
        lock(&self.all).free.push(self.row);
    }
}
