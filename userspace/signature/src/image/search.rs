//! Looks for a kernel in a run of containers, each with copies of its code for some architectures.

use acctrace_model::parameter::{ImageError, Parameter, ValueKind};

use super::{Budget, Lookup};

/// What may still be spent on namesakes in other containers, once the kernel is found.
const CROSS_CHECK_BYTES: u64 = 16 << 20;
/// What each copy costs to keep and to open.
const COPY_COST: u64 = 512;

/// `take_container` removes a container from the front of a slice and lists its copies, and
/// `inspect` looks in one. All copies in the kernel's container must agree. A copy that cannot be
/// read matters only if no other has the kernel.
pub fn search<'a, Code>(
    section: &'a [u8],
    take_container: impl Fn(&mut &'a [u8], &mut Budget) -> Result<Vec<Code>, ImageError>,
    inspect: impl Fn(&Code, &mut Budget) -> Lookup,
) -> Lookup {
    let mut search =
        Search { inspect, budget: Budget::default(), found: None, damage: None, is_settled: false };
    match search.run(section, take_container) {
        Err(ImageError::OverBudget) if search.is_settled => Ok(search.found),
        Err(error) => Err(error),
        Ok(()) => search.found.map(Ok).or(search.damage.map(Err)).transpose(),
    }
}

struct Search<Inspect> {
    inspect: Inspect,
    budget: Budget,
    found: Option<Vec<Parameter>>,
    damage: Option<ImageError>,
    /// A whole container has agreed on `found`.
    is_settled: bool,
}

impl<Inspect> Search<Inspect> {
    /// The copies in a container mostly hold the same kernels, so the budget reaches furthest
    /// if one of each comes first.
    fn run<'a, Code>(
        &mut self,
        mut rest: &'a [u8],
        take_container: impl Fn(&mut &'a [u8], &mut Budget) -> Result<Vec<Code>, ImageError>,
    ) -> Result<(), ImageError>
    where
        Inspect: Fn(&Code, &mut Budget) -> Lookup,
    {
        let mut postponed = Vec::new();
        // Linkers align containers with zeros.
        while let Some(start) = rest.iter().position(|byte| *byte != 0) {
            self.budget.scan(start)?;
            rest = &rest[start..];
            let before = rest.len();
            let copies = take_container(&mut rest, &mut self.budget);
            let mut copies = self.tolerate(copies)?;
            if rest.len() == before {
                break;
            }
            self.budget.spend(COPY_COST * (1 + copies.len() as u64))?;
            let others = copies.split_off(copies.len().min(1));
            if self.visit(&copies)? {
                self.visit(&others)?;
                self.settle();
            } else {
                postponed.push(others);
            }
        }
        for others in postponed {
            if self.visit(&others)? {
                self.settle();
            }
        }
        Ok(())
    }

    /// Whether one of these has the kernel.
    fn visit<Code>(&mut self, copies: &[Code]) -> Result<bool, ImageError>
    where
        Inspect: Fn(&Code, &mut Budget) -> Lookup,
    {
        let mut has_kernel = false;
        for copy in copies {
            let lookup = (self.inspect)(copy, &mut self.budget);
            let parameters = self.tolerate(lookup)?;
            has_kernel |= parameters.is_some();
            merge(&mut self.found, parameters)?;
        }
        Ok(has_kernel)
    }

    fn tolerate<T: Default>(&mut self, result: Result<T, ImageError>) -> Result<T, ImageError> {
        result.or_else(|error| match error {
            ImageError::OverBudget | ImageError::CopiesDisagree => Err(error),
            _ => {
                self.damage.get_or_insert(error);
                Ok(T::default())
            }
        })
    }

    fn settle(&mut self) {
        self.is_settled = true;
        self.budget.limit_to(CROSS_CHECK_BYTES);
    }
}

/// Adds what another copy of a kernel says, which must not contradict what is `known`.
pub fn merge(
    known: &mut Option<Vec<Parameter>>,
    copy: Option<Vec<Parameter>>,
) -> Result<(), ImageError> {
    let Some(copy) = copy else { return Ok(()) };
    let Some(known) = known else {
        *known = Some(copy);
        return Ok(());
    };
    if known.len() != copy.len() || known.iter().zip(&copy).any(|(a, b)| contradict(a, b)) {
        return Err(ImageError::CopiesDisagree);
    }
    for (known, copy) in known.iter_mut().zip(copy) {
        // A copy that leaves the offset to the driver may be the one that runs.
        known.offset = known.offset.and(copy.offset);
        known.name = known.name.take().or(copy.name);
        known.type_name = known.type_name.take().or(copy.type_name);
        if known.kind == ValueKind::Unknown {
            known.kind = copy.kind;
        }
    }
    Ok(())
}

fn contradict(a: &Parameter, b: &Parameter) -> bool {
    a.size != b.size
        || a.offset.zip(b.offset).is_some_and(|(a, b)| a != b)
        || a.name.as_ref().zip(b.name.as_ref()).is_some_and(|(a, b)| a != b)
        || a.kind != b.kind && ![a.kind, b.kind].contains(&ValueKind::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Containers end with `;`. A digit is a copy whose one parameter has that size, `-` lacks
    /// the kernel, `x` is damaged, and `$` lacks it at two fifths of the budget.
    fn size_in(section: &str) -> Result<Option<u32>, ImageError> {
        let found = search(
            section.as_bytes(),
            |rest, _| {
                let end = rest.iter().position(|byte| *byte == b';');
                let container = rest.split_off(..=end.ok_or(ImageError::Unrecognised)?).unwrap();
                Ok(container[..container.len() - 1].to_vec())
            },
            |copy, budget| match copy {
                b'-' => Ok(None),
                b'x' => Err(ImageError::Damaged("copy")),
                b'$' => budget.spend(100 << 20).map(|()| None),
                digit => Ok(Some(vec![Parameter::at(0, (digit - b'0').into())])),
            },
        );
        Ok(found?.and_then(|parameters| parameters[0].size))
    }

    #[test]
    fn outcomes() {
        for (section, expected) in [
            ("", Ok(None)),
            ("--;\0\0;-;", Ok(None)),
            ("--;-4;", Ok(Some(4))),
            ("x;44;junk", Ok(Some(4))),
            ("x;--;", Err(ImageError::Damaged("copy"))),
            ("-;junk", Err(ImageError::Unrecognised)),
            ("48;", Err(ImageError::CopiesDisagree)),
            ("-8;4;", Err(ImageError::CopiesDisagree)),
            ("$$$;$$$;4;", Ok(Some(4))),
            ("4;$;$;$;", Ok(Some(4))),
            ("$;$;$;4;", Err(ImageError::OverBudget)),
            ("4$$$8;", Err(ImageError::OverBudget)),
        ] {
            assert_eq!(size_in(section), expected, "{section:?}");
        }
    }
}
