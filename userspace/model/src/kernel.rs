//! A kernel's name, or why it has none.

/// Longer names are refused. Real template instances reach a few thousand bytes.
pub const MAX_NAME_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Kernel {
    Named(KernelName),
    Unnamed { reason: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct KernelName {
    pub demangled: String,
    pub symbol: String,
    /// `host_symbol`, or the runtime function that gave the name.
    pub source: &'static str,
}

impl Kernel {
    pub fn unnamed(reason: impl ToString) -> Self {
        Self::Unnamed { reason: reason.to_string() }
    }

    pub fn name(&self) -> Option<&KernelName> {
        match self {
            Self::Named(name) => Some(name),
            Self::Unnamed { .. } => None,
        }
    }
}

impl KernelName {
    /// The name as written in a call: `ns::f` for `void ns::f<int>(int*)`.
    pub fn qualified(&self) -> String {
        let mut depth = 0u32;
        let outside_brackets: String = (self.demangled.replace("(anonymous namespace)::", ""))
            .chars()
            .filter(|character| {
                let was_outside = depth == 0;
                match character {
                    '<' | '(' | '[' => depth += 1,
                    '>' | ')' | ']' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                was_outside && depth == 0
            })
            .collect();
        outside_brackets.split_whitespace().last().unwrap_or_default().to_owned()
    }

    /// Every way to write this name whole, from the longest to the shortest.
    pub fn spellings(&self) -> [String; 4] {
        let qualified = self.qualified();
        let bare = qualified.rsplit("::").next().unwrap_or_default().to_owned();
        [self.demangled.clone(), self.symbol.clone(), qualified, bare]
    }
}
