//! A back end, with a program that has the suite's kernels.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{
    AmdGpu, CommandExt as _, CudaGpu, Mock, POCL_DEBUG_SETTINGS, Prompt, Runtime, Service,
    Workshop, acctrace, assert_contains, device_code::cuda_gdb_folder, line_of, program_source,
};
use serde_json::{Value, json};

const OPENCL_KERNELS: &str = "device/conformance.cl";
const GPU_KERNELS: &str = "device/conformance.cu";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Pocl,
    PoclWithoutBpf,
    Mock,
    Cuda,
    /// Always attached late, by the older call.
    Cuda580,
    /// A stop in a kernel is saved, and the session is one on that file.
    CudaCore,
    Amd,
    /// The runtime's core of a stop in a kernel, joined with the host's, in AMD's own library.
    AmdCore,
    /// AMD's own library, on a stand-in for the kernel's driver.
    AmdLibrary,
    /// The stand-ins that have no debugger.
    PlainCuda,
    PlainHip,
}

enum Device {
    Host,
    Mock(Mock),
    Cuda(CudaGpu),
    Amd(AmdGpu),
}

pub(crate) struct Subject {
    pub(crate) kind: Kind,
    workshop: Workshop,
    program: PathBuf,
    device: Device,
}

/// The simulated GPUs keep the vendors' rules.
impl Drop for Subject {
    fn drop(&mut self) {
        match &self.device {
            _ if std::thread::panicking() => {}
            Device::Cuda(gpu) => gpu.assert_no_violation(),
            Device::Amd(gpu) => gpu.assert_no_violation(),
            _ => {}
        }
    }
}

/// Of the matrices, which are 16 by 16 in blocks of 8 by 8.
pub(crate) const N: u64 = 16;

pub(crate) fn left(index: u64) -> f64 {
    index as f64 / 2.0
}

/// The first `terms` terms of one element of the product.
pub(crate) fn partial_sum(row: u64, column: u64, terms: u64) -> f64 {
    (0..terms).map(|k| left(row * N + k) * ((k * N + column) % 7) as f64).sum()
}

impl Subject {
    pub(crate) fn new(kind: Kind) -> Self {
        let device = match kind {
            Kind::Mock => Device::Mock(Mock::default()),
            Kind::Cuda | Kind::CudaCore => Device::Cuda(CudaGpu::default()),
            Kind::Cuda580 => Device::Cuda(CudaGpu::new(580, &[])),
            Kind::Amd => Device::Amd(AmdGpu::default()),
            Kind::AmdLibrary | Kind::AmdCore => {
                Device::Amd(AmdGpu::new("gfx90a", &["real_library"]))
            }
            _ => Device::Host,
        };
        let workshop = Workshop::default();
        let program = match (kind, &device) {
            (_, Device::Mock(mock)) => mock.program.clone(),
            (_, Device::Cuda(gpu)) => gpu.program.clone(),
            (_, Device::Amd(gpu)) => gpu.program.clone(),
            (Kind::PlainCuda, _) => workshop.program("device/stream_inputs", Runtime::CudaStandIn),
            (Kind::PlainHip, _) => workshop.program("device/stream_inputs", Runtime::HipStandIn),
            _ => workshop.program_with("device/conformance", Runtime::Pocl, &["-O0"]),
        };
        Self { kind, workshop, program, device }
    }

    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.kind, Kind::PlainCuda | Kind::PlainHip)
    }

    pub(crate) fn is_pocl(&self) -> bool {
        matches!(self.kind, Kind::Pocl | Kind::PoclWithoutBpf)
    }

    pub(crate) fn is_core(&self) -> bool {
        matches!(self.kind, Kind::CudaCore | Kind::AmdCore)
    }

    pub(crate) fn amd_gpu(&self) -> Option<&AmdGpu> {
        if let Device::Amd(gpu) = &self.device { Some(gpu) } else { None }
    }

    /// NVIDIA's API has none.
    pub(crate) fn has_watchpoints(&self) -> bool {
        !self.is_cuda()
    }

    pub(crate) fn is_cuda(&self) -> bool {
        matches!(self.device, Device::Cuda(_))
    }

    /// NVIDIA's warps run on after a bad access. Frames are where the registers fit, as in cuda-gdb,
    /// and the description has the place of the access.
    #[track_caller]
    pub(crate) fn assert_blames_the_bad_store(&self, record: &Value, description: &Value) {
        let line = format!("conformance.cu:{})", self.line("the bad store"));
        match self.is_cuda() {
            true => assert_contains(description.as_str().unwrap(), &line),
            false => assert_contains(record["source_line"].as_str().unwrap(), "the bad store"),
        }
    }

    /// NVIDIA's GPU blames the whole warp for the bad store of thread 37.
    pub(crate) fn blamed_thread(&self) -> [u64; 3] {
        match self.device {
            Device::Cuda(_) => [32, 0, 0],
            _ => [37, 0, 0],
        }
    }

    pub(crate) fn line(&self, marker: &str) -> usize {
        match self.device {
            Device::Host => line_of(OPENCL_KERNELS, marker),
            Device::Mock(_) => Mock::line(marker),
            _ => line_of(GPU_KERNELS, marker),
        }
    }

    fn arguments(&self, mode: &str) -> Vec<String> {
        let kernels = match &self.device {
            _ if self.is_plain() => return vec!["plain".into()],
            Device::Host => program_source(OPENCL_KERNELS),
            Device::Mock(mock) => mock.arguments(mode)[0].into(),
            Device::Cuda(gpu) => gpu.kernels.clone(),
            Device::Amd(gpu) => gpu.kernels.clone(),
        };
        vec![kernels.display().to_string(), mode.into()]
    }

    fn breaking(&self, kernel: &str) -> Command {
        let options = ["--break-on-launch", kernel, "--json"];
        let mut command = match &self.device {
            Device::Mock(mock) => mock.acctrace(&options),
            Device::Amd(gpu) => gpu.acctrace(&options),
            _ => acctrace(&options),
        };
        command.env("CUDA_HOME", cuda_gdb_folder());
        command.envs((self.kind == Kind::PoclWithoutBpf).then_some(("ACCTRACE_NO_BPF", "1")));
        command
    }

    pub(crate) fn at_launch(&self, kernel: &str, mode: &str) -> Prompt {
        let options = (self.kind != Kind::Cuda580).then_some("--device-debug");
        self.at_launch_with(options.as_slice(), kernel, mode)
    }

    pub(crate) fn at_launch_with(&self, options: &[&str], kernel: &str, mode: &str) -> Prompt {
        let mut command = self.breaking(kernel);
        command.args(options).arg("--");
        if self.is_plain() {
            // That program waits for a line. As a child of the shell it could outrun the probes.
            command.args(["sh", "-c", "exec \"$0\" \"$@\" <<END\n\nEND"]);
        }
        command.arg(&self.program).args(self.arguments(mode));
        Prompt::at_first_stop(&mut command)
    }

    /// At the entry of the kernel that has the mode's name.
    pub(crate) fn entered(&self, mode: &str) -> Prompt {
        let mut prompt = self.at_launch(mode, mode);
        assert_eq!(prompt.run("enter")["cause"], "entered");
        prompt
    }

    /// In the kernel of the mode, at a marked line, and with no breakpoint left.
    pub(crate) fn at_line(&self, mode: &str, marker: &str, lanes: &str) -> Prompt {
        let mut prompt = self.entered(mode);
        prompt.ok(&format!("tbreak :{} {lanes}", self.line(marker)));
        let stop = prompt.run("continue");
        assert_eq!(stop["frame"]["line"], self.line(marker), "{stop}");
        if !self.is_core() {
            return prompt;
        }
        let point = |name: &str| stop["focus"][name].to_string().replace(['[', ']'], "");
        let core = if let Some(gpu) = self.amd_gpu() {
            gpu.cores(mode, Some((self.line(marker), &point("block")))).joined
        } else {
            let core = self.path("device.core");
            prompt.ok(&format!("device-core {}", core.display()));
            core
        };
        assert_ends_right(prompt);
        let (mut prompt, _) = self.opened(&[&core]);
        // A core knows the warps that stand at a breakpoint, but not whom it was for.
        prompt.ok(&format!("focus block {} thread {}", point("block"), point("thread")));
        prompt
    }

    /// For a session from `at_line`.
    #[track_caller]
    pub(crate) fn finish(&self, mut prompt: Prompt) {
        match self.is_core() {
            true => drop(prompt.finish().with_status(0)),
            false => assert_ends_right(prompt),
        }
    }

    pub(crate) fn service(&self) -> Service {
        let mut arguments =
            Vec::from(POCL_DEBUG_SETTINGS.map(|(name, value)| format!("{name}={value}")));
        if let Device::Amd(gpu) = &self.device {
            arguments.extend(gpu.environment().iter().map(|(name, it)| format!("{name}={it}")));
        }
        arguments.extend([self.program.display().to_string()]);
        arguments.extend(self.arguments("service"));
        Service::start("env".as_ref(), &Vec::from_iter(arguments.iter().map(String::as_str)))
    }

    pub(crate) fn at_launch_of(&self, service: &Service, options: &[&str]) -> Prompt {
        Prompt::at_first_stop(self.breaking("matmul").args(options).on(service))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.workshop.path(name)
    }

    /// With the `opened_device` record.
    pub(crate) fn opened(&self, files: &[&Path]) -> (Prompt, Value) {
        let mut command =
            self.amd_gpu().map_or_else(|| acctrace(&["open", "--json"]), |gpu| gpu.open(&[]));
        Prompt::at_record("opened_device", command.env("CUDA_HOME", cuda_gdb_folder()).args(files))
    }
}

#[track_caller]
pub(crate) fn number(prompt: &mut Prompt, expression: &str) -> f64 {
    let text = prompt.print(expression);
    text.parse().unwrap_or_else(|_| panic!("{expression} is {text}"))
}

#[track_caller]
pub(crate) fn assert_focus(record: &Value, block: [u64; 3], thread: [u64; 3]) {
    let focus = &record["focus"];
    assert_eq!((&focus["block"], &focus["thread"]), (&json!(block), &json!(thread)), "{record}");
}

#[track_caller]
pub(crate) fn assert_ends_right(prompt: Prompt) {
    assert_contains(&prompt.run_out(), " is right");
}
