//! A name as a user writes it, and whether it means a certain function, variable or type.

use crate::{
    demangle,
    name_syntax::{
        implemented_type, is_operator, split_outside_brackets, stem, tidy, without_parameters,
        without_return_type,
    },
    spelling::{canonical, same_parameters},
};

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
                let (name, asked) = (stem(&part.name), stem(wanted));
                let is_named = (name.split_whitespace().flat_map(str::bytes))
                    .eq(asked.split_whitespace().flat_map(str::bytes));
                is_named && (asked == wanted || canonical(wanted) == canonical(&part.name))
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
            (
                "_ZN3app5greetB5cxx11ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
                &["app::greet(const std::string&)", "greet[abi:cxx11]( std::string const & )"],
                &["greet(std::string&)", "greet(const std::wstring&)", "greet(const a::string&)"],
            ),
            (
                "_Z3runRKSt6vectorIPKcSaIS1_EEmRSo",
                &["run(const std::vector<const char*>&, const size_t, std::ostream&)"],
                &["run(const std::vector<char*>&, size_t, std::ostream&)", "run(>>,)))"],
            ),
            ("_Z5twiceISsEvT_", &["twice<std::string>", "twice(string)"], &["twice<char>"]),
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
