//! Tells whether a failure is a bug of the catalogue, by the rules that tell any two bugs apart.

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{KnownBug, catalogue};
use crate::nvcc::{Argument, Case};
use crate::toolkit::BuildId;
use crate::triage::{Analysis, Attribution, Constructs, Lab, Trigger, Validity};
use crate::verdict::{Failure, Kind};

/// Compiles only the entries that a failure could be, and each of them once.
#[derive(Default)]
pub struct Matcher {
    replays: Mutex<FxHashMap<(BuildId, Case), Option<Analysis>>>,
}

impl Matcher {
    /// Notes in the analysis which bug of the catalogue it shows, if any. An unreduced case gives way to the
    /// catalogue's, if that has the same signature.
    pub fn recognize(&self, lab: Lab, analysis: &mut Analysis) -> Result<()> {
        // The symptom of a generated kernel's miscompile lists what it needs, which is all that tells it from others.
        if let Some(miscompile) = &analysis.failure.miscompile {
            let is_it = |bug: &&KnownBug| bug.stage == analysis.failure.stage && miscompile.needs_all_of(&bug.symptom);
            analysis.catalogued = catalogue().iter().find(is_it).map(|bug| bug.name.clone());
            return Ok(());
        }
        let Some((bug, replayed)) = self.find(lab, analysis)? else { return Ok(()) };
        if !analysis.is_minimized && replayed.failure.id == analysis.failure.id {
            *analysis = replayed;
        }
        analysis.catalogued = Some(bug.name.clone());
        Ok(())
    }

    fn find(&self, lab: Lab, analysis: &Analysis) -> Result<Option<(&'static KnownBug, Analysis)>> {
        let trigger = Trigger::of(analysis);
        for (bug, is_likely) in candidates(&analysis.failure, &trigger) {
            // A crash has other offsets in each back end, and in the front end that is built into cicc.
            let moved = is_likely.then(|| placed_like(bug.case(), &analysis.case));
            for case in [bug.case()].into_iter().chain(moved).dedup() {
                let Some(replayed) = self.replay(lab, bug, case, &analysis.failure)? else { continue };
                if is_same_bug(lab, &Trigger::of(&replayed), analysis, &trigger)? {
                    return Ok(Some((bug, replayed)));
                }
            }
        }
        Ok(None)
    }

    fn replay(&self, lab: Lab, bug: &KnownBug, case: Case, like: &Failure) -> Result<Option<Analysis>> {
        let key = (lab.fast.toolkit.build, case.clone());
        if let Some(earlier) = self.replays.lock().get(&key) {
            return Ok(earlier.clone());
        }
        let lab = Lab { runner: &bug.runner(lab.runner), ..lab };
        // The claim that it is valid is checked, and no other is made.
        let input = if bug.input == Validity::Valid { Validity::Valid } else { Validity::Unknown };
        let described = lab.confirm_as(&case, like)?.map(|confirmed| lab.describe(case, &confirmed, input));
        let replayed = described.transpose()?.map(|analysis| Analysis { is_minimized: true, ..analysis });
        self.replays.lock().insert(key, replayed.clone());
        Ok(replayed)
    }
}

/// The entries that a failure could be, the most alike first, each with whether the constructs speak for it.
fn candidates(failure: &Failure, trigger: &Trigger) -> Vec<(&'static KnownBug, bool)> {
    let candidate = |bug: &'static KnownBug| {
        let constructs = Constructs::of(std::slice::from_ref(&bug.source));
        let is_likely = match trigger.is_reduced {
            true => constructs.overlap(&trigger.constructs),
            // The instructions of a program in CUDA C++ show only once it is compiled.
            false => constructs.are_in(&trigger.constructs) || constructs.are_instructions(),
        };
        // One front end is built into several tools.
        let is_in_stage = bug.stage == failure.stage || matches!(bug.kind, Kind::InternalError | Kind::RejectsValid);
        let has_symptom = is_in_stage && bug.symptom == failure.lasting_symptom();
        let is_candidate = match has_symptom {
            true => is_likely || !trigger.is_coarse,
            false => is_likely && trigger.is_reduced && bug.stage == failure.stage,
        };
        let differences = constructs.needed().symmetric_difference(trigger.constructs.needed()).count();
        // Of the failures that take a comparison to see, only rejections are matched.
        let is_comparable = match bug.kind {
            Kind::RejectsValid => has_symptom,
            _ => failure.comparison.is_none() && !bug.is_run(),
        };
        (is_candidate && is_comparable).then_some((bug, is_likely, (!has_symptom, !is_likely, differences)))
    };
    let found = catalogue().iter().filter_map(candidate).sorted_by_key(|(.., rank)| *rank);
    found.map(|(bug, is_likely, _)| (bug, is_likely)).collect()
}

/// For the architecture and host compiler of `model`, and stopping where that does.
fn placed_like(case: Case, model: &Case) -> Case {
    let is_place = |argument: &Argument| argument.is_target() || argument.is_mode() || argument.name == "-ccbin";
    let is_ptx = |case: &Case| case.sources[0].name.ends_with(".ptx");
    // The options of a link or of NVRTC mean something else, and PTX has no host code to stop before.
    let keeps_mode = model.recipe.steps.len() > 1 || model.recipe.nvrtc || is_ptx(&case) || is_ptx(model);
    let is_taken = |argument: &Argument| is_place(argument) && !(keeps_mode && argument.is_mode());
    let taken = model.recipe.steps[0].without(|argument| !is_taken(argument));
    let names_mode = taken.0.iter().any(Argument::is_mode);
    let is_replaced = |argument: &Argument| is_place(argument) && (names_mode || !argument.is_mode());
    case.map_arguments(|step| step.without(is_replaced).with(taken.words()))
}

fn is_same_bug(lab: Lab, known: &Trigger, analysis: &Analysis, own: &Trigger) -> Result<bool> {
    let has_signature = known.signature == own.signature;
    if own.is_reduced || has_signature && !own.is_coarse {
        return Ok(known.is_same_bug(own));
    }
    if !has_signature && !known.can_explain_other_sites() {
        return Ok(false);
    }
    let Some(confirmed) = lab.confirm(&analysis.case)? else { return Ok(false) };
    match has_signature {
        true => {
            let attribution = lab.attribute(&analysis.case, &confirmed.compiled, &confirmed.failure, &[known])?;
            // A program that loses a declaration stops failing whatever its bug is. With one ordinary construct to go
            // by, that proves too little, and the reduction must tell.
            let needs = &known.constructs;
            let is_distinctive = needs.unusual.len() > 1 || !needs.rare.is_empty() || needs.are_instructions();
            Ok(matches!(attribution, Attribution::Known(_))
                && (is_distinctive || lab.compiles_without(known, &analysis.case, confirmed.failure.stage)?))
        }
        false => lab.is_other_site_of(known, &analysis.case, &confirmed),
    }
}
