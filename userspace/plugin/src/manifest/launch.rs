//! `[[launch]]`.

use acctrace_model::{
    api::{Effect, Function, Passing},
    backend::{Field, LaunchFunction, Read, Shape},
};

use super::{
    Declared,
    node::{Node, Parsed},
    reads::Reads,
};

const PLACES: [&str; 8] =
    ["handle", "grid", "work_items", "block", "shared_bytes", "stream", "arguments", "extra"];

pub(super) fn parse(
    launch: &Node,
    declared: &mut Declared,
    functions: &[Function],
) -> Parsed<(LaunchFunction, Option<Passing>)> {
    launch.only(&[&["symbols", "handle_type", "sizes", "list"], &PLACES[..]].concat())?;
    for group in [&["grid", "work_items", "sizes"][..], &["sizes", "block"], &["sizes", "list"]] {
        let mut given = group.iter().filter_map(|key| Some((key, launch.get(key)?)));
        if let (Some((first, _)), Some((_, second))) = (given.next(), given.next()) {
            return Err(second.error(format!("it does not go with '{first}'; remove one")));
        }
    }
    let places = PLACES.iter().filter_map(|key| launch.get(key)).flat_map(|node| node.items());
    let reads = Reads::of(launch, &places.collect::<Vec<_>>())?;
    let symbols = declared.symbols(&launch.required("symbols")?)?;
    let handle_type = declared.handle_type(launch, "handle_type")?;
    let extra = launch.optional("extra", |node| reads.word(node))?;
    let passing = match launch.get("arguments") {
        Some(node) if node.as_str() == Some("on_handle") => {
            let is_set = functions.iter().any(|function| {
                matches!(function.effect, Effect::SetArgument { handle_type: set }
                    if std::ptr::eq(set, handle_type))
            });
            node.check(is_set, "no [[set_argument]] has this type of handle; add one")?;
            node.check(extra.is_none(), "it does not go with 'extra'; remove one")?;
            Some(Passing::OnHandle { symbols })
        }
        Some(node) => Some(Passing::InCall { symbols, array: Some(reads.word(&node)?), extra }),
        None => extra.map(|_| Passing::InCall { symbols, array: None, extra }),
    };
    let function = LaunchFunction {
        symbols,
        handle: reads.word(&launch.required("handle")?)?,
        handle_type,
        shape: shape(launch, &reads)?,
        shared_bytes: launch.optional("shared_bytes", |node| reads.field(node))?,
        stream: launch.optional("stream", |node| reads.field(node))?,
        reads: reads.0.leak(),
    };
    Ok((function, passing))
}

fn shape(launch: &Node, reads: &Reads) -> Parsed<Shape> {
    if let Some(&Read::Sizes { count, .. }) = reads.0.first() {
        return Ok(Shape::Sizes { dimensions: Field::Arg32(count) });
    }
    let triple = |key| launch.optional(key, |node| reads.triple(node));
    match (triple("grid")?, triple("work_items")?, triple("block")?) {
        (Some(grid), _, block) => Ok(Shape::Blocks { grid, block }),
        (_, Some(global), Some(block)) => Ok(Shape::WorkItems { global, block }),
        (_, Some(_), None) => Err(launch.error("'work_items' needs 'block'; add it")),
        (.., Some(_)) => Err(launch.error("'block' needs 'grid' or 'work_items'; add one")),
        _ => Ok(Shape::Unstated),
    }
}
