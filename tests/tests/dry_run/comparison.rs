//! The test's side of `programs/dry_run/calls.h`.

use std::{fs::File, os::unix::fs::FileExt as _, process::Command};

use acctrace_dry_run::{DryRun, DryRunError};
use acctrace_symbols::{AddressSpace, ModuleCache, Process};
use acctrace_tests::{CommandExt as _, Running, wait_until};
use serde_json::Value;

pub(crate) struct Call {
    pub(crate) label: String,
    pub(crate) function: u64,
    pub(crate) arguments: Vec<u64>,
    result_bits: u64,
    output: u64,
    output_bytes: usize,
}

impl Call {
    fn parse(line: &str) -> Self {
        let call: Value = serde_json::from_str(line).unwrap();
        let number = |name| call[name].as_u64().unwrap();
        Self {
            label: call["label"].as_str().unwrap().into(),
            function: number("function"),
            arguments: serde_json::from_value(call["arguments"].clone()).unwrap(),
            result_bits: number("result_bits"),
            output: number("output"),
            output_bytes: number("output_bytes") as usize,
        }
    }

    /// The result and the output, as the program prints its own.
    fn dry_run(&self, run: &mut DryRun<'_>) -> Result<String, DryRunError> {
        let mut output = vec![0; self.output_bytes];
        run.write(self.output, &output)?;
        let result =
            run.call(self.function, &self.arguments)? & u64::MAX >> (64 - self.result_bits);
        run.read(self.output, &mut output)?;
        Ok(format!("gave {result:x} {}", hex(&output)))
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A program that has listed its calls and not yet made them.
pub(crate) struct Waiting {
    pub(crate) running: Running,
    pub(crate) calls: Vec<Call>,
    pub(crate) space: AddressSpace,
}

impl Waiting {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut running = command.start();
        let lines = std::iter::repeat_with(|| running.expect(""));
        let calls = lines.take_while(|line| line != "ready").map(|line| Call::parse(&line));
        let calls = calls.collect();
        let process = Process(running.pid());
        wait_until("it waits for input", || {
            std::fs::read_to_string(process.entry("syscall")).unwrap().starts_with("0 0x0 ")
        });
        let space = AddressSpace::read(process, &ModuleCache::default()).unwrap();
        Self { running, calls, space }
    }

    pub(crate) fn dry_run(&self) -> DryRun<'_> {
        DryRun::new(Process(self.running.pid()), &self.space)
    }

    pub(crate) fn function(&self, label: &str) -> u64 {
        self.calls.iter().find(|call| call.label == label).unwrap().function
    }

    /// The contents of all writable mappings.
    pub(crate) fn memory(&self) -> Vec<Vec<u8>> {
        let memory = File::open(Process(self.running.pid()).entry("mem")).unwrap();
        let writable = self.space.mappings().iter().filter(|mapping| mapping.writable);
        let contents = writable.map(|mapping| {
            let mut bytes = vec![0; (mapping.range.end - mapping.range.start) as usize];
            memory.read_exact_at(&mut bytes, mapping.range.start).unwrap();
            bytes
        });
        contents.collect()
    }

    pub(crate) fn predict(&self) -> Vec<String> {
        let mut run = self.dry_run();
        let predict =
            |call: &Call| call.dry_run(&mut run).unwrap_or_else(|error| error.to_string());
        self.calls.iter().map(predict).collect()
    }

    /// Lets the program make its calls, which must give what was predicted.
    #[track_caller]
    pub(crate) fn confirm(mut self, predicted: &[String]) {
        let finished = self.running.finish().with_status(0);
        let real: Vec<_> =
            finished.stdout.lines().filter(|line| line.starts_with("gave ")).collect();
        assert!(!real.is_empty() && real.len() == predicted.len());
        let mut wrong: Vec<_> = (self.calls.iter().zip(predicted).zip(real))
            .filter(|((_, predicted), real)| predicted != real)
            .collect();
        wrong.dedup_by_key(|((call, _), _)| &call.label);
        let describe = |((call, predicted), real): &((&Call, &String), &str)| {
            format!("{} {:x?}\n  dry:  {predicted}\n  real: {real}\n", call.label, call.arguments)
        };
        assert!(wrong.is_empty(), "{}", wrong.iter().map(describe).collect::<String>());
    }
}
