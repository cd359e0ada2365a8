//! How findings are added, counted, joined and marked.

use anyhow::{Context, Result};

use super::{ALIASES, ANALYSES, FINDINGS, Finding, INPUTS, Input, QUEUE, State, Transaction, now};
use crate::triage::Analysis;

const INPUTS_KEPT: usize = 3;

impl Transaction<'_> {
    /// The finding that a signature belongs to.
    pub fn finding_of(&self, signature: &str) -> Result<Option<Finding>> {
        self.get(&FINDINGS, &self.get(&ALIASES, signature)?.unwrap_or(signature.into()))
    }

    /// Stores a confirmed failure, and returns it if it is new. An unreduced one is queued for minimizing.
    pub fn add_finding(&mut self, analysis: &Analysis, hits: u64) -> Result<Option<Finding>> {
        let input = Input { case: analysis.case.clone(), toolkit: analysis.toolkit, validity: analysis.input };
        if self.count_hits(&analysis.failure.id, hits, Some(input.clone()))?.is_some() {
            return Ok(None);
        }
        let finding = Finding { hits, ..Finding::of(analysis) };
        self.put(&FINDINGS, &finding.id, &finding)?;
        self.put(&INPUTS, &finding.id, &vec![input])?;
        if !analysis.is_minimized {
            self.put(&QUEUE, &finding.id, &finding.toolkit)?;
        }
        self.set_analysis(&finding.id, analysis).map(Some)
    }

    /// `None` for a signature that is not known.
    pub fn count_hits(&mut self, signature: &str, hits: u64, input: Option<Input>) -> Result<Option<Finding>> {
        let Some(mut finding) = self.finding_of(signature)? else { return Ok(None) };
        (finding.hits, finding.last_seen) = (finding.hits + hits, now());
        if let Some(input) = input.filter(|_| signature == finding.id) {
            let mut inputs = self.get(&INPUTS, signature)?.unwrap_or_default();
            let rank = |input: &Input| (input.validity, input.case.bytes());
            if inputs.len() < INPUTS_KEPT || inputs.last().is_some_and(|worst| rank(&input) < rank(worst)) {
                // A valid input makes a better report than the invalid one that was reduced.
                if inputs.first().is_some_and(|best| input.validity < best.validity.min(finding.input)) {
                    self.put(&QUEUE, signature, &input.toolkit)?;
                }
                inputs.push(input);
                inputs.sort_by_key(rank);
                inputs.truncate(INPUTS_KEPT);
                self.put(&INPUTS, signature, &inputs)?;
            }
        }
        self.put(&FINDINGS, &finding.id, &finding)?;
        Ok(Some(finding))
    }

    /// Also joins the findings that the analysis shows to be this bug: the earliest stands for all.
    pub fn set_analysis(&mut self, id: &str, analysis: &Analysis) -> Result<Finding> {
        let mut finding = self.get(&FINDINGS, id)?.with_context(|| format!("there is no finding {id}"))?;
        (finding.input, finding.tokens) = (analysis.input, Finding::of(analysis).tokens);
        self.put(&ANALYSES, id, analysis)?;
        self.put(&FINDINGS, id, &finding)?;
        for alias in analysis.aliases.iter().chain(&self.kin_of(id, analysis)?) {
            let Some(own) = self.finding_of(id)? else { break };
            match self.finding_of(alias)?.map(|other| self.finding_of(&other.id)).transpose()?.flatten() {
                None => self.put(&ALIASES, alias, &own.id)?,
                Some(other) if other.id == own.id => {}
                Some(other) => {
                    let (first, second) = if (other.input, other.first_seen) <= (own.input, own.first_seen) {
                        (other, own)
                    } else {
                        (own, other)
                    };
                    if second.state == State::New {
                        self.mark(&second.id, State::Duplicate, Some(first.id))?;
                    }
                }
            }
        }
        Ok(self.get(&FINDINGS, id)?.unwrap_or(finding))
    }

    pub fn mark(&mut self, id: &str, state: State, reference: Option<String>) -> Result<Finding> {
        match reference.as_ref().filter(|_| state == State::Duplicate) {
            Some(original) => self.put(&ALIASES, id, original)?,
            None => self.remove(&ALIASES, id),
        }
        let marked = self.update(&FINDINGS, id, |finding| (finding.state, finding.reference) = (state, reference))?;
        marked.with_context(|| format!("there is no finding {id}"))
    }
}
