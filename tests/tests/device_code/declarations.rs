//! The parameters of the test kernels, as their source declares them.

use acctrace_model::parameter::{ImageFormat, Parameter};
use acctrace_signature::describe;
use acctrace_tests::device_code::{MANGLED_SCALE, SCALE};

fn described(format: &dyn ImageFormat, image: &[u8], symbol: &str) -> Vec<Parameter> {
    describe(symbol, format.parameters(image, symbol).unwrap()).expect(symbol)
}

pub(crate) fn declaration(format: &dyn ImageFormat, image: &[u8], symbol: &str) -> String {
    let show = |each: Parameter| {
        let [spelling, name] = [each.type_name, each.name].map(|text| text.unwrap_or("?".into()));
        format!("{spelling} {name}")
    };
    described(format, image, symbol).into_iter().map(show).collect::<Vec<_>>().join(", ")
}

/// What a launch shows if every byte of its arguments is 0xc0.
pub(crate) fn values(format: &dyn ImageFormat, image: &[u8], symbol: &str) -> Vec<String> {
    let show = |each: Parameter| each.value(&vec![0xc0; each.size.unwrap() as usize]).to_string();
    described(format, image, symbol).into_iter().map(show).collect()
}

#[track_caller]
pub(crate) fn assert_types_without_names(format: &dyn ImageFormat, image: &[u8]) {
    assert_eq!(declaration(format, image, SCALE), "? ?, ? ?, ? ?, ? ?");
    assert_eq!(declaration(format, image, MANGLED_SCALE), "float* ?, float ?, int ?, Pair ?");
}

#[track_caller]
pub(crate) fn assert_names_and_types(format: &dyn ImageFormat, image: &[u8]) {
    for (symbol, expected) in [
        (SCALE, "float* data, float factor, int count, Pair pair"),
        (MANGLED_SCALE, "float* data, float factor, int count, Pair pair"),
        ("_ZN3ops3sumIJclfEEEvPdDpT_", "double* out, char rest, long rest, float rest"),
        (
            "odd",
            "char first, Aligned aligned, Empty empty, Mode mode, int ?, Real real, ? rows, \
             size_t count, uint2 two",
        ),
    ] {
        assert_eq!(declaration(format, image, symbol), expected);
    }
    assert_eq!(
        values(format, image, "odd")[4..],
        [
            "-1061109568",
            "-6.023529",
            "0xc0c0c0c0c0c0c0c0",
            "13889313184910721216",
            "{3233857728, 3233857728}"
        ]
    );
}
