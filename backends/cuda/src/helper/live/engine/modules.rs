//! The cubins that come and go, and the wait for acctrace to find its breakpoints in them.

use std::time::{Duration, Instant};

use acctrace_helper::{CodeObject, Inspect as _, Outcome};
use zerocopy::FromZeros as _;

use super::{Engine, Phase};
use crate::helper::live::ffi::{Rows, codes::image, types};

const MAX_IMAGE_BYTES: u64 = 1 << 30;
const MAX_FUNCTIONS: u32 = 1 << 20;
/// New code is held back for so long until acctrace polls, and then until it resumes.
const POLL_PATIENCE: Duration = Duration::from_secs(2);
const READING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
struct Module {
    key: u64,
    event: types::ImageLoaded,
    /// How many have been loaded lazily.
    functions: u32,
}

#[derive(Default)]
pub(super) struct Modules {
    loaded: Vec<Module>,
    last_key: u64,
    /// acctrace has yet to hear of a change. Until that time the devices wait for it.
    unreported: Option<Instant>,
}

impl Modules {
    pub(super) fn have_changed(&self) -> bool {
        self.unreported.is_some()
    }

    pub(super) fn await_nobody(&mut self) {
        self.unreported = None;
    }

    pub(super) fn awaits_reader(&self, now: Instant) -> Option<Instant> {
        self.unreported.filter(|until| now < *until)
    }
}

impl Engine {
    pub(super) fn on_image_loaded(&mut self, event: types::ImageLoaded) {
        self.use_device(event.dev);
        self.unload(|it| (it.dev, it.handle) == (event.dev, event.handle));
        self.modules.last_key += 1;
        let module = Module { key: self.modules.last_key, event, functions: 0 };
        self.modules.loaded.push(module);
        self.fetch(module);
    }

    fn fetch(&mut self, Module { key, event, .. }: Module) {
        let types::ImageLoaded { dev, size, handle, .. } = event;
        let mut load = || {
            if size > MAX_IMAGE_BYTES {
                return Err("it is over 1 GiB".into());
            }
            let mut cubin = vec![0; size as usize];
            self.api().getElfImageByHandle(dev, handle, image::RELOCATED, &mut cubin)?;
            self.inspector.code.load(key, dev, cubin)
        };
        if let Err(reason) = load() {
            self.note(format!("warning: a cubin of {size} bytes has no symbols here: {reason}"));
        }
        self.on_code_changed();
    }

    /// The event counts all of the module's functions so far.
    pub(super) fn on_functions_loaded(&mut self, event: types::FunctionsLoaded) {
        let is_it = |it: &&mut Module| (it.event.dev, it.event.module) == (event.dev, event.module);
        let Some(module) = self.modules.loaded.iter_mut().find(is_it) else { return };
        let count = event.count.min(MAX_FUNCTIONS);
        let (known, module) = (std::mem::replace(&mut module.functions, count), *module);
        let mut rows =
            vec![types::LoadedFunction::new_zeroed(); count.saturating_sub(known) as usize];
        let is_listed = !rows.is_empty()
            && self
                .api()
                .getLoadedFunctionInfo(event.dev, module.event.handle, Rows(&mut rows, known))
                .is_ok();
        let sections = Vec::from_iter(rows.iter().map(|row| (row.sectionIndex, row.address)));
        // The image has the addresses too, but can be a hundred megabytes.
        match is_listed && self.inspector.code.place(module.key, &sections).is_ok() {
            true => self.on_code_changed(),
            false => self.fetch(module),
        }
    }

    pub(super) fn on_image_unloaded(&mut self, event: types::ImageUnloaded) {
        self.unload(|it| (it.dev, it.handle) == (event.dev, event.handle));
    }

    pub(super) fn on_context_destroyed(&mut self, event: types::ContextDestroyed) {
        self.unload(|it| (it.dev, it.context) == (event.dev, event.context));
        self.faults.forget(event.dev);
    }

    fn unload(&mut self, is_gone: impl Fn(&types::ImageLoaded) -> bool) {
        let gone = Vec::from_iter(self.modules.loaded.extract_if(.., |it| is_gone(&it.event)));
        if !gone.is_empty() {
            gone.iter().for_each(|module| self.inspector.code.unload(module.key));
            self.drop_breakpoints_without_code();
            self.on_code_changed();
        }
    }

    /// The thread that loads the code waits too, since it is about to launch it.
    fn on_code_changed(&mut self) {
        let now = Instant::now();
        let is_heard = self.phase == Phase::Attached && !self.is_held;
        let until = *self.modules.unreported.get_or_insert(if is_heard {
            now + POLL_PATIENCE
        } else {
            now
        });
        if is_heard {
            self.acknowledge_at = self.acknowledge_at.map(|_| until);
        }
    }

    pub(super) fn on_code_reported(&mut self) {
        self.modules.unreported = None;
        self.acknowledge_at = self.acknowledge_at.map(|_| Instant::now() + READING_PATIENCE);
    }

    /// At a resume.
    pub(super) fn await_reader_of_code(&mut self) -> Outcome<()> {
        match &mut self.modules.unreported {
            Some(until) => *until = Instant::now() + POLL_PATIENCE,
            // The breakpoints go in first.
            None => self.plant_in_new_code().and(self.acknowledge())?,
        }
        Ok(())
    }

    pub(in crate::helper::live) fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        if self.is_held {
            self.modules.unreported = None;
        }
        self.inspector.code_objects()
    }
}
