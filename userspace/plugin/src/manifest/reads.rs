//! Works out which memory the probes must copy for a launch, and where each place then is.

use acctrace_abi::{READ_WORD, REGISTER_WORDS, WORDS};
use acctrace_model::backend::{Field, Read};

use super::{
    node::{Node, Parsed},
    place::{ALL_SLOTS, Place, Width},
};

/// For each of two reads. A lone one has the room of both.
const ROOM: [usize; 2] = [(READ_WORD[1] - READ_WORD[0]) * 8, (WORDS - READ_WORD[1]) * 8];
/// The reads land on the last arguments.
const SLOTS_BESIDE_READS: u8 = (READ_WORD[0] - 1) as u8;
const _: () = assert!(SLOTS_BESIDE_READS as usize >= REGISTER_WORDS);

pub(super) struct Reads(pub(super) Vec<Read>);

impl Reads {
    /// `places` are all those of the launch; what is no place among them is reported later.
    pub(super) fn of(launch: &Node, places: &[Node]) -> Parsed<Self> {
        let mut structures: Vec<(u8, usize, &Node)> = Vec::new();
        for node in places {
            let Ok(Place { slot, offset: Some(offset), width }) = node.place() else { continue };
            let bytes = match width {
                Width::Whole => 8,
                Width::Triple => 12,
                _ => 4,
            };
            let is_aligned = offset % if bytes == 8 { 8 } else { 4 } == 0;
            node.check(is_aligned, "it is not aligned to its size; check the offset and ':u32'")?;
            let end = usize::from(offset) + bytes;
            match structures.iter_mut().find(|(pointer, ..)| *pointer == slot) {
                Some(known) if known.1 < end => *known = (slot, end, node),
                Some(_) => {}
                None => structures.push((slot, end, node)),
            }
        }
        if let Some(sizes) = launch.get("sizes") {
            let problem = "'sizes' takes both reads that a launch has; use no '->' beside it";
            structures.first().map_or(Ok(()), |(.., node)| node.check(false, problem))?;
            sizes.only(&["dimensions", "work_items", "block"])?;
            let count = sizes.required("dimensions")?.count()?;
            let read = |key| Ok(Read::Sizes { pointer: sizes.required(key)?.register()?, count });
            return Ok(Self(vec![read("work_items")?, read("block")?]));
        }
        structures.sort_by_key(|(_, end, _)| *end);
        let (list, mut count) = (launch.get("list"), None);
        if let Some(list) = &list {
            list.only(&["pointer", "bytes", "count"])?;
            let pointer = list.required("pointer")?.register()?;
            let bytes = list.required("bytes")?.number::<u16>()?.into();
            let used = structures.iter().position(|(each, ..)| *each == pointer);
            let unused = || list.error(format!("nothing is read from it; use arg{pointer}->N"));
            let (_, end, node) = structures.remove(used.ok_or_else(unused)?);
            node.check(end <= bytes, "it is past the list's 'bytes'; correct one of them")?;
            structures.insert(0, (pointer, bytes, list));
            count = Some(list.required("count")?.count()?);
        }
        let rooms = if structures.len() == 1 { &[ROOM[0] + ROOM[1]][..] } else { &ROOM };
        let read = |(index, &(pointer, bytes, node)): (usize, &(u8, usize, &Node))| {
            if rooms.get(index).is_none_or(|room| bytes > *room) {
                return Err(node.error(format!(
                    "a launch may read the first {} bytes of one structure, or {} and {} of two; \
                     leave something out",
                    ROOM[0] + ROOM[1],
                    ROOM[0],
                    ROOM[1]
                )));
            }
            let bytes = bytes as u8;
            Ok(match count.take() {
                Some(count) => Read::List { pointer, bytes, count },
                None => Read::Struct { pointer, bytes },
            })
        };
        structures.iter().enumerate().map(read).collect::<Parsed<_>>().map(Self)
    }

    /// The probes use such a field as a key or a pointer.
    pub(super) fn word(&self, node: &Node) -> Parsed<Field> {
        match self.field(node)? {
            field @ (Field::Arg64(_) | Field::Read64 { .. }) => Ok(field),
            _ => Err(node.expected("a place of 64 bits")),
        }
    }

    pub(super) fn field(&self, node: &Node) -> Parsed<Field> {
        match self.fields(node)?[..] {
            [field] => Ok(field),
            _ => Err(node.expected("the place of one integer")),
        }
    }

    pub(super) fn triple(&self, node: &Node) -> Parsed<[Field; 3]> {
        let fields = node.items().iter().map(|item| self.fields(item)).collect::<Parsed<Vec<_>>>();
        let fields = fields?.concat();
        node.check((1..=3).contains(&fields.len()), "there are three axes; give one to three")?;
        Ok([0, 1, 2].map(|axis| fields.get(axis).copied().unwrap_or(Field::Constant(1))))
    }

    fn fields(&self, node: &Node) -> Parsed<Vec<Field>> {
        if let Ok(number) = node.number::<i128>() {
            // The probes could not decide a condition on any other.
            node.check(number == 1, "the only constant is 1; name an argument, or leave it out")?;
            return Ok(vec![Field::Constant(1)]);
        }
        let Place { slot, offset, width } = node.place()?;
        let Some(offset) = offset else {
            let limit = if self.0.is_empty() { ALL_SLOTS } else { SLOTS_BESIDE_READS };
            node.below(slot + u8::from(width == Width::Triple), limit)?;
            return Ok(match width {
                Width::Whole => vec![Field::Arg64(slot)],
                Width::Low => vec![Field::Arg32(slot)],
                Width::High => vec![Field::ArgHigh32(slot)],
                Width::Triple => Field::dim3_arg(slot).into(),
            });
        };
        let has_it = |read: &Read| match *read {
            Read::Struct { pointer, .. } | Read::List { pointer, .. } => pointer == slot,
            Read::Sizes { .. } => false,
        };
        let read = self.0.iter().position(has_it).ok_or_else(|| node.expected("\"argN\""))?;
        let (read, offset) = (read as u8, offset as u8);
        Ok(match width {
            Width::Whole => vec![Field::Read64 { read, offset }],
            Width::Triple => Field::dim3_read(read, offset).into(),
            _ => vec![Field::Read32 { read, offset }],
        })
    }
}
