//! Sorts the failures of a batch into known bugs and new ones, and has the real nvcc confirm the new.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::job::{Hit, Seed};
use super::{Job, JobResult, Trial, Worker};
use crate::nvcc::{Case, Recipe};
use crate::process::cpu_time;
use crate::store::{Input, Known, SubmissionOutcome};
use crate::triage::{Analysis, Attribution, Confirmed, Lab, Trigger, Validity};
use crate::verdict::Failure;

/// Confirming a hang takes as long as 500 programs, so it gets no more than this share of the CPU time.
const SLOW_SHARE: f64 = 0.04;

pub(super) struct Hits<'a> {
    worker: &'a Worker,
    lab: Lab<'a>,
    known: &'a Known,
    /// The signatures of `discoveries`, but for those in `catalogued`.
    discovered: FxHashSet<String>,
    /// The discoveries with a coarse signature that have the catalogue's reduced case, which explains only some hits.
    catalogued: Vec<Trigger>,
    pub all: Vec<Hit>,
    pub discoveries: Vec<Analysis>,
}

impl<'a> Hits<'a> {
    pub fn new(worker: &'a Worker, lab: Lab<'a>, known: &'a Known) -> Self {
        let (discovered, catalogued, all, discoveries) = Default::default();
        Self { worker, lab, known, discovered, catalogued, all, discoveries }
    }

    /// `failure` is the trial's, under the fast path's signature.
    pub fn count(&mut self, case: &Case, trial: &Trial, failure: &Failure, seed: Option<Seed>) -> Result<()> {
        let validity = if failure.after_errors { Validity::Invalid } else { trial.validity };
        let (sightings, remembered) = {
            let memory = &mut self.worker.memory.lock().confirmed;
            let (sightings, real) = memory.entry(failure.id.clone()).or_default();
            *sightings += 1;
            (*sightings, real.clone())
        };
        let signatures = [Some(&failure.id), remembered.as_ref()];
        let catalogued = self.catalogued.clone();
        let (ids, triggers): (Vec<_>, Vec<_>) = (self.known.triggers.iter().map(|(id, trigger)| (Some(id), trigger)))
            .chain(catalogued.iter().map(|trigger| (None, trigger)))
            .filter(|(_, trigger)| trigger.is_coarse && signatures.contains(&Some(&trigger.signature)))
            .unzip();
        let (case, finding, signature) = match self.lab.attribute(case, &trial.compiled, failure, &triggers)? {
            Attribution::Known(at) => (case.clone(), ids[at].cloned(), Some(triggers[at].signature.clone())),
            Attribution::Unexplained(rest) => {
                let signature = match signatures.into_iter().flatten().find(|signature| self.is_known(signature)) {
                    Some(known) => Some(known.clone()),
                    // One that did not hold may still hold for another program, so it is tried ever more rarely.
                    None if remembered.is_none() && triggers.is_empty() && !sightings.is_power_of_two() => None,
                    None => self.confirm(&rest, failure, validity)?,
                };
                (rest, None, signature)
            }
        };
        let (is_slow, toolkit) = (failure.kind.is_exhaustion(), self.lab.fast.toolkit.build);
        // A slow program has not been shown to hang, so it is not kept as an input.
        let input =
            Some(Input { case, toolkit, validity }).filter(|_| !is_slow && signature.as_ref() == Some(&failure.id));
        if signature.is_some() || is_slow {
            self.all.push(Hit { signature, finding, toolkit, input, seed, is_slow });
        }
        Ok(())
    }

    pub fn is_known(&self, signature: &str) -> bool {
        self.known.signatures.contains(signature) || self.discovered.contains(signature)
    }

    /// The signature under the real command, if that fails.
    fn confirm(&mut self, case: &Case, failure: &Failure, validity: Validity) -> Result<Option<String>> {
        let is_slow = failure.kind.is_exhaustion();
        if is_slow {
            let spent = &mut self.worker.memory.lock().cpu_on_slow_programs;
            if *spent + self.lab.runner.limits.cpu > cpu_time().mul_f64(SLOW_SHARE) {
                return Ok(None);
            }
            *spent += self.lab.runner.limits.cpu;
        }
        // What nvcc does too is nvcc's bug, whichever program met it first.
        let through_nvcc =
            case.recipe.nvrtc.then(|| case.with_recipe(Recipe::of(case.recipe.steps[0].with_mode("-c"))));
        let mut signature = None;
        for case in through_nvcc.iter().chain([case]) {
            let Some(confirmed) = self.lab.confirm(case)? else { continue };
            if !self.is_known(&confirmed.failure.id) {
                self.discover(case, &confirmed, validity)?;
            }
            signature = Some(confirmed.failure.id);
            break;
        }
        if signature.is_none() && !is_slow {
            let text = case.sources.iter().map(|source| &source.text).join("\n");
            tracing::debug!("not confirmed: {}\n{text}", failure.title);
        }
        self.worker.memory.lock().confirmed.entry(failure.id.clone()).or_default().1 = signature.clone();
        Ok(signature)
    }

    fn discover(&mut self, case: &Case, confirmed: &Confirmed, validity: Validity) -> Result<()> {
        let mut analysis = self.lab.describe(case.clone(), confirmed, validity)?;
        for (_, trigger) in &self.known.triggers {
            if self.lab.is_other_site_of(trigger, case, confirmed)? {
                analysis.aliases.push(trigger.signature.clone());
                break;
            }
        }
        if self.known.uses_catalogue {
            self.worker.recognize(self.lab, &mut analysis);
        }
        self.add_discovery(analysis);
        Ok(())
    }

    pub fn add_discovery(&mut self, analysis: Analysis) {
        if analysis.is_minimized && analysis.failure.is_coarse() {
            self.catalogued.push(Trigger::of(&analysis));
        } else {
            self.discovered.insert(analysis.failure.id.clone());
        }
        self.discoveries.push(analysis);
    }
}

impl Worker {
    /// No finding is given up because this fails. It takes a few compiles, and is finished even if the campaign's time
    /// is up, since a known bug would otherwise count as new.
    fn recognize(&self, lab: Lab, analysis: &mut Analysis) {
        let runner = lab.runner.with_stop(lab.runner.stop.without_deadline());
        if let Err(error) = self.catalogue.recognize(Lab { runner: &runner, ..lab }, analysis) {
            tracing::debug!("a failure was not looked up in the catalogue: {error:#}");
        }
    }

    /// Looks up in the catalogue what a reduction has brought.
    pub(super) fn look_up(&self, lab: Lab, job: &Job, result: &mut JobResult) {
        let (own, others) = match (job, result) {
            (Job::Minimize(reduction), JobResult::Minimized { analysis, others }) if reduction.uses_catalogue => {
                (analysis, others)
            }
            (_, JobResult::Submission { outcome: SubmissionOutcome::Report(analysis), others }) => (analysis, others),
            _ => return,
        };
        // A sender must get their own case back, however far it was reduced.
        let own = Some(&mut **own).filter(|own| own.is_minimized);
        own.into_iter().chain(others).for_each(|analysis| self.recognize(lab, analysis));
    }
}
