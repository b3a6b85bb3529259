//! Symbols that say something about kernels: a runtime's exports, and host stubs.

use acctrace_model::kernel::MAX_NAME_BYTES;

use crate::{AddressSpace, demangle};

impl AddressSpace {
    /// Where the library that holds `address` has an exported function.
    pub fn export_beside(&self, address: u64, function: &str) -> Option<u64> {
        let library = self.module_at(address)?;
        Some(library.elf().exports(function).first()?.address.wrapping_add(library.bias))
    }

    /// The symbol that starts at `address`, without the prefix that a compiler gives a stub.
    pub fn kernel_symbol(&self, address: u64, stub_prefix: Option<&str>) -> Option<String> {
        let module = self.module_at(address)?;
        let in_file = address.wrapping_sub(module.bias);
        let (symbol, start) = module.elf().symbol_at(in_file)?;
        (start == in_file && (1..=MAX_NAME_BYTES).contains(&symbol.len()))
            .then(|| without_stub_prefix(symbol, stub_prefix))
    }
}

/// Turns a stub's symbol into its kernel's. In a mangled name the length before it changes too.
fn without_stub_prefix(symbol: String, prefix: Option<&str>) -> String {
    let Some((prefix, (before, after))) = prefix.and_then(|p| Some((p, symbol.split_once(p)?)))
    else {
        return symbol;
    };
    if before.is_empty() {
        return after.to_owned();
    }
    // The name before the length may itself end in digits, so each split is tried.
    let wanted = demangle(&symbol).replacen(prefix, "", 1);
    let shortened = |digits: usize| {
        let (head, length) = before.split_at_checked(before.len().checked_sub(digits)?)?;
        Some(format!("{head}{}{after}", length.parse::<usize>().ok()?.checked_sub(prefix.len())?))
    };
    (2..=5).filter_map(shortened).find(|name| demangle(name) == wanted).unwrap_or(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_prefix_is_taken_out_of_plain_and_mangled_names() {
        let long = "k".repeat(106);
        for (stub, kernel) in [
            ("__sixteen_chars_matmul".to_owned(), "matmul".to_owned()),
            ("_Z22__sixteen_chars_matmulPf".into(), "_Z6matmulPf".into()),
            ("_ZN2v222__sixteen_chars_matmulEPf".into(), "_ZN2v26matmulEPf".into()),
            (format!("_Z122__sixteen_chars_{long}v"), format!("_Z106{long}v")),
            ("_Z6matmulPf".into(), "_Z6matmulPf".into()),
        ] {
            assert_eq!(without_stub_prefix(stub, Some("__sixteen_chars_")), kernel);
        }
    }
}
