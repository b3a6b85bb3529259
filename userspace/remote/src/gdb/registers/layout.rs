//! Which registers a target has, by number, and the description that tells a client so.

use std::{collections::HashSet, fmt::Write as _, rc::Rc};

use acctrace_debugger::commands::Sight;
use acctrace_symbols::xsave::{X87, XMM, YMM_UPPER, ZMM_16, ZMM_UPPER, avx512_offset, has_avx};

use super::vector::Part;
use crate::gdb::facade;

const GENERAL: [&str; 16] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];
const FLAGS: [(&str, u8); 9] = [
    ("CF", 0),
    ("PF", 2),
    ("AF", 4),
    ("ZF", 6),
    ("SF", 7),
    ("TF", 8),
    ("IF", 9),
    ("DF", 10),
    ("OF", 11),
];
/// The ways to see 128 bits: the element's type, its name in a member, and how many there are.
const VIEWS: [(&str, &str, u8); 6] = [
    ("ieee_single", "float", 4),
    ("ieee_double", "double", 2),
    ("int8", "int8", 16),
    ("int16", "int16", 8),
    ("int32", "int32", 4),
    ("int64", "int64", 2),
];

#[derive(Debug, Clone)]
pub(super) enum Source {
    Named(String),
    Vector(Part),
    /// Worked out for a lane.
    Facade(fn(Option<&Sight>, u32) -> u64),
    /// gdb takes a target without `orig_rax` for one that is not Linux.
    RestartedCall,
}

#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub(super) bytes: usize,
    pub(super) source: Source,
}

#[derive(Clone)]
pub(in crate::gdb) struct Layout {
    pub(super) slots: Rc<[Slot]>,
    /// The number of the program counter.
    pub(in crate::gdb) pc: usize,
    description: Rc<str>,
}

#[derive(Default)]
struct Builder {
    slots: Vec<Slot>,
    names: HashSet<String>,
    text: String,
}

impl Builder {
    fn feature(&mut self, name: &str) {
        let end = if self.slots.is_empty() { "" } else { "</feature>" };
        let _ = write!(self.text, r#"{end}<feature name="{name}">"#);
    }

    fn add(&mut self, name: &str, bytes: usize, kind: &str, source: Source) {
        let group = match (&source, kind) {
            (Source::Vector(_), "i387_ext" | "int") => r#" group="float""#,
            (Source::Vector(_), "vec128" | "uint32") => r#" group="vector""#,
            (Source::Vector(_), _) => "",
            (Source::RestartedCall, _) => r#" group="system""#,
            (_, "code_ptr") => r#" group="general" generic="pc""#,
            _ => r#" group="general""#,
        };
        let (bits, number) = (8 * bytes, self.slots.len());
        let _ = write!(
            self.text,
            r#"<reg name="{name}" bitsize="{bits}" type="{kind}" regnum="{number}"{group}/>"#
        );
        self.names.insert(name.into());
        self.slots.push(Slot { bytes, source });
    }

    fn named(&mut self, name: &str, bytes: usize, kind: &str) {
        self.add(name, bytes, kind, Source::Named(name.into()));
    }

    /// `#` in the name stands for each number. The place is that of the first, and the stride.
    fn series(
        &mut self,
        (name, numbers): (&str, std::ops::Range<usize>),
        (length, kind): (usize, &str),
        (first, stride, component): (usize, usize, u8),
    ) {
        for (offset, number) in (first..).step_by(stride).zip(numbers) {
            let source = Source::Vector(Part::Bytes { offset, length, component });
            self.add(&name.replace('#', &number.to_string()), length, kind, source);
        }
    }

    fn vector_type(&mut self) {
        let mut members = String::new();
        for (element, name, count) in VIEWS {
            let _ = write!(
                self.text,
                r#"<vector id="v{count}{name}" type="{element}" count="{count}"/>"#
            );
            let _ = write!(members, r#"<field name="v{count}_{name}" type="v{count}{name}"/>"#);
        }
        let _ = write!(
            self.text,
            r#"<union id="vec128">{members}<field name="uint128" type="uint128"/></union>"#
        );
    }

    /// gdb refuses an x86-64 that lacks any of these.
    fn core(&mut self, is_lane: bool) {
        self.feature("org.gnu.gdb.i386.core");
        let flags =
            FLAGS.map(|(name, bit)| format!(r#"<field name="{name}" start="{bit}" end="{bit}"/>"#));
        let _ = write!(self.text, r#"<flags id="i386_eflags" size="4">{}</flags>"#, flags.concat());
        for name in GENERAL {
            match name {
                "rsp" if is_lane => {
                    self.add(name, 8, "data_ptr", Source::Facade(facade::stack_pointer))
                }
                "rbp" if is_lane => {
                    self.add(name, 8, "data_ptr", Source::Facade(facade::frame_pointer))
                }
                "rsp" | "rbp" => self.named(name, 8, "data_ptr"),
                _ => self.named(name, 8, "int64"),
            }
        }
        self.add(
            "rip",
            8,
            "code_ptr",
            if is_lane { Source::Facade(facade::place) } else { Source::Named("rip".into()) },
        );
        self.named("eflags", 4, "i386_eflags");
        ["cs", "ss", "ds", "es", "fs", "gs"].iter().for_each(|name| self.named(name, 4, "int32"));
        self.series(("st#", 0..8), (10, "i387_ext"), (X87, 16, 0));
        let at = |offset, length| Part::Bytes { offset, length, component: 0 };
        let controls = [
            ("fctrl", at(0, 2)),
            ("fstat", at(2, 2)),
            ("ftag", Part::Tags),
            ("fiseg", at(12, 4)),
            ("fioff", at(8, 4)),
            ("foseg", at(20, 4)),
            ("fooff", at(16, 4)),
            ("fop", at(6, 2)),
        ];
        controls
            .into_iter()
            .for_each(|(name, part)| self.add(name, 4, "int", Source::Vector(part)));
        self.feature("org.gnu.gdb.i386.linux");
        self.add("orig_rax", 8, "int64", Source::RestartedCall);
    }

    fn finish(self, is_x86: bool) -> Layout {
        let machine = "<architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>";
        let (machine, pc) = if is_x86 { (machine, GENERAL.len()) } else { ("", 0) };
        let description = format!(
            r#"<?xml version="1.0"?><target version="1.0">{machine}{}</feature></target>"#,
            self.text
        );
        Layout { slots: self.slots.into(), pc, description: description.into() }
    }
}

impl Layout {
    pub(in crate::gdb) fn description(&self) -> &str {
        &self.description
    }

    /// `state` is any thread's XSAVE area.
    pub(super) fn of_host(state: Option<Vec<u8>>) -> Self {
        let (mut layout, state) = (Builder::default(), state.unwrap_or_default());
        layout.core(false);
        layout.feature("org.gnu.gdb.i386.segments");
        ["fs_base", "gs_base"].iter().for_each(|name| layout.named(name, 8, "int64"));
        layout.feature("org.gnu.gdb.i386.sse");
        layout.vector_type();
        layout.series(("xmm#", 0..16), (16, "vec128"), (XMM, 16, 1));
        layout.series(("mxcsr", 0..1), (4, "uint32"), (24, 4, 1));
        if has_avx(&state) {
            layout.feature("org.gnu.gdb.i386.avx");
            layout.series(("ymm#h", 0..16), (16, "uint128"), (YMM_UPPER, 16, 2));
        }
        if let Some(masks) = avx512_offset(&state) {
            let (upper, others) = (masks + ZMM_UPPER, masks + ZMM_16);
            layout.feature("org.gnu.gdb.i386.avx512");
            layout.vector_type();
            layout.text += r#"<vector id="v2ui128" type="uint128" count="2"/>"#;
            layout.series(("xmm#", 16..32), (16, "vec128"), (others, 64, 7));
            layout.series(("ymm#h", 16..32), (16, "uint128"), (others + 16, 64, 7));
            layout.series(("k#", 0..8), (8, "uint64"), (masks, 8, 5));
            layout.series(("zmm#h", 0..16), (32, "v2ui128"), (upper, 32, 6));
            layout.series(("zmm#h", 16..32), (32, "v2ui128"), (others + 32, 64, 7));
        }
        layout.finish(true)
    }

    /// `names` have only letters, digits and `_`.
    pub(super) fn of_device(names: impl Iterator<Item = String>, is_facade: bool) -> Self {
        let mut layout = Builder::default();
        if is_facade {
            layout.core(true);
        }
        layout.feature("org.acctrace.lane");
        layout.add(
            if is_facade { "lane_pc" } else { "pc" },
            8,
            if is_facade { "uint64" } else { "code_ptr" },
            Source::Facade(facade::place),
        );
        for name in names.filter(|name| name != "pc") {
            // Clients give these names a meaning of their own.
            let is_taken = is_facade
                && (["rsp", "rbp", "sp", "fp"].contains(&&*name) || name.starts_with("xmm"));
            let shown = if is_taken { format!("lane_{name}") } else { name.clone() };
            if !layout.names.contains(&shown) {
                layout.add(&shown, 8, "uint64", Source::Named(name));
            }
        }
        layout.finish(is_facade)
    }
}
