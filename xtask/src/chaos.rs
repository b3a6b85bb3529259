//! Plays rounds of chaos in several processes, and counts them.

use std::{
    collections::BTreeMap,
    io::{BufRead as _, BufReader},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Instant,
};

use acctrace_tests::chaos::{Arena, Round};
use anyhow::{Result, ensure};
use xshell::Shell;

use crate::{install, measure_release};

pub(crate) const PACKAGES: &[&str] = &["gcc", "gdb", "libc6-dev", "util-linux"];
const FAILED: &str = "FAILED";

#[derive(clap::Args)]
pub(crate) struct Chaos {
    #[arg(long, default_value_t = 10_000)]
    rounds: u64,
    /// That of the first round
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many rounds run at once, each on a target of its own
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    lanes: u64,
    /// Use this acctrace, and the mock accelerator beside it, with no set-up. It takes root
    #[arg(long)]
    binary: Option<PathBuf>,
    #[arg(long, hide = true)]
    lane: Option<u64>,
}

impl Chaos {
    pub(crate) fn run(&self, shell: &Shell) -> Result<()> {
        match (&self.binary, self.lane) {
            (None, _) => install::apt(shell, PACKAGES).and_then(|()| measure_release(shell)),
            (Some(binary), Some(lane)) => {
                self.play(&binary.canonicalize()?, lane);
                Ok(())
            }
            (Some(_), None) => self.count(),
        }
    }

    /// Prints a line for each round.
    fn play(&self, binary: &Path, lane: u64) {
        let mut kept = None;
        for seed in (self.seed + lane..self.seed + self.rounds).step_by(self.lanes as usize) {
            let (round, mut arena) =
                (Round::of(seed), kept.take().unwrap_or_else(|| Arena::new(binary)));
            match catch_unwind(AssertUnwindSafe(|| arena.play(&round))) {
                Ok(victim) => {
                    let blow = format!("{:?}", round.blow);
                    println!("victim {victim:?}\tblow {blow}\tphase {:?}", round.phase());
                    kept = Some(arena);
                }
                Err(_) => {
                    eprintln!("seed {seed} has failed: {round:?}\n");
                    println!("{FAILED}");
                }
            }
        }
    }

    fn count(&self) -> Result<()> {
        let (started, (send, lines)) = (Instant::now(), mpsc::channel());
        for lane in 0..self.lanes {
            let mut player = Command::new(std::env::current_exe()?);
            player.args(std::env::args_os().skip(1)).arg(format!("--lane={lane}"));
            let (mut player, send) = (player.stdout(Stdio::piped()).spawn()?, send.clone());
            thread::spawn(move || {
                let lines =
                    player.stdout.take().into_iter().flat_map(|it| BufReader::new(it).lines());
                lines.map_while(Result::ok).for_each(|line| _ = send.send(line));
                player.wait()
            });
        }
        drop(send);
        let (mut counts, mut passed) = (BTreeMap::<String, u64>::new(), 0);
        for (played, line) in (1u64..).zip(lines) {
            line.split('\t').for_each(|key| *counts.entry(key.into()).or_default() += 1);
            passed += u64::from(line != FAILED);
            if played % 500 == 0 {
                eprintln!("{passed} of {played} rounds have passed in {:.0?}", started.elapsed());
            }
        }
        counts.iter().for_each(|(key, count)| println!("{key:<28}{count:>6}"));
        println!("{passed} of {} rounds passed in {:.0?}", self.rounds, started.elapsed());
        ensure!(passed == self.rounds, "play a round again with '--seed SEED --rounds 1'");
        Ok(())
    }
}
