//! The calls that are no queries.

use std::{
    mem,
    ops::Range,
    os::fd::{BorrowedFd, OwnedFd},
    ptr::{self, null, null_mut},
};

use super::{Of, Session, Status, abi::*, take, take_text};

const UNREADABLE: [i32; 2] = [STATUS_ERROR_MEMORY_ACCESS, STATUS_ERROR_MEMORY_UNAVAILABLE];

macro_rules! call {
    ($session:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: the library checks handles, and each pointer is to as much as it is told of.
        $session.library.check(stringify!($name), unsafe {
            ($session.library.0.$name)($($argument),*)
        })
    };
}

/// An address space, as one lane sees it.
#[derive(Clone, Copy)]
pub(crate) struct Whose {
    pub(crate) wave: u64,
    pub(crate) lane: u32,
    pub(crate) space: u64,
}

impl Whose {
    pub(crate) const GLOBAL: Self = Self { wave: 0, lane: LANE_NONE, space: ADDRESS_SPACE_GLOBAL };
}

impl Session {
    pub(crate) fn detach(&self) -> Status<()> {
        call!(self, process_detach(self.process))
    }

    /// It can be read when there may be events.
    pub(crate) fn notifier(&self) -> Result<OwnedFd, String> {
        let number = self.get::<u32>(Of::Process, PROCESS_INFO_NOTIFIER)? as i32;
        if number < 0 {
            return Err("amd-dbgapi has no notifier".into());
        }
        // SAFETY: it is open until `detach`.
        unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().map_err(|it| it.to_string())
    }

    pub(crate) fn set_progress(&self, progress: u32) -> Status<()> {
        call!(self, process_set_progress(self.process, progress))
    }

    pub(crate) fn set_wave_creation(&self, creation: u32) -> Status<()> {
        call!(self, process_set_wave_creation(self.process, creation))
    }

    pub(crate) fn make_memory_precise(&self) -> Status<()> {
        call!(self, set_memory_precision(self.process, MEMORY_PRECISION_PRECISE))
    }

    /// Its id and its kind.
    pub(crate) fn next_event(&self) -> Status<Option<(u64, u32)>> {
        let (mut id, mut kind) = (0, EVENT_KIND_NONE);
        call!(self, process_next_pending_event(self.process, &mut id, &mut kind))?;
        Ok((kind != EVENT_KIND_NONE).then_some((id, kind)))
    }

    pub(crate) fn event_processed(&self, event: u64) -> Status<()> {
        call!(self, event_processed(event))
    }

    /// Returns whether the thread may go on at once. Otherwise an event gives `tid` back.
    pub(crate) fn report_hit(&self, breakpoint: u64, tid: u32) -> Status<bool> {
        let (thread, mut action) = (ptr::without_provenance_mut(tid as usize), 0);
        call!(self, report_breakpoint_hit(breakpoint, thread, &mut action))?;
        Ok(action == BREAKPOINT_ACTION_RESUME)
    }

    /// The numbers of the packets that are not done, and their bytes.
    pub(crate) fn packets(&self, queue: u64) -> Status<(Range<u64>, Vec<u8>)> {
        let (mut read, mut write, mut size, mut bytes) = (0, 0, 0, null_mut());
        call!(self, queue_packet_list(queue, &mut read, &mut write, &mut size, &mut bytes))?;
        // SAFETY: it gives so many bytes for us to free.
        Ok((read..write, unsafe { take(bytes.cast(), size) }))
    }

    pub(crate) fn stop_wave(&self, wave: u64) -> Status<()> {
        call!(self, wave_stop(wave))
    }

    pub(crate) fn resume_wave(&self, wave: u64, mode: u32, exceptions: u32) -> Status<()> {
        call!(self, wave_resume(wave, mode, exceptions))
    }

    /// `saved` is what the breakpoint instruction has replaced.
    pub(crate) fn displace(&self, wave: u64, saved: &[u8]) -> Status<u64> {
        let (mut padded, mut id) = ([0u8; 64], 0);
        padded.iter_mut().zip(saved).for_each(|(to, from)| *to = *from);
        call!(self, displaced_stepping_start(wave, padded.as_ptr().cast(), &mut id)).map(|()| id)
    }

    pub(crate) fn complete_displacement(&self, wave: u64, id: u64) -> Status<()> {
        call!(self, displaced_stepping_complete(wave, id))
    }

    pub(crate) fn set_watchpoint(&self, range: &Range<u64>, kind: u32) -> Status<u64> {
        let (size, mut id) = (range.end - range.start, 0);
        call!(self, set_watchpoint(self.process, range.start, size, kind, &mut id)).map(|()| id)
    }

    pub(crate) fn remove_watchpoint(&self, id: u64) -> Status<()> {
        call!(self, remove_watchpoint(id))
    }

    pub(crate) fn dwarf_register(&self, architecture: u64, number: u64) -> Status<u64> {
        let mut id = 0;
        call!(self, dwarf_register_to_register(architecture, number, &mut id)).map(|()| id)
    }

    /// Those bytes of it, of which there are 8 at most.
    pub(crate) fn read_register(&self, wave: u64, id: u64, part: Range<u64>) -> Status<u64> {
        let (mut value, size) = (0u64, (part.end - part.start).min(8));
        call!(self, read_register(wave, id, part.start, size, (&raw mut value).cast()))?;
        Ok(value)
    }

    pub(crate) fn write_register(
        &self,
        (wave, id): (u64, u64),
        part: Range<u64>,
        value: u64,
    ) -> Status<()> {
        let size = (part.end - part.start).min(8);
        call!(self, write_register(wave, id, part.start, size, (&raw const value).cast()))
    }

    pub(crate) fn dwarf_space(&self, architecture: u64, number: u64) -> Status<u64> {
        let mut id = 0;
        call!(self, dwarf_address_space_to_address_space(architecture, number, &mut id))?;
        Ok(id)
    }

    /// The global address, and how many bytes follow one another there.
    pub(crate) fn to_global(&self, from: Whose, address: u64) -> Status<(u64, u64)> {
        let (Whose { wave, lane, space }, to) = (from, ADDRESS_SPACE_GLOBAL);
        let (mut global, mut bytes) = (0, 0);
        let convert = self.library.0.convert_address_space;
        // SAFETY: that is its type in this version, and both pointers are to a `u64`.
        let code = unsafe {
            if self.library.minor_version() < CONVERTS_IN_PROCESS {
                convert(wave, lane, space, address, to, &mut global, &mut bytes)
            } else {
                let convert = mem::transmute::<*const (), ConvertInProcess>(convert as *const ());
                convert(self.process, wave, lane, space, address, to, &mut global, &mut bytes)
            }
        };
        self.library.check("convert_address_space", code).map(|()| (global, bytes))
    }

    /// Fewer bytes where the rest is not mapped.
    pub(crate) fn read(&self, from: Whose, address: u64, length: u64) -> Status<Vec<u8>> {
        let (Whose { wave, lane, space }, mut size) = (from, length.min(u64::MAX - address));
        let mut bytes = vec![0; size as usize];
        let to = bytes.as_mut_ptr().cast();
        if size > 0 {
            match call!(self, read_memory(self.process, wave, lane, space, address, &mut size, to))
            {
                Err(failure) if UNREADABLE.contains(&failure.code) => size = 0,
                other => other?,
            }
        }
        bytes.truncate(size as usize);
        Ok(bytes)
    }

    pub(crate) fn write(&self, to: Whose, address: u64, bytes: &[u8]) -> Result<(), String> {
        let (Whose { wave, lane, space }, mut size) = (to, bytes.len() as u64);
        let from = bytes.as_ptr().cast();
        call!(self, write_memory(self.process, wave, lane, space, address, &mut size, from))?;
        let rest = || format!("nothing is mapped at {:#x}", address.wrapping_add(size));
        (size == bytes.len() as u64).then_some(()).ok_or_else(rest)
    }

    /// The size and the text of the first instruction.
    pub(crate) fn disassemble(&self, of: u64, address: u64, code: &[u8]) -> Status<(u64, String)> {
        let (mut size, mut text, code) = (code.len() as u64, null_mut(), code.as_ptr().cast());
        call!(
            self,
            disassemble_instruction(of, address, &mut size, code, &mut text, null_mut(), null())
        )?;
        // SAFETY: it gives a string for us to free.
        Ok((size, unsafe { take_text(text) }))
    }
}
