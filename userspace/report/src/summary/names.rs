//! Shortens names so that different ones still look different.

use std::collections::HashMap;

use acctrace_model::name::shortened;
use unicode_width::UnicodeWidthStr as _;

const MOST_WORDS: usize = 6;

/// Each of `names` in at most `width` columns.
pub(super) fn fitted(names: &[String], width: usize) -> Vec<String> {
    let mut short: Vec<_> = names.iter().map(|name| fit(name, width)).collect();
    let (mut words, room) = (vec![Vec::new(); names.len()], (width * 2 / 3).saturating_sub(3));
    // Each round adds the first word in which the names that still look alike differ.
    for _ in 0..MOST_WORDS {
        for group in lookalikes(&short) {
            let common = group.iter().map(|&index| shared(&names[group[0]], &names[index])).min();
            for index in group.into_iter().filter(|&index| names[index].width() > width) {
                let word = word_at(&names[index], common.unwrap_or(0), room);
                if words[index].last() != Some(&word) {
                    words[index].push(word);
                }
                let mark = format!(" [{}]", fit(&words[index].join(" "), room));
                short[index] = marked(&names[index], &mark, width);
            }
        }
    }
    // Rare enough that the row's number will do.
    for index in lookalikes(&short).into_iter().flatten() {
        short[index] = marked(&names[index], &format!(" #{}", index + 1), width);
    }
    short
}

/// `shortened` counts characters, and some take two columns.
pub(super) fn fit(name: &str, width: usize) -> String {
    let tries = (0..=width).rev().map(|characters| shortened(name, characters));
    tries.into_iter().find(|short| short.width() <= width).unwrap_or_default().into_owned()
}

fn marked(name: &str, mark: &str, width: usize) -> String {
    fit(name, width.saturating_sub(mark.width())) + mark
}

fn lookalikes(names: &[String]) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (index, name) in names.iter().enumerate() {
        groups.entry(name).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// The length of the common beginning.
fn shared(name: &str, other: &str) -> usize {
    name.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// The word of `name` at `offset`, or the part of it around `offset` that fits.
fn word_at(name: &str, offset: usize, room: usize) -> String {
    let in_word = |character: &char| character.is_ascii_alphanumeric() || *character == '_';
    let (before, after) = name.split_at(offset);
    let rest = after.chars().take_while(in_word).count();
    let lead = before.chars().rev().take_while(in_word).count().min(room - rest.min(room / 2));
    let word = &name[offset - lead..offset + rest.min(room - lead)];
    if word.is_empty() { fit(after, room) } else { word.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookalikes_show_the_word_that_differs() {
        let name = |functor: &str, number: &str| {
            format!("void at::elementwise_kernel<4, at::{functor}<{number}>, char*>(int, char**)")
        };
        let names = [name("AddFunctor", "float"), name("MulFunctor", "float"), "fill".into()];
        let expected = [
            "at::elementwise_kernel<…>(…) [AddFunctor]",
            "at::elementwise_kernel<…>(…) [MulFunctor]",
            "fill",
        ];
        assert_eq!(fitted(&names, 42), expected);
    }

    #[test]
    fn names_that_differ_in_two_places_show_both() {
        let name = |(functor, number)| format!("each<4, {functor}<{number}>, char*>(int, char**)");
        let names = [("Add", "int"), ("Add", "half"), ("Mul", "int")];
        let names = names.map(|each| name(each).replace("4,", "4, std::array<char*, 3>,"));
        let expected = ["each<…>(…) [Add int]", "each<…>(…) [Add half]"];
        let short = fitted(&names, 30);
        assert_eq!(short[..2], expected);
        assert!(short[2].ends_with(" [Mul]"), "{short:?}");
    }

    #[test]
    fn names_fit_and_differ_at_every_width() {
        let mut names = vec!["核".repeat(50), "核".repeat(51), "x".repeat(200), "x".repeat(201)];
        for (functor, number) in [("Add", "int"), ("Add", "half"), ("Mul", "int"), ("Mul", "half")]
        {
            names.push(format!(
                "void kernel<1, space::inner::Op<{functor}<{number}>>>(int, float*)"
            ));
        }
        for width in 12..120 {
            let short = fitted(&names, width);
            assert!(short.iter().all(|name| name.width() <= width), "{width}: {short:?}");
            assert!(lookalikes(&short).is_empty(), "{width}: {short:?}");
        }
    }
}
