//! `acctrace demo`, and the small program that it stops.

use std::{
    env,
    io::{self, Write as _},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use acctrace_model::{
    backend::Backend,
    demo::{Matrix, SIDE},
    text::Safe,
};
use anyhow::{Context as _, bail};

use crate::{
    arguments::{Break, Script, Target},
    backends::DEMOS,
    debug,
    printer::status,
    prompt,
};

const WORKLOAD: &str = "demo-workload";
/// A driver without persistence mode takes seconds to start; a wedged one never does.
const DEVICE_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn run(mut script: Script) -> anyhow::Result<u8> {
    let mut lacks = String::new();
    let found = DEMOS.iter().find_map(|(backend, _, tour)| match device_of(backend) {
        Ok(device) => Some((backend, tour, device)),
        Err(reason) => {
            lacks += &format!("\n  {}: {}; {}", backend.name, Safe(&reason), backend.install);
            None
        }
    });
    let Some((backend, tour, device)) = found else {
        bail!("the demo found no device to run on:{lacks}")
    };
    status!("multiplying two {SIDE}x{SIDE} matrices with {} on {}", backend.name, Safe(&device));
    if script.commands.is_empty() {
        script.commands = tour(&device).iter().map(ToString::to_string).collect();
        script.is_tour = true;
    }
    if !script.batch && prompt::is_interactive() {
        status!(
            "at the prompt, try 'target device', 'list', 'next' or 'help'; 'continue' finishes"
        );
    }
    let command = vec![env::current_exe()?.into(), WORKLOAD.into(), backend.name.into()];
    let target = Target { command, ..Target::default() };
    debug::break_on_launch(Break {
        device_debug: true,
        patterns: vec!["matmul".parse()?],
        condition: None,
        holding: Default::default(),
        serve: Default::default(),
        groups: Default::default(),
        script,
        target,
    })
}

/// The device that the demo would use, or why there is none. Another process loads the library.
pub(crate) fn device_of(backend: &Backend) -> Result<String, String> {
    let ask = || -> io::Result<_> {
        let mut helper = Command::new(env::current_exe()?)
            .args([WORKLOAD, backend.name, "--name-device"])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let started = Instant::now();
        while helper.try_wait()?.is_none() {
            if started.elapsed() > DEVICE_PATIENCE {
                helper.kill()?;
                return Err(io::Error::other("the runtime does not answer"));
            }
            thread::sleep(Duration::from_millis(5));
        }
        helper.wait_with_output()
    };
    let output = ask().map_err(|error| error.to_string())?;
    let answer = String::from_utf8_lossy(&output.stdout).lines().last().map(str::to_owned);
    match answer {
        Some(device) if output.status.success() => Ok(device),
        reason => {
            Err(reason.unwrap_or_else(|| format!("the runtime failed with {}", output.status)))
        }
    }
}

pub(crate) fn workload(backend: &str, name_device: bool) -> anyhow::Result<u8> {
    let (_, demo, _) =
        DEMOS.iter().find(|(each, ..)| each.name == backend).context("no such back end")?;
    if name_device {
        let device = (demo.device)();
        let failed = device.is_err();
        writeln!(io::stdout(), "{}", device.unwrap_or_else(|error| error.to_string()))?;
        return Ok(failed.into());
    }
    // Small integers keep every sum exact, whatever order the device adds in.
    let a: Matrix = std::array::from_fn(|index| (index % 7) as f32);
    let b: Matrix = std::array::from_fn(|index| (index % 5) as f32);
    let expected: Matrix = std::array::from_fn(|index| {
        (0..SIDE).map(|k| a[index / SIDE * SIDE + k] * b[k * SIDE + index % SIDE]).sum()
    });
    if (demo.multiply)(&a, &b)? != expected {
        bail!("the device computed a wrong product");
    }
    status!("the demo's product is correct");
    Ok(0)
}
