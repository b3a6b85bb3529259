//! Whether a plugin fits beside the other back ends.

use std::path::Path;

use acctrace_abi::{MAX_SITES, RETURN_SPACE};
use acctrace_model::{api::Api, backend::Backend, text::safe_path};

use super::node::{Node, Parsed};

/// With its manifest, unless it is built in.
pub(crate) type Neighbour<'a> = (&'static Api, Option<&'a Path>);

pub(super) fn check(root: &Node, api: &Api, others: &[Neighbour]) -> Parsed<()> {
    let claims = |a: &Backend, b: &Backend| a.owns(format!("{}.so", b.library).as_ref());
    for (other, manifest) in others {
        let (own, other) = (api.backend, other.backend);
        let key = match own.name == other.name {
            true => "name",
            false if claims(own, other) || claims(other, own) => "library",
            false => continue,
        };
        let owner = manifest.map_or(format!("the built-in back end {}", other.name), safe_path);
        let problem = format!("{owner} has that {key} already; change it, or remove this plugin");
        return Err(root.required(key)?.error(problem));
    }
    // A type of handle is numbered by its first launch function, in one byte.
    let tables = [
        ("launch functions", launch_functions as fn(&Api) -> usize, RETURN_SPACE as usize - 1),
        ("functions", functions, MAX_SITES as usize),
    ];
    for (what, count, limit) in tables {
        let room = limit.saturating_sub(others.iter().map(|(other, _)| count(other)).sum());
        if count(api) > room {
            return Err(root.error(format!(
                "it declares {} {what}, and the probes have room for {room} more; remove some, \
                 or another plugin",
                count(api)
            )));
        }
    }
    Ok(())
}

fn launch_functions(api: &Api) -> usize {
    api.backend.launches.iter().map(|each| each.symbols.len()).sum()
}

fn functions(api: &Api) -> usize {
    let life_cycle = api.backend.life_cycle.iter().map(|each| each.symbols.len());
    let followed = api.functions.iter().copied().flatten().map(|each| each.symbols.len());
    launch_functions(api) + life_cycle.chain(followed).sum::<usize>()
}
