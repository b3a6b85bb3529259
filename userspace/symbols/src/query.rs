//! A name as a user writes it, and whether it means a certain function, variable or type.

use crate::demangle;

const ANONYMOUS: &str = "(anonymous namespace)";

/// One step of a qualified name.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub(crate) name: String,
    /// As an anonymous or inline namespace may be.
    pub(crate) may_be_left_out: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Whole,
    /// The name has further scopes around what was asked for.
    Ending,
}

#[derive(Debug, Default)]
pub(crate) struct Query {
    parts: Vec<String>,
    /// With the parentheses, and what follows them.
    parameters: Option<String>,
    from_the_top: bool,
    pub(crate) mangled: Option<String>,
}

impl Query {
    pub(crate) fn new(text: &str) -> Self {
        let text = text.trim().trim_matches('\'');
        let readable = demangle(text);
        let mangled = (readable != text).then(|| text.to_owned());
        Self { mangled, ..Self::parse(&readable) }
    }

    fn parse(text: &str) -> Self {
        let mut query = Self { from_the_top: text.starts_with("::"), ..Self::default() };
        let text = text.split(" [clone ").next().unwrap_or(text);
        for part in split_outside_brackets(text, "::").into_iter().filter(|part| !part.is_empty()) {
            let (name, parameters) = without_parameters(part);
            query.parameters = parameters.map(str::to_owned);
            let has_arguments = name.starts_with('<') && !name.starts_with("<impl ");
            // Rust writes `name::<Type>`.
            if let Some(generic) = query.parts.last_mut().filter(|_| has_arguments) {
                generic.push_str(name);
                continue;
            }
            match implemented_type(name) {
                Some(path) => {
                    query.parts.extend(split_outside_brackets(path, "::").into_iter().map(tidy));
                }
                None => query.parts.push(tidy(name)),
            }
        }
        query
    }

    /// The last part without template arguments, as DWARF has it.
    pub(crate) fn stem(&self) -> &str {
        self.parts.last().map_or("", |part| stem(part))
    }

    /// Something that every symbol with this name contains.
    pub(crate) fn symbol_part(&self) -> &str {
        if let Some(mangled) = &self.mangled {
            return mangled;
        }
        let spelled_out = self.parts.iter().rev().find(|part| !is_operator(part) && *part != "std");
        spelled_out.map_or("_Z", |part| stem(part).trim_start_matches('~'))
    }

    pub(crate) fn has_parameters(&self) -> bool {
        self.parameters.is_some()
    }

    pub(crate) fn fit(&self, path: &[Part]) -> Option<Fit> {
        let mut rest = path.iter().rev();
        for (depth, wanted) in self.parts.iter().rev().enumerate() {
            let same = |part: &Part| {
                let name = if stem(wanted) == wanted { stem(&part.name) } else { &part.name };
                name.split_whitespace()
                    .flat_map(str::bytes)
                    .eq(wanted.split_whitespace().flat_map(str::bytes))
            };
            rest.find(|part| same(part) || depth == 0 || !part.may_be_left_out)
                .filter(|part| same(part))?;
        }
        match rest.all(|part| part.may_be_left_out) {
            _ if self.parts.is_empty() => None,
            true => Some(Fit::Whole),
            false => (!self.from_the_top).then_some(Fit::Ending),
        }
    }

    /// The same for a function's symbol, which knows its parameters.
    pub(crate) fn fit_symbol(&self, symbol: &str) -> Option<Fit> {
        // The compiler's copies have endings such as `.constprop.0`.
        let original = symbol.split('.').next().filter(|_| !symbol.starts_with("_ZN"));
        if let Some(mangled) = &self.mangled {
            let ending = symbol.strip_prefix(mangled.as_str());
            return ending.filter(|end| end.is_empty() || end.starts_with('.')).map(|_| Fit::Whole);
        }
        if self.parts == [symbol] {
            return Some(Fit::Whole);
        }
        let readable = demangle(original.unwrap_or(symbol));
        let found = Self::parse(without_return_type(&readable));
        if let (Some(wanted), Some(found)) = (&self.parameters, &found.parameters)
            && !same_parameters(wanted, found)
        {
            return None;
        }
        let part = |name: String| Part {
            may_be_left_out: name == ANONYMOUS || name == "__cxx11" || name == "__1",
            name,
        };
        self.fit(&Vec::from_iter(found.parts.into_iter().map(part)))
    }
}

impl Part {
    pub(crate) fn anonymous_namespace() -> Self {
        Self { name: ANONYMOUS.into(), may_be_left_out: true }
    }
}

fn is_operator(name: &str) -> bool {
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

fn tidy(part: &str) -> String {
    match part.split_once("[abi:") {
        Some((name, rest)) => [name, rest.split_once(']').map_or("", |(_, after)| after)].concat(),
        None => part.trim().to_owned(),
    }
}

/// An operator's name runs to the end, since its brackets need not match.
fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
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

fn without_parameters(part: &str) -> (&str, Option<&str>) {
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
fn without_return_type(name: &str) -> &str {
    let words = split_outside_brackets(name, " ");
    let Some(at) = words.iter().rposition(|word| word.contains('(')) else { return name };
    &name[words[..at].iter().map(|word| word.len() + 1).sum()..]
}

/// The type in Rust's `<Type as Trait>`, `<impl Trait for Type>` and `<Type>`.
fn implemented_type(part: &str) -> Option<&str> {
    let inside = part.strip_prefix('<')?.strip_suffix('>')?;
    let before_trait = split_outside_brackets(inside, " as ")[0];
    Some(split_outside_brackets(before_trait, " for ").pop()?.trim_start_matches("impl "))
}

/// `const char *` and `char const*` are the same. A method's `const` counts only if it is asked for.
fn same_parameters(wanted: &str, found: &str) -> bool {
    let canonical = |text: &str| {
        let (list, after) = text.rsplit_once(')').unwrap_or((text, ""));
        let each = |parameter: &str| {
            let bare: String = parameter.replace("const", "").split_whitespace().collect();
            (bare.replace("unsignedint", "unsigned"), parameter.contains("const"))
        };
        let list = if list.trim_start_matches('(').trim() == "void" { "(" } else { list };
        (Vec::from_iter(list.split(',').map(each)), after.contains("const"))
    };
    let (wanted, found) = (canonical(wanted), canonical(found));
    wanted.0 == found.0 && (found.1 || !wanted.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_by_the_names_that_people_write() {
        let rust =
            "_ZN50_$LT$demo..Point$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE";
        for (symbol, meant, not_meant) in [
            ("scale.constprop.0", &["scale", "::scale"][..], &["scal", "a::scale", ""][..]),
            ("_ZN3ops4gemmIfEEvPT_", &["gemm", "ops::gemm<float>"], &["::gemm", "gemm<int>"]),
            ("_Z3logPKci", &["log(const char *, int)", "_Z3logPKci"], &["log(char*, int)"]),
            ("_ZNK1AclEv", &["A::operator()", "operator()() const"], &["A", "operator()(int)"]),
            ("_ZN1AltERKS_", &["A::operator<", "operator<(const A&)"], &["operator<<"]),
            ("_ZN12_GLOBAL__N_11fEv", &["f", "::f(void)"], &["g"]),
            ("_RINvCs1_4demo5applyhEB2_", &["demo::apply", "apply::<u8>"], &["u8", "apply<i8>"]),
            (rust, &["fmt", "Point::fmt", "demo::Point::fmt"], &["Display::fmt"]),
        ] {
            for name in meant {
                assert!(Query::new(name).fit_symbol(symbol).is_some(), "{name} {symbol}");
            }
            for name in not_meant {
                assert_eq!(Query::new(name).fit_symbol(symbol), None, "{name} {symbol}");
            }
        }
    }
}
