//! Unwinding a copy of a stack, which like a dry run leaves its process alone.

use std::{fs::File, os::unix::fs::FileExt as _, process::Command, thread};

use acctrace_symbols::{
    AddressSpace, FrameRegisters, ModuleCache, Process, StackSampler, UnwindError, unwind,
};
use acctrace_tests::{CommandExt as _, Runtime, Workshop};

#[test]
fn a_copied_stack_gives_the_same_frames_even_after_the_exit() {
    let workshop = Workshop::default();
    let mut running = Command::new(workshop.program("dry_run/deep_stack", Runtime::None)).start();
    let line = running.expect("");
    let numbers: Vec<u64> = line.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let (registers, callers) = numbers.split_first_chunk::<17>().unwrap();
    let (stack_pointer, registers) = (registers[7], FrameRegisters(registers.map(Some)));

    let process = Process(running.pid());
    let read_space = || AddressSpace::read(process, &ModuleCache::default()).unwrap();
    let (space, memory) = (read_space(), File::open(process.entry("mem")).unwrap());
    let read_word = |address| {
        let mut word = [0; 8];
        memory.read_exact_at(&mut word, address).ok().map(|()| u64::from_le_bytes(word))
    };
    let [whole, limited] = [100, 5].map(|limit| unwind(&space, &read_word, registers, limit));
    assert_eq!(whole.0[1..].iter().map(|frame| frame.address).collect::<Vec<_>>(), callers);
    assert_eq!((&whole.1, &limited.1), (&None, &Some(UnwindError::Limit)));

    let stack_end = space.mapping_at(stack_pointer).unwrap().range.end;
    let mut stack = vec![0; (stack_end - stack_pointer) as usize];
    memory.read_exact_at(&mut stack, stack_pointer).unwrap();
    let mut sampler = StackSampler::new(read_space());
    sampler.space().open_all_code();
    running.finish().with_status(0);
    drop(workshop);

    let on_another_thread = thread::spawn(move || {
        for (limit, expected) in [(100, &whole), (100, &whole), (5, &limited)] {
            assert_eq!(&sampler.unwind(registers, &stack, limit), expected);
        }
        let (frames, error) = sampler.unwind(registers, &stack[..2000], 100);
        assert!(whole.0.starts_with(&frames) && matches!(error, Some(UnwindError::Memory(_))));
        sampler.space().frames_at(whole.0[0])
    });
    assert_eq!(on_another_thread.join().unwrap()[0].function.as_deref(), Some("handler"));
}
