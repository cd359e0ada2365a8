//! The front end gives an ordinary error for code that a witness accepts.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;

use super::crash::{fails_saying, name_of, options_for};
use super::{Architecture, Compiler, Controls, Description, Facts, Files, Input, Model, Observation, Replay, Rules};
use crate::nvcc::{Arguments, HostCheck, clang, host_compiler_version, read_text, without_launches};
use crate::process::Interrupted;
use crate::syntax::{Language, Source, TokenKind, pieces};
use crate::toolkit::BuildId;
use crate::verdict::{Comparison, Compiled, Diagnostic, Failure, Stage, Verdict, Witness, diagnostics};

/// An older clang lacks parts of C++17 and C++20, so its errors prove nothing.
const CONFORMING_CLANG: u32 = 19;
/// Limits that the standard allows a compiler to have.
const LIMITS: [&str; 4] = ["excessive recursion", "excessive constexpr", "is too large", "too complex"];
/// What `__device__` and its like expand to.
const CUDA_ATTRIBUTES: &str =
    "device host global shared constant managed grid_constant launch_bounds maxnreg cluster_dims block_size";

pub struct RejectsValid;

impl Model for RejectsValid {
    fn rules(&self, failure: &Failure) -> Rules {
        let check = |witness: &Witness| match witness {
            Witness::Host(_) => Some(HostCheck::Errors),
            Witness::StrictHost(_) => Some(HostCheck::Strict),
            Witness::Clang(_) => clang().map(|_| HostCheck::Clang),
            Witness::Toolkit(_) => None,
        };
        Rules {
            last_stage: Some(failure.stage),
            host_checks: witnesses(failure).iter().filter_map(check).collect(),
            // Most errors stay when the code becomes invalid.
            checks_library_text: true,
            controls: Controls::None,
            follows_releases: true,
            is_expensive: false,
            architecture: Architecture::Any,
            other_options: options_for(Stage::Cudafe),
        }
    }

    fn describe(&self, facts: &Facts) -> Description {
        let (failure, named) = (facts.failure, witnesses(facts.failure));
        let is_alone = matches!(named, [Witness::StrictHost(_)]);
        Description {
            caveat: is_alone.then(|| format!("Only one compiler vouches for this code. With clang {CONFORMING_CLANG} or later installed, ciccada asks that too.")),
            expected: format!("The file compiles. It is accepted by {}.", named.iter().join(" and by ")),
            happened: format!("{} rejects it. The exit status is {}.", name_of(failure.stage), failure.status),
        }
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        Ok(Replay { shows: fails_saying(facts.failure.marker.as_deref().unwrap_or_default())?, ..Replay::default() })
    }

    fn observe(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        let compiled = compiler.compile(input)?;
        Ok(match first_error(&compiled).filter(|(found, _)| found.symptom == failure.symptom) {
            // One front end is built into both stages, and releases differ in which of them runs first.
            Some((found, _)) => {
                compiled.with_failure(Failure { arch: found.arch, status: found.status, ..failure.clone() })
            }
            None => compiled,
        })
    }

    fn confirm(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        Ok(detect(compiler, input, compiler.compile(input)?, toolkit_witness(failure))?.compiled)
    }

    fn is_same(&self, found: &Failure, failure: &Failure, _: &[Source]) -> bool {
        found.symptom == failure.symptom
    }

    fn is_sound(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<bool> {
        let Some(build) = toolkit_witness(failure) else { return Ok(true) };
        let whole = compiler.extent.map(|_| Default::default());
        Ok(Compiler { extent: whole.as_ref(), ..compiler.with_toolkit(build)? }.compile(input)?.verdict
            == Verdict::Pass)
    }
}

fn witnesses(failure: &Failure) -> &[Witness] {
    if let Some(Comparison::AcceptedBy(witnesses)) = &failure.comparison { witnesses } else { &[] }
}

fn toolkit_witness(failure: &Failure) -> Option<BuildId> {
    witnesses(failure)
        .iter()
        .find_map(|witness| if let Witness::Toolkit(build) = witness { Some(*build) } else { None })
}

/// Of the front end. An error with a number is a warning that an option or a pragma made one.
fn first_error(compiled: &Compiled) -> Option<(Failure, Diagnostic)> {
    let rejection = compiled.rejection.filter(|found| matches!(found.stage, Stage::Cudafe | Stage::Cicc))?;
    let error = diagnostics(&compiled.output).into_iter().find(|found| found.is_error)?;
    error.number.is_none().then(|| (rejection.failure(&error), error))
}

fn states_a_rule_of_cuda(message: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b__\w+__\b|(?i)\b(device|host|kernel|cuda|nvcc|launch|execution space|architecture|asm|pragma)\b")
            .expect("a valid pattern")
    });
    // What stands in quotes is the user's.
    WORDS.is_match(&message.split('"').step_by(2).join(" "))
}

pub(super) fn detect(
    compiler: Compiler,
    input: Input,
    compiled: Compiled,
    baseline: Option<BuildId>,
) -> Result<Observation> {
    let is_limit = |compiled: &Compiled| {
        let messages = || compiled.output.lines().filter(|line| !line.starts_with(' '));
        LIMITS.iter().any(|limit| messages().any(|line| line.contains(limit)))
    };
    let Some((failure, error)) = first_error(&compiled).filter(|_| !is_limit(&compiled)) else {
        return Ok(Observation::of(compiled));
    };
    let rejected = Rejected { compiler, input, stage: failure.stage, error };
    let witnesses = match rejected.witnesses(baseline)? {
        Hearing::Accepted(witnesses) => witnesses,
        Hearing::Mistake => return Ok(Observation::of(compiled)),
        Hearing::Open(advice) => return Ok(Observation::explained(compiled, advice)),
    };
    let failure = Failure { comparison: Some(Comparison::AcceptedBy(witnesses)), ..failure };
    Ok(Observation::of(compiled.with_failure(failure)))
}

/// What the witnesses say.
enum Hearing {
    Accepted(Vec<Witness>),
    Mistake,
    /// None accepts it. The text says why, or how to get another.
    Open(String),
}

struct Rejected<'a> {
    compiler: Compiler<'a>,
    input: Input<'a>,
    stage: Stage,
    error: Diagnostic,
}

impl Rejected<'_> {
    fn witnesses(&self, baseline: Option<BuildId>) -> Result<Hearing> {
        let own = self.compiler.fast.toolkit.build;
        // A newer release that lifts a restriction does not make it a bug of an older one, and a release that begins
        // to enforce one is no witness unless the user says so.
        if states_a_rule_of_cuda(&self.error.message) {
            let accepting = self.first_accepting(baseline.filter(|baseline| baseline.is_older_than(own)))?;
            return Ok(accepting.map_or(Hearing::Mistake, |witness| Hearing::Accepted(vec![witness])));
        }
        let complaints = self.complaints(HostCheck::Errors)?;
        // This also keeps out what another release accepts only because its headers declare more.
        if complaints.iter().any(|found| (&found.file, found.line) == (&self.error.file, self.error.line)) {
            return Ok(self.fault_of_a_branch_for_nvcc()?.map_or(Hearing::Mistake, Hearing::Open));
        }
        let mut is_plain = false;
        if self.is_acceptance(&complaints) {
            is_plain = self.stays_in_plain_cpp()?;
            if is_plain && let Some(witnesses) = self.host_witnesses()? {
                return Ok(Hearing::Accepted(witnesses));
            }
        }
        let installed = self.compiler.references.iter().map(|fast| fast.toolkit.build).sorted().rev();
        let older = installed.filter(|build| build.is_older_than(own));
        if let Some(witness) = self.first_accepting(baseline.into_iter().chain(older).unique())? {
            return Ok(Hearing::Accepted(vec![witness]));
        }
        let by_toolkit = "If another CUDA release compiles it, name that with --baseline";
        Ok(Hearing::Open(match clang() {
            _ if !is_plain => format!("No other compiler at hand accepts it. {by_toolkit}."),
            Some(clang) if clang.major >= CONFORMING_CLANG => {
                format!("The host compiler accepts it, but clang {} does not. {by_toolkit}.", clang.major)
            }
            _ => format!(
                "The host compiler accepts it, but only as an extension of C++. For a second opinion, install clang {CONFORMING_CLANG} or later. {by_toolkit}."
            ),
        }))
    }

    /// A library that compiles with g++ may hold other code for nvcc. If that code is wrong, no compiler is at fault.
    fn fault_of_a_branch_for_nvcc(&self) -> Result<Option<String>> {
        const MACRO: &str = "__NVCC__";
        const MOST_PLACES: usize = 8;
        static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?m)^# 1 "(.*)""#).expect("a valid pattern"));
        let (Files::Folder(cwd), driver) = (self.input.files, self.compiler.driver()) else { return Ok(None) };
        let (root, here, mut places) = (driver.toolkit.root(), cwd.canonicalize()?, Vec::new());
        // An upload can name any file in a line marker, and this process is not confined.
        let may_read = |path: PathBuf| {
            path.is_file()
                && !path.starts_with(&root)
                && (driver.runner.confinement.is_none() || path.starts_with(&here))
        };
        for (step, source) in self.input.recipe.sources() {
            let text = driver.preprocess(step, source, self.stage, cwd)?;
            let files = MARKER.captures_iter(&text).map(|marker| marker[1].to_owned()).unique();
            for file in files.filter(|file| cwd.join(file).canonicalize().is_ok_and(may_read)) {
                let text = read_text(&cwd.join(&file)).unwrap_or_default();
                let is_test = |line: &&str| line.contains(MACRO) && (line.contains("defined") || line.contains("def "));
                places.extend(text.lines().positions(|line| is_test(&line)).map(|at| format!("{file}:{}", at + 1)));
            }
        }
        let without = self.input.recipe.without_run().map(|step| step.with([format!("-U{MACRO}")]));
        if places.is_empty() || self.compiler.compile(self.input.under(&without))?.verdict != Verdict::Pass {
            return Ok(None);
        }
        Ok(Some(format!(
            "It compiles with -U{MACRO}. The error is in code that is chosen only for nvcc, and the host compiler rejects that code too, so nvcc is not at fault. The macro is tested at:\n  {}",
            places.iter().take(MOST_PLACES).join("\n  ")
        )))
    }

    /// For an error in plain C++ that the host compiler accepts.
    fn host_witnesses(&self) -> Result<Option<Vec<Witness>>> {
        let driver = self.compiler.driver();
        let host = host_compiler_version(driver.runner, &driver.host_compiler(&self.input.recipe.steps[0])?)?;
        if let Some(clang) = clang().filter(|clang| clang.version != host) {
            if self.is_acceptance(&self.complaints(HostCheck::Clang)?) {
                return Ok(Some(vec![Witness::Host(host), Witness::Clang(clang.version.clone())]));
            } else if clang.major >= CONFORMING_CLANG {
                return Ok(None);
            }
        }
        Ok(self.is_acceptance(&self.complaints(HostCheck::Strict)?).then(|| vec![Witness::StrictHost(host)]))
    }

    fn first_accepting(&self, toolkits: impl IntoIterator<Item = BuildId>) -> Result<Option<Witness>> {
        for build in toolkits {
            let recipe = self.input.recipe.without_run();
            if self.compiler.with_toolkit(build)?.compile(self.input.under(&recipe))?.verdict == Verdict::Pass {
                return Ok(Some(Witness::Toolkit(build)));
            }
        }
        Ok(None)
    }

    /// A compiler that cannot even preprocess the input has that complaint.
    fn complaints(&self, check: HostCheck) -> Result<Vec<Diagnostic>> {
        match self.compiler.host_complaints(self.input, self.stage, check) {
            Err(error) if matches!(self.input.files, Files::Folder(_)) && !error.is::<Interrupted>() => {
                Ok(vec![Diagnostic { file: String::new(), message: error.to_string(), ..self.error.clone() }])
            }
            complaints => complaints,
        }
    }

    /// A compiler that trips over the header in which the error lies may never have come to it.
    fn is_acceptance(&self, complaints: &[Diagnostic]) -> bool {
        complaints.iter().all(|found| self.compiler.is_only_about_toolkit(found) && found.file != self.error.file)
    }

    /// Whether the front end has the same error once all the code is host code.
    fn stays_in_plain_cpp(&self) -> Result<bool> {
        let (driver, error) = (self.compiler.driver(), &self.error);
        let is_same =
            |found: &Diagnostic| (&found.file, found.line, &found.message) == (&error.file, error.line, &error.message);
        self.input.with_folder(|cwd| {
            let is_cuda =
                |(step, source): &(&Arguments, &str)| source.ends_with(".cu") || step.value("-x") == Some("cu");
            for (step, source) in self.input.recipe.sources().filter(is_cuda) {
                if diagnostics(&driver.front_end_alone(step, source, self.stage, cwd, as_plain_cpp)?)
                    .iter()
                    .any(is_same)
                {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

/// Preprocessed text without launches and CUDA's attributes, on the same lines.
fn as_plain_cpp(text: &str) -> String {
    let text = without_launches(text);
    let pieces = pieces(&text, Language::Cpp).collect_vec();
    let opens_attribute = |at: usize| {
        let words = pieces[at..].iter().filter(|(kind, _)| *kind != TokenKind::Space).map(|(_, piece)| *piece);
        matches!(words.take(4).collect_vec()[..], [_, "(", "(", name] if CUDA_ATTRIBUTES.split(' ').contains(&name))
    };
    let (mut plain, mut depth) = (String::with_capacity(text.len()), None);
    for (at, &(kind, piece)) in pieces.iter().enumerate() {
        match (depth, piece) {
            (None, "__attribute__") if opens_attribute(at) => depth = Some(0),
            (Some(open), "(") => depth = Some(open + 1),
            (Some(open), ")") => depth = Some(open - 1).filter(|&open| open > 0),
            (Some(_), _) if !matches!(kind, TokenKind::Space | TokenKind::Directive) => {}
            _ => plain.push_str(piece),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_cpp_loses_only_what_is_cudas() {
        let text = "__attribute__((global)) __attribute__((launch_bounds(f(2),\n1))) __attribute__((aligned(8))) void k() { k<<<1,\n1>>>(); }";
        assert_eq!(as_plain_cpp(text), " \n __attribute__((aligned(8))) void k() { k\n(); }");
    }

    #[test]
    fn a_users_names_state_no_rule() {
        assert!(states_a_rule_of_cuda(r#"identifier "twice" is undefined in device code"#));
        assert!(states_a_rule_of_cuda("a __global__ function must have a void return type"));
        assert!(!states_a_rule_of_cuda(r#"no instance of function template "kernel" matches the argument list"#));
    }
}
