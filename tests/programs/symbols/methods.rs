//! Aborts below methods, traits, generics and a closure.

use std::hint::black_box;

mod geometry {
    pub struct Shape(pub u32);

    pub trait Measure {
        fn measured(&self) -> u32;
    }

    impl Shape {
        #[inline(always)]
        pub fn doubled(&self) -> u32 {
            let result = super::give_up(self.0);
            super::black_box(result) * 2
        }
    }

    impl Measure for Shape {
        #[inline(never)]
        fn measured(&self) -> u32 {
            self.doubled() + 1
        }
    }

    #[inline(never)]
    pub fn apply_to<T>(value: T, work: impl Fn(T) -> u32) -> u32 {
        let result = work(value);
        super::black_box(result) + 1
    }
}

#[inline(never)]
fn give_up(sides: u32) -> u32 {
    if black_box(sides) > 0 {
        std::process::abort();
    }
    sides
}

fn main() {
    use geometry::Measure as _;
    let first = geometry::apply_to(black_box(1u8), u32::from);
    let second = geometry::apply_to(first, |sides| geometry::Shape(sides).measured() + 1);
    black_box(second);
}
