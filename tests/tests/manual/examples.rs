//! Runs each command line of acctrace as it is written, on a small host of its own. There the
//! process 4242 multiplies matrices on PoCL, and so do `./program` and `train.py`.

use std::{fs, process::Command};

use acctrace_tests::{
    CommandExt as _, POCL_DEBUG_SETTINGS, Running, Workshop, acctrace, binary, program_source,
};
use nix::sys::signal::{Signal, killpg};

use crate::{pages, root};

const HOST: &str = r#"
    hostname node1; ip link set lo up
    mount -t tmpfs private /run; mount -t tmpfs private /var/lib
    printf '#!/bin/sh\nexec python3 train.py\n' > program; printf '#!/bin/sh\nexec "$@"\n' > sudo
    chmod +x program sudo; cp program app; cp crash.nvcudmp gpu.nvcudmp
    echo 4241 > /proc/sys/kernel/ns_last_pid
    python3 train.py forever &
    wait
"#;

/// What a command that runs until Ctrl-C says once it is at work, by a part of its line.
const ENDLESS: [(&str, &str); 6] = [
    ("daemon &", "the daemon is ready"),
    ("--serve", "serving the host"),
    ("acctrace top", "Ctrl-C detaches"),
    ("trace --args -p", "Ctrl-C detaches"),
    ("trace --if", "Ctrl-C detaches"),
    ("--if", "waiting for a launch"),
];
/// These need an AMD GPU's core, so only their options are checked. The tier `amd` opens such cores.
const ONLY_PARSED: [&str; 2] = ["gpucore.1234", "joined.core"];
/// Their prompt lines are about other kernels.
const WITHOUT_PROMPT: [&str; 2] = ["amd.md", "cores.md"];

struct Example {
    line: String,
    typed: Vec<String>,
}

fn examples() -> Vec<Example> {
    let mut found = Vec::new();
    for (page, text) in pages() {
        let is_shown = |block: &&str| block.starts_with("sh\n") || block.starts_with("console\n");
        for line in text.split("```").skip(1).step_by(2).filter(is_shown).flat_map(str::lines) {
            let line = line.trim_start_matches("$ ").split("  #").next().unwrap().trim();
            if line.trim_start_matches("sudo ").starts_with("acctrace ") {
                found.push(Example { line: line.into(), typed: Vec::new() });
            } else if let Some(command) = line.strip_prefix("(acctrace) ")
                && !WITHOUT_PROMPT.iter().any(|name| page.ends_with(name))
            {
                found.last_mut().unwrap().typed.push(command.into());
            }
        }
    }
    found
}

struct Host {
    first_process: u32,
    _running: Running,
    workshop: Workshop,
}

impl Host {
    fn start() -> Self {
        let workshop = Workshop::default();
        fs::copy(program_source("manual/train.py"), workshop.path("train.py")).unwrap();
        fs::copy(root().join("backends/opencl/src/demo/matmul.cl"), workshop.path("matmul.cl"))
            .unwrap();
        fs::copy(workshop.faulted_cuda_core(), workshop.path("crash.nvcudmp")).unwrap();
        Command::new("cp").arg(binary()).arg(workshop.path("acctrace")).run().with_status(0);
        let mut unshare = Self::command(&workshop, "unshare");
        unshare.args([
            "--pid",
            "--kill-child",
            "--mount-proc",
            "--net",
            "--uts",
            "bash",
            "-ec",
            HOST,
        ]);
        let mut running = unshare.envs(POCL_DEBUG_SETTINGS).start();
        running.expect("ready");
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", running.pid()));
        Self {
            first_process: children.unwrap().trim().parse().unwrap(),
            _running: running,
            workshop,
        }
    }

    fn command(workshop: &Workshop, program: &str) -> Command {
        let (mut command, folder) = (Command::new(program), workshop.path(""));
        command.env_clear().env("PATH", format!("{}:/usr/sbin:/usr/bin", folder.display()));
        command.env("HOME", &folder).env("CUDA_VISIBLE_DEVICES", "").current_dir(folder);
        command
    }

    fn shell(&self, line: &str) -> Running {
        let mut enter = Self::command(&self.workshop, "nsenter");
        enter.args([
            "--pid",
            "--mount",
            "--net",
            "--uts",
            "--wd",
            "-t",
            &self.first_process.to_string(),
        ]);
        enter.args(["env", "--default-signal", "bash", "-c", line]).start()
    }

    #[track_caller]
    #[expect(clippy::print_stdout, reason = "a failed test shows its last example")]
    fn assert_runs(&self, Example { line, typed }: &Example) {
        println!("{line}");
        let is_only_parsed = ONLY_PARSED.iter().any(|part| line.contains(part));
        let help = if is_only_parsed { " --help" } else { "" };
        let mut shell = self.shell(&format!("{}{help}", line.trim_end_matches('&')));
        typed.iter().for_each(|command| shell.send(command));
        let endless = ENDLESS.iter().find(|(part, _)| line.contains(part));
        if let Some((_, at_work)) = endless {
            shell.expect_status(at_work);
            killpg(shell.nix_pid(), Signal::SIGINT).unwrap();
        }
        let run = shell.finish();
        assert!(
            !run.stderr.contains("acctrace: error") && !run.stdout.contains("error: "),
            "{run:?}"
        );
        assert!(endless.is_some() || run.status.success(), "{run:?}");
    }
}

#[test]
fn each_command_line_runs() {
    let (host, examples) = (Host::start(), examples());
    host.shell("acctrace trace --stacks --json -o trace.jsonl -- ./program")
        .finish()
        .with_status(0);
    assert!(examples.len() > 25);
    examples.iter().for_each(|example| host.assert_runs(example));
    host.shell("kill -0 4242").finish().with_status(0);
}

#[test]
fn the_daemons_configs_are_good() {
    let workshop = Workshop::default();
    for page in ["docs/daemon.md", "docs/fleet.md"] {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let config = text.split("```").find_map(|block| block.strip_prefix("toml\n")).unwrap();
        fs::write(workshop.path("config"), config).unwrap();
        acctrace(&["daemon", "--check", "--config"])
            .arg(workshop.path("config"))
            .run()
            .with_status(0);
    }
}
