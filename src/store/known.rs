//! What a worker needs to tell a known bug from a new one.

use anyhow::Result;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{FINDINGS, Finding, INPUT_TRIGGERS, Origin, SIGNATURES, Store, TRIGGERS};
use crate::triage::Trigger;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Known {
    /// A hit with one of these needs no confirming. A coarse one is here only while a finding of it is unreduced.
    pub signatures: FxHashSet<String>,
    /// By their findings' ids, the reduced cases that can explain a hit whose signature does not.
    pub triggers: Vec<(String, Trigger)>,
    /// Whether a failure that is none of these is looked up in the catalogue.
    pub uses_catalogue: bool,
}

impl Store {
    pub fn known(&self, uses_catalogue: bool) -> Result<Known> {
        let view = self.view();
        let triggers = view.under(&TRIGGERS, "")?.into_iter();
        let mut triggers: Vec<_> =
            triggers.filter_map(|(key, trigger)| Some((key.split_once('/')?.1.to_owned(), trigger))).collect();
        let coarse: FxHashSet<&String> = triggers.iter().filter(|(_, one)| one.is_coarse).map(|(id, _)| id).collect();
        let takes_any_hit = |finding: &Finding| {
            finding.origin != Origin::Unconfirmed && (finding.is_undecided() || !coarse.contains(&finding.id))
        };
        let findings = view.under(&FINDINGS, "")?;
        let mut signatures = view.under(&SIGNATURES, "")?;
        signatures.retain(|_, ids| ids.iter().any(|id| findings.get(id).is_some_and(takes_any_hit)));
        triggers.retain(|(id, trigger)| {
            trigger.is_coarse && trigger.is_reduced
                || !trigger.needs.is_empty()
                || trigger.can_explain_other_sites() && findings.get(id).is_some_and(Finding::has_own_case)
        });
        triggers.extend(view.under(&INPUT_TRIGGERS, "")?);
        Ok(Known { signatures: signatures.into_keys().collect(), triggers, uses_catalogue })
    }
}
