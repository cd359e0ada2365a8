//! Whether a candidate fails in the same way, by the cheapest compile that can tell.

use anyhow::Result;
use itertools::{Either, Itertools};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compile::{
    Case, Compiled, Diagnostic, Extent, Failure, FastPath, Kind, Recipe, Runner, Scrutiny, Stage, Verdict, diagnostics,
    normalize,
};
use crate::minimize::{Answer, Oracle};
use crate::syntax::{Item, ItemKind, Language, Source, TokenKind, Tree, lex_cpp, pieces, words};

/// The front end's warnings of undefined behaviour: division by zero, no return value, a subscript
/// out of range, a variable used before it is set, a pointer to a local returned.
const UNDEFINED_BEHAVIOUR: [u32; 8] = [39, 117, 175, 179, 549, 836, 940, 1056];

/// Its warnings for what C++ forbids: a missing type or `;`, an inline function that is never defined.
const TOLERATED_ERRORS: [u32; 6] = [65, 77, 114, 260, 821, 837];

/// A reduction that meets the same symptom at this many other places has met one bug.
const WANDERING_SITES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The stages up to the failing one, with a slim prelude.
    Fast,
    /// The real nvcc, so many times before a candidate counts as passing.
    Driver { attempts: u32 },
}

pub struct CompilerOracle<'a> {
    pub fast: &'a FastPath,
    pub runner: Runner,
    pub recipe: Recipe,
    pub failure: &'a Failure,
    pub backend: Backend,
    /// Recipes under which the case works, and must keep working.
    pub controls: Mutex<Vec<Recipe>>,
    /// Other releases, each with whether it has the failure too. If so it must keep it, and else keep taking the case.
    pub releases: Mutex<Vec<(&'a FastPath, bool)>>,
    /// Builtins that the input calls only from host code. Other releases refuse them in device code.
    host_builtins: FxHashSet<String>,
    /// The host compiler's complaints about the input, if a candidate may add none. A front end that
    /// crashes has not read what follows, generated code is only bad if its source was good, and a program
    /// must not crash of what the reduction did to it.
    host_complaints: Option<(Scrutiny, FxHashSet<String>)>,
    /// The warnings that the input already had.
    known_warnings: FxHashSet<u32>,
    /// The smallest case seen for each other failure, and whether that has the same symptom.
    others: Mutex<FxHashMap<String, (Case, bool)>>,
}

impl<'a> CompilerOracle<'a> {
    /// `output` is what the compiler printed for `case`.
    pub fn new(
        fast: &'a FastPath,
        runner: Runner,
        case: &Case,
        failure: &'a Failure,
        output: &str,
        backend: Backend,
    ) -> Result<Self> {
        let is_in_cicc_front_end =
            failure.stage == Stage::Cicc && (failure.kind == Kind::Signal || failure.symptom.starts_with("assertion"));
        let is_unvouched = is_in_cicc_front_end
            || failure.stage == Stage::Cudafe
            || failure.stage == Stage::Host && failure.kind == Kind::BadOutput;
        let scrutiny = if failure.stage == Stage::Program {
            Some(Scrutiny::UndefinedBehaviour)
        } else {
            (is_unvouched && !failure.after_errors).then_some(Scrutiny::Errors)
        };
        let known = |scrutiny| {
            anyhow::Ok((
                scrutiny,
                diagnostics(&fast.host_compiler_alone(&runner, case, scrutiny)?)
                    .iter()
                    .map(|found| normalize(&found.message))
                    .collect(),
            ))
        };
        let host_complaints = scrutiny.map(known).transpose()?;
        let known_warnings = diagnostics(output).into_iter().filter_map(|found| found.number).collect();
        let (controls, releases, others) = Default::default();
        let host_builtins =
            builtins(&case.sources, false).difference(&builtins(&case.sources, true)).cloned().collect();
        Ok(Self {
            fast,
            runner,
            recipe: case.recipe.clone(),
            failure,
            backend,
            controls,
            releases,
            host_builtins,
            host_complaints,
            known_warnings,
            others,
        })
    }

    /// The cases of other bugs, and other signatures of this one. A compiler that has spoilt its own
    /// data crashes wherever it next reads it, which moves with every edit.
    pub fn other_failures(&self) -> (Vec<Case>, Vec<String>) {
        let others = self.others.lock();
        let wanders = others.values().filter(|(_, is_alike)| *is_alike).count() >= WANDERING_SITES;
        others.iter().partition_map(|(id, (case, is_alike))| match wanders && *is_alike {
            true => Either::Right(id.clone()),
            false => Either::Left(case.clone()),
        })
    }

    /// Up to `last_stage`, where the recipe has but one step.
    fn extent(&self, case: &Case, last_stage: Option<Stage>) -> Extent {
        let last_stage = last_stage.filter(|_| case.recipe.steps.len() == 1 && case.recipe.run.is_none());
        Extent { last_stage, first_error_only: !self.failure.after_errors, ..Extent::default() }
    }

    fn compile(&self, case: &Case, last_stage: Option<Stage>) -> Result<Compiled> {
        match self.backend {
            Backend::Fast => self.fast.compile(&self.runner, case, &self.extent(case, last_stage)),
            Backend::Driver { .. } => self.fast.driver(&self.runner).compile(case),
        }
    }

    /// The same question for other flags, with `controls` changed alike.
    pub fn test_under(&self, recipe: &Recipe, controls: &[Recipe], sources: &[Source]) -> Result<Answer> {
        let case = recipe.case(sources.to_vec());
        let attempts = if let Backend::Driver { attempts } = self.backend { attempts } else { 1 };
        for _ in 0..attempts {
            let compiled = self.compile(&case, Some(self.failure.stage))?;
            match &compiled.verdict {
                Verdict::Pass => {}
                Verdict::Rejected => {
                    return Ok(Answer::Rejected);
                }
                Verdict::Finding(found) if found.after_errors && !self.failure.after_errors => {
                    return Ok(Answer::Rejected);
                }
                Verdict::Finding(found) if self.is_same(found, sources) => {
                    return self.check_soundness(&case, controls, &compiled.output);
                }
                Verdict::Finding(found) => self.note_other(found, &case),
            }
        }
        Ok(Answer::Boring)
    }

    pub fn verdict_under(&self, recipe: &Recipe, sources: &[Source]) -> Result<Verdict> {
        Ok(self.compile(&recipe.case(sources.to_vec()), None)?.verdict)
    }

    pub fn verdict_of(&self, release: &FastPath, case: &Case) -> Result<Verdict> {
        Ok(release.compile(&self.runner, case, &self.extent(case, Some(self.failure.stage)))?.verdict)
    }

    fn is_same(&self, found: &Failure, sources: &[Source]) -> bool {
        if self.failure.stage != Stage::Program {
            return found.id == self.failure.id;
        }
        // The function that crashed may be inlined or renamed; while it is there, the crash must stay in it.
        let function = self.failure.frames.first().and_then(|name| name.rsplit([':', '~']).next()).unwrap_or_default();
        let is_there =
            |source: &Source| pieces(&source.text, source.language()).any(|piece| piece == (TokenKind::Word, function));
        let stays = found.frames.first().is_some_and(|name| name.ends_with(function)) || !sources.iter().any(is_there);
        found.stage == Stage::Program && found.symptom == self.failure.symptom && stays
    }

    fn check_soundness(&self, case: &Case, controls: &[Recipe], output: &str) -> Result<Answer> {
        if !self.new_host_complaints(case)?.is_empty() {
            return Ok(Answer::Rejected);
        }
        if !self.host_builtins.is_empty() && !builtins(&case.sources, true).is_disjoint(&self.host_builtins) {
            return Ok(Answer::Boring);
        }
        let is_barred = |number: &u32| {
            TOLERATED_ERRORS.contains(number)
                || self.failure.stage == Stage::Program && UNDEFINED_BEHAVIOUR.contains(number)
        };
        let is_new = |found: &Diagnostic| {
            found.number.filter(is_barred).is_some_and(|number| !self.known_warnings.contains(&number))
        };
        if let Some(warning) = diagnostics(output).into_iter().find(is_new) {
            tracing::debug!("it fails, but with a new warning: {}", warning.message);
            return Ok(Answer::Boring);
        }
        for control in
            controls.iter().filter(|_| self.failure.stage == Stage::Program || case.sources.iter().any(may_fail_later))
        {
            // A compiler's failure may spread to the control as the case gets simpler; only an error shows a broken case.
            let verdict = self.verdict_under(control, &case.sources)?;
            if verdict == Verdict::Rejected || verdict != Verdict::Pass && self.failure.stage == Stage::Program {
                return Ok(Answer::Boring);
            }
        }
        let releases = self.releases.lock().clone();
        for (release, fails) in releases {
            let verdict = self.verdict_of(release, case)?;
            if verdict == Verdict::Rejected || fails && !verdict.resembles(self.failure) {
                return Ok(Answer::Boring);
            }
        }
        Ok(Answer::Interesting)
    }

    fn new_host_complaints(&self, case: &Case) -> Result<Vec<Diagnostic>> {
        let Some((scrutiny, known)) = &self.host_complaints else { return Ok(Vec::new()) };
        let mut found = diagnostics(&self.fast.host_compiler_alone(&self.runner, case, *scrutiny)?);
        found.retain(|found| !known.contains(&normalize(&found.message)));
        Ok(found)
    }

    /// Passing a shortened limit proves nothing, and a program's crash is no bug of the compiler.
    fn note_other(&self, found: &Failure, case: &Case) {
        if !found.kind.is_exhaustion() && found.stage != Stage::Program {
            let mut others = self.others.lock();
            if others.get(&found.id).is_none_or(|(kept, _)| kept.bytes() > case.bytes()) {
                others.insert(found.id.clone(), (case.clone(), found.resembles(self.failure)));
            }
        }
    }
}

/// What the front end takes on trust: assembly, and that a function is defined somewhere.
fn may_fail_later(source: &Source) -> bool {
    let tree = Tree::new(lex_cpp(&source.text), Language::Cpp);
    let is_only_declared = |function: &Item| function.body.is_none() && !function.is_local;
    tree.tokens.iter().any(|token| words::is_asm(&token.text) || token.is("extern"))
        || tree.items_of(ItemKind::Function).any(is_only_declared)
}

/// The `__builtin_` names in device functions, or in the others.
fn builtins(sources: &[Source], on_device: bool) -> FxHashSet<String> {
    let mut found = FxHashSet::default();
    for source in sources.iter().filter(|source| source.text.contains("__builtin_")) {
        let tree = Tree::new(lex_cpp(&source.text), Language::Cpp);
        let is_on_device =
            |function: &Item| ["__device__", "__global__"].iter().any(|space| tree.has(function.prefix(), space));
        let bodies = tree
            .definitions()
            .filter(|(function, _)| is_on_device(function) == on_device)
            .flat_map(|(_, body)| tree.group(body));
        found.extend(bodies.map(|at| tree.text(at)).filter(|word| word.starts_with("__builtin_")).map(String::from));
    }
    found
}

impl Oracle for CompilerOracle<'_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let controls = self.controls.lock().clone();
        self.test_under(&self.recipe, &controls, sources)
    }

    fn explain(&self, sources: &[Source]) -> Result<Vec<Diagnostic>> {
        // Only the front end has anything to say, and warnings must stay warnings.
        let recipe = Recipe {
            run: None,
            ..self.recipe.map(|step| step.without_options(&["-w", "-Werror", "-Wno-deprecated-declarations"]))
        };
        let is_device_only = recipe.steps.iter().all(|step| step.has("-cubin") || step.has("-ptx"));
        let case = recipe
            .case(sources.to_vec())
            .map_arguments(|step| if is_device_only { step.clone() } else { step.with_mode("-cuda") });
        let extent =
            Extent { last_stage: Some(if is_device_only { Stage::Cicc } else { Stage::Cudafe }), ..Extent::default() };
        let mut found = diagnostics(&self.fast.compile(&self.runner, &case, &extent)?.output);
        if !found.iter().any(|found| found.is_error) {
            found.extend(self.new_host_complaints(&case)?);
        }
        Ok(found)
    }
}
