//! Showing untrusted text.

use std::{
    fmt::{self, Write as _},
    path::Path,
};

/// Displays text with everything escaped that a terminal would act on.
pub struct Safe<'a>(pub &'a str);

impl fmt::Display for Safe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.chars().any(is_active) {
            return f.pad(self.0);
        }
        self.0.chars().try_for_each(|character| match is_active(character) {
            true => write!(f, "{}", character.escape_default()),
            false => f.write_char(character),
        })
    }
}

/// A path as `Safe` shows it.
pub fn safe_path(path: &Path) -> String {
    Safe(&path.to_string_lossy()).to_string()
}

/// Control characters, line separators, and the marks that reorder text.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The one of `words` that `typed` is most likely a slip for.
pub fn nearest_word<'a>(typed: &str, words: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance takes memory for the product of the lengths, and these could not score enough.
    let length = typed.chars().count();
    let near = words.into_iter().filter(|word| length < 2 * word.len());
    let scored = near.map(|word| (strsim::normalized_damerau_levenshtein(typed, word), word));
    scored
        .filter(|(score, _)| *score > 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}

/// `1 launch`, `2 launches`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_active_characters_are_escaped() {
        let shown = Safe("a\x1b[2J\n\u{9b}\u{202e}é\\").to_string();
        assert_eq!(shown, r"a\u{1b}[2J\n\u{9b}\u{202e}é\");
    }
}
