//! Takes C++ and Rust names apart.

pub(crate) fn is_operator(name: &str) -> bool {
    name.strip_prefix("operator")
        .is_some_and(|rest| rest.starts_with(|next: char| !next.is_alphanumeric() && next != '_'))
}

pub(crate) fn stem(name: &str) -> &str {
    let from = match is_operator(name) {
        true => name.len() - name["operator".len()..].trim_start_matches(['<', '=']).len(),
        false => 0,
    };
    match name[from..].find('<') {
        Some(at) if from + at > 0 => name[..from + at].trim_end(),
        _ => name,
    }
}

pub(crate) fn tidy(part: &str) -> String {
    match part.split_once("[abi:") {
        Some((name, rest)) => [name, rest.split_once(']').map_or("", |(_, after)| after)].concat(),
        None => part.trim().to_owned(),
    }
}

/// An operator's name runs to the end, since its brackets need not match.
pub(crate) fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, character) in text.char_indices() {
        let starts_word = !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' if text[..at].ends_with('-') => {}
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth > 0 || at < start => {}
            'o' if starts_word && is_operator(&text[at..]) => break,
            _ if text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

pub(crate) fn without_parameters(part: &str) -> (&str, Option<&str>) {
    let Some(end) = part.rfind(')').filter(|end| !part[*end..].contains(['>', '}'])) else {
        return (part, None);
    };
    let mut depth = 0;
    let start = part[..=end].rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    match start.map(|start| part.split_at(start)) {
        None | Some(("" | "operator", _)) => (part, None),
        Some((name, parameters)) => (name, Some(parameters)),
    }
}

/// A template's demangled name starts with what it returns.
pub(crate) fn without_return_type(name: &str) -> &str {
    let words = split_outside_brackets(name, " ");
    let Some(at) = words.iter().rposition(|word| word.contains('(')) else { return name };
    &name[words[..at].iter().map(|word| word.len() + 1).sum()..]
}

/// The type in Rust's `<Type as Trait>`, `<impl Trait for Type>` and `<Type>`.
pub(crate) fn implemented_type(part: &str) -> Option<&str> {
    let inside = part.strip_prefix('<')?.strip_suffix('>')?;
    let before_trait = split_outside_brackets(inside, " as ")[0];
    Some(split_outside_brackets(before_trait, " for ").pop()?.trim_start_matches("impl "))
}
