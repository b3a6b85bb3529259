//! The choice of a lane.

use acctrace_helper::{Thread, Triple, coordinates, linear};

use crate::{
    commands::{Answer, CommandError, Session, parse::MISUSED},
    device::{point, volume, warp_size},
};

/// What follows `focus`, or a device breakpoint's location.
#[derive(Debug, Default, PartialEq)]
pub(in crate::commands) struct Choice {
    pub(in crate::commands) kernel: Option<u64>,
    pub(in crate::commands) block: Option<Triple>,
    pub(in crate::commands) thread: Option<Triple>,
    pub(in crate::commands) warp: Option<u64>,
    pub(in crate::commands) lane: Option<u64>,
}

const WORDS: [&str; 5] = ["kernel", "block", "thread", "warp", "lane"];

impl Choice {
    /// Coordinates that are left out are 0, and parentheses and spaces do not matter.
    pub(in crate::commands) fn parse(text: &str) -> Result<Self, CommandError> {
        let (mut choice, text) = (Self::default(), text.replace(['(', ')', ','], " "));
        let mut words = text.split_whitespace().peekable();
        while let Some(word) = words.next() {
            let mut numbers = Vec::new();
            while let Some(number) = words.next_if(|next| !WORDS.contains(next)) {
                numbers.push(number.parse::<u64>().or(Err(MISUSED))?);
            }
            let triple = Some(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0)));
            match (word, &numbers[..]) {
                ("kernel", [number]) => choice.kernel = Some(*number),
                ("warp", [number]) => choice.warp = Some(*number),
                ("lane", [number]) => choice.lane = Some(*number),
                ("block", [_] | [_, _] | [_, _, _]) => choice.block = triple,
                ("thread", [_] | [_, _] | [_, _, _]) => choice.thread = triple,
                _ => return Err(MISUSED),
            }
        }
        Ok(choice)
    }

    /// What comes before the first `block` or `thread` that has a number, and the choice from there.
    pub(in crate::commands) fn split_off(text: &str) -> Result<(&str, Self), CommandError> {
        let starts_here = |at: &usize| {
            let rest = ["block", "thread"].iter().find_map(|word| text[*at..].strip_prefix(word));
            let is_followed = |rest: &str| {
                rest.starts_with([' ', '('])
                    && rest
                        .trim_start_matches([' ', '('])
                        .starts_with(|it: char| it.is_ascii_digit())
            };
            (*at == 0 || text[..*at].ends_with(' ')) && rest.is_some_and(is_followed)
        };
        let at = text.char_indices().map(|(at, _)| at).find(starts_here).unwrap_or(text.len());
        Ok((text[..at].trim_end(), Self::parse(&text[at..])?))
    }
}

pub(in crate::commands) fn check_within(
    what: &'static str,
    index: Triple,
    size: Triple,
) -> Result<(), CommandError> {
    let last = point(size.map(|each| each.saturating_sub(1))).to_string();
    let outside = CommandError::Outside { what, index: point(index).to_string(), last };
    index.iter().zip(size).all(|(at, size)| *at < size).then_some(()).ok_or(outside)
}

impl Session {
    pub(in crate::commands) fn focus(&mut self, arguments: &str) -> Answer {
        let choice = Choice::parse(arguments)?;
        if choice == Choice::default() {
            return self.choose_target("device");
        }
        if choice.thread.is_some() && choice.warp.or(choice.lane).is_some() {
            return Err(MISUSED);
        }
        let now = self.focused_lane();
        let device = self.device()?;
        let residents = device.residents()?;
        let is_resident = |id: &u64| residents.kernels.iter().any(|kernel| kernel.id == *id);
        let first = residents.warps.first().ok_or(CommandError::NoLane)?;
        let id =
            choice.kernel.or(now.map(|now| now.kernel).filter(is_resident)).unwrap_or(first.kernel);
        let kernel = residents.kernels.iter().find(|kernel| kernel.id == id);
        let kernel = kernel.ok_or(CommandError::NoKernel(id))?;
        let now = now.filter(|now| now.kernel == id);
        let mut blocks = residents.warps.iter().filter(|it| it.kernel == id).map(|it| it.block);
        let block = (choice.block.or(now.map(|now| now.block)))
            .or_else(|| blocks.clone().next())
            .unwrap_or_default();
        check_within("block", block, kernel.grid)?;
        let (size, number) = (
            warp_size(&device.hardware, kernel),
            now.map_or(0, |now| linear(now.thread, kernel.block)),
        );
        let (warp, lane) =
            (choice.warp.unwrap_or(number / size), choice.lane.unwrap_or(number % size));
        let number = warp.saturating_mul(size).saturating_add(lane);
        if lane >= size || number >= volume(kernel.block) {
            return Err(CommandError::NoSuchLane { warp, lane });
        }
        let thread = choice.thread.unwrap_or_else(|| coordinates(number, kernel.block));
        check_within("thread", thread, kernel.block)?;
        if !blocks.any(|each| each == block) {
            return Err(CommandError::NotResident(point(block).to_string()));
        }
        self.show_device(Some(Thread { kernel: id, block, thread }))?;
        self.current_place(None)
    }

    pub(super) fn focused_lane(&self) -> Option<Thread> {
        let view = self.device_view()?;
        Some(view.device.as_ref()?.block.as_ref()?.thread(view.tid))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coordinates_are_taken_as_people_write_them() {
        let (block, thread) = (Some([1, 2, 0]), Some([3, 0, 0]));
        let expected = Choice { block, thread, ..Choice::default() };
        for text in ["block 1,2,0 thread 3,0,0", "thread 3 block (1, 2)", "block(1,2) thread(3)"] {
            assert_eq!(Choice::split_off(&format!("k.cl:7 {text}")).unwrap().0, "k.cl:7");
            assert_eq!(Choice::parse(text).unwrap(), expected);
        }
        for name in ["block", "thread_main", "sum_block", "block (int)"] {
            assert_eq!(Choice::split_off(name).unwrap(), (name, Choice::default()));
        }
        for text in ["block", "block 1,2,3,4", "lane 1,2", "block -1", "grid 1", "1,2"] {
            assert!(Choice::parse(text).is_err(), "{text}");
        }
    }
}
