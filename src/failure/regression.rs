//! A file takes several times the compile time that it takes with a baseline toolkit, or more registers or spills.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use regex::Regex;

use super::crash::options_for;
use super::{
    Architecture, Backend, Compiler, Controls, Description, Facts, Input, Model, Needs, Observation, Replay, Rules,
    Rung,
};
use crate::nvcc::{Arguments, Case, Extent, HostCheck, Recipe, quoted};
use crate::process::Limits;
use crate::syntax::Source;
use crate::toolkit::{Arch, BuildId};
use crate::verdict::{Comparison, Compiled, Cost, CostGap, Failure, Kind, Measure, Stage, Verdict};

/// Registers are allotted eight at a time.
const LEAST_REGISTERS: u64 = 8;
const LEAST_SPILL_BYTES: u64 = 16;
const LEAST_MILLISECONDS: u64 = 1000;
const LEAST_TIME_RATIO: u64 = 3;
/// A reduction keeps half of a larger ratio, up to this one, since each test takes that long.
const MOST_TIME_RATIO: u64 = 8;
const VERBOSE: &[&str] = &["-Xptxas", "-v"];

pub struct Regression;

impl Model for Regression {
    fn rules(&self, failure: &Failure) -> Rules {
        let is_time = gap_of(failure).is_some_and(|gap| gap.measure == Measure::Time);
        Rules {
            last_stage: Some(if is_time { failure.stage } else { Stage::Ptxas }),
            // An optimizer is free to do anything with undefined behaviour, at any cost.
            host_checks: vec![HostCheck::UndefinedBehaviour],
            checks_library_text: false,
            controls: Controls::None,
            follows_releases: false,
            is_expensive: is_time,
            architecture: Architecture::Fixed,
            other_options: options_for(failure.stage),
        }
    }

    fn describe(&self, facts: &Facts) -> Description {
        let [expected, happened] = gap_of(facts.failure).map_or_else(Default::default, |gap| {
            let [before, now] = [gap.cost.baseline, gap.cost.now].map(|amount| phrase(gap.measure, amount));
            [
                format!("About the cost that it has with CUDA {}: {before}.", gap.baseline.version),
                format!("With this release: {now}. The difference arises in {}.", facts.failure.stage),
            ]
        });
        Description { caveat: None, expected, happened }
    }

    /// The case counts as fixed once it is nearer to the baseline's figure than to the regressed one.
    fn replay(&self, facts: &Facts) -> Result<Replay> {
        let Some(CostGap { measure, function, cost, .. }) = gap_of(facts.failure) else { return Ok(Replay::default()) };
        let (figure, middle) = match measure {
            Measure::Time => (
                r#"$(tail -n 1 output | awk -F '[ms ]' '{ printf "%d", (($1 + $4) * 60 + $2 + $5) * 1000 }')"#
                    .to_owned(),
                (cost.baseline * cost.now).isqrt(),
            ),
            _ => {
                let pick = if *measure == Measure::Registers {
                    "/Used/ { print $5; exit }"
                } else {
                    "/spill/ { print $5 + $9; exit }"
                };
                let program = format!("/Function properties/ {{ on = $NF == name }} on && {pick}");
                let name = quoted([format!("name={}", function.as_deref().unwrap_or_default())])?;
                (format!("$(awk -v {name} '{program}' output)"), cost.baseline.midpoint(cost.now))
            }
        };
        let is_time = *measure == Measure::Time;
        Ok(Replay {
            options: if is_time { &[] } else { VERBOSE },
            suffix: if is_time { " && times".into() } else { String::new() },
            shows: format!(r#"[ "$status" -eq 0 ] && figure={figure} && [ "${{figure:-0}}" -gt {middle} ]"#),
            works: Some(r#"[ "$status" -eq 0 ] && [ -n "$figure" ]"#.into()),
            ..Replay::default()
        })
    }

    fn needs(&self, failure: &Failure) -> Needs {
        Needs { gpu: false, toolkit: gap_of(failure).map(|gap| gap.baseline) }
    }

    fn observe(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        let Some(gap) = gap_of(failure) else { return compiler.compile(input) };
        if compiler.fast.toolkit.build == gap.baseline {
            return compiler.compile(input);
        }
        // Times are the real nvcc's, whose headers cost both sides. The fast path only finds errors sooner.
        if gap.measure == Measure::Time && compiler.extent.is_some() {
            let quick = compiler.with_toolkit(gap.baseline)?.compile(input)?;
            if quick.verdict != Verdict::Pass {
                return Ok(Compiled { verdict: Verdict::Rejected, ..quick });
            }
        }
        let compiler = if gap.measure == Measure::Time { compiler.real() } else { compiler };
        let measured = Measured::of(compiler, input, gap.baseline)?;
        Ok(match measured.widest(gap.measure).filter(|found| is_wide(gap.measure, found.cost, Some(gap.cost))) {
            // Every candidate is held to the input's figures.
            Some(_) => measured.now.with_failure(failure.clone()),
            // An option that makes the baseline as costly closes the gap, and is no workaround.
            None if measured.widest(gap.measure).is_some_and(|found| found.cost.now >= gap.cost.now) => {
                measured.now.with_failure(Failure::new(
                    failure.stage,
                    Kind::Regression,
                    "costs as much with the baseline",
                    Vec::new(),
                ))
            }
            None => measured.into_outcome(),
        })
    }

    fn confirm(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        let Some(gap) = gap_of(failure) else { return compiler.compile(input) };
        let measured = Measured::of(compiler, input, gap.baseline)?;
        // A reduction ends just above its limit, and times vary.
        let allowance =
            |cost: Cost| if gap.measure == Measure::Time { Cost { now: cost.now * 3 / 2, ..cost } } else { cost };
        match measured.widest(gap.measure).filter(|found| is_wide(gap.measure, allowance(found.cost), None)) {
            Some(found) => measured.into_finding(compiler, input, found),
            None => Ok(measured.into_outcome()),
        }
    }

    fn is_same(&self, found: &Failure, failure: &Failure, _: &[Source]) -> bool {
        found.symptom == failure.symptom
    }

    fn ladder(&self, limits: Limits, cpu: Duration, _is_flaky: bool) -> Vec<Rung> {
        let limits = Limits { cpu: limits.cpu.max(2 * cpu), ..limits };
        [Backend::Fast, Backend::Driver { attempts: 1 }].map(|backend| Rung { backend, limits }).into()
    }
}

fn gap_of(failure: &Failure) -> Option<&CostGap> {
    if let Some(Comparison::Cost(gap)) = &failure.comparison { Some(gap) } else { None }
}

fn phrase(measure: Measure, amount: u64) -> String {
    match measure {
        Measure::Time => format!("{:.1} s of CPU time", amount as f64 / 1000.0),
        Measure::Registers => format!("{amount} registers"),
        Measure::Spills => format!("{amount} bytes of spill stores and loads"),
    }
}

/// A candidate must also keep half of the gap that the `input` had.
fn is_wide(measure: Measure, cost: Cost, input: Option<Cost>) -> bool {
    let gap = |cost: Cost| cost.now.saturating_sub(cost.baseline);
    let half = input.map_or(0, |input| gap(input) / 2);
    match measure {
        Measure::Registers => gap(cost) >= LEAST_REGISTERS.max(half),
        Measure::Spills => gap(cost) >= LEAST_SPILL_BYTES.max(half),
        Measure::Time => {
            let ratio = input.map_or(0, |input| input.now / input.baseline.max(1) / 2);
            gap(cost) >= LEAST_MILLISECONDS
                && cost.now >= cost.baseline * ratio.clamp(LEAST_TIME_RATIO, MOST_TIME_RATIO)
        }
    }
}

pub(super) fn detect(compiler: Compiler, input: Input, compiled: Compiled, baseline: BuildId) -> Result<Observation> {
    let release = baseline.version;
    ensure!(
        input.recipe.steps.iter().all(|step| !step.architectures().is_empty()),
        "to compare costs with CUDA {release}, name an architecture with -arch: releases differ in their default"
    );
    let measured = Measured::of(compiler, input, baseline)?;
    if measured.before.verdict != Verdict::Pass {
        let output = measured.before.output.lines().take(5).join("\n");
        return Ok(Observation::explained(
            compiled,
            format!("CUDA {release} does not, so no costs were compared:\n{output}"),
        ));
    }
    let gaps = [Measure::Time, Measure::Spills, Measure::Registers].map(|measure| measured.widest(measure));
    if let Some(gap) = gaps.iter().flatten().find(|gap| is_wide(gap.measure, gap.cost, None)) {
        return Ok(Observation::of(measured.into_finding(compiler, input, gap.clone())?));
    }
    let line = |gap: &CostGap| {
        format!("{}, against {}", phrase(gap.measure, gap.cost.now), phrase(gap.measure, gap.cost.baseline))
    };
    let lines = gaps.iter().flatten().map(line).join("\n  ");
    Ok(Observation::explained(
        compiled,
        format!("Its cost is near that with CUDA {release}. The widest gaps:\n  {lines}"),
    ))
}

/// One input, compiled with both toolkits.
struct Measured {
    baseline: BuildId,
    before: Compiled,
    now: Compiled,
}

impl Measured {
    fn of(compiler: Compiler, input: Input, baseline: BuildId) -> Result<Self> {
        let recipe = input.recipe.map(|step| step.with(VERBOSE.iter().copied()));
        let before = compiler.with_toolkit(baseline)?.compile(input.under(&recipe))?;
        let now =
            if before.verdict == Verdict::Pass { compiler.compile(input.under(&recipe))? } else { Compiled::default() };
        Ok(Self { baseline, before, now })
    }

    fn widest(&self, measure: Measure) -> Option<CostGap> {
        if (&self.before.verdict, &self.now.verdict) != (&Verdict::Pass, &Verdict::Pass) {
            return None;
        }
        let gap = |function, baseline, now| CostGap {
            baseline: self.baseline,
            measure,
            function,
            cost: Cost { baseline, now },
        };
        if measure == Measure::Time {
            return Some(gap(None, self.before.cpu.as_millis() as u64, self.now.cpu.as_millis() as u64));
        }
        let before = usage(&self.before.output, measure);
        let gaps = usage(&self.now.output, measure)
            .into_iter()
            .filter_map(|(key, now)| Some(gap(Some(key.0.into()), *before.get(&key)?, now)));
        gaps.max_by_key(|gap| gap.cost.now as i64 - gap.cost.baseline as i64)
    }

    /// Where the baseline fails, there is nothing to compare with.
    fn into_outcome(self) -> Compiled {
        if self.before.verdict == Verdict::Pass {
            self.now
        } else {
            Compiled { verdict: Verdict::Rejected, ..self.before }
        }
    }

    fn into_finding(self, compiler: Compiler, input: Input, gap: CostGap) -> Result<Compiled> {
        let (stage, arch) = match &gap.function {
            None => (slow_stage(compiler, input, &gap)?, None),
            Some(function) => {
                let places = usage(&self.now.output, gap.measure);
                let arch = places
                    .iter()
                    .find(|(key, now)| key.0 == function && **now == gap.cost.now)
                    .and_then(|(key, _)| key.1);
                (wasteful_stage(compiler, input, &gap, arch)?, arch)
            }
        };
        let symptom = format!("needs more {} than CUDA {}", gap.measure, gap.baseline.version);
        let failure = Failure::new(stage, Kind::Regression, symptom, Vec::new());
        Ok(self.now.with_failure(Failure { arch, comparison: Some(Comparison::Cost(gap)), ..failure }))
    }
}

/// The first stage by whose end half of the gap has opened.
fn slow_stage(compiler: Compiler, input: Input, gap: &CostGap) -> Result<Stage> {
    for (mode, stage) in [("-ptx", Stage::Cicc), ("-cubin", Stage::Ptxas), ("-cuda", Stage::Cudafe)] {
        let recipe = up_to(input.recipe, mode, None);
        let part = Measured::of(compiler, input.under(&recipe), gap.baseline)?.widest(Measure::Time);
        if part.is_some_and(|part| {
            2 * part.cost.now.saturating_sub(part.cost.baseline) >= gap.cost.now - gap.cost.baseline
        }) {
            return Ok(stage);
        }
    }
    Ok(Stage::Host)
}

/// Both toolkits assemble the PTX of the older one. If that gives half of the gap, it is ptxas's.
fn wasteful_stage(compiler: Compiler, input: Input, gap: &CostGap, arch: Option<Arch>) -> Result<Stage> {
    let is_baseline_older = gap.baseline.is_older_than(compiler.fast.toolkit.build);
    let older = if is_baseline_older { compiler.with_toolkit(gap.baseline)? } else { compiler };
    let recipe = up_to(input.recipe, "-ptx", arch);
    let Some(ptx) = older.real().compile(input.under(&recipe))?.ptx else { return Ok(Stage::Ptxas) };
    let options = recipe.steps[0].with_mode("-cubin").without(|argument| argument.is_input() || argument.name == "-x");
    let (case, whole) = (Case::new(vec![Source::new("a.ptx", ptx)], options.words()), Extent::default());
    let assembled = Measured::of(Compiler { extent: Some(&whole), ..compiler }, Input::of(&case), gap.baseline)?;
    let stays =
        |part: CostGap| 2 * part.cost.now.saturating_sub(part.cost.baseline) >= gap.cost.now - gap.cost.baseline;
    Ok(if assembled.widest(gap.measure).is_some_and(stays) { Stage::Ptxas } else { Stage::Cicc })
}

/// The compiles of a recipe for one architecture, each stopping at `mode`.
fn up_to(recipe: &Recipe, mode: &str, arch: Option<Arch>) -> Recipe {
    let cut = |step: &Arguments| {
        let step = step.with_mode(mode).without(|argument| argument.is_input() && !argument.is_source());
        arch.or(step.architectures().first().copied()).map_or(step.clone(), |arch| step.with_arch(arch))
    };
    Recipe {
        steps: recipe.steps.iter().filter(|step| step.sources().next().is_some()).map(cut).collect(),
        ..recipe.clone()
    }
}

/// From the output of `ptxas -v`, by function and architecture.
fn usage(output: &str, measure: Measure) -> BTreeMap<(&str, Option<Arch>), u64> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let spills = r"(?<stores>\d+) bytes spill stores, (?<loads>\d+) bytes spill loads";
        Regex::new(&format!(
            r"' for '(?<arch>sm_\w+)'|Function properties for (?<name>\S+)|{spills}|Used (?<registers>\d+) registers"
        ))
        .expect("a valid pattern")
    });
    let (mut function, mut arch, mut usage) = ("", None, BTreeMap::new());
    for found in LINE.captures_iter(output) {
        let number = |group| found.name(group).and_then(|digits| digits.as_str().parse::<u64>().ok());
        function = found.name("name").map_or(function, |name| name.as_str());
        arch = found.name("arch").map_or(arch, |name| name.as_str().parse().ok());
        let amount = match measure {
            Measure::Registers => number("registers"),
            _ => number("stores").zip(number("loads")).map(|(stores, loads)| stores + loads),
        };
        usage.extend(amount.map(|amount| ((function, arch), amount)));
    }
    usage
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_has_its_own_figures() {
        let output = "ptxas info    : Compiling entry function 'k' for 'sm_80'\nptxas info    : Function properties for k\n    \
            8 bytes stack frame, 4 bytes spill stores, 12 bytes spill loads\nptxas info    : Used 40 registers, used 0 barriers\n\
            ptxas info    : Function properties for f\n    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n";
        let arch = "sm_80".parse().ok();
        assert_eq!(usage(output, Measure::Registers), [(("k", arch), 40)].into());
        assert_eq!(usage(output, Measure::Spills), [(("k", arch), 16), (("f", arch), 0)].into());
    }

    #[test]
    fn a_candidate_keeps_half_of_the_gap() {
        let cost = |baseline, now| Cost { baseline, now };
        assert!(is_wide(Measure::Registers, cost(32, 40), None) && !is_wide(Measure::Registers, cost(32, 39), None));
        assert!(!is_wide(Measure::Registers, cost(32, 40), Some(cost(32, 64))));
        assert!(is_wide(Measure::Time, cost(500, 1500), None) && !is_wide(Measure::Time, cost(100, 900), None));
        assert!(!is_wide(Measure::Time, cost(500, 2000), Some(cost(1000, 10_000))));
    }
}
