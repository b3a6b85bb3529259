//! From a manifest's text to a back end. All that the tracer assumes of one is checked here.

mod declared;
mod function;
mod launch;
mod neighbours;
mod node;
mod place;
mod query;
mod reads;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use acctrace_model::{
    api::{Api, Setting},
    backend::{Backend, LifeCycle},
};
use toml::de::{DeTable, DeValue};

use self::{
    declared::{Declared, MAX_QUERIES},
    neighbours::Neighbour,
    node::{Node, Parsed, keep, line_at},
};
use crate::{ManifestError, Plugin};

const FORMAT: u32 = 1;
const MAX_NAME_BYTES: usize = 32;
const KEYS: [&str; 14] = [
    "format",
    "name",
    "library",
    "install",
    "mock",
    "helper",
    "unload",
    "unload_module",
    "parameters",
    "extent",
    "device_debug",
    "results",
    "handles",
    "launch",
];

pub(crate) fn parse(text: &str, manifest: PathBuf, others: &[Neighbour]) -> Parsed<Plugin> {
    let table = DeTable::parse(text).map_err(|error| ManifestError {
        line: line_at(text, error.span().map_or(0, |span| span.start)),
        key: String::new(),
        problem: format!("{}; write it as TOML", error.message()),
    })?;
    let table = DeValue::Table(table.into_inner());
    let root = Node::root(text, &table);
    // First, since a later format has keys that are not known here.
    let format = root.required("format")?;
    let problem = "this acctrace reads format 1; upgrade it, or get that manifest";
    format.check(format.number::<u32>()? == FORMAT, problem)?;
    root.only(&[&KEYS[..], &function::TABLES.map(|(kind, _)| kind)].concat())?;

    let is_mock = root.optional("mock", Node::flag)?.unwrap_or(false);
    let helper = root.optional("helper", |node| {
        node.check(!node.text()?.is_empty(), "it is empty; name the executable, or remove it")?;
        Ok(manifest.parent().unwrap_or(&manifest).join(node.text()?))
    })?;
    let api = api(&root)?;
    neighbours::check(&root, &api, others)?;
    Ok(Plugin { api: keep(api), manifest, helper, is_mock })
}

fn api(root: &Node) -> Parsed<Api> {
    let (name, library) = (name(&root.required("name")?)?, library(&root.required("library")?)?);
    let install = root.optional("install", Node::text)?.unwrap_or("ask the plugin's maker");
    let mut declared = Declared::default();
    for (name, table) in root.optional("handles", Node::entries)?.unwrap_or_default() {
        declared.add_handle_type(name, &table)?;
    }
    declared.add_life_cycle(root, "unload", LifeCycle::Unload)?;
    let module_unloads = declared.add_life_cycle(root, "unload_module", LifeCycle::Unload)?;
    let mut functions = Vec::new();
    for table in function::TABLES {
        functions.extend(root.each(table.0, |each| function::parse(table, each, &mut declared))?);
    }
    let launches = root.each("launch", |each| launch::parse(each, &mut declared, &functions))?;
    root.check(!launches.is_empty(), "it declares no launch function; add [[launch]]")?;
    let (launches, passing): (Vec<_>, Vec<_>) = launches.into_iter().unzip();
    let (launches, life_cycle) = (launches.leak(), declared.life_cycle.leak());

    let mut api = Api::new(keep(Backend { name, library, install, launches, life_cycle }));
    (api.functions, api.module_unloads) = (keep([&*functions.leak()]), module_unloads);
    api.passing = passing.into_iter().flatten().collect::<Vec<_>>().leak();
    api.parameters = root.each("parameters", query::parameters)?.leak();
    root.check(api.parameters.len() <= MAX_QUERIES, "'parameters' has more than 4; drop some")?;
    api.extent = root.optional("extent", query::extent)?;
    let mut results = root.optional("results", results)?.unwrap_or_default();
    api.success = results.extract_if(.., |(code, _)| *code == 0).next().map(|(_, name)| name);
    api.errors = results.leak();
    api.debug_settings = root.optional("device_debug", settings)?.unwrap_or_default();
    Ok(api)
}

fn name(node: &Node) -> Parsed<&'static str> {
    let name = node.text()?;
    let fits = |each: char| matches!(each, 'a'..='z' | '0'..='9' | '-' | '_');
    let begins_well = name.starts_with(|first: char| first.is_ascii_lowercase());
    match begins_well && name.len() <= MAX_NAME_BYTES && name.chars().all(fits) {
        true => Ok(name),
        false => Err(node.expected("a lower-case letter, then up to 31 of them, digits, - and _")),
    }
}

fn library(node: &Node) -> Parsed<&'static str> {
    let library = node.text()?;
    let has_ending = library.split('.').any(|part| part.is_empty() || part == "so");
    let fits = |each: char| each.is_ascii_alphanumeric() || "_-+.".contains(each);
    match has_ending || !library.chars().all(fits) {
        true => Err(node.expected("the file's name up to '.so', without a folder")),
        false => Ok(library),
    }
}

fn results(table: &Node) -> Parsed<Vec<(i32, &'static str)>> {
    let mut results = Vec::new();
    for (code, name) in table.entries()? {
        let code = match code.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).map(u32::cast_signed),
            None => code.parse(),
        };
        let code = code.map_err(|_| name.error("it is no 32-bit code; write CODE = \"NAME\""))?;
        name.check(results.iter().all(|(known, _)| *known != code), "it comes twice; keep one")?;
        results.push((code, name.symbol()?));
    }
    Ok(results)
}

fn settings(table: &Node) -> Parsed<&'static [Setting]> {
    let variable = |(name, value): (&str, Node)| {
        let fits = |each: char| each.is_ascii_alphanumeric() || each == '_';
        let problem = "it is no variable's name; use letters, digits and '_'";
        value.check(!name.is_empty() && name.chars().all(fits), problem)?;
        let name = String::from(name).leak();
        Ok(match value.is_table() {
            true => Setting::appended(name, value.choice(&["append"])?.1.text()?),
            false => Setting::unless_set(name, value.text()?),
        })
    };
    Ok(table.entries()?.into_iter().map(variable).collect::<Parsed<Vec<_>>>()?.leak())
}
