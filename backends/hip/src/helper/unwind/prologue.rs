//! Finds a caller's registers without call frame information, by following the function's moves
//! and spills from its entry. A compiler saves them in the same places on every path.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{Kept, POINTERS, RETURN_ADDRESS, Rules, STACK_POINTER, Vector};
use crate::helper::gpu::{Bank, Listing, Operation};

/// Symbols below this stand for what the scalar register of that number held at the entry.
const FIRST_UNKNOWN: u32 = 256;

/// A symbol, plus so much.
type Value = (u32, i32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    /// It comes first, since no callee changes it.
    Stack(Value),
    Register(Bank, u32),
}

#[derive(Clone, Default)]
struct Contents {
    /// It is all of what this register held at the entry.
    entry: Option<(Bank, u32)>,
    lanes: BTreeMap<u32, Value>,
}

#[derive(Default)]
struct State {
    scale: i32,
    time: u32,
    /// Each with the time at which it was written.
    scalars: HashMap<u32, (Value, u32)>,
    vectors: BTreeMap<Holder, Contents>,
}

/// The instructions on a shortest way to `pc`, or else those before the first branch.
fn path_to(listing: &Listing, pc: u64) -> Option<Vec<&Operation>> {
    let all = &listing.operations;
    let index_of = |address| all.binary_search_by_key(&address, |it| it.address).ok();
    let goal = index_of(pc).or((all.last()?.end() == pc).then_some(all.len()))?;
    let (mut came_from, mut queue) = (HashMap::from([(0, 0)]), VecDeque::from([0]));
    while let Some(index) = queue.pop_front().filter(|_| !came_from.contains_key(&goal)) {
        let Some(operation) = all.get(index) else { continue };
        let following = operation.falls_through().then_some(index + 1);
        for next in following.into_iter().chain(operation.target().and_then(index_of)) {
            came_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                index
            });
        }
    }
    if !came_from.contains_key(&goal) {
        let straight = all.iter().take_while(|it| it.falls_through() && it.target().is_none());
        return Some(straight.map(|it| &**it).collect());
    }
    let back = std::iter::successors(Some(goal), |index| (*index > 0).then(|| came_from[index]));
    Some(Vec::from_iter(back.skip(1)).into_iter().rev().map(|index| &*all[index]).collect())
}

impl State {
    fn scalar(&self, number: u32) -> Value {
        self.scalars.get(&number).map_or((number, 0), |written| written.0)
    }

    fn vector(&self, holder: Holder) -> Contents {
        self.vectors.get(&holder).cloned().unwrap_or_else(|| match holder {
            Holder::Register(bank, number) => {
                Contents { entry: Some((bank, number)), ..Contents::default() }
            }
            Holder::Stack(_) => Contents::default(),
        })
    }

    /// The word of the stack that a load or a store is about, so many words on.
    fn slot(&self, operation: &Operation, words: u32) -> Option<Holder> {
        let name = &operation.name;
        let is_whole =
            ["dword", "_b32", "_b64", "_b96", "_b128"].iter().any(|it| name.contains(it));
        let at = if name.starts_with("buffer_") {
            3
        } else {
            name.starts_with("scratch_").then_some(2)?
        };
        let (Bank::Scalar, base) = operation.register(at)? else { return None };
        let (symbol, offset) = self.scalar(base.start);
        let more =
            (operation.offset() as i32).wrapping_add(words as i32 * 4).wrapping_mul(self.scale);
        let is_uniform = [0, 1].iter().any(|index| operation.word(*index) == "off");
        (is_whole && is_uniform).then_some(Holder::Stack((symbol, offset.wrapping_add(more))))
    }

    /// What it leaves in the register so many past its first scalar result.
    fn scalar_result(&self, operation: &Operation, index: u32) -> Option<Value> {
        let operand = |at| match operation.register(at)? {
            (Bank::Scalar, numbers) => Some(self.scalar(numbers.start + index)),
            _ => None,
        };
        let plus = |value: Value, more: i64| (value.0, value.1.wrapping_add(more as i32));
        Some(match &*operation.name {
            "s_mov_b32" | "s_mov_b64" => operand(1)?,
            "s_add_i32" | "s_add_u32" | "s_add_co_i32" => plus(operand(1)?, operation.constant(2)?),
            "s_sub_i32" | "s_sub_u32" | "s_sub_co_i32" => {
                plus(operand(1)?, -operation.constant(2)?)
            }
            "s_addk_i32" | "s_addk_co_i32" => {
                plus(operand(0)?, (operation.constant(1)? as i16).into())
            }
            "v_readlane_b32" => {
                let (bank, numbers) = operation.register(1)?;
                let lanes = self.vector(Holder::Register(bank, numbers.start)).lanes;
                *lanes.get(&(operation.constant(2)? as u32))?
            }
            _ => return None,
        })
    }

    fn vector_result(&self, operation: &Operation, holder: Holder, index: u32) -> Option<Contents> {
        let source = operation.register(1);
        match &*operation.name {
            "v_writelane_b32" => {
                let (mut lanes, lane) = (self.vector(holder).lanes, operation.constant(2)? as u32);
                lanes.remove(&lane);
                lanes.extend(source.map(|(_, numbers)| (lane, self.scalar(numbers.start))));
                Some(Contents { entry: None, lanes })
            }
            name if name == "v_mov_b32" || name.starts_with("v_accvgpr_") => {
                let (bank, numbers) = source.filter(|it| it.0 != Bank::Scalar)?;
                Some(self.vector(Holder::Register(bank, numbers.start)))
            }
            _ => Some(self.vector(self.slot(operation, index)?)),
        }
    }

    fn run(&mut self, operation: &Operation) {
        let stored = operation.register(0).or(operation.register(1));
        if let Some((bank, numbers)) = stored.filter(|_| operation.name.contains("_store")) {
            for (index, number) in (0..).zip(numbers) {
                let contents = self.vector(Holder::Register(bank, number));
                self.vectors.extend(self.slot(operation, index).map(|slot| (slot, contents)));
            }
        }
        for (bank, numbers) in operation.written() {
            for (index, number) in (0..).zip(numbers) {
                self.time += 1;
                if bank == Bank::Scalar {
                    let value = self.scalar_result(operation, index);
                    let value = value.unwrap_or((FIRST_UNKNOWN + self.time, 0));
                    self.scalars.insert(number, (value, self.time));
                } else {
                    let holder = Holder::Register(bank, number);
                    let contents = self.vector_result(operation, holder, index);
                    self.vectors.insert(holder, contents.unwrap_or_default());
                }
            }
        }
    }

    /// As one of the frame's pointers plus so much.
    fn by_pointer(&self, (symbol, offset): Value) -> Option<(u32, i32)> {
        let pointer = POINTERS.into_iter().find(|number| self.scalar(*number).0 == symbol)?;
        Some((pointer, offset.wrapping_sub(self.scalar(pointer).1)))
    }

    fn place(&self, holder: Holder) -> Option<Vector> {
        match holder {
            Holder::Register(bank, number) => Some(Vector::Register(bank, number)),
            Holder::Stack(at) => self.by_pointer(at).map(|(base, more)| Vector::Stack(base, more)),
        }
    }

    /// An earlier copy in a scalar register may have been only on its way to a lane.
    fn find_scalar(&self, number: u32) -> Option<Kept> {
        if let Some((base, more)) = self.by_pointer((number, 0)).filter(|_| number == STACK_POINTER)
        {
            return Some(Kept::Scalar(base, more));
        }
        let in_lane = self.vectors.iter().find_map(|(holder, contents)| {
            let (lane, _) = contents.lanes.iter().find(|(_, value)| **value == (number, 0))?;
            Some(Kept::Lane(self.place(*holder)?, *lane))
        });
        let copies = self.scalars.iter().filter(|(_, (value, _))| *value == (number, 0));
        let latest = copies.max_by_key(|(_, (_, time))| *time).map(|(copy, _)| *copy);
        let itself = (!self.scalars.contains_key(&number)).then_some(number);
        in_lane.or(latest.or(itself).map(|number| Kept::Scalar(number, 0)))
    }
}

/// `scale` is what the stack pointer counts for each byte of a lane.
pub(crate) fn rules(listing: &Listing, pc: u64, scale: u32) -> Option<Rules> {
    let mut state = State { scale: scale as i32, ..State::default() };
    path_to(listing, pc)?.into_iter().for_each(|operation| state.run(operation));
    let mut rules = Rules::default();
    for number in RETURN_ADDRESS[0]..106 {
        let kept = state.find_scalar(number).unwrap_or(Kept::Lost);
        rules.0.extend((kept != Kept::Scalar(number, 0)).then_some(((Bank::Scalar, number), kept)));
    }
    for (holder, contents) in state.vectors.iter().rev() {
        if let Holder::Register(bank, number) = *holder {
            rules.0.entry((bank, number)).or_insert(Kept::Lost);
        }
        let saved = contents.entry.zip(state.place(*holder));
        rules.0.extend(saved.map(|(register, place)| (register, Kept::Whole(place))));
    }
    let is_found = |number| rules.0.get(&(Bank::Scalar, number)) != Some(&Kept::Lost);
    RETURN_ADDRESS.into_iter().all(is_found).then_some(rules)
}
