//! The engine's two queues of events.

use std::time::Instant;

use acctrace_helper::Outcome;

use super::{Engine, Phase};
use crate::helper::live::{
    ffi::{
        Failure,
        codes::{error, event, queue},
        types::{self, Event},
    },
    gpu::asked,
};

/// For so many, requests have to wait.
const MAX_AT_ONCE: usize = 256;

impl Engine {
    pub(super) fn drain(&mut self) -> Outcome<()> {
        for queue in [queue::SYNC, queue::ASYNC] {
            for count in 1..=MAX_AT_ONCE {
                let next = match asked(|next| self.api().getNextEvent(queue, next)) {
                    Ok(Event { kind: event::INVALID, .. }) => break,
                    Err(failure) if failure.code == error::NO_EVENT_AVAILABLE => break,
                    other => other?,
                };
                if queue == queue::SYNC {
                    self.acknowledge_at.get_or_insert_with(Instant::now);
                }
                // More may be queued behind it without another notice.
                if count == MAX_AT_ONCE || queue == queue::SYNC {
                    self.drain_at = Instant::now();
                }
                self.handle(&next)?;
            }
        }
        Ok(())
    }

    pub(super) fn acknowledge(&mut self) -> Outcome<()> {
        match self.acknowledge_at.take() {
            Some(_) => Ok(self.api().acknowledgeSyncEvents()?),
            None => Ok(()),
        }
    }

    fn handle(&mut self, next: &Event) -> Outcome<()> {
        // The manual wants the devices suspended for each event. Around an attach that may fail.
        if next.kind != event::DETACH_COMPLETE {
            self.halt()
                .or_else(|reason| (self.phase != Phase::Attached).then_some(()).ok_or(reason))?;
        }
        match next.kind {
            event::DETACH_COMPLETE => self.phase = Phase::Detached,
            _ if self.phase > Phase::Attached => {}
            event::ATTACH_COMPLETE => (self.phase, self.is_held) = (Phase::Attached, true),
            event::INTERNAL_ERROR => {
                let code = next.case::<types::InternalError>().errorType;
                return Err(Failure::of("engine", code).into());
            }
            event::CTX_CREATE => {
                self.use_device(next.case::<types::ContextCreated>().dev);
                // An earlier suspension knew nothing of this context.
                self.inspector.gpu.is_suspended = false;
                let _ = self.halt();
            }
            event::CTX_DESTROY => self.on_context_destroyed(next.case()),
            event::ELF_IMAGE_LOADED => self.on_image_loaded(next.case()),
            event::ELF_IMAGE_UNLOADED => self.on_image_unloaded(next.case()),
            event::FUNCTIONS_LOADED => self.on_functions_loaded(next.case()),
            event::KERNEL_READY => self.on_kernel_ready(next.case())?,
            event::ALL_DEVICES_SUSPENDED => {
                self.distrust();
                self.hits.may_have_trapped = true;
                self.faults.announced |= next.case::<types::Suspended>().faultedDevicesMask;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn use_device(&mut self, device: u32) {
        if !self.gpu().in_use.contains(&device) {
            self.inspector.gpu.in_use.push(device);
        }
    }
}
