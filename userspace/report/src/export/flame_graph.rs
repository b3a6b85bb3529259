//! The profile as an SVG flame graph.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use acctrace_model::name::shortened;
use indexmap::IndexMap;
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};

use super::{
    printable,
    profile::{Profile, ROOT},
};

/// A frame with a smaller share is joined with its like, which bounds the size of the picture.
const THINNEST_SHARE: u64 = 5000;
const MAX_FOLDED_BYTES: usize = 64 << 20;
/// Host frames are repeated in every line that inferno is given; kernels' names stay whole.
const CALLER_WIDTH: usize = 160;

// inferno splits at `;`, and finds meaning in how a name begins and ends. Names have no control
// characters left, so two of those can stand in until it has drawn them.
const SEMICOLON: char = '\x01';
const EDGE: char = '\x02';

const EMPTY: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="60">
<text x="600" y="35" text-anchor="middle" font-family="monospace">No kernel ran</text></svg>
"#;

#[derive(Default, Clone, Copy)]
struct Runs {
    here: u64,
    /// With those of all that it calls.
    total: u64,
}

/// By parent and name: calls from different lines of a function are one frame.
type Tree = IndexMap<(u32, u32), Runs, foldhash::fast::RandomState>;

pub(super) fn write(profile: &Profile, mut output: impl Write) -> io::Result<()> {
    let tree = by_name(profile);
    let least = (tree.values().map(|runs| runs.here).sum::<u64>() / THINNEST_SHARE).max(1);
    let mut tries = std::iter::successors(Some(least), |least| least.checked_mul(2));
    let lines = tries.find_map(|least| folded(profile, &tree, least)).unwrap_or_default();
    if lines.is_empty() {
        return output.write_all(EMPTY.as_bytes());
    }
    let mut options = Options::default();
    options.title = "Kernel runs".into();
    options.count_name = "runs".into();
    options.name_type = "Frame:".into();
    options.deterministic = true;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.min_width = 0.0;
    from_lines(&mut options, lines.iter().map(String::as_str), Restoring(&mut output))?;
    output.flush()
}

fn by_name(profile: &Profile) -> Tree {
    let (mut tree, mut numbers) = (Tree::default(), Vec::with_capacity(profile.nodes.len()));
    for (node, &runs) in profile.nodes.iter() {
        let parent = if node.parent == ROOT { ROOT } else { numbers[node.parent as usize] };
        let entry = tree.entry((parent, profile.frames.key(node.frame as usize).name));
        numbers.push(entry.index() as u32);
        entry.or_default().here += runs;
    }
    for number in (0..tree.len()).rev() {
        tree[number].total += tree[number].here;
        if let Some(parent) = parent_of(&tree, number) {
            tree[parent].total += tree[number].total;
        }
    }
    tree
}

fn parent_of(tree: &Tree, number: usize) -> Option<usize> {
    let (parent, _) = tree.keys()[number];
    (parent != ROOT).then_some(parent as usize)
}

/// `process;caller;kernel RUNS` for each path with `least` runs, unless that is too much text.
fn folded(profile: &Profile, tree: &Tree, least: u64) -> Option<Vec<String>> {
    let label = |number: usize| {
        let name = printable(profile.texts.key(tree.keys()[number].1 as usize));
        let width = if tree[number].here > 0 { usize::MAX } else { CALLER_WIDTH };
        format!("{EDGE}{}{EDGE}", shortened(&name, width).replace(';', &SEMICOLON.to_string()))
    };
    let (mut wide, mut thin) = (HashMap::new(), HashMap::<_, u64>::new());
    for (number, runs) in tree.values().enumerate().filter(|(_, runs)| runs.total > 0) {
        let parent = parent_of(tree, number);
        if runs.total >= least {
            wide.insert(number, label(number));
        } else if parent.is_none_or(|parent| wide.contains_key(&parent)) {
            *thin.entry(parent).or_default() += runs.total;
        }
    }
    let kernels = wide.keys().map(|&number| (Some(number), None, tree[number].here));
    let joined = thin.into_iter().map(|(parent, runs)| (parent, Some("[too thin to show]"), runs));
    let mut room = MAX_FOLDED_BYTES;
    (kernels.filter(|(.., runs)| *runs > 0).chain(joined))
        .map(|(node, leaf, runs)| {
            let path = std::iter::successors(node, |&number| parent_of(tree, number));
            let mut labels: Vec<_> = leaf.into_iter().chain(path.map(|at| &*wide[&at])).collect();
            labels.reverse();
            let line = [labels.join(";"), runs.to_string()].join(" ");
            room = room.checked_sub(line.len())?;
            Some(line)
        })
        .collect()
}

/// Puts back what the stand-ins stood for.
struct Restoring<W>(W);

impl<W: Write> Write for Restoring<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let restored: Vec<_> = (bytes.iter().filter(|byte| **byte != EDGE as u8))
            .map(|&byte| if byte == SEMICOLON as u8 { b';' } else { byte })
            .collect();
        self.0.write_all(&restored).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
