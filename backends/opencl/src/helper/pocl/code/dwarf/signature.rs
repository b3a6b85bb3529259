//! Tells parameters from other variables. Only the source still knows.

use std::{collections::HashMap, path::PathBuf};

use gimli::UnitRef;

use super::Reader;
use crate::helper::pocl::code::read_file;

/// A name, and the line that declares it.
type Declared = (String, u64);

/// The sources, by their numbers in a unit.
#[derive(Default)]
pub(super) struct Signatures(HashMap<u64, Option<String>>);

impl Signatures {
    pub(super) fn declares(
        &mut self,
        unit: UnitRef<'_, Reader<'_>>,
        file: u64,
        function: Declared,
        variable: Declared,
    ) -> bool {
        let source = self.0.entry(file).or_insert_with(|| read_source(unit, file));
        let found = source.as_ref().and_then(|text| is_before_body(text, &function, &variable));
        found.unwrap_or(function.1 == variable.1)
    }
}

fn read_source(unit: UnitRef<'_, Reader<'_>>, file: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(file)?;
    let named = [file.directory(header), Some(file.path_name())].into_iter().flatten();
    let parts = unit.comp_dir.into_iter().chain(named.filter_map(|it| unit.attr_string(it).ok()));
    let path = PathBuf::from_iter(parts.map(|part| part.to_string_lossy().into_owned()));
    Some(String::from_utf8_lossy(&read_file(&path)?).into())
}

fn is_before_body(source: &str, function: &Declared, variable: &Declared) -> Option<bool> {
    let line_start = source.split_inclusive('\n').take(function.1.checked_sub(1)? as usize);
    let rest = &source[line_start.map(str::len).sum()..];
    let name = rest.lines().next()?.find(&function.0)?;
    let signature = rest[name..].split_once('{')?.0;
    let line = signature.split('\n').nth(variable.1.checked_sub(function.1)? as usize);
    let is_apart = |each: char| !each.is_alphanumeric() && each != '_';
    Some(line.is_some_and(|line| line.split(is_apart).any(|word| word == variable.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_the_names_before_the_brace() {
        let source = "int n;\nkernel void f(global int *a,\n  int n) { int i = n;\n  int a2; }";
        let is_parameter =
            |name: &str, line| is_before_body(source, &("f".into(), 2), &(name.into(), line));
        assert_eq!([is_parameter("a", 2), is_parameter("n", 3)], [Some(true); 2]);
        assert_eq!([is_parameter("i", 3), is_parameter("a2", 4)], [Some(false); 2]);
    }
}
