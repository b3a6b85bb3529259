//! The small languages of the command line, and mangled names.

use std::sync::Arc;

use acctrace_debugger::commands::parse_time_limit;
use acctrace_model::{
    api::Group,
    condition::{Condition, MAX_COMPARISONS},
    kernel::{Kernel, KernelName},
    launch::Launch,
    name::shortened,
    parameter::{Element, Parameter},
    pattern::Pattern,
};
use acctrace_remote::gdb::Address;
use acctrace_signature::describe;
use acctrace_symbols::demangle;
use acctrace_tests::device_code::MANGLED_SCALE;

use crate::{Form, Target, properties::assert_inert};

pub const OPTIONS: Target = Target { form: Form::Text, seeds: || split(WORDS), run: read_option };
pub const SIGNATURE: Target =
    Target { form: Form::Text, seeds: || split(SYMBOLS), run: read_symbol };

const WORDS: &str = "matmul; name:sca*e?; =ops::scale; re:^(s|h)?gemm_[0-9]{1,3}\\b.*$; *; \
    grid.x >= 64 && hits % 100 == 0; not (block == 16x16x1 or shared > 0x400) and captured; \
    !has_nan(a@n, f16) || has_inf(args.b); n != -1.5e3 and stream = 0 || tid < true; \
    bf16; sync; 5m 30s; localhost:1234; [::1]:80; /tmp/a.sock; \
    file:///a%20b#offset=0x2000&size=3000; memory://12?offset=010&size=64";
const SYMBOLS: &str = "_Z6matmulPKfS0_Pfi.kd; _ZN3ops6gatherIfEEvPT_5Range4Pairh; _Z1fPFviiEPA4_f; \
    _Z1fIJicEEvPfDp3BoxIT_E; _Z1fIJicEEviDpPKT_; _Z1f6__half6float4DF16_N3c108BFloat16Eb; \
    _ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_; \
    _Z3runIZ4mainEUliE_EvT_; _ZN4demo8multiply17h0123456789abcdefE; _RNvCs1234_4demo8multiply";

fn split(all: &str) -> Vec<Vec<u8>> {
    all.split("; ").map(Vec::from).collect()
}

fn kernel(symbol: &str) -> KernelName {
    KernelName { demangled: demangle(symbol), symbol: symbol.into(), source: "fuzz" }
}

fn read_pattern(text: &str) -> bool {
    let Ok(pattern) = text.parse::<Pattern>() else { return false };
    let name = kernel(MANGLED_SCALE);
    assert!((0.0..=1.0).contains(&pattern.resemblance(&name)));
    assert_inert(&pattern);
    pattern.matches(&Kernel::Named(name));
    let own = Kernel::Named(kernel(text));
    if let Ok(exact) = format!("={text}").parse::<Pattern>() {
        assert!(exact.matches(&own).is_some());
    }
    if let Ok(glob) = format!("name:{text}").parse::<Pattern>() {
        assert!(glob.matches(&own).is_some());
    }
    true
}

fn read_condition(text: &str) -> bool {
    let Ok(condition) = text.parse::<Condition>().map_err(assert_inert) else { return false };
    assert!(condition.subjects().len() <= MAX_COMPARISONS);
    let mut launch = Launch::new("cuda", "cuLaunchKernel", Arc::new(Kernel::unnamed("")));
    (launch.grid, launch.block) = (Some([u64::MAX; 3]), Some([16, 16, 1]));
    (launch.shared_bytes, launch.stream) = (Some(1024), Some(0));
    // Nothing is unknown in this launch but its arguments, so exactly one of the two holds.
    if let (Ok(negated), None) =
        (format!("!({text})").parse::<Condition>(), condition.arguments().next())
    {
        assert_ne!(condition.holds(&launch, 100), negated.holds(&launch, 100));
    }
    true
}

fn read_option(input: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(input);
    let _ = (text.parse::<Group>(), text.parse::<Element>(), parse_time_limit(text));
    acctrace_hip::helper::fuzzing::read_uri(text);
    // It is written into command files, and shown for the user to give again.
    if let Ok(address) = text.parse::<Address>() {
        assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
    }
    read_pattern(text) | read_condition(text)
}

fn read_symbol(input: &[u8]) -> bool {
    let symbol = &*String::from_utf8_lossy(input);
    let name = kernel(symbol);
    for spelling in name.spellings() {
        assert!(shortened(&spelling, 40).chars().count() <= 40);
    }
    Parameter::of_type(symbol).value(input).to_string();
    let layout = [(0, 8), (8, 4), (12, 1)];
    let typed = describe(symbol, Some(layout.map(|(at, size)| Parameter::at(at, size)).into()));
    let places = typed.unwrap().into_iter().map(|it| (it.offset.unwrap(), it.size.unwrap()));
    assert_eq!(Vec::from_iter(places), layout, "a name has moved a parameter");
    describe(symbol, None);
    name.demangled != symbol
}
