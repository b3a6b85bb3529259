//! Gives each kernel name a number, which the probes copy into records in its place.

use std::{collections::HashMap, sync::Arc};

use acctrace_model::kernel::Kernel;

const MAX_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 160;
const _: () = assert!(MAX_BYTES / BYTES_PER_ENTRY < 1 << (acctrace_abi::NAME_ID_BITS - 1));

/// The id of a launch that has no verdict.
const NOT_ASKED: u32 = 0;
const TABLE_FULL: u32 = 1;

pub(crate) struct Kernels {
    by_id: Vec<Arc<Kernel>>,
    ids: HashMap<Arc<Kernel>, u32>,
    bytes: usize,
}

impl Default for Kernels {
    fn default() -> Self {
        let reserved = ["the runtime was not asked for its name", "the table of names is full"];
        let by_id = reserved.map(|reason| Arc::new(Kernel::unnamed(reason))).into();
        Self { by_id, ids: HashMap::new(), bytes: 0 }
    }
}

impl Kernels {
    pub(crate) fn id_of(&mut self, kernel: &Arc<Kernel>) -> u32 {
        if let Some(id) = self.ids.get(kernel) {
            return *id;
        }
        if self.bytes > MAX_BYTES {
            return TABLE_FULL;
        }
        let text = kernel.name().map_or(0, |name| name.demangled.len() + name.symbol.len());
        self.bytes += BYTES_PER_ENTRY + text;
        let id = self.by_id.len() as u32;
        self.by_id.push(kernel.clone());
        self.ids.insert(kernel.clone(), id);
        id
    }

    pub(crate) fn get(&self, id: u32) -> Arc<Kernel> {
        self.by_id.get(id as usize).unwrap_or(&self.by_id[NOT_ASKED as usize]).clone()
    }

    /// Like `get`, unless the id only stands in for a name that was not kept.
    pub(crate) fn kept(&self, id: u32) -> Option<Arc<Kernel>> {
        (id > TABLE_FULL).then(|| self.get(id))
    }
}
