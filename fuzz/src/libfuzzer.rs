//! A `Target` as a program of libFuzzer's.

use std::{env, fs, path::PathBuf};

use acctrace_tests::Random;

use crate::{Form, Target, mutate};

const WINDOW_BYTES: usize = 64;

#[macro_export]
macro_rules! fuzz {
    ($target:path) => {
        libfuzzer_sys::fuzz_target!(init: $target.prepare(), |input: &[u8]| {
            ($target.run)(input);
        });
        libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], size: usize, most: usize, seed: u32| {
            $target.change(room, [size, most], seed, libfuzzer_sys::fuzzer_mutate)
        });
    };
}

impl Target {
    /// Writes the seeds into the folder `ACCTRACE_FUZZ_SEEDS`, before libFuzzer reads that.
    pub fn prepare(&self) {
        let (folder, seeds) =
            (env::var_os("ACCTRACE_FUZZ_SEEDS").map(PathBuf::from), (self.seeds)());
        // A harness builds its programs at its first call, which must not count as a slow input.
        (self.run)(&seeds[0]);
        for (folder, (index, seed)) in folder.iter().cycle().zip(seeds.iter().enumerate()) {
            fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
        }
    }

    /// Mixes our changes with libFuzzer's own, most of which would move a binary file's offsets.
    pub fn change(
        &self,
        room: &mut [u8],
        [size, most]: [usize; 2],
        seed: u32,
        theirs: fn(&mut [u8], usize, usize) -> usize,
    ) -> usize {
        let mut random = Random(u64::from(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
        match (self.form, random.below(8)) {
            (Form::Binary, 0..4) | (Form::Text, 0..3) => {
                let mut bytes = room[..size].to_vec();
                mutate(&mut bytes, self.form, &mut random);
                bytes.truncate(most);
                room[..bytes.len()].copy_from_slice(&bytes);
                bytes.len()
            }
            (Form::Binary, 4..7) if size > WINDOW_BYTES => {
                let window = &mut room[random.below(size - WINDOW_BYTES)..][..WINDOW_BYTES];
                theirs(window, WINDOW_BYTES, WINDOW_BYTES);
                size
            }
            _ => theirs(room, size, most),
        }
    }
}
