//! Runs the threads of a block one after another, each until it waits for others.

use itertools::Itertools;

use super::instructions::collective::{Member, Scope};
use super::memory::{self, Memory, Region};
use super::module::Module;
use super::thread::{State, Thread};
use super::{Evaluation, GaveUp, Strictness};
use crate::execute::{Launch, OUTPUTS, Outputs};

const WARP: usize = 32;

pub fn run(module: &Module, kernel: &str, launch: &Launch, strictness: Strictness) -> Evaluation<Outputs> {
    let entry = module.kernels.get(kernel).and_then(|index| module.functions[*index].as_ref());
    let entry = entry.ok_or_else(|| GaveUp::Unknown(format!("the kernel {kernel}")))?;
    let buffers = [Region::of_words(&launch.inputs, false), Region::of_words(&[0; OUTPUTS], true)];
    let arguments = [0, 1].map(|buffer| memory::address_of(module.variables.len() + buffer));
    let mut memory = Memory::new(module.variables.iter().cloned().chain(buffers).collect());
    let start = |index| Thread::start(module, entry, &arguments, (index, launch.threads), strictness);
    let mut threads: Vec<Thread> = (0..launch.threads).map(start).try_collect()?;
    loop {
        threads.iter_mut().try_for_each(|thread| thread.run(&mut memory))?;
        if threads.iter().all(|thread| matches!(thread.state, State::Exited)) {
            break;
        }
        let mut has_moved = false;
        for warp in threads.chunks_mut(WARP) {
            for lane in 0..warp.len() {
                has_moved |= release_warp(warp, lane)?;
            }
        }
        if !has_moved {
            release_block(&mut threads)?;
            memory.pass_barrier();
        }
    }
    let outputs = memory.regions[module.variables.len() + 1].bytes.chunks(8);
    outputs.map(|bytes| memory::read(bytes).known().ok_or(GaveUp::Unspecified)).collect()
}

/// Completes the warp instruction at which `lane` waits, if all that it names have come.
fn release_warp(warp: &mut [Thread], lane: usize) -> Evaluation<bool> {
    let State::Waiting(own) = &warp[lane].state else { return Ok(false) };
    if own.collective.scope != Scope::Warp {
        return Ok(false);
    }
    let members = (0..warp.len()).filter(|other| own.key >> other & 1 == 1).collect_vec();
    if !members.contains(&lane) {
        return Err(GaveUp::Divergence);
    }
    Ok(release(warp, lane, members))
}

fn release_block(threads: &mut [Thread]) -> Evaluation<()> {
    let waiting = |thread: &Thread| match &thread.state {
        State::Waiting(waiting) => Some(std::ptr::from_ref(waiting.collective)),
        _ => None,
    };
    // The threads of a warp must come to one and the same barrier instruction.
    let is_aligned = threads.chunks(WARP).all(|warp| warp.iter().filter_map(waiting).all_equal());
    let first = threads.iter().position(
        |thread| matches!(&thread.state, State::Waiting(waiting) if waiting.collective.scope == Scope::Block),
    );
    let everyone = (0..threads.len()).collect();
    if is_aligned && first.is_some_and(|first| release(threads, first, everyone)) {
        Ok(())
    } else {
        Err(GaveUp::Divergence)
    }
}

/// If each of `group` has exited or waits as `first` does, gives them their results.
fn release(threads: &mut [Thread], first: usize, group: Vec<usize>) -> bool {
    let State::Waiting(own) = &threads[first].state else { return false };
    let (collective, key) = (own.collective, own.key);
    let mut members = Vec::new();
    for index in group {
        match &threads[index].state {
            State::Exited => {}
            State::Waiting(other) if other.key == key && other.collective.opcode == collective.opcode => {
                members.push(Member { index, sources: other.sources.clone() });
            }
            _ => return false,
        }
    }
    for member in &members {
        threads[member.index].resume((collective.results)(member, &members));
    }
    true
}
