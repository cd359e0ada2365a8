//! What a state and the catalogue know of a failure that a user has met.

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::findings::family_prefix;
use super::{FINDINGS, Finding, Origin, QUEUE, State, TRIGGERS, Transaction};
use crate::known::{self, KnownBug};
use crate::toolkit::Version;
use crate::triage::{Analysis, Trigger};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recognition {
    /// The id that the failure has in the state, or would get there. It leads to no other bug.
    pub id: String,
    /// The finding that stands for its bug.
    pub finding: Option<Finding>,
    /// The ids of the other findings with its signature, if it is none of them.
    pub namesakes: Vec<String>,
    /// The name of its entry in the catalogue.
    pub catalogued: Option<String>,
}

impl Recognition {
    /// Where there is no state.
    pub fn of(analysis: &Analysis) -> Self {
        Self { id: analysis.failure.id.clone(), catalogued: analysis.catalogued.clone(), ..Self::default() }
    }

    /// For a person whose toolkit has this version. There are none for a bug that nobody knows.
    pub fn sentences(&self, version: Version) -> Vec<String> {
        let mut sentences = Vec::from_iter(self.finding.iter().map(|finding| {
            let standing = match (finding.state, &finding.reference) {
                (State::New | State::Known, _) => "not reported yet".into(),
                (State::Reported, Some(number)) => format!("reported as {number}"),
                (State::Fixed, Some(build)) => format!("marked as fixed in {build}"),
                (state, _) => format!("marked as {state}"),
            };
            format!("it is finding {}, {standing}", finding.id)
        }));
        let Some(name) = &self.catalogued else { return sentences };
        // A service may have a newer catalogue.
        let bug = known::named(name);
        let title = bug.map(|bug| format!(" ({})", bug.title)).unwrap_or_default();
        sentences.push(format!("it is in ciccada's catalogue, as {name}{title}"));
        if let Some(bug) = bug {
            sentences.push(format!("the catalogue's case fails on {}", bug.releases().failing()));
            sentences.extend(bug.fix_before(version).map(|fix| format!("it was fixed in {fix}, so it is back")));
            sentences.extend(bug.workaround.iter().map(|way| format!("the catalogue's workaround: {}", way.advice)));
        }
        sentences
    }
}

impl Transaction<'_> {
    /// Changes nothing. A coarse signature is a match only together with what the cases need.
    pub fn recognize(&self, analysis: &Analysis) -> Result<Recognition> {
        let own = Trigger::of(analysis);
        let namesakes = self.with_signature(&own.signature)?;
        let copies = self.copies_among(&namesakes, &own)?;
        let mut alike = copies.iter().map(|copy| copy.id.clone()).collect_vec();
        if let Some(prefix) = family_prefix(&own) {
            let family = self.under(&TRIGGERS, &prefix)?.into_iter().filter(|(_, other)| own.is_same_bug(other));
            alike.extend(family.sorted_by_key(|(_, other)| other.signature != own.signature).map(|(id, _)| id));
        }
        for variant in analysis.under_other_signatures() {
            let trigger = Trigger::of(&variant);
            let copies = self.copies_among(&self.with_signature(&trigger.signature)?, &trigger)?;
            alike.extend(copies.into_iter().map(|copy| copy.id));
        }
        if let Some(name) = &analysis.catalogued {
            alike.extend(self.known_as(name)?.into_iter().map(|finding| finding.id));
        }
        let bugs: Vec<Finding> = alike.iter().map(|id| self.first_of_bug(id)).try_collect()?;
        // An unreduced case can have all that several bugs need.
        let is_ambiguous = !own.is_reduced && !bugs.iter().map(|bug| &bug.id).all_equal();
        let finding = bugs.into_iter().min_by_key(|bug| bug.state != State::Reported).filter(|_| !is_ambiguous);
        Ok(Recognition {
            id: match copies.first().filter(|_| !is_ambiguous) {
                Some(copy) => copy.id.clone(),
                None => self.free_id(analysis)?,
            },
            namesakes: namesakes.into_iter().filter(|_| finding.is_none()).map(|other| other.id).collect(),
            finding,
            catalogued: analysis.catalogued.clone(),
        })
    }

    /// The same for the result of a submission, which is a finding by now. Its own hit does not make it known.
    pub fn recognize_submission(&self, analysis: &Analysis) -> Result<Recognition> {
        let mut recognition = self.recognize(analysis)?;
        let is_own = |finding: &mut Finding| finding.hits <= 1 && matches!(finding.state, State::New | State::Known);
        recognition.finding.take_if(|finding| analysis.is_minimized && is_own(finding));
        Ok(recognition)
    }

    /// Of findings with the trigger's signature, those that it would be a hit of.
    fn copies_among(&self, namesakes: &[Finding], own: &Trigger) -> Result<Vec<Finding>> {
        let mut copies = Vec::new();
        for finding in namesakes.iter().filter(|finding| finding.origin != Origin::Unconfirmed) {
            let known = Trigger::of(&self.entry(&finding.id)?.analysis);
            if !own.is_coarse || known.takes(own) {
                copies.push(finding.clone());
            }
        }
        Ok(copies)
    }

    fn known_as(&self, name: &str) -> Result<Vec<Finding>> {
        let findings = self.under(&FINDINGS, "")?.into_values();
        Ok(findings.filter(|finding| finding.mark() == (State::Known, Some(name))).collect())
    }

    /// Marks a finding's bug as one of the catalogue, unless a person has said what it is.
    pub fn mark_known(&mut self, id: &str, bug: &KnownBug) -> Result<()> {
        let first = self.first_of_bug(id)?;
        if first.state != State::New || first.pinned {
            return Ok(());
        }
        let earlier = self.known_as(&bug.name)?;
        self.set_state(&first.id, State::Known, Some(bug.name.clone()))?;
        self.edit(&first.id, |finding| finding.title = bug.full_title())?;
        self.remove(&QUEUE, &first.id);
        earlier.iter().try_for_each(|other| self.join(&other.id, &first.id))
    }
}
