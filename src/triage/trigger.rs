//! What a bug needs in order to show, and whether two failures are one bug.
//!
//! A signature is a cheap first sorting. Unrelated bugs share C7907 or a message of the host compiler, and one bug
//! can have several messages, crash in several places, and move with each build. The reduced case decides.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Analysis, Confirmed, Constructs, Lab};
use crate::nvcc::{Argument, Case, Extent};
use crate::syntax::Source;
use crate::toolkit::BuildId;
use crate::verdict::{Compiled, Failure, Kind, Stage, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub signature: String,
    pub is_coarse: bool,
    /// Only failures of one family can be one bug. `None` where the signature says all, as an assertion's does.
    pub family: Option<String>,
    pub constructs: Constructs,
    /// The constructs and flags of an unreduced case are what it has, not what it needs.
    pub is_reduced: bool,
    /// Reduced, or renamed after a reduction that was cut short.
    is_near_reduced: bool,
    flags: BTreeSet<String>,
    build: BuildId,
    kind: Kind,
    /// On one build, another place means another bug.
    names_its_place: bool,
    /// For a reduced miscompile of a generated kernel, in place of the constructs.
    #[serde(default)]
    pub needs: BTreeSet<String>,
}

impl Trigger {
    pub fn of(analysis: &Analysis) -> Self {
        let unreduced = Self::of_hit(&analysis.failure, &analysis.case, analysis.ptx.as_deref(), analysis.build());
        let is_near_reduced = analysis.is_minimized || analysis.oracle_calls > 0;
        Self { is_reduced: analysis.is_minimized, is_near_reduced, ..unreduced }
    }

    fn of_hit(failure: &Failure, case: &Case, ptx: Option<&str>, build: BuildId) -> Self {
        // To ptxas it is all one whether its input was written by hand, as inline assembly or by cicc.
        let is_crash_of_ptxas =
            failure.stage == Stage::Ptxas && matches!(failure.kind, Kind::Signal | Kind::InternalError);
        let constructs = match ptx.filter(|_| is_crash_of_ptxas) {
            Some(ptx) => Constructs::of(&[Source::new("repro.ptx", ptx)]),
            None => Constructs::of(&case.sources),
        };
        let is_flag = |argument: &&Argument| {
            let is_setting = ["-o", "-x", "-std", "-ccbin"].contains(&argument.name.as_str());
            !(argument.is_input() || argument.is_mode() || argument.is_target() || is_setting)
        };
        let flags = case.recipe.steps.iter().flat_map(|step| &step.0).filter(is_flag);
        Self {
            signature: failure.id.clone(),
            is_coarse: failure.is_coarse(),
            family: family(failure),
            constructs,
            is_reduced: false,
            is_near_reduced: false,
            flags: flags.map(|flag| format!("{} {}", flag.name, flag.value)).collect(),
            build,
            kind: failure.kind,
            needs: failure.miscompile.iter().flat_map(|known| known.needs.clone()).collect(),
            names_its_place: failure.symptom == "SIGILL"
                || failure.kind == Kind::InternalError && failure.frames.is_empty(),
        }
    }

    /// Whether `hit` has the constructs and flags that this reduced case needs.
    pub fn is_in(&self, hit: &Self) -> bool {
        self.constructs.are_in(&hit.constructs) && self.flags.is_subset(&hit.flags)
    }

    /// Whether a case with this one's coarse signature is a hit of this one's finding. A reduced case that is only
    /// alike is not: it is kept as a duplicate, so that a wrong guess can be undone.
    pub fn takes(&self, new: &Self) -> bool {
        self.is_reduced && if new.is_reduced { self.constructs == new.constructs } else { self.is_in(new) }
    }

    /// A reduction can make a construct that its input lacked, as when it inlines a lambda. This gives what the input
    /// had of the reduced case, by which its like are known from then on. `None` if it had all.
    pub fn as_written_in(&self, input: &Self) -> Option<Self> {
        let constructs = self.constructs.shared_with(&input.constructs);
        let is_other_form = self.is_coarse && !self.constructs.are_in(&input.constructs);
        // The constructs of a bug of ptxas are those of the PTX, which an input's text does not show.
        let is_comparable = !self.constructs.are_instructions() && !constructs.needed().is_empty();
        (is_other_form && is_comparable).then(|| Self { constructs, ..self.clone() })
    }

    pub fn is_miscompile_of(&self, stage: Stage) -> bool {
        !self.needs.is_empty() && self.family == Some(miscompiles_of(stage))
    }

    pub fn is_same_bug(&self, other: &Self) -> bool {
        match self.signature == other.signature {
            true if !self.is_coarse => true,
            _ if !self.needs.is_empty() => self.needs.is_subset(&other.needs) || self.needs.is_superset(&other.needs),
            true => self.is_reduced && other.is_reduced && self.overlaps(other),
            false => self.is_near_reduced && other.is_near_reduced && self.needs_the_same_as(other),
        }
    }

    /// For a finding whose signature is the id of another bug already.
    pub fn id_after(&self, taken: &str) -> String {
        let names = self.constructs.unusual.iter().chain(&self.constructs.common).join("\n");
        format!("{:012x}", xxh3_64(format!("{taken}\n{names}").as_bytes()) >> 16)
    }

    /// Enough where something else already speaks for one bug, such as an equal signature.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.constructs.overlap(&other.constructs)
    }

    /// With different signatures, the cases alone must show it, and the less they need the more alike they must be.
    fn needs_the_same_as(&self, other: &Self) -> bool {
        let is_same_build = self.build == other.build;
        let (own, others) = (&self.constructs, &other.constructs);
        let is_related =
            self.family.is_some() && self.family == other.family && !(self.names_its_place && is_same_build);
        let are_nested = |one: &BTreeSet<String>, other| one.is_subset(other) || one.is_superset(other);
        let has_rare = !own.rare.is_empty();
        // A hang's reduction is slow and keeps more by chance, and what is misspelled in host code can stand anywhere.
        let may_have_extras = self.kind.is_exhaustion() && own.unusual.len().min(others.unusual.len()) > 1
            || self.kind == Kind::BadOutput && has_rare;
        // Across builds, and for a runaway, one bug is expected to have several signatures.
        let signatures_speak_against = is_same_build && !self.kind.is_exhaustion();
        match (own.unusual.len(), signatures_speak_against) {
            _ if !is_related || own.rare != others.rare => false,
            // A failure that was met on the way has the constructs of the case that it came from, needed or not.
            _ if !(self.is_reduced && other.is_reduced) => has_rare && own.unusual == others.unusual,
            _ if may_have_extras => are_nested(&own.unusual, &others.unusual),
            _ if own.unusual != others.unusual => false,
            _ if has_rare || own.are_instructions() => true,
            (0, true) => false,
            (0, false) | (1, true) => own.common == others.common,
            (1, false) | (2, true) => are_nested(&own.common, &others.common),
            _ => true,
        }
    }

    /// A tool that has corrupted its own data crashes wherever it next reads it. For a crash that needs certain
    /// instructions, one compile tells whether a crash in another place is the same.
    pub fn can_explain_other_sites(&self) -> bool {
        self.is_reduced && self.kind == Kind::Signal && !self.names_its_place && self.constructs.are_instructions()
    }
}

fn miscompiles_of(stage: Stage) -> String {
    format!("{stage} miscompiles")
}

fn family(failure: &Failure) -> Option<String> {
    let stage = failure.stage;
    match failure.kind {
        // Which limit a runaway reaches first, and where the samples catch it, varies with the input.
        Kind::Hang | Kind::OutOfMemory => Some(format!("{stage} passes a limit")),
        Kind::BadOutput if stage == Stage::Host => Some("the host compiler rejects generated code".into()),
        Kind::WrongCode if let Some(known) = &failure.miscompile => {
            (!known.needs.is_empty()).then(|| miscompiles_of(stage))
        }
        _ if stage == Stage::Program || failure.comparison.is_some() => Some(failure.id.clone()),
        _ => failure.depends_on_build().then(|| format!("{stage}: {}", failure.lasting_symptom())),
    }
}

/// Whose a hit with a coarse signature is.
pub enum Attribution {
    /// That of the known trigger with this index.
    Known(usize),
    /// This case fails in the same way, and lacks what each known bug needs.
    Unexplained(Case),
}

impl Lab<'_> {
    /// A hit is a known bug if it has what that needs, and stops failing when that is taken out.
    pub fn attribute(
        self,
        case: &Case,
        compiled: &Compiled,
        failure: &Failure,
        known: &[&Trigger],
    ) -> Result<Attribution> {
        let (mut case, mut ptx) = (case.clone(), compiled.ptx.clone());
        loop {
            let hit = Trigger::of_hit(failure, &case, ptx.as_deref(), self.fast.toolkit.build);
            let Some(index) = known.iter().position(|trigger| trigger.is_in(&hit)) else {
                return Ok(Attribution::Unexplained(case));
            };
            let is_same = |found: &Failure| found.id == failure.id && found.after_errors <= failure.after_errors;
            match self.compile_without(known[index], &case, failure.stage)? {
                Some((rest, compiled)) if compiled.verdict.failure().is_some_and(is_same) => {
                    case = rest;
                    ptx = compiled.ptx;
                }
                _ => return Ok(Attribution::Known(index)),
            }
        }
    }

    /// Whether a confirmed crash is the known one, at another site.
    pub fn is_other_site_of(self, known: &Trigger, case: &Case, confirmed: &Confirmed) -> Result<bool> {
        let Confirmed { failure, compiled, .. } = confirmed;
        let hit = Trigger::of_hit(failure, case, compiled.ptx.as_deref(), self.fast.toolkit.build);
        if !(known.can_explain_other_sites() && known.family == hit.family && known.is_in(&hit)) {
            return Ok(false);
        }
        self.compiles_without(known, case, failure.stage)
    }

    /// Whether a case passes this stage once what a known bug needs is taken out.
    pub fn compiles_without(self, known: &Trigger, case: &Case, last_stage: Stage) -> Result<bool> {
        let without = self.compile_without(known, case, last_stage)?;
        Ok(without.is_some_and(|(_, compiled)| compiled.verdict == Verdict::Pass))
    }

    fn compile_without(self, known: &Trigger, case: &Case, last_stage: Stage) -> Result<Option<(Case, Compiled)>> {
        let Some(sources) = known.constructs.taken_out_of(&case.sources) else { return Ok(None) };
        let rest = Case { sources, recipe: case.recipe.clone() };
        let extent = Extent { last_stage: Some(last_stage), ..Extent::default() };
        let compiled = self.fast.compile(self.runner, &rest, &extent)?;
        Ok(Some((rest, compiled)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(failure: &Failure, text: &str, build: &str) -> Trigger {
        let name = if text.starts_with('.') { "repro.ptx" } else { "repro.cu" };
        let case = Case::new(
            vec![Source::new(name, text.replace(" .target", "\n.target").replace(" .entry", "\n.entry"))],
            ["-c"],
        );
        Trigger {
            is_reduced: true,
            is_near_reduced: true,
            ..Trigger::of_hit(failure, &case, None, build.parse().unwrap())
        }
    }

    fn crash(stage: Stage, symptom: &str, site: &str) -> Failure {
        Failure::new(stage, Kind::Signal, symptom, vec![site.into()])
    }

    /// Each entry of the catalogue is a bug of its own. It must stay one even if its signature is of no help.
    #[test]
    fn the_listed_bugs_stay_apart_whatever_their_signatures() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/known")).unwrap();
        let trigger = |path: std::path::PathBuf| {
            let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.file_name()?.to_str()?.to_owned());
            let stage = text.split_once("// stage = \"")?.1.split_once('"')?.0.parse().unwrap();
            let failure = match stage {
                Stage::Host => Failure::new(stage, Kind::BadOutput, &name, Vec::new()),
                _ => crash(stage, "SIGSEGV", &name),
            };
            let is_compared = !["wrong-code", "rejects-valid"].iter().any(|kind| text.contains(&format!("\"{kind}\"")));
            is_compared.then_some((name, reduced(&failure, text.split_once("\n\n")?.1, "13.5")))
        };
        let bugs = files.filter_map(|file| trigger(file.unwrap().path())).collect_vec();
        assert!(bugs.len() > 50);
        let joined = bugs.iter().array_combinations().filter(|[one, other]| one.1.is_same_bug(&other.1));
        assert_eq!(joined.map(|[one, other]| format!("{} {}", one.0, other.0)).collect_vec(), [""; 0]);
    }

    #[test]
    fn three_unusual_constructs_outweigh_two_messages_of_the_host_compiler() {
        let case = |message: &str, text: &str| {
            reduced(&Failure::new(Stage::Host, Kind::BadOutput, message, Vec::new()), text, "13.5.79")
        };
        let first = case("one", "template <class T> void f() noexcept(sizeof(T) > 1) { auto p = [] __device__ {}; }");
        assert!(first.is_same_bug(&case("other", "void f() noexcept(sizeof(int) > 1) { auto p = [] __device__ {}; }")));
        assert!(!first.is_same_bug(&case("other", "void f() noexcept { auto p = [] __device__ {}; }")));
    }

    #[test]
    fn two_assertions_are_two_bugs_however_alike_their_cases() {
        let assertion =
            |place: &str| Failure::new(Stage::Cicc, Kind::InternalError, format!("assertion failed {place}"), vec![]);
        let text = "struct A { ~A(); }; void f() { ({ A{}; }); }";
        let same = |one, other, build| {
            reduced(&assertion(one), text, "13.5.79").is_same_bug(&reduced(&assertion(other), text, build))
        };
        assert!(
            !same("in lower (il.c)", "in copy (il.c)", "13.5.79")
                && !same("in lower (il.c)", "in copy (il.c)", "13.0.88")
        );
        assert!(
            !same("at il.c, line 7", "at il.c, line 9", "13.5.79")
                && same("at il.c, line 7", "at il.c, line 9", "13.0.88")
        );
    }

    #[test]
    fn one_runaway_is_one_bug_at_whichever_limit_and_place() {
        let at = |kind, site: &str, text: &str| {
            reduced(&Failure::new(Stage::Cicc, kind, "passes a limit", vec![site.into()]), text, "13.0")
        };
        let text = "union A { int a; int b = 1; }; void f() { new A[0] {{}}; }";
        let first = at(Kind::OutOfMemory, "cicc+0x1", text);
        assert!(first.is_same_bug(&at(
            Kind::OutOfMemory,
            "cicc+0x2",
            "union A { long a, b = 1; }; auto c = new A[0] {{}};"
        )));
        assert!(first.is_same_bug(&at(
            Kind::Hang,
            "cicc+0x3",
            &text.replace("union A {", "struct A { union {").replacen("};", "}; };", 1)
        )));
        assert!(!first.is_same_bug(&at(
            Kind::Hang,
            "cicc+0x4",
            "struct alignas(2048) A {}; __device__ A f(A a) { return a; }"
        )));
    }

    #[test]
    fn an_input_is_known_again_although_its_reduction_made_a_new_construct() {
        let failure = Failure::new(Stage::Host, Kind::BadOutput, "a stub", Vec::new());
        let of = |rest: &str| reduced(&failure, &format!("template <auto> __global__ void k() {{}} {rest}"), "13.5");
        let (known, input) = (of("void f() { k<[] {}>; }"), of("constexpr auto l = [] {}; void f() { k<l>; }"));
        let form = known.as_written_in(&input).unwrap();
        assert!(!known.is_in(&input) && form.is_in(&input) && !form.is_in(&of("struct A {}; void f() { k<A{}>; }")));
        assert_eq!(known.as_written_in(&known), None);
    }

    #[test]
    fn plain_cases_that_crash_in_two_places_are_one_bug_only_across_builds() {
        let at =
            |site, build| reduced(&crash(Stage::Cicc, "SIGSEGV", site), "template <class> struct A; A<int> *a;", build);
        assert!(!at("cicc+0x1", "13.5.79+1").is_same_bug(&at("cicc+0x2", "13.5.79+1")));
        assert!(at("cicc+0x1", "13.5.79+1").is_same_bug(&at("cicc+0x2", "13.5.79+2")));
    }
}
