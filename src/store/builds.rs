//! The builds that a bug was seen, fixed and back in.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Entry, Finding, Origin, State, Transaction};
use crate::toolkit::BuildId;
use crate::triage::{Analysis, Outcome, Replayed, Validity};

/// Of older builds, only those in which something changed are kept.
const RECENT_BUILDS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Presence {
    Seen,
    /// The case works, and failed in the build before.
    Fixed,
    /// It fails again after a fix.
    Back,
    Absent,
    /// The build rejects the case, fails on it in another way, or cannot try it.
    Unclear,
}

impl Presence {
    pub fn fails(self) -> bool {
        matches!(self, Self::Seen | Self::Back)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildRecord {
    pub build: BuildId,
    pub presence: Presence,
}

/// What `recheck` says of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Recheck {
    Back,
    #[strum(serialize = "still fails")]
    StillFails,
    Fixed,
    Passes,
    Rejected,
    #[strum(serialize = "fails otherwise")]
    FailsOtherwise,
    Unsupported,
}

impl Finding {
    /// A record of format 1 lacks the fingerprint, and stands for the first build with its number.
    fn position_of(&self, build: BuildId) -> Option<usize> {
        let exact = self.builds.iter().position(|record| record.build == build);
        exact.or_else(|| self.builds.iter().position(|record| record.build.covers(build) || build.covers(record.build)))
    }

    /// Whether its case says something of a build that no other finding's case does.
    pub fn has_own_case(&self) -> bool {
        self.origin == Origin::Hit && self.is_reduced()
    }

    pub fn presence_in(&self, build: BuildId) -> Option<Presence> {
        self.builds.iter().find(|record| record.build == build).map(|record| record.presence)
    }

    /// Nightly builds with one number are in the order in which they were first tried.
    pub(super) fn set_presence(&mut self, build: BuildId, presence: Presence) {
        match self.position_of(build) {
            Some(at) => self.builds[at] = BuildRecord { build: build.max(self.builds[at].build), presence },
            None => self.builds.push(BuildRecord { build, presence }),
        }
        self.builds.sort_by_key(|record| (record.build.version, record.build.number));
        let mut failed_before = None;
        for record in self.builds.iter_mut().filter(|record| record.presence != Presence::Unclear) {
            let fails = record.presence.fails();
            record.presence = match (failed_before, fails) {
                (Some(false), true) => Presence::Back,
                (_, true) => Presence::Seen,
                (Some(true), false) => Presence::Fixed,
                (_, false) => Presence::Absent,
            };
            failed_before = Some(fails).filter(|_| fails || failed_before.is_some());
        }
        let older = self.builds.len().saturating_sub(RECENT_BUILDS);
        let repeats = |&at: &usize| {
            let [before, BuildRecord { build: own, presence }] = [self.builds[at - 1], self.builds[at]];
            own != build && own.version == before.build.version && !matches!(presence, Presence::Fixed | Presence::Back)
        };
        if let Some(at) =
            (1..older).find(|at| repeats(at) && self.builds[..*at].iter().any(|record| record.presence.fails()))
        {
            self.builds.remove(at);
        }
    }

    /// A failure is proof, so a case that works does not overrule another of the same bug that fails.
    pub(super) fn learn_presence(&mut self, build: BuildId, presence: Presence) {
        let is_known_to_fail = self.presence_in(build).is_some_and(Presence::fails);
        if !is_known_to_fail && (presence != Presence::Unclear || self.presence_in(build).is_none()) {
            self.set_presence(build, presence);
        }
    }

    /// Whether it is new again after a fix, and not only a new finding whose releases have a gap.
    pub(super) fn is_reopened(&self) -> bool {
        let has_come_back = self.builds.iter().any(|record| record.presence == Presence::Back);
        self.state == State::New && self.state_changed > 0 && has_come_back
    }

    /// Whether the finding is marked as fixed in this build or an earlier one.
    fn is_fixed_by(&self, build: BuildId) -> bool {
        let named = self.reference.as_ref().and_then(|text| text.parse::<BuildId>().ok());
        let fix = named.unwrap_or(self.toolkit.into());
        let is_earlier_nightly = fix.fingerprint.is_some()
            && self.position_of(build).zip(self.position_of(fix)).is_some_and(|(own, fix)| own < fix);
        self.state == State::Fixed && !build.is_older_than(fix) && !is_earlier_nightly
    }
}

impl Transaction<'_> {
    /// A bug that is marked as fixed is new again when a build that it was not known in has it.
    pub(super) fn note_failure(&mut self, id: &str, build: BuildId) -> Result<()> {
        for mut finding in self.chain(id)? {
            let was_known = finding.position_of(build).is_some_and(|at| finding.builds[at].presence.fails());
            if !was_known && finding.is_fixed_by(build) {
                tracing::info!("finding {} is back in CUDA {build}: {}", finding.id, finding.title);
                finding.set_mark(State::New, None);
            }
            finding.learn_presence(build, Presence::Seen);
            self.save(&finding)?;
        }
        Ok(())
    }

    pub(super) fn note_matrix(&mut self, id: &str, analysis: &Analysis) -> Result<()> {
        let failing = analysis.builds_with(Outcome::Same);
        failing.iter().try_for_each(|build| self.note_failure(id, *build))?;
        // That the case works for other architectures says nothing about a build that lacks its own.
        let own = analysis
            .matrix
            .iter()
            .filter(|cell| cell.outcome == Outcome::Same)
            .map(|cell| (cell.arch, cell.debug))
            .collect_vec();
        let passing = analysis
            .matrix
            .iter()
            .filter(|cell| cell.outcome == Outcome::Pass && own.contains(&(cell.arch, cell.debug)));
        let absent = passing.map(|cell| cell.build()).dedup().filter(|build| !failing.contains(build));
        self.edit(id, |finding| absent.for_each(|build| finding.learn_presence(build, Presence::Absent))).map(drop)
    }

    /// Also stores the signature that the bug has on that build, so that its hits there are known.
    pub fn note_replay(&mut self, id: &str, replayed: &Replayed) -> Result<Presence> {
        let Entry { analysis, .. } = self.entry(id)?;
        let presence = match replayed.outcome {
            Outcome::Same => Presence::Seen,
            Outcome::Pass => Presence::Absent,
            // An ordinary error is the fix for a crash on invalid input.
            Outcome::Rejected if analysis.input != Validity::Valid => Presence::Absent,
            _ => Presence::Unclear,
        };
        if presence.fails() {
            self.note_failure(id, replayed.build)?;
        } else {
            self.edit(id, |finding| finding.learn_presence(replayed.build, presence))?;
        }
        if let Some(failure) = replayed.failure.as_deref().filter(|failure| failure.id != analysis.failure.id) {
            self.add_variant(id, &analysis.under_signature(failure.clone(), replayed.build))?;
        }
        Ok(presence)
    }

    /// Takes the replays of findings on one build, and gives the result for each that stands for a bug. A bug is not
    /// fixed while the case of one of its duplicates fails.
    pub(super) fn recheck(&mut self, replays: Vec<(String, Replayed)>) -> Result<FxHashMap<String, Recheck>> {
        let (mut firsts, mut still_failing) = (Vec::new(), FxHashSet::default());
        for (id, replayed) in &replays {
            let first = self.first_of_bug(id)?;
            if first.id == *id {
                firsts.push((first, replayed));
            } else if replayed.outcome == Outcome::Same {
                still_failing.insert(first.id);
            }
        }
        let mut results = FxHashMap::default();
        for (Finding { id, .. }, replayed) in firsts {
            let by_duplicate = Replayed { build: replayed.build, outcome: Outcome::Same, failure: None };
            let is_outvoted = replayed.outcome != Outcome::Same && still_failing.contains(&id);
            let result = self.recheck_bug(&id, if is_outvoted { &by_duplicate } else { replayed })?;
            results.insert(id, result);
        }
        for (id, replayed) in replays.iter().filter(|(id, _)| !results.contains_key(id)) {
            self.note_replay(id, replayed)?;
        }
        Ok(results)
    }

    /// As `note_replay`, but marks the finding as fixed or back, whatever was known of this build before.
    fn recheck_bug(&mut self, id: &str, replayed: &Replayed) -> Result<Recheck> {
        let (build, was_fixed) = (replayed.build, self.finding(id)?.is_fixed_by(replayed.build));
        let presence = self.note_replay(id, replayed)?;
        if presence == Presence::Absent {
            self.edit(id, |finding| finding.set_presence(build, presence))?;
        }
        let finding = self.finding(id)?;
        // An older build that lacks the bug has not fixed it.
        let mut later = finding.builds.iter().skip(finding.position_of(build).unwrap_or_default());
        let is_gone = presence == Presence::Absent && !later.any(|record| record.presence.fails());
        Ok(match replayed.outcome {
            Outcome::Same if was_fixed => self.set_state(id, State::New, None).map(|()| Recheck::Back)?,
            // A campaign may have met it first. It stays news in this build until a person marks it.
            Outcome::Same if finding.is_reopened() && finding.presence_in(build) == Some(Presence::Back) => {
                Recheck::Back
            }
            Outcome::Same => Recheck::StillFails,
            _ if is_gone && matches!(finding.state, State::New | State::Known | State::Reported) => {
                self.set_state(id, State::Fixed, Some(build.to_string())).map(|()| Recheck::Fixed)?
            }
            Outcome::Pass => Recheck::Passes,
            Outcome::Rejected => Recheck::Rejected,
            Outcome::Other => Recheck::FailsOtherwise,
            Outcome::Unsupported => Recheck::Unsupported,
        })
    }
}
