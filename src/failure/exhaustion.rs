//! A tool passes its limit of time or memory.

use std::time::Duration;

use anyhow::Result;

use super::crash::{Crash, name_of, of_compile};
use super::{Backend, Controls, Description, Facts, Model, Replay, Rules, Rung};
use crate::nvcc::Case;
use crate::process::Limits;
use crate::syntax::{Source, TokenKind, pieces};
use crate::verdict::{Failure, Kind};

/// Shares of the limit that can stand in for the whole.
const SHORT_LIMITS: [f64; 4] = [0.0125, 0.1, 0.35, 1.0];
/// What a healthy compile of heavy templates takes for each megabyte of source.
const CPU_PER_MEGABYTE: Duration = Duration::from_secs(3);
const MEMORY_PER_BYTE: u64 = 200;
const ENLARGEMENT: u32 = 4;

pub struct Exhaustion;

impl Model for Exhaustion {
    fn rules(&self, failure: &Failure) -> Rules {
        Rules { controls: Controls::None, is_expensive: true, ..Crash.rules(failure) }
    }

    fn describe(&self, facts: &Facts) -> Description {
        let (tool, limits) = (name_of(facts.failure.stage), facts.limits);
        let happened = match facts.failure.kind {
            Kind::Hang => format!("{tool} is still running after {} s of CPU time.", limits.cpu.as_secs()),
            _ => format!("{tool} takes more than {} MiB of memory.", limits.memory >> 20),
        };
        of_compile(facts, happened)
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        let (prefix, shows) = match facts.failure.kind {
            // Some way below the limit that it was confirmed at, so that a faster machine sees it too.
            Kind::Hang => (
                format!("ulimit -t {}; ", (facts.limits.cpu.as_secs() / 2).max(1)),
                r#"[ "$status" -eq 137 ] || [ "$status" -eq 152 ] || grep -qE 'signal (9|24)|Killed|CPU time limit' output"#,
            ),
            _ => (
                format!("ulimit -v {}; ", facts.limits.memory >> 10),
                r#"[ "$status" -gt 128 ] || grep -qiE 'out of memory|bad_alloc|allocation fail' output"#,
            ),
        };
        Ok(Replay { prefix, shows: shows.into(), ..Replay::default() })
    }

    fn ladder(&self, limits: Limits, _cpu: Duration, _is_flaky: bool) -> Vec<Rung> {
        let short = SHORT_LIMITS.map(|share| Rung { backend: Backend::Fast, limits: shortened(limits, share) });
        short.into_iter().chain([Rung { backend: Backend::Driver { attempts: 1 }, limits }]).collect()
    }

    /// A hang or a blow-up is what goes beyond the limits by more than the case's size explains.
    fn limits_for(&self, limits: Limits, bytes: usize) -> Limits {
        // In steps, since a tool that stands ready serves one set of limits.
        let bytes = (bytes as u64).next_power_of_two() * 3 / 4;
        let cpu = limits.cpu + CPU_PER_MEGABYTE.mul_f64(bytes as f64 / 1e6);
        Limits { cpu, memory: limits.memory + MEMORY_PER_BYTE * bytes, ..limits }
    }

    /// Slowness that grows with a size has often been reduced to just under the limit.
    fn strengthened(&self, case: &Case, failure: &Failure, cpu: Duration, limits: Limits) -> Option<Case> {
        let is_near = failure.kind == Kind::Hang && cpu * ENLARGEMENT >= limits.cpu;
        is_near.then(|| enlarged(case)).filter(|larger| larger != case)
    }
}

/// The same limits, reached after `share` of the way.
fn shortened(limits: Limits, share: f64) -> Limits {
    /// What a tool takes for a few lines.
    const NORMAL_MEMORY: u64 = 128 << 20;
    let memory = ((limits.memory as f64 * share) as u64).max(NORMAL_MEMORY.min(limits.memory));
    Limits { cpu: limits.cpu.mul_f64(share), memory, ..limits }
}

/// With its largest number multiplied, wherever that stands.
fn enlarged(case: &Case) -> Case {
    let number = |(kind, piece): (TokenKind, &str)| piece.parse::<u32>().ok().filter(|_| kind == TokenKind::Number);
    let largest =
        case.sources.iter().flat_map(|source| pieces(&source.text, source.language())).filter_map(number).max();
    let enlarge = |source: &Source| {
        let texts = pieces(&source.text, source.language()).map(|piece| match number(piece) {
            Some(value) if Some(value) == largest => (u64::from(value) * u64::from(ENLARGEMENT)).to_string(),
            _ => piece.1.to_owned(),
        });
        Source::new(&source.name, texts.collect::<String>())
    };
    Case { sources: case.sources.iter().map(enlarge).collect(), recipe: case.recipe.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_largest_number_is_enlarged() {
        let case = |text: &str| Case::new(vec![Source::new("a.cu", text)], ["-c"]);
        assert_eq!(
            enlarged(&case("int a[512], b[2];\nint c512[512];\n")),
            case("int a[2048], b[2];\nint c512[2048];\n")
        );
    }
}
