//! The fast path beside plain nvcc, on the programs that `ciccada generate` writes.
//!
//! Usage: `cargo bench --bench throughput -- [PROGRAMS [SEED [PROGRAMS_A_BATCH]]]`

use std::time::{Duration, Instant};

use anyhow::Result;
use ciccada::campaign::{Depth, trial};
use ciccada::generate::{Grammar, Sampler, Target};
use ciccada::nvcc::FastPath;
use ciccada::process::{Runner, cpu_time};
use ciccada::verdict::Verdict;
use itertools::Itertools;

fn measured<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let before = cpu_time();
    Ok((work()?, cpu_time() - before))
}

fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|word| word.parse::<u64>().ok());
    let [count, seed, batch] = [500, 1, Sampler::RUN].map(|default| numbers.next().unwrap_or(default));
    let (grammar, fast, runner) =
        (Grammar::load(&[])?, FastPath::new(ciccada::toolkit::find(None)?), Runner::default());
    let (toolkit, architectures) = (fast.toolkit.version, fast.toolkit.targets()?);
    let sampler =
        Sampler { grammar: &grammar, target: Target::Cuda, toolkit, architectures, ptx_version: String::new(), seed };

    let started = Instant::now();
    let program = |index: u64| {
        sampler.setup(index / batch).and_then(|setup| Ok((setup.clone(), sampler.program_in(&setup, index)?)))
    };
    let programs: Vec<_> = (0..count).map(program).try_collect()?;
    let generating = started.elapsed();
    let (quick, fast_time) = measured(|| {
        let verdicts: Result<Vec<_>> = programs
            .iter()
            .map(|(setup, program)| Ok(trial(&fast, &runner, setup, program, Depth::Device)?.compiled))
            .collect();
        FastPath::rest();
        verdicts
    })?;
    let per_program = |time: Duration| time.as_secs_f64() * 1000.0 / count as f64;
    println!("generating:  {:6.2} ms a program", per_program(generating));
    println!("fast path:   {:6.1} ms of CPU time a program (cicc and ptxas, with preludes)", per_program(fast_time));

    // The same limit for both, so that a hang costs them alike.
    let runner = runner.with_limits(runner.limits.scaled(0.1));
    let (mut plain_time, mut disagreements) = (Duration::ZERO, 0);
    for (index, ((_, program), quick)) in programs.iter().zip(&quick).enumerate() {
        let (plain, time) =
            measured(|| fast.driver(&runner).compile(&program.case.map_arguments(|step| step.with_mode("-cubin"))))?;
        plain_time += time;
        let agree = |plain: &Verdict| {
            plain.name() == quick.verdict.name()
                && plain.failure().is_none_or(|failure| failure.kind.is_exhaustion() || quick.verdict.is(failure))
        };
        if !agree(&plain.verdict) {
            disagreements += 1;
            println!(
                "program {index}: the fast path says {}, nvcc {}\n{}{}",
                quick.verdict.name(),
                plain.verdict.name(),
                quick.output,
                plain.output
            );
        }
    }
    let accepted = quick.iter().filter(|compiled| compiled.verdict != Verdict::Rejected).count();
    println!(
        "nvcc -cubin: {:6.1} ms, {:.1} times as much",
        per_program(plain_time),
        plain_time.div_duration_f64(fast_time)
    );
    println!("{count} programs, {accepted} not rejected, {disagreements} verdicts differ");
    Ok(())
}
