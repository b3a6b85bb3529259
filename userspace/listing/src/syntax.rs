//! Instructions as text, in gdb's manner.

use iced_x86::{Formatter, GasFormatter, IntelFormatter, MemorySizeOptions};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

impl Syntax {
    pub(crate) fn formatter(self) -> Box<dyn Formatter> {
        let mut formatter: Box<dyn Formatter> = match self {
            Self::Att => Box::new(GasFormatter::new()),
            Self::Intel => Box::new(IntelFormatter::new()),
        };
        let options = formatter.options_mut();
        options.set_first_operand_char_index(7);
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_small_hex_numbers_in_decimal(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_rip_relative_addresses(true);
        options.set_show_zero_displacements(true);
        if self == Self::Intel {
            options.set_memory_size_options(MemorySizeOptions::Always);
            options.set_uppercase_keywords(true);
        }
        formatter
    }
}
