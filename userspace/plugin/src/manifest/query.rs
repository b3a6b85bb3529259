//! How to ask the runtime for names, parameters and the sizes of allocations.

use acctrace_model::{
    api::{ExtentQuery, ParameterQuery},
    backend::NamingMethod,
};

use super::node::{Node, Parsed};

pub(super) fn naming(node: &Node) -> Parsed<NamingMethod> {
    let ways = ["returned", "out_pointer", "info_query", "host_symbol", "impossible"];
    let (way, node) = node.choice(&ways)?;
    Ok(match way {
        "returned" => NamingMethod::Returned(node.symbol()?),
        "out_pointer" => NamingMethod::OutPointer(node.symbol()?),
        "info_query" => {
            let (function, query) = function_and_query(&node)?;
            NamingMethod::InfoQuery { function, query }
        }
        "host_symbol" => {
            let stub_prefix = node.only(&["stub_prefix"])?.optional("stub_prefix", Node::symbol)?;
            NamingMethod::HostSymbol { stub_prefix }
        }
        _ => NamingMethod::Impossible(node.text()?),
    })
}

pub(super) fn parameters(node: &Node) -> Parsed<ParameterQuery> {
    let (way, node) = node.choice(&["layout", "info"])?;
    let symbol = |key| node.required(key)?.symbol();
    if way == "layout" {
        let end = node.only(&["function", "end"])?.required("end")?;
        end.check(end.number::<i32>()? != 0, "0 is success; give the code of the failure")?;
        return Ok(ParameterQuery::Layout { function: symbol("function")?, end: end.number()? });
    }
    node.only(&["count_function", "count", "function", "type_name", "name"])?;
    let number = |key| node.required(key)?.number();
    Ok(ParameterQuery::Info {
        count: (symbol("count_function")?, number("count")?),
        function: symbol("function")?,
        type_name: number("type_name")?,
        name: number("name")?,
    })
}

pub(super) fn extent(node: &Node) -> Parsed<ExtentQuery> {
    match node.choice(&["by_address", "by_handle"])? {
        ("by_address", node) => node.symbol().map(ExtentQuery::ByAddress),
        (_, node) => {
            let (function, query) = function_and_query(&node)?;
            Ok(ExtentQuery::ByHandle { function, query })
        }
    }
}

fn function_and_query(node: &Node) -> Parsed<(&'static str, u64)> {
    node.only(&["function", "query"])?;
    Ok((node.required("function")?.symbol()?, node.required("query")?.number()?))
}
