//! Rewrites a cubin's map of PTX registers without the two kinds of entry that mislead cuda-gdb.

use std::{collections::BTreeMap, fs, path::Path};

use object::{Object as _, ObjectSection as _};

struct Entry<'a> {
    /// Which 32 bits of the register.
    part: u32,
    name: &'a [u8],
    place: u32,
    /// The instruction that writes the place, and the last that may read it.
    first: u32,
    last: u32,
}

fn word(rest: &mut &[u8]) -> u32 {
    u32::from_le_bytes(rest.split_off(..4).unwrap().try_into().unwrap())
}

/// With its terminator.
fn name<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let end = rest.iter().position(|byte| *byte == 0).unwrap();
    rest.split_off(..=end).unwrap()
}

/// The parts and places of one register at an instruction.
fn places_at(entries: &[Entry], offset: u32) -> Vec<(u32, u32)> {
    let here = || entries.iter().filter(|each| (each.first..=each.last).contains(&offset));
    // cuda-gdb gives up on a value that is about to be copied, though only one place has it yet.
    let is_copy = |new: &&Entry| {
        new.first == offset && here().any(|old| old.part == new.part && old.first < offset)
    };
    let mut places = Vec::from_iter(here().filter(|it| !is_copy(it)).map(|it| (it.part, it.place)));
    places.sort_unstable();
    places.dedup();
    // Where half of a value is dead, cuda-gdb shows the other half joined to a stranger.
    let is_whole = entries.iter().all(|each| places.iter().any(|(part, _)| *part == each.part));
    if is_whole { places } else { Vec::new() }
}

fn tidied(mut rest: &[u8]) -> Vec<u8> {
    let mut map = Vec::new();
    while !rest.is_empty() {
        map.extend(name(&mut rest));
        let mut registers = BTreeMap::<_, Vec<_>>::new();
        for _ in 0..word(&mut rest) {
            let (part, name) = (word(&mut rest), name(&mut rest));
            let [place, first, last] = [(); 3].map(|()| word(&mut rest));
            registers.entry(name).or_default().push(Entry { part, name, place, first, last });
        }
        let mut written = Vec::new();
        for entries in registers.values() {
            let first = entries.iter().map(|each| each.first).min().unwrap();
            let last = entries.iter().map(|each| each.last).max().unwrap();
            let all =
                Vec::from_iter((first..=last).step_by(16).map(|at| (at, places_at(entries, at))));
            for run in all.chunk_by(|one, next| one.1 == next.1) {
                for &(part, place) in &run[0].1 {
                    let numbers = [place, run[0].0, run[run.len() - 1].0].map(u32::to_le_bytes);
                    written.push(
                        [&part.to_le_bytes(), entries[0].name, numbers.as_flattened()].concat(),
                    );
                }
            }
        }
        map.extend((written.len() as u32).to_le_bytes());
        map.extend(written.concat());
    }
    map
}

/// The new map goes at the end of the file.
pub(crate) fn tidy(cubin: &Path) {
    let mut bytes = fs::read(cubin).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let section = file.section_by_name(".nv_debug_info_reg_sass").unwrap();
    let (map, index) = (tidied(section.data().unwrap()), section.index().0);
    let header = word(&mut &bytes[40..]) as usize + 64 * index;
    let extent = [bytes.len(), map.len()].map(|number| (number as u64).to_le_bytes());
    bytes[header + 24..][..16].copy_from_slice(extent.as_flattened());
    fs::write(cubin, [bytes, map].concat()).unwrap();
}
