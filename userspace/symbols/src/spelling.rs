//! One spelling for the many that a C++ type has.

/// They count with `std::` or without.
const ALIASES: [(&str, &str); 19] = [
    ("string", "basic_string<char>"),
    ("wstring", "basic_string<wchar_t>"),
    ("string_view", "basic_string_view<char>"),
    ("istream", "basic_istream<char>"),
    ("ostream", "basic_ostream<char>"),
    ("iostream", "basic_iostream<char>"),
    ("size_t", "unsigned long"),
    ("ssize_t", "long"),
    ("ptrdiff_t", "long"),
    ("intptr_t", "long"),
    ("uintptr_t", "unsigned long"),
    ("int8_t", "signed char"),
    ("int16_t", "short"),
    ("int32_t", "int"),
    ("int64_t", "long"),
    ("uint8_t", "unsigned char"),
    ("uint16_t", "unsigned short"),
    ("uint32_t", "unsigned"),
    ("uint64_t", "unsigned long"),
];
const DEFAULT_ARGUMENTS: [&str; 6] =
    ["allocator", "char_traits", "default_delete", "equal_to", "hash", "less"];

/// A method's `const` counts only if it is asked for.
pub(crate) fn same_parameters(wanted: &str, found: &str) -> bool {
    let parts = |text| {
        let (list, after) = str::split_at(text, str::rfind(text, ')').map_or(0, |at| at + 1));
        let list = canonical(list);
        (if list == ["(", "void", ")"] { vec!["(", ")"] } else { list }, after.contains("const"))
    };
    let (wanted, found) = (parts(wanted), parts(found));
    wanted.0 == found.0 && (found.1 || !wanted.1)
}

pub(crate) fn canonical(text: &str) -> Vec<&str> {
    with_const_behind(without_defaults(plain_words(text)))
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let token;
        (token, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        Some(token)
    })
}

/// Without aliases, ABI tags, the library's namespaces, and words that add nothing.
fn plain_words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for token in tokens(text) {
        match ALIASES.iter().find(|(alias, _)| *alias == token) {
            Some((_, meaning)) if words.last() != Some(&":") => words.extend(tokens(meaning)),
            _ => words.push(token),
        }
        let dropped = match words[..] {
            [.., "std" | "__cxx11" | "__1", ":", ":"] => 3,
            [.., "[", "abi", ":", _, "]"] => 5,
            [.., "struct" | "class" | "enum"] | [.., "unsigned" | "long" | "short", "int"] => 1,
            _ => 0,
        };
        words.truncate(words.len() - dropped);
    }
    words
}

fn without_defaults(words: Vec<&str>) -> Vec<&str> {
    let (mut kept, mut brackets, mut default) = (Vec::new(), Vec::new(), None);
    for word in words {
        match word {
            "<" | "(" => {
                if let ([.., ",", name], Some(&"<"), None) = (&kept[..], brackets.last(), default)
                    && DEFAULT_ARGUMENTS.contains(name)
                {
                    default = Some((kept.len() - 2, brackets.len()));
                }
                brackets.push(word);
            }
            ">" | ")" => _ = brackets.pop(),
            _ => {}
        }
        kept.push(word);
        if let Some((start, _)) = default.take_if(|(_, depth)| *depth == brackets.len()) {
            kept.truncate(start);
        }
    }
    kept
}

/// `const T&` becomes `T const&`. A parameter's own `const` is no part of a function's type.
fn with_const_behind(words: Vec<&str>) -> Vec<&str> {
    let (mut moved, mut around, mut is_due) = (Vec::new(), Vec::new(), false);
    for word in words {
        if word == "const" && matches!(moved.last(), Some(&("(" | "<" | ","))) {
            is_due = true;
            continue;
        }
        if matches!(word, "*" | "&" | "," | ">" | ")" | "(" | "[") && std::mem::take(&mut is_due) {
            moved.push("const");
        }
        if matches!(word, "," | ")") && matches!(around.last(), Some(("(", _))) {
            moved.pop_if(|last| *last == "const");
        }
        match word {
            "<" | "(" => around.push((word, std::mem::take(&mut is_due))),
            ">" | ")" => is_due = around.pop().is_some_and(|(_, was_due)| was_due),
            _ => {}
        }
        moved.push(word);
    }
    moved
}
