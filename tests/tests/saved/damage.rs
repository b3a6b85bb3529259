//! Damaged and oversized files give an error or a partial answer.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::FileExt as _,
    path::Path,
    process::Command,
};

use acctrace_symbols::Process;
use acctrace_tests::{Workshop, assert_contains};
use serde_json::{Value, json};

use crate::{
    format::fixture,
    others_cores::{MAY_DUMP, crash},
    scene::{Scene, try_open},
};

const ALONE: &str = "ACCTRACE_TEST_ALONE";
const EDGES: [u64; 9] =
    [0, 1, 0xffff, 0x7fff_ffff, 0xffff_ffff, 1 << 40, 1 << 63, u64::MAX - 4095, u64::MAX];

/// Runs a test in a process of its own, where its time and memory can be told.
fn alone(test: &str, body: impl FnOnce()) {
    if env::var_os(ALONE).is_none() {
        let mut again = Command::new("timeout");
        again.arg("600").arg(env::current_exe().unwrap()).args(["--exact", test]).env(ALONE, "1");
        let output = again.output().unwrap();
        return assert_contains(&String::from_utf8_lossy(&output.stdout), "ok. 1 passed");
    }
    body();
    let status = Process::own().status().unwrap();
    let peak: u64 = status.field("VmHWM").unwrap().trim_end_matches(" kB").parse().unwrap();
    assert!(peak < 400 << 10, "{peak} kB");
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}

fn rounds() -> usize {
    env::var("ACCTRACE_TEST_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap())
}

/// Asks all that commands would. Returns whether the file opened.
fn exercise(path: &Path) -> bool {
    let Ok(opened) = try_open(path) else { return false };
    let machine = opened.machine;
    for thread in machine.threads().iter().take(8) {
        let _ = (machine.stack(thread.tid, 6), machine.vector_registers(thread.tid));
    }
    for mapping in machine.space().mappings().iter().take(99) {
        for address in [mapping.range.start, mapping.range.end.wrapping_sub(8)] {
            let _ =
                (machine.read_memory(address, &mut [0; 64]), machine.space().module_at(address));
        }
    }
    assert!(machine.threads().iter().any(|thread| thread.tid == opened.about.tid));
    true
}

fn word(bytes: &[u8], at: usize) -> usize {
    usize::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

fn mutate_core(path: &Path, random: &mut Random) {
    let (whole, file) = (fs::read(path).unwrap(), File::options().write(true).open(path).unwrap());
    let (notes, size) = (word(&whole, 64 + 8), word(&whole, 64 + 32));
    let find = |part: &[u8], from| whole[from..].windows(part.len()).position(|it| it == part);
    let files = notes + find(b"ELIFCORE", notes).unwrap() - 8;
    let program = 4096 + find(b"\x7fELF", 4096).unwrap();
    let areas = [(0, 64), (64, 2048), (notes, 1024), (notes, size), (files, 512), (program, 1024)];
    let mut opened = 0;
    for _ in 0..rounds() {
        let mut places = Vec::new();
        for _ in 0..=random.below(6) {
            let (start, length) = areas[random.below(areas.len())];
            let (at, width) = (start + random.below(length) / 4 * 4, [1, 4, 8][random.below(3)]);
            let value = EDGES[random.below(EDGES.len())].wrapping_sub(random.below(2) as u64);
            file.write_all_at(&value.to_le_bytes()[..width], at as u64).unwrap();
            places.push(at);
        }
        opened += usize::from(exercise(path));
        places.iter().for_each(|at| file.write_all_at(&whole[*at..][..8], *at as u64).unwrap());
    }
    assert!((rounds() / 2..rounds()).contains(&opened), "{opened}");
    let mut length = whole.len();
    while length > 0 {
        length = length * 3 / 4;
        file.set_len(length as u64).unwrap();
        if length > notes + size {
            let opened = try_open(path).unwrap();
            assert_contains(&opened.warnings[0], "truncated");
            assert_eq!(opened.machine.threads().len(), 7);
        }
        exercise(path);
    }
}

#[test]
fn cores() {
    alone("damage::cores", || {
        let mut scene = Scene::with(&[], MAY_DUMP);
        let ours = scene.core(&scene.hold(), &scene.about()).path;
        for (seed, core) in [(1, ours), (2, crash(&mut scene))] {
            mutate_core(&core, &mut Random(seed));
        }
    });
}

fn mutate_value(value: &mut Value, random: &mut Random) {
    let edge = EDGES[random.below(EDGES.len())];
    let mut inner: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if !inner.is_empty() && random.below(20) > 0 {
        return mutate_value(inner.swap_remove(random.below(inner.len())), random);
    }
    *value = match (&*value, random.below(4)) {
        (_, 0) => {
            [json!(null), json!([]), json!(""), json!(-1), json!("0xé")][random.below(5)].take()
        }
        (Value::String(_), _) => json!(format!("{edge:#x}")),
        _ => json!(edge),
    };
}

#[test]
fn snapshots() {
    alone("damage::snapshots", || {
        let (scene, mut random) = (Scene::new(), Random(3));
        let (held, mut about) = (scene.hold(), scene.about());
        about.launch = crate::format::launches().into_iter().next();
        let capture = acctrace_saved::Capture::take(&held, &scene.tids()[..2], &Default::default());
        let written =
            acctrace_saved::write_snapshot(&capture.unwrap(), &about, scene.destination("s"));
        let path = written.unwrap().path;
        let text = fs::read_to_string(&path).unwrap();
        let mut opened = 0;
        for round in 0..rounds() {
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            for _ in 0..=random.below(20) {
                let at = random.below(lines.len());
                let mut record = serde_json::from_str(&lines[at]).unwrap();
                mutate_value(&mut record, &mut random);
                lines[at] = record.to_string();
            }
            let mut bytes = lines.join("\n").into_bytes();
            let at = random.below(bytes.len());
            match round % 4 {
                0 => bytes.truncate(at),
                1 => bytes[at] = random.below(256) as u8,
                _ => {}
            }
            fs::write(&path, bytes).unwrap();
            opened += usize::from(exercise(&path));
        }
        assert!((rounds() / 2..rounds()).contains(&opened), "{opened}");
    });
}

#[test]
fn sizes() {
    alone("damage::sizes", || {
        let workshop = Workshop::default();
        let (path, text) = (workshop.path("large"), fs::read_to_string(fixture()).unwrap());
        let start = &text[..text.find(r#"{"type":"mapping""#).unwrap()];
        let arguments = format!(r#"{{"type":"launch","args":[{}{{}}]}}"#, "{},".repeat(3 << 20));
        for rest in ["[".repeat(1 << 20), arguments, format!("\"{}", "a".repeat(33 << 20))] {
            fs::write(&path, format!("{start}{rest}")).unwrap();
            assert_contains(&try_open(&path).unwrap().warnings[0], "damaged");
        }

        // A terabyte of holes, which claims to be notes and then four billion segments.
        let scene = Scene::new();
        let core = scene.core(&scene.hold(), &scene.about()).path;
        let file = File::options().write(true).open(&core).unwrap();
        file.set_len(1 << 40).unwrap();
        file.write_all_at(&(1u64 << 39).to_le_bytes(), 64 + 32).unwrap();
        assert!(exercise(&core));
        file.write_all_at(&(1u64 << 39).to_le_bytes(), 40).unwrap();
        file.write_all_at(&u16::MAX.to_le_bytes(), 56).unwrap();
        file.write_all_at(&u32::MAX.to_le_bytes(), (1 << 39) + 44).unwrap();
        assert_contains(&try_open(&core).unwrap().warnings[0], "only the first");
        exercise(&core);
    });
}
