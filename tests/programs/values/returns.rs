//! A function for each way to return a value. What it returns follows the arrow.

use std::hint::black_box;

macro_rules! functions {
    ($(fn $name:ident() -> $ty:ty = $value:expr;)*) => {
        $(
            #[unsafe(no_mangle)]
            #[inline(never)]
            fn $name() -> $ty {
                $value
            }
        )*

        fn main() {
            $(_ = black_box(black_box($name as fn() -> $ty)());)*
        }
    };
}

functions! {
    fn stop_here() -> () = ();
    fn some() -> Option<u32> = Some(7); // => Some(7)
    fn none() -> Option<u32> = None; // => None
    fn small() -> Option<u8> = Some(200); // => Some(200)
    fn real() -> Option<f64> = Some(1.5); // => Some(1.5)
    fn niche() -> Option<bool> = Some(false); // => Some(false)
    fn failed() -> Result<(), i16> = Err(-2); // => Err(-2)
    fn either() -> Result<u64, u64> = Ok(9); // => Ok(9)
    fn pair() -> (u8, u32) = (1, 70000); // => (1, 70000)
    fn floats() -> (f32, f32) = (0.5, 2.5); // => (0.5, 2.5)
    fn mixed() -> (f64, bool) = (0.5, true); // => (0.5, true)
    fn text() -> &'static str = "text"; // => "text"
    fn triple() -> (u8, u8, u8) = (1, 2, 3); // => !does not fix
    fn uneven() -> Result<u32, u8> = Err(1); // => !does not fix
}
