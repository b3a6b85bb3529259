//! What a debugger says of a core, in a form that does not depend on the debugger.

use std::collections::BTreeMap;

use acctrace_tests::cuda_cores::{BUFFER, LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP};

use crate::scene::{BLOCK, Lane, Scene};

pub(crate) const GLOBALS: [&str; 4] = ["table", "counter", "pairs", "shared_with_host"];
pub(crate) const INLINED_AT: &str = " inlined at ";
/// Registers and memory are compared for one lane in this many.
pub(crate) const THOROUGH: usize = 29;

#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) values: BTreeMap<String, String>,
    /// For each frame: the calls below it, and the frames that are inlined into it.
    pub(crate) levels: BTreeMap<String, (usize, usize)>,
}

impl Lane {
    pub(crate) fn key(&self) -> String {
        format!("device {} sm {} warp {} lane {}", self.device, self.sm, self.warp, self.lane)
    }

    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        (self.device, self.sm, self.warp) == (other.device, other.sm, other.warp)
    }

    pub(crate) fn warp_key(&self) -> String {
        let ([x, y, z], [width, height, _]) = (self.block, BLOCK);
        let warp = (self.thread[0] + width * (self.thread[1] + height * self.thread[2])) / 32;
        format!("device {} grid {} block {x},{y},{z} warp {warp}", self.device, self.grid)
    }
}

impl Scene {
    /// Whether the lane with that number is the first of its warp.
    pub(crate) fn opens_warp(&self, number: usize) -> bool {
        number == 0 || !self.lanes[number].is_beside(&self.lanes[number - 1])
    }

    /// Eight words are read at each.
    pub(crate) fn places(&self) -> [(&'static str, u64); 7] {
        [
            ("global", BUFFER + 64),
            ("shared", 0x420),
            ("local", STACK_TOP - 32),
            ("param", self.parameters + 8),
            ("generic", BUFFER + 128),
            ("generic", SHARED_WINDOW + 0x7e0),
            ("generic", LOCAL_WINDOW + STACK_TOP - 1024),
        ]
    }
}

pub(crate) fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or_else(|_| panic!("{text:?}"))
}

/// Without its result, its parameters and its launch.
pub(crate) fn bare_name(function: &str) -> &str {
    let name = function.split('(').next().unwrap().trim().trim_end_matches("<<<");
    // cuda-gdb does not demangle the copy of `leaf` in a kernel with C linkage.
    if name == "$crowded$_Z4leafdlbc" { "leaf" } else { name.rsplit(' ').next().unwrap() }
}

impl Facts {
    pub(crate) fn add(&mut self, key: String, value: impl ToString) {
        assert!(!self.values.contains_key(&key), "{key} comes twice");
        self.values.insert(key, value.to_string());
    }

    /// From `bt full`, or from `frame apply all`, which names each frame again.
    pub(crate) fn add_frames(&mut self, lane: &str, text: &str) {
        let mut frame = String::new();
        for line in text.lines().map(str::trim) {
            if let Some((number, rest)) = line.strip_prefix('#').and_then(|it| it.split_once(' ')) {
                frame = format!("{lane} frame {number}");
                let rest =
                    rest.trim().trim_end_matches(" (inlined)").split(" in _Z").next().unwrap();
                let function = rest
                    .split_once(" in ")
                    .filter(|_| rest.starts_with("0x"))
                    .map_or(rest, |it| it.1);
                let place = rest.rsplit_once(" at ").map_or("no line", |it| it.1);
                let function =
                    function.split(" at ").next().unwrap().split(" from ").next().unwrap();
                self.values.insert(format!("{frame} function"), bare_name(function).into());
                self.values.insert(format!("{frame} line"), place.into());
            } else if let Some((name, value)) = line.split_once(" = ") {
                self.add(
                    format!("{frame} variable {name}"),
                    value.replace("optimized", "optimised"),
                );
            }
        }
    }

    pub(crate) fn add_words(&mut self, key: String, text: &str) {
        let words = text
            .lines()
            .filter_map(|line| line.split_once(':'))
            .flat_map(|it| it.1.split_whitespace());
        let words = Vec::from_iter(words);
        assert_eq!(words.len(), 8, "{key}: {text}");
        words
            .iter()
            .enumerate()
            .for_each(|(at, word)| self.add(format!("{key} word {at}"), hex(word)));
    }

    pub(crate) fn add_instruction(&mut self, address: u64, text: &str) {
        self.add(
            format!("instruction {address:#x}"),
            text.split("//").next().unwrap().replace([' ', '\t', ','], ""),
        );
    }
}

/// acctrace prints the fewest digits that identify a float, and gdb a fixed number.
pub(crate) fn are_alike(ours: &str, theirs: &str) -> bool {
    let same_float = |(ours, theirs): (&str, &str)| {
        let Ok(exact) = theirs.parse::<f64>() else { return false };
        let (single, own) = (exact as f32, ours.parse::<f64>());
        // An integer must be the same, unless it is a float's exact value.
        let is_integer = theirs.parse::<i128>().is_ok_and(|whole| whole != exact as i128);
        let printed =
            [format!("{single:.8e}"), format!("{single:e}")].map(|text| text.parse::<f64>());
        !is_integer && (own == Ok(exact) || printed == [Ok(exact), own])
    };
    let [ours, theirs] =
        [ours, theirs].map(|text| Vec::from_iter(text.split([' ', ',', '{', '}'])));
    ours.len() == theirs.len()
        && ours.into_iter().zip(theirs).all(|pair| pair.0 == pair.1 || same_float(pair))
}
