//! The findings that wait to be minimized, and the inputs that are kept for that.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::*;
use crate::triage::{Analysis, Trigger};

const INPUTS_KEPT: usize = 3;
/// In seconds, before each further attempt at a reduction that failed or ran out of time. Then it is set aside.
const RETRY_PAUSES: [u64; 2] = [10, 600];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    /// Those that failed or ran out of time.
    pub attempts: usize,
    /// Those that failed. Each is followed by one with the next input.
    pub failures: usize,
    pub not_before: u64,
}

impl Transaction<'_> {
    /// The best first. A finding that was imported or restored has only its case.
    pub fn inputs(&self, id: &str) -> Result<Vec<Input>> {
        match self.get(&INPUTS, id)? {
            Some(inputs) => Ok(inputs),
            None => Ok(vec![Input::of(&self.entry(id)?.analysis)]),
        }
    }

    /// Keeps the few smallest, valid ones first.
    pub fn keep_input(&mut self, id: &str, input: Input) -> Result<()> {
        let mut inputs = self.inputs(id)?;
        let rank = |input: &Input| (input.validity, input.case.bytes());
        let is_wanted = inputs.len() < INPUTS_KEPT || inputs.last().is_some_and(|worst| rank(&input) < rank(worst));
        if is_wanted && inputs.iter().all(|kept| (&kept.case, kept.toolkit) != (&input.case, input.toolkit)) {
            let finding = self.finding(id)?;
            // A valid input makes a better report than the invalid one that was reduced.
            let is_more_valid = input.validity < inputs[0].validity.min(finding.input);
            // One that was set aside gets another chance with another input.
            let is_another_chance = !finding.is_reduced() && self.get(&QUEUE, id)?.is_none();
            if (is_more_valid || is_another_chance) && finding.wants_reducing() {
                self.put(&QUEUE, id, &Queued::default())?;
            }
            inputs.push(input);
            inputs.sort_by_key(rank);
            inputs.truncate(INPUTS_KEPT);
        }
        if is_wanted { self.put(&INPUTS, id, &inputs) } else { Ok(()) }
    }

    pub(super) fn enqueue_if_unreduced(&mut self, id: &str) -> Result<()> {
        let finding = self.finding(id)?;
        let is_wanted = finding.wants_reducing() && finding.origin != Origin::Unconfirmed;
        if is_wanted && !finding.is_reduced() && self.get(&QUEUE, id)?.is_none() {
            self.put(&QUEUE, id, &Queued::default())?;
        }
        Ok(())
    }

    pub(super) fn requeue(&mut self, id: &str) -> Result<Finding> {
        let finding = self.finding(id)?;
        ensure!(finding.origin != Origin::Unconfirmed, "{id} has no case of its own yet");
        self.put(&QUEUE, id, &Queued::default())?;
        Ok(finding)
    }

    /// Takes the result of a reduction of a queued finding. Gives back one that turned out to show another bug.
    pub fn finish_reduction<'a>(&mut self, id: &str, reduced: &'a Analysis) -> Result<Option<&'a Analysis>> {
        let (queued, known) = (self.get(&QUEUE, id)?.unwrap_or_default(), self.entry(id)?.analysis);
        if !reduced.is_minimized {
            // The next attempt goes on from here.
            if !known.is_minimized {
                self.set_analysis(id, reduced)?;
            }
            self.keep_input(id, Input::of(reduced))?;
            return self.retry(id, queued).map(|_| None);
        }
        let trigger = Trigger::of(reduced);
        if known.is_minimized && trigger.is_coarse && !trigger.overlaps(&Trigger::of(&known)) {
            self.remove(&QUEUE, id);
            return Ok(Some(reduced));
        }
        let input = Analysis { case: self.inputs(id)?.swap_remove(0).case, ptx: None, ..known };
        if let Some(form) = trigger.as_written_in(&Trigger::of(&input)) {
            self.put(&INPUT_TRIGGERS, id, &form)?;
        }
        self.set_analysis(id, reduced)?;
        // Such an input may have come while this reduction ran.
        if self.inputs(id)?[0].validity < reduced.input && queued.attempts < RETRY_PAUSES.len() {
            self.put(&QUEUE, id, &Queued { attempts: queued.attempts + 1, ..Queued::default() })?;
        }
        Ok(None)
    }

    /// Whether it will be tried again.
    pub fn fail_reduction(&mut self, id: &str) -> Result<bool> {
        let queued = self.get(&QUEUE, id)?.unwrap_or_default();
        self.retry(id, Queued { failures: queued.failures + 1, ..queued })
    }

    fn retry(&mut self, id: &str, queued: Queued) -> Result<bool> {
        match RETRY_PAUSES.get(queued.attempts) {
            Some(pause) => {
                self.put(&QUEUE, id, &Queued { attempts: queued.attempts + 1, not_before: now() + pause, ..queued })?
            }
            None => self.remove(&QUEUE, id),
        }
        Ok(queued.attempts < RETRY_PAUSES.len())
    }
}
