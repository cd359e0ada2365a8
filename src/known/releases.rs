//! Which releases have a bug, as far as they were tried.

use std::fmt;

use itertools::Itertools;

use crate::toolkit::{BuildId, Version, published};
use crate::triage::{Analysis, Cell, Outcome, Validity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tried {
    Fails,
    Works,
    /// The release lacks the architecture, rejects the case, or fails on it in another way.
    Inconclusive,
    No,
}

/// Every published release and every other build that was tried, oldest first, each with its name.
#[derive(Debug)]
pub struct Releases(Vec<(String, Tried)>);

impl Releases {
    pub fn new(failing: &[BuildId], working: &[BuildId], inconclusive: &[BuildId]) -> Self {
        let lists = [(failing, Tried::Fails), (working, Tried::Works), (inconclusive, Tried::Inconclusive)];
        let tried = lists.into_iter().flat_map(|(builds, result)| builds.iter().map(move |build| (*build, result)));
        let tried = tried.unique_by(|(build, _)| *build).collect_vec();
        let builds_of = |version: Version| tried.iter().filter(|(build, _)| build.version == version).count();
        let untried = published().filter(|version| builds_of(*version) == 0).map(|version| (version.into(), Tried::No));
        let name = |build: BuildId| match builds_of(build.version) {
            2.. => build.to_string(),
            _ => build.version.to_string(),
        };
        let all = tried.iter().copied().chain(untried).sorted_by_key(|(build, _)| *build);
        Self(all.map(|(build, result)| (name(build), result)).collect())
    }

    /// From the matrix. A release works only if the case does for an architecture for which another release fails.
    pub fn of(analysis: &Analysis) -> Self {
        let cells = || analysis.matrix.iter();
        let failing_places = cells().filter(|cell| cell.outcome == Outcome::Same).map(|cell| (cell.arch, cell.debug));
        let failing_places = failing_places.collect_vec();
        let works = |cell: &&Cell| {
            // An ordinary error is the fix for a crash on invalid input.
            let is_diagnosed = cell.outcome == Outcome::Rejected && analysis.input == Validity::Invalid;
            (cell.outcome == Outcome::Pass || is_diagnosed) && failing_places.contains(&(cell.arch, cell.debug))
        };
        let failing = [analysis.builds_with(Outcome::Same), vec![analysis.build()]].concat();
        // A report of format 1 names the releases of its matrix, and not their builds.
        let is_listed = |build: &BuildId| cells().any(|cell| cell.build() != *build && cell.build().covers(*build));
        Self::new(
            &failing.into_iter().filter(|build| !is_listed(build)).collect_vec(),
            &cells().filter(works).map(Cell::build).collect_vec(),
            &cells().map(Cell::build).collect_vec(),
        )
    }

    pub fn failing(&self) -> String {
        self.list(Tried::Fails)
    }

    pub fn working(&self) -> String {
        self.list(Tried::Works)
    }

    pub fn has_untried(&self) -> bool {
        self.0.iter().any(|(_, result)| *result == Tried::No)
    }

    /// With "to" between the ends of three or more in a row.
    fn list(&self, wanted: Tried) -> String {
        let runs = self.0.chunk_by(|(_, one), (_, other)| one == other).filter(|run| run[0].1 == wanted);
        let spelled = runs.map(|run| match run {
            [(first, _), _, .., (last, _)] => format!("{first} to {last}"),
            _ => run.iter().map(|(name, _)| name).join(", "),
        });
        spelled.collect_vec().join(", ")
    }

    /// Where the change that shows at `position` came: there, or in a release before it that gave no answer.
    fn change_at(&self, position: usize) -> String {
        let name = &self.0[position].0;
        match self.0[..position].iter().rposition(|(_, result)| matches!(result, Tried::Fails | Tried::Works)) {
            None => format!("{name} or earlier"),
            Some(before) if before + 1 == position => name.clone(),
            Some(before) => format!("after {}, and no later than {name}", self.0[before].0),
        }
    }
}

/// As sentences on one line.
impl fmt::Display for Releases {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut sentences = Vec::new();
        let failing = self.0.iter().positions(|(_, result)| *result == Tried::Fails);
        if let Some((first, last)) = failing.minmax().into_option() {
            sentences.push(format!("First bad: {}.", self.change_at(first)));
            sentences.push(match (last..self.0.len()).find(|&later| self.0[later].1 == Tried::Works) {
                Some(fixed) => format!("First fixed: {}.", self.change_at(fixed)),
                None => format!("Not fixed as of {}.", self.0[last].0),
            });
        }
        for (label, result) in [
            ("Affected", Tried::Fails),
            ("Not affected", Tried::Works),
            ("Inconclusive", Tried::Inconclusive),
            ("Untried", Tried::No),
        ] {
            let list = self.list(result);
            sentences.extend((!list.is_empty()).then(|| format!("{label}: {list}.")));
        }
        out.write_str(&sentences.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(failing: &str, working: &str, inconclusive: &str) -> String {
        let builds = |list: &str| list.split_whitespace().map(|name| name.parse().unwrap()).collect_vec();
        Releases::new(&builds(failing), &builds(working), &builds(inconclusive)).to_string()
    }

    #[test]
    fn untried_releases_are_named_and_widen_the_first_bad_one() {
        assert_eq!(
            summary("13.5", "12.4 12.9 13.0", ""),
            "First bad: after 13.0, and no later than 13.5. Not fixed as of 13.5. Affected: 13.5. \
             Not affected: 12.4, 12.9, 13.0. Untried: 12.0 to 12.3, 12.5 to 12.8, 13.1 to 13.4."
        );
    }

    #[test]
    fn neighbours_give_an_exact_answer_and_an_inconclusive_release_gives_none() {
        assert!(summary("12.9", "12.8 13.0", "").starts_with("First bad: 12.9. First fixed: 13.0. "));
        assert!(
            summary("12.9", "13.1", "12.8 12.9 13.0")
                .starts_with("First bad: 12.9 or earlier. First fixed: after 12.9, and no later than 13.1. ")
        );
    }

    #[test]
    fn a_bug_that_came_back_is_not_fixed_and_two_builds_of_a_release_have_their_names() {
        assert!(
            summary("13.0 13.5.79", "13.1 13.5.37", "").contains("Not fixed as of 13.5.79. Affected: 13.0, 13.5.79.")
        );
    }
}
