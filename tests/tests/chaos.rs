//! The first rounds of `cargo xtask chaos`.

use acctrace_tests::{
    binary,
    chaos::{Arena, Round},
};

#[test]
#[expect(clippy::print_stdout, reason = "a failed test shows its last seed")]
fn no_round_harms_the_target_or_leaves_anything_behind() {
    let mut arena = Arena::new(&binary());
    for seed in 0..100 {
        let round = Round::of(seed);
        println!("seed {seed}: {round:?}");
        arena.play(&round);
    }
}
