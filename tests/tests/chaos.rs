//! The first rounds of `cargo xtask chaos`.

use acctrace_tests::{
    binary,
    chaos::{Arena, Round, Victim},
};

#[test]
#[expect(clippy::print_stdout, reason = "a failed test shows its last seed")]
fn no_round_harms_the_target_or_leaves_anything_behind() {
    let (mut arena, mut struck) = (Arena::new(&binary()), Vec::new());
    for seed in 0..100 {
        let round = Round::of(seed);
        println!("seed {seed}: {round:?}");
        struck.push(arena.play(&round));
    }
    for victim in [Victim::Acctrace, Victim::Warden, Victim::Helper, Victim::Daemon] {
        assert!(struck.contains(&victim), "{victim:?} was never found");
    }
}
