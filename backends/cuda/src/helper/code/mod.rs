//! The cubins that are loaded on the devices.

mod cubin;
pub(super) mod fuzzing;
mod image;
mod lines;
mod nvdisasm;
mod register_map;
mod units;
mod unwind;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use acctrace_helper::{Bytes, CodeObject, Instruction, Outcome};

use self::nvdisasm::Disassembler;
pub(crate) use self::{
    cubin::Cubin,
    register_map::Home,
    unwind::{FrameRules, Rule},
};
use super::elf::Source;

/// Devices may have code at the same address.
const MAX_OVERLAPS: usize = 64;

#[derive(Default)]
pub(crate) struct Code {
    cubins: BTreeMap<u64, Loaded>,
    /// By the start of each section of code and its cubin's key: its end and its index.
    sections: BTreeMap<(u64, u64), (u64, usize)>,
    last_id: u64,
    /// The code object that acctrace is reading.
    image: Option<(u64, Vec<u8>)>,
    disassembler: Disassembler,
}

struct Loaded {
    cubin: Cubin,
    /// The protocol's, which changes with the cubin. `None` while acctrace need not know of it.
    id: Option<u64>,
}

impl Code {
    /// `cubin` is relocated; functions that are not loaded yet have the address 0. It replaces an
    /// earlier one with that `key`.
    pub(crate) fn load(&mut self, key: u64, device: u32, cubin: Vec<u8>) -> Outcome<()> {
        self.load_from(key, device, Source::Copied(cubin))
    }

    pub(crate) fn load_from(&mut self, key: u64, device: u32, source: Source) -> Outcome<()> {
        let cubin = Cubin::parse(source, device).ok_or("a module's cubin is damaged")?;
        self.unload(key);
        self.add(key, cubin);
        Ok(())
    }

    fn add(&mut self, key: u64, cubin: Cubin) {
        let mut id = None;
        self.last_id += 1;
        for (index, section) in cubin.sections.iter().enumerate() {
            if section.is_loaded_code() {
                self.sections.insert((section.address, key), (section.addresses().end, index));
                id = Some(self.last_id);
            }
        }
        self.cubins.insert(key, Loaded { cubin, id });
    }

    pub(crate) fn unload(&mut self, key: u64) {
        for section in self.cubins.remove(&key).iter().flat_map(|each| &each.cubin.sections) {
            self.sections.remove(&(section.address, key));
        }
    }

    /// Functions were loaded lazily: each section's index and address.
    pub(crate) fn place(&mut self, key: u64, sections: &[(u64, u64)]) -> Outcome<()> {
        let mut loaded =
            self.cubins.remove(&key).ok_or("functions of an unknown module were loaded")?;
        let placed = sections.iter().filter(|(index, at)| loaded.cubin.place(*index as usize, *at));
        match placed.count() {
            0 => drop(self.cubins.insert(key, loaded)),
            _ => self.add(key, loaded.cubin),
        }
        Ok(())
    }

    /// Of the cubins that have none of these addresses, acctrace gets only the smallest, up to `room`.
    pub(crate) fn ration(&mut self, in_use: &[u64], mut room: u64) {
        let keys = in_use.iter().flat_map(|address| self.sections_at(*address));
        let kept = BTreeSet::from_iter(keys.map(|(key, _)| key));
        let others =
            self.cubins.iter_mut().filter(|(key, each)| each.id.is_some() && !kept.contains(key));
        let mut others = Vec::from_iter(others.map(|(_, each)| (each.cubin.image_cost(), each)));
        others.sort_by_key(|(cost, _)| *cost);
        for (cost, loaded) in others {
            loaded.id.take_if(|_| cost > room);
            room = room.saturating_sub(cost);
        }
    }

    /// The devices that have code at that address.
    pub(crate) fn devices_at(&self, address: u64) -> Vec<u32> {
        let devices = self.sections_at(address).map(|(key, _)| self.cubins[&key].cubin.device);
        BTreeSet::from_iter(devices).into_iter().collect()
    }

    /// The symbol and addresses of the function there.
    pub(crate) fn function_at(&self, address: u64) -> Option<(String, Range<u64>)> {
        let (key, _) = self.sections_at(address).next()?;
        let function = self.cubins[&key].cubin.function_at(address)?;
        Some((function.name().into(), function.addresses.clone()))
    }

    pub(crate) fn cubin_at(&self, device: u32, address: u64) -> Option<&Cubin> {
        let mut cubins = self.sections_at(address).map(|(key, _)| &self.cubins[&key].cubin);
        cubins.find(|cubin| cubin.device == device)
    }

    /// Each cubin's key, and the section's index.
    fn sections_at(&self, address: u64) -> impl Iterator<Item = (u64, usize)> {
        let before = self.sections.range(..=(address, u64::MAX)).rev().take(MAX_OVERLAPS);
        let around = before.filter(move |(_, (end, _))| address < *end);
        around.map(|((_, key), (_, index))| (*key, *index))
    }

    pub(crate) fn objects(&self) -> Vec<CodeObject> {
        let describe = |(key, loaded): (&u64, &Loaded)| {
            let name = format!("cubin-{key:x}.sm_{}", loaded.cubin.architecture);
            Some(CodeObject { id: loaded.id?, name, ..CodeObject::default() })
        };
        self.cubins.iter().filter_map(describe).collect()
    }

    pub(crate) fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        let image = match self.image.take() {
            Some((known, image)) if known == id => image,
            _ => {
                let found = self.cubins.values().find(|each| each.id == Some(id));
                found.ok_or("that module has been unloaded")?.cubin.image()
            }
        };
        let end = image.len().min(part.end as usize);
        let bytes = image.get(part.start as usize..end).unwrap_or_default().to_vec();
        self.image = (end < image.len()).then_some((id, image));
        Ok(Bytes(bytes))
    }

    /// nvdisasm is looked for where that process would find it.
    pub(crate) fn use_tools_of(&mut self, pid: u32) {
        self.disassembler.user = Some(pid);
    }

    /// They end with the function's section.
    pub(crate) fn instructions(
        &mut self,
        range: Range<u64>,
        limit: usize,
    ) -> Outcome<Vec<Instruction>> {
        let found = self.sections_at(range.start).next();
        let (key, index) =
            found.ok_or_else(|| format!("no cubin has code at {:#x}", range.start))?;
        let Loaded { cubin, id } = &self.cubins[&key];
        self.disassembler.instructions((key, *id), cubin, index, range, limit)
    }
}
