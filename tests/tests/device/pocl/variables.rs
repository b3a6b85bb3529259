//! Each work-item has its own variables.

use super::*;

/// The variable `id` of the kernel shapes.
fn id(size: Triple, block: Triple, thread: Triple) -> u64 {
    let global = |axis: usize| block[axis] * size[axis] + thread[axis] + axis as u64 + 1;
    global(0) + 100 * global(1) + 10000 * global(2)
}

fn assert_shapes_variables(session: &mut Session, size: Triple, block: Triple, thread: Triple) {
    session.run_to("shapes ends", &format!("block {} thread {}", text(block), text(thread)));
    assert_eq!(session.place(), (block, thread));
    let id = id(size, block, thread);
    assert_eq!(session.print("lanes"), format!("{{{id}, 3, -{id}, 7}}"));
    assert_eq!(session.print("both"), format!("{{id = {id}, half_id = {}}}", id as f32 / 2.0));
    assert_eq!(session.print("padded[4]"), (id + 4).to_string());
    assert_eq!(session.print("sum"), (9 * id + 9).to_string());
    assert_eq!(session.print("get_global_id(2)"), (id / 10000).to_string());
}

#[test]
fn blocks_of_every_shape_have_the_right_work_item() {
    for size in [[4, 3, 2], [5, 1, 1], [1, 3, 1], [3, 1, 2], [2, 1, 1], [1, 1, 1]] {
        let mut session = Session::entered(&format!("shapes,3,{}", text(size)));
        session.assert_at("shapes begins");
        assert_eq!(session.names("info args"), ["out", "n"]);
        assert_eq!(session.names("info locals"), ["id", "lanes", "both", "padded", "sum"]);
        assert_shapes_variables(&mut session, size, [2, 1, 1], size.map(|each| each - 1));
        session.finish();
    }
}

#[test]
fn the_basic_driver_runs_kernels_on_the_programs_thread() {
    let mut session = Session::entered_with(&[BASIC], "shapes,3,4,3,2");
    assert_shapes_variables(&mut session, [4, 3, 2], [1, 0, 1], [2, 1, 0]);
    assert_shapes_variables(&mut session, [4, 3, 2], [2, 1, 1], [0, 2, 1]);
    session.finish();
}

#[test]
fn the_runtime_may_choose_the_block() {
    let mut session = Session::entered("shapes,3,0,0,0");
    let size = ["x", "y", "z"].map(|it| session.print(&format!("blockDim.{it}")).parse().unwrap());
    let grid: [u64; 3] =
        ["x", "y", "z"].map(|it| session.print(&format!("gridDim.{it}")).parse().unwrap());
    assert_eq!([0, 1, 2].map(|axis| size[axis] * grid[axis]), [6, 4, 4]);
    assert_shapes_variables(&mut session, size, grid.map(|it| it - 1), size.map(|it| it - 1));
    session.finish();
}

#[test]
fn work_items_that_wait_show_their_own_values_and_the_blocks_local_memory() {
    let mut session = Session::entered("sums,3");
    assert_eq!(session.names("info args"), ["out", "n", "scratch"]);
    session.run_to("sums adds", "block 2 if me == 2 && half_width == 4 && tile[7] == 230");
    assert_eq!(session.place(), ([2, 0, 0], [2, 0, 0]));
    let states = [("at_barrier", 2), ("active", 1), ("diverged", 5)];
    assert_eq!(session.states(), states.map(|(state, count)| (state.into(), count)));
    assert_eq!(session.print("tile"), "{160, 170, 180, 190, 200, 210, 220, 230}");
    assert_eq!(session.print("scratch[0]@4"), "{42, 44, 21, 22}");
    for me in 0..8 {
        session.ok(&format!("focus thread {me}"));
        assert_eq!(session.print("me"), me.to_string());
        assert_eq!(session.print("next"), (160 + (me + 1) % 8 * 10).to_string());
    }
    session.finish();
}

#[test]
fn two_kernels_may_have_local_arrays_of_one_name() {
    let mut session = Session::entered("maybe,3");
    session.run_to("maybe ends", "block 1 thread 1,1");
    assert_eq!(session.names("info locals"), ["tile", "me", "other"]);
    assert_eq!(session.print("tile"), "{0, 3, 6, 9, 12, 15}");
    assert_eq!(session.print("other"), "3");
    session.finish();
}

#[test]
fn a_callee_has_its_frame_above_the_kernels() {
    let mut session = Session::entered("shapes,3,4,3,2");
    session.ok("break triple block 1,1,0 thread 2,2,1 if value % 100 == 9");
    session.go("continue", "breakpoint");
    session.assert_at("in callee");
    let id = id([4, 3, 2], [1, 1, 0], [2, 2, 1]);
    assert_eq!(session.print("value"), (id + 2).to_string());
    session.ok("up");
    assert_eq!([session.print("id"), session.print("k")], [id.to_string(), "2".into()]);
    session.ok("down");
    session.go("finish", "finish");
    assert_eq!(session.print("$"), (3 * id + 6).to_string());
    session.finish();
}

#[test]
fn a_waiting_work_items_variable_can_be_changed() {
    let mut session = Session::entered("sums,3");
    session.run_to("sums asks", "block 1 thread 0");
    session.all_ok(&["focus thread 6", "set var next = 1000"]);
    session.run_to("sums ends", "block 1 thread 7");
    assert_eq!(session.print("out[14] - first"), "1000");
    assert_eq!(session.print("out[13] - first"), "140");
    session.ok("set var out[14] = first + 150");
    session.finish();
}
