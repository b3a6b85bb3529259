//! Memory as the interpreted code sees it: copies of the process's pages, and private ones.

mod private;
mod target;

use std::{collections::HashMap, mem, ops::Range};

use acctrace_symbols::{AddressSpace, Process};

use self::{private::Private, target::Target};
use crate::{DryRunError, Result, value::Value};

const PAGE: usize = acctrace_symbols::PAGE as usize;
const MAX_PAGES: usize = 2048;
/// An empty range that any other one extends.
const NOTHING: Range<usize> = Range { start: PAGE, end: 0 };

#[derive(Clone, Copy, PartialEq)]
enum Use {
    None,
    /// The current call relies on what the process had there.
    Read,
    Written,
}

struct Page {
    address: u64,
    bits: [u8; PAGE],
    undefined: [u8; PAGE],
    uses: [Use; PAGE],
    writable: bool,
    private: bool,
    /// Covers every `Use::Read`.
    read_by_call: Range<usize>,
    written: bool,
}

pub(crate) struct Memory<'a> {
    pub(crate) private: Private,
    target: Target<'a>,
    #[allow(clippy::vec_box, reason = "growing the list must not copy whole pages")]
    pages: Vec<Box<Page>>,
    indices: HashMap<u64, usize>,
    last_index: usize,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(thread: Process, space: &'a AddressSpace) -> Self {
        Self {
            private: Private::beside(space.mappings()),
            target: Target::new(thread, space),
            pages: Vec::new(),
            indices: HashMap::new(),
            last_index: 0,
        }
    }

    /// Up to 16 bytes.
    pub(crate) fn load(&mut self, address: u64, bytes: usize) -> Result<Value> {
        self.fetch(address, bytes, true)
    }

    pub(crate) fn number(&mut self, address: u64, bytes: usize) -> Result<u64> {
        self.load(address, bytes)?.number()
    }

    /// A number that other threads may change without spoiling the call, such as a lock.
    pub(crate) fn peek(&mut self, address: u64, bytes: usize) -> Result<u64> {
        self.fetch(address, bytes, false)?.number()
    }

    fn fetch(&mut self, address: u64, bytes: usize, relied_on: bool) -> Result<Value> {
        let (mut bits, mut undefined) = ([0; 16], [0; 16]);
        let mut done = 0;
        while done < bytes {
            let (page, start) = self.page(address.wrapping_add(done as u64))?;
            let length = (bytes - done).min(PAGE - start);
            bits[done..][..length].copy_from_slice(&page.bits[start..][..length]);
            undefined[done..][..length].copy_from_slice(&page.undefined[start..][..length]);
            if relied_on && page.writable && !page.private {
                let read = &mut page.read_by_call;
                *read = read.start.min(start)..read.end.max(start + length);
                for each in page.uses[start..][..length].iter_mut() {
                    if *each == Use::None {
                        *each = Use::Read;
                    }
                }
            }
            done += length;
        }
        Ok(Value::new(u128::from_le_bytes(bits), u128::from_le_bytes(undefined)))
    }

    pub(crate) fn store(&mut self, address: u64, bytes: usize, value: Value) -> Result<()> {
        let (bits, undefined) = (value.bits().to_le_bytes(), value.undefined().to_le_bytes());
        let mut done = 0;
        while done < bytes {
            let next = address.wrapping_add(done as u64);
            let (page, start) = self.page(next)?;
            if !page.writable {
                return Err(DryRunError::BadAddress(next));
            }
            let length = (bytes - done).min(PAGE - start);
            page.bits[start..][..length].copy_from_slice(&bits[done..][..length]);
            page.undefined[start..][..length].copy_from_slice(&undefined[done..][..length]);
            page.uses[start..][..length].fill(Use::Written);
            page.written = true;
            done += length;
        }
        Ok(())
    }

    /// The page that holds `address`, and the offset in it.
    fn page(&mut self, address: u64) -> Result<(&mut Page, usize)> {
        let offset = address as usize % PAGE;
        let start = address - offset as u64;
        if self.pages.get(self.last_index).is_none_or(|page| page.address != start) {
            self.last_index = match self.indices.get(&start) {
                Some(index) => *index,
                None => self.add_page(start, address)?,
            };
        }
        Ok((&mut self.pages[self.last_index], offset))
    }

    #[cold]
    fn add_page(&mut self, start: u64, wanted: u64) -> Result<usize> {
        if self.pages.len() >= MAX_PAGES {
            return Err(DryRunError::MemoryLimit);
        }
        let initial = self.private.initial(start).transpose()?;
        let mut page = Box::new(Page {
            address: start,
            bits: [0; PAGE],
            undefined: [initial.map_or(0, Value::undefined) as u8; PAGE],
            uses: [Use::None; PAGE],
            writable: true,
            private: initial.is_some(),
            read_by_call: NOTHING,
            written: false,
        });
        if !page.private {
            page.writable = self.target.inspect(wanted)?;
            self.target.read(wanted, &mut page.bits)?;
        }
        self.indices.insert(start, self.pages.len());
        self.pages.push(page);
        Ok(self.pages.len() - 1)
    }

    pub(crate) fn begin_call(&mut self) {
        if self.pages.len() > MAX_PAGES / 2 {
            self.pages.retain(|page| page.written);
            self.indices = self.pages.iter().map(|page| page.address).zip(0..).collect();
        }
        for page in &mut self.pages {
            for at in mem::replace(&mut page.read_by_call, NOTHING) {
                if page.uses[at] == Use::Read {
                    page.uses[at] = Use::None;
                }
            }
        }
    }

    /// Pages were copied one by one from a running process. If all that the call read is still the
    /// same, it saw one moment's state. What it wrote too, such as a counter, may have changed.
    pub(crate) fn confirm_reads(&self) -> Result<()> {
        let mut now = [0; PAGE];
        for page in self.pages.iter().filter(|page| !page.read_by_call.is_empty()) {
            match self.target.read(page.address, &mut now) {
                Err(DryRunError::BadAddress(_)) => return Err(DryRunError::Changed),
                other => other?,
            }
            let differs = |at: usize| page.uses[at] == Use::Read && page.bits[at] != now[at];
            if now != page.bits && page.read_by_call.clone().any(differs) {
                return Err(DryRunError::Changed);
            }
        }
        Ok(())
    }

    pub(crate) fn unless_gone(&self, error: DryRunError) -> DryRunError {
        self.target.unless_gone(error)
    }
}
