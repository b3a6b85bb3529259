//! One suite for every back end. A case needs some abilities, and a back end that lacks them must
//! say so and leave the session working.

mod cores;
mod inspection;
mod memory;
mod running;
mod safety;
mod subject;

use self::subject::{Kind, Subject};

macro_rules! cases {
    ($kind:ident: $($module:ident::$case:ident,)*) => {$(
        #[test]
        fn $case() {
            super::$module::$case(&super::Subject::new(super::Kind::$kind));
        }
    )*};
}

macro_rules! with_buffers_only {
    ($($name:ident: $kind:ident,)*) => {$(
        mod $name {
            cases! { $kind:
                memory::an_input_is_read_at_the_launch,
                memory::kernels_are_refused_and_the_arguments_stay,
            }
        }
    )*};
}

macro_rules! with_kernels {
    ($($name:ident: $kind:ident,)*) => {$(
        mod $name {
            cases! { $kind:
                memory::an_input_is_read_at_the_launch,
                inspection::enter_stops_at_the_first_line_with_both_targets,
                inspection::a_chosen_lane_has_its_own_variables,
                inspection::lanes_behind_a_barrier_share_their_memory,
                inspection::code_and_registers_are_the_lanes,
                inspection::a_wrong_focus_is_explained,
                running::steps_stay_with_their_lane,
                running::a_step_goes_through_a_barrier,
                running::each_hit_is_counted_once,
                running::a_watchpoint_names_the_lane_that_wrote,
                running::a_changed_variable_changes_the_result,
                running::either_target_runs_alone,
                running::a_breakpoint_holds_for_later_launches,
                running::the_hosts_breakpoints_and_the_devices_lose_no_hit,
                running::a_line_breakpoint_can_be_set_at_the_launch,
                running::queued_launches_keep_their_turn,
                running::a_line_of_one_kernel_does_not_stop_another,
                running::a_refused_launch_is_not_entered,
                running::a_fault_stops_at_its_lane,
                safety::a_detach_leaves_no_breakpoint,
                safety::the_time_limit_frees_both_targets,
                safety::a_kill_of_acctrace_harms_nothing,
                safety::a_kill_of_the_helper_leaves_the_host,
            }
        }
    )*};
}

with_buffers_only! { plain_cuda: PlainCuda, plain_hip: PlainHip, }
with_kernels! { pocl: Pocl, pocl_without_bpf: PoclWithoutBpf, mock: Mock, cuda: Cuda, hip: Amd, }
with_kernels! { amd_dbgapi: AmdLibrary, }

mod cuda_580 {
    cases! { Cuda580:
        inspection::enter_stops_at_the_first_line_with_both_targets,
        inspection::code_and_registers_are_the_lanes,
        running::steps_stay_with_their_lane,
        running::a_breakpoint_holds_for_later_launches,
        running::queued_launches_keep_their_turn,
        safety::a_detach_leaves_no_breakpoint,
        safety::a_kill_of_acctrace_harms_nothing,
    }
}

macro_rules! with_cores {
    ($($name:ident: $kind:ident,)*) => {$(
        mod $name {
            cases! { $kind:
                inspection::a_chosen_lane_has_its_own_variables,
                inspection::lanes_behind_a_barrier_share_their_memory,
                inspection::code_and_registers_are_the_lanes,
                cores::a_fault_is_shown_beside_the_hosts_core,
                cores::what_needs_a_process_is_refused,
            }
        }
    )*};
}

with_cores! { cuda_core: CudaCore, hip_core: AmdCore, }
