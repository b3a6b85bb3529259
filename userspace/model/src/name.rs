//! Names that fit on a screen.

use std::borrow::Cow;

const ELLIPSIS: char = '…';

/// `name` in at most `width` characters. Template arguments and parameters give way first,
/// the deepest before the others; then the middle of what is left.
pub fn shortened(name: &str, width: usize) -> Cow<'_, str> {
    let fits = |text: &str| text.chars().nth(width).is_none();
    if fits(name) {
        return name.into();
    }
    let name = name.strip_prefix("void ").unwrap_or(name).replace("(anonymous namespace)::", "");
    let mut short = name.clone();
    for depth in (0..4).rev() {
        if fits(&short) {
            return short.into();
        }
        short = folded(&name, depth);
    }
    let length = short.chars().count();
    if length <= width {
        return short.into();
    }
    let kept = width.saturating_sub(1);
    let (head, tail) = (short.chars().take(kept / 3), short.chars().skip(length - kept + kept / 3));
    head.chain([ELLIPSIS]).chain(tail).take(width).collect::<String>().into()
}

/// Replaces whatever stands in more than `limit` brackets.
fn folded(name: &str, limit: usize) -> String {
    let (mut text, mut depth) = (String::new(), 0usize);
    for character in name.chars() {
        depth = depth.saturating_sub(usize::from(matches!(character, '>' | ')')));
        if depth <= limit {
            text.push(character);
        } else if !text.ends_with(ELLIPSIS) {
            text.push(ELLIPSIS);
        }
        depth += usize::from(matches!(character, '<' | '('));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_parts_go_first() {
        let name = "void at::fill<4, at::Op<float, std::array<char*, 3> > >(int, float*)";
        for (width, short) in [
            (99, name),
            (60, "at::fill<4, at::Op<float, std::array<…> > >(int, float*)"),
            (40, "at::fill<4, at::Op<…> >(int, float*)"),
            (20, "at::fill<…>(…)"),
            (10, "at:…<…>(…)"),
            (0, ""),
        ] {
            assert_eq!(shortened(name, width), short);
        }
    }
}
