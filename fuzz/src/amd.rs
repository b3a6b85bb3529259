//! Offload bundles, AMD's code objects, and the two ways in which their frames are unwound.

use std::{fs, io::Read as _, path::Path, process::Command, sync::LazyLock};

use acctrace_hip::{IMAGES, helper::fuzzing};
use acctrace_tests::{
    Workshop,
    device_code::{hipcc, llvm_tool, output_of, source},
};

use crate::{
    Form, Target,
    images::{find_parameters, find_places},
};

pub const BUNDLE: Target =
    Target { form: Form::Binary, seeds: bundles, run: |input| find_parameters(IMAGES, input) };
pub const CODE_OBJECT: Target = Target { form: Form::Binary, seeds: code, run: read_code };

/// Of the first 256 bytes of code. Debian's compiler has none of the extensions that ROCm's has.
const CALL_FRAMES: &[u8] = b"\x1c\0\0\0\xff\xff\xff\xff\x04\0\x08\0\x04\x04\x10\
    \x30\x40\0\x06\x10\x10\x08\x90\x3e\x93\x04\x90\x3f\x93\x04\0\0\
    \x38\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\
    \x41\x05\xa8\x14\x02\x07\x20\x09\x41\x24\x0d\x41\x0e\x08\x10\x42\x06\x90\xa8\x14\x9d\x20\x40\
    \x10\xa9\x14\x06\x90\xa9\x14\x16\xe4\x04\x02\x01\0";
const PROLOGUE: &str = "s_or_saveexec_b64 s[4:5], -1
buffer_store_dword v40, off, s[0:3], s32 offset:4
scratch_store_b64 off, v[41:42], s32
s_mov_b64 exec, s[4:5]
v_writelane_b32 v40, s33, 2
v_writelane_b32 v40, s30, 0
s_mov_b32 s33, s32
s_addk_i32 s32, 0x400
s_cbranch_execz 2
v_accvgpr_write_b32 a0, v41
s_swappc_b64 s[30:31], s[4:5]
v_readlane_b32 s30, v40, 0
s_sub_i32 s32, s32, 0x400
buffer_load_dword v40, off, s[0:3], s32 offset:4
s_setpc_b64 s[30:31]";

static CODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (workshop, mut hipcc) = (Workshop::default(), hipcc(&["gfx90a"]));
    hipcc.args(["-std=c++17", "--genco", "--no-gpu-bundle-output", "-g", &source("kernels.cu")]);
    written_by(hipcc.arg("-o"), &workshop.path("code"))
});

fn written_by(tool: &mut Command, output: &Path) -> Vec<u8> {
    output_of(tool.arg(output));
    fs::read(output).unwrap()
}

/// Plain, and each version of the compressed form.
fn bundles() -> Vec<Vec<u8>> {
    let workshop = Workshop::default();
    let (code, output) = (workshop.path("code"), workshop.path("output"));
    fs::write(&code, &*CODE).unwrap();
    output_of(llvm_tool("llvm-objcopy").arg("--strip-debug").arg(&code));
    let bundle = |version: Option<&str>| {
        let mut bundler = llvm_tool("clang-offload-bundler");
        bundler.envs(version.map(|version| ("COMPRESSED_BUNDLE_FORMAT_VERSION", version)));
        bundler.arg("--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a");
        bundler.args(["--type=o", "--input=/dev/null", "--input"]).arg(&code);
        written_by(bundler.args(version.map(|_| "--compress")).arg("--output"), &output)
    };
    let [plain, two, three] = [None, Some("2"), Some("3")].map(bundle);
    let mut one = [&b"CCOB\x01\0\0\0"[..], &(plain.len() as u32).to_le_bytes(), &[0; 8]].concat();
    flate2::read::ZlibEncoder::new(&plain[..], Default::default()).read_to_end(&mut one).unwrap();
    vec![plain, one, two, three]
}

fn code() -> Vec<Vec<u8>> {
    vec![CODE.clone(), CALL_FRAMES.into(), PROLOGUE.into()]
}

fn read_code(input: &[u8]) -> bool {
    if input.starts_with(b"\x7fELF") {
        let is_outlined = fuzzing::read_code_object(input);
        return is_outlined & find_parameters(IMAGES, input) & find_places(input.into());
    }
    fuzzing::read_call_frames(input, 0x80) | str::from_utf8(input).is_ok_and(fuzzing::read_prologue)
}
