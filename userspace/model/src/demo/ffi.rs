//! How a demo calls its vendor's library. It expands only in the back ends.

/// `call!(library, name(value => Type, ...) -> Return)` calls an export of a
/// `libloading::Library`. Without a return type, the result is a code that must be 0.
#[macro_export]
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $type:ty),* $(,)?) -> $result:ty) => {
        $library
            .get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name))
            .map_err(|_| $crate::demo::DemoError::Library(format!("no {}", stringify!($name))))?(
            $($value),*
        )
    };
    ($library:expr, $name:ident($($arguments:tt)*)) => {
        $crate::demo::DemoError::check(
            stringify!($name),
            $crate::call!($library, $name($($arguments)*) -> i32),
        )?
    };
}
