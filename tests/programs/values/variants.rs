//! Variables of each kind that Rust has. The questions about them are in variants.txt.

#![allow(dead_code)]

use std::{hint::black_box, num::NonZeroU8, rc::Rc, sync::Arc};

#[derive(Clone, Copy)]
struct Point {
    x: i32,
    y: f64,
}

struct Meters(u16, bool);
struct Marker;

enum Shape {
    Empty,
    Circle(f32),
    Rectangle { width: u8, height: i64 },
}

enum Direction {
    North,
    South = -3,
}

enum Single {
    Only(u32),
}

// gdb 13 crashes on these two, so they are no locals.
static SHAPES: [Shape; 2] = [Shape::Empty, Shape::Circle(2.0)];
static WIDE: Option<u128> = Some(7);
static LIMIT: u64 = 77;
static mut COUNTER: [i16; 2] = [-1, 1];

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn stop_here() {
    black_box(());
}

#[inline(never)]
fn kinds(text: &str, numbers: &[i32], point: &Point) {
    let (byte, negative, vast, letter, unit) = (200u8, -5i8, 1u128 << 100, 'e', ());
    let tuple = (1u8, -2.5f64, (true, 'x'));
    let array = [1u16, 2, 3];
    let (meters, marker, direction) = (Meters(3, true), Marker, Direction::South);
    let (circle, rectangle) = (Shape::Circle(1.5), Shape::Rectangle { width: 2, height: -3 });
    let (some, none, single) = (Some(5i32), None::<i32>, Single::Only(4));
    let (niche, empty_niche) = (Some(&array[1]), None::<NonZeroU8>);
    let layered = Some(None::<bool>);
    let (failed, maybe_text) = (Err::<u8, _>("bad"), Some(String::from("inner")));
    let no_text = None::<String>;
    let string = String::from("héllo\n");
    let (vector, nothing) = (vec![10i64, 20, 30], Vec::<u8>::new());
    let (boxed, boxed_slice) = (Box::new(*point), Box::<[u8]>::from([1, 2]));
    let (counted, shared) = (Rc::new(6i32), Arc::new(*point));
    let (borrowed, number) = (&vector, &negative);
    let byte = byte as u32 + 1;
    let all = black_box((
        (&byte, &vast, &letter, &unit, &tuple, &meters, &marker, &direction, &circle, &some, &none),
        (&single, &niche, &empty_niche, &layered, &WIDE, &failed, &maybe_text, &no_text, &string),
        (&nothing, &boxed, &boxed_slice, &counted, &shared, &borrowed, &number, &LIMIT),
        (&text, &numbers, &point, &raw const COUNTER, &rectangle, &SHAPES),
    ));
    stop_here();
    black_box(&all);
}

#[unsafe(no_mangle)]
#[inline(never)]
fn stepped(count: u32, choice: Option<u32>, pair: (u64, f64)) -> f64 {
    let (mut total, mut index) = (pair.1, 0);
    while index < count {
        let moved = Point { x: index as i32 - 2, y: total };
        total += black_box(moved.x) as f64 + moved.y + choice.unwrap_or(1) as f64;
        index += pair.0 as u32;
    }
    total
}

fn main() {
    let point = Point { x: black_box(1), y: 2.5 };
    kinds(black_box("text"), black_box(&[4, 5, 6]), &point);
    black_box(stepped(black_box(3), black_box(Some(9)), black_box((1, 0.5))));
}
