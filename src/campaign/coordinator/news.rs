//! Takes analyses in as findings, and decides which of them are news.

use anyhow::Result;
use serde::Serialize;

use super::Coordinator;
use crate::known;
use crate::nvcc::Case;
use crate::report;
use crate::store::{FINDINGS, Finding, QUEUE, State, Transaction};
use crate::triage::Analysis;

/// A bug that is still new once it is reduced and grouped, or once its reduction is given up.
#[derive(Clone, Debug, Serialize)]
pub struct Announcement {
    pub finding: Finding,
    /// The reduced case, unless it comes from a submission: its sender has not looked it over yet.
    pub case: Option<Case>,
}

/// What one result has brought, by the findings' ids.
#[derive(Default)]
pub(super) struct News {
    /// New to the state, and not in the catalogue. The reduction of one may yet show it to be a duplicate.
    pub found: Vec<String>,
    /// New to the state, and in the catalogue.
    pub known: Vec<String>,
    /// Those for which no reduction is left to wait for.
    pub settled: Vec<String>,
}

impl Coordinator {
    pub(super) fn add<'a>(
        &self,
        changes: &mut Transaction,
        analyses: impl IntoIterator<Item = &'a Analysis>,
        hits: u64,
        news: &mut News,
    ) -> Result<()> {
        for analysis in analyses {
            let Some(Finding { id, .. }) = changes.add_finding(analysis, hits)? else { continue };
            self.apply_lists(changes, &id, analysis)?;
            let finding = changes.finding(&id)?;
            match finding.state {
                State::Known => news.known.push(id),
                State::New => {
                    news.found.extend((!self.is_held_back(&finding)).then(|| id.clone()));
                    news.settled.extend((finding.is_reduced() || !self.settings.minimize).then_some(id));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A finding that may be another's bug counts as found only once its reduction has shown it to differ.
    pub(super) fn is_held_back(&self, finding: &Finding) -> bool {
        let may_be_known = finding.id != finding.signature || finding.kind == crate::verdict::Kind::WrongCode;
        self.settings.minimize && may_be_known && !finding.is_reduced()
    }

    /// Marks a finding that the settings ignore or the catalogue has. A bug that is back after its fix stays new.
    pub(super) fn apply_lists(&self, changes: &mut Transaction, id: &str, analysis: &Analysis) -> Result<()> {
        let (finding, ignore) = (changes.finding(id)?, &self.settings.ignore);
        let titles = [&finding.title, &analysis.failure.title];
        let is_title_ignored = ignore.iter().any(|words| titles.iter().any(|title| title.contains(words)));
        if finding.state == State::New && !finding.pinned && (is_title_ignored || ignore.contains(&finding.id)) {
            changes.set_state(id, State::Ignored, None)?;
            // Without a reduced case, an ignored id would hide every other bug with its coarse signature.
            if is_title_ignored || !analysis.failure.is_coarse() {
                changes.remove(&QUEUE, id);
            }
        }
        let listed = analysis.catalogued.as_deref().and_then(known::named).filter(|_| self.settings.catalogue);
        let Some(bug) = listed else { return Ok(()) };
        match bug.fix_before(analysis.toolkit) {
            Some(fix) => tracing::info!("finding {id} is the catalogue's {}, which was fixed in CUDA {fix}", bug.name),
            None => changes.mark_known(id, bug)?,
        }
        Ok(())
    }

    /// Logs the news, and sends out the announcements. All of it is on disk.
    pub(super) fn announce(&self, news: &News, may_show_cases: bool) -> Result<()> {
        let view = self.store.view();
        for (word, ids) in [("known", &news.known), ("new", &news.found)] {
            for id in ids {
                tracing::info!("{word} finding {id}: {}", view.finding(id)?.title);
            }
        }
        for id in &news.settled {
            let entry = view.entry(id)?;
            // A finding with a better case takes the place of an earlier one of its bug, which was announced.
            let is_successor = (view.under(&FINDINGS, "")?.values())
                .any(|other| other.original() == Some(id) && other.has_own_case() && !news.settled.contains(&other.id));
            if entry.finding.state == State::New && !is_successor {
                let case =
                    (may_show_cases && entry.analysis.is_minimized).then(|| report::scrubbed(&entry.analysis).case);
                let _ = self.announcements.send(Announcement { finding: entry.finding, case });
            }
        }
        Ok(())
    }
}
