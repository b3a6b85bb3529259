//! One random change to an input, of a kind that its form is likely to survive.

use std::ops::Range;

use acctrace_signature::image::number;
use acctrace_tests::Random;

const EDGES: [u64; 12] =
    [0, 1, 2, 0x80, 0xffff, 0x1_0000, 1 << 31, 0xffff_ffff, 1 << 40, 1 << 63, !0xfff, u64::MAX];
const ODD_TEXTS: [&str; 10] = ["é", "\\u001b", "\x1b", "\0", "\n", " ", "-", "\"", "null", "1e999"];
const REPEATS: [usize; 4] = [1, 1, 3, 300];

#[derive(Debug, Clone, Copy)]
pub enum Form {
    /// It has offsets, so changes keep all bytes in their places.
    Binary,
    Text,
}

pub fn mutate(bytes: &mut Vec<u8>, form: Form, random: &mut Random) {
    match form {
        _ if bytes.is_empty() => bytes.push(random.below(256) as u8),
        _ if random.below(64) == 0 => bytes.truncate(random.below(bytes.len())),
        Form::Binary => change_field(bytes, random),
        Form::Text => change_text(bytes, random),
    }
}

fn one_of<T: Copy>(all: &[T], random: &mut Random) -> T {
    all[random.below(all.len())]
}

fn edge(random: &mut Random) -> u64 {
    one_of(&EDGES, random).wrapping_sub(one_of(&[0, 0, 1], random))
}

/// Small sections of an ELF file matter as much as large ones.
fn some_section(elf: &[u8], random: &mut Random) -> Option<Range<usize>> {
    let count = number(elf, 60, 2).filter(|count| *count > 0)?;
    let table = elf.get(number(elf, 40, 8)? as usize..)?;
    let header = table.get(64 * random.below(count as usize)..)?;
    let (start, size) = (number(header, 24, 8)? as usize, number(header, 32, 8)? as usize);
    Some(start..start.checked_add(size)?).filter(|part| size > 0 && part.end <= elf.len())
}

fn change_field(bytes: &mut [u8], random: &mut Random) {
    // Headers and tables are at the two ends.
    let reach = bytes.len().min(one_of(&[128, 1024, 8192, usize::MAX], random));
    let ends = [0..reach, bytes.len() - reach..bytes.len()];
    let section = some_section(bytes, random).filter(|_| random.below(2) == 0);
    let part = section.unwrap_or_else(|| ends[random.below(2)].clone());
    let width = one_of(&[1, 1, 2, 4, 8], random);
    let at = (part.start + random.below(part.len())) / width * width;
    let old = number(bytes, at, width).unwrap_or(0);
    let near = old.wrapping_add(random.below(33) as u64).wrapping_sub(16);
    let new = one_of(&[edge(random), edge(random), near, random.below(256) as u64], random);
    bytes[at..].iter_mut().zip(&new.to_le_bytes()[..width]).for_each(|(old, new)| *old = *new);
}

/// The next word from `from` on that begins with a digit.
fn some_number(text: &[u8], from: usize) -> Option<Range<usize>> {
    let start = from + text[from..].iter().position(u8::is_ascii_digit)?;
    Some(start..start + text[start..].iter().take_while(|it| it.is_ascii_alphanumeric()).count())
}

fn line_around(text: &[u8], at: usize) -> Range<usize> {
    let is_break = |byte: &u8| *byte == b'\n';
    let end = text[at..].iter().position(is_break).map_or(text.len(), |end| at + end + 1);
    text[..at].iter().rposition(is_break).map_or(0, |start| start + 1)..end
}

fn change_text(text: &mut Vec<u8>, random: &mut Random) {
    let [at, elsewhere] = [(); 2].map(|()| random.below(text.len()));
    let span = at..text.len().min(at + 1 + random.below(8));
    let (place, new) = match (random.below(8), some_number(text, at)) {
        (0..3, Some(place)) => {
            let new = match (text[place.clone()].starts_with(b"0x"), random.below(4)) {
                (true, _) => format!("{:#x}", edge(random)),
                (_, 0) => format!("{:x}", edge(random)),
                _ => edge(random).to_string(),
            };
            (place, new.into())
        }
        (3, _) => (span, Vec::new()),
        (4, _) => (at..at, text[span].repeat(one_of(&REPEATS, random))),
        (5, _) => (line_around(text, at), text[line_around(text, elsewhere)].into()),
        (6, _) => (at..at, one_of(&ODD_TEXTS, random).into()),
        _ => (at..at + 1, vec![text[elsewhere]]),
    };
    text.splice(place, new);
}
