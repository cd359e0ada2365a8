//! Which build is wrong when they disagree, and which stage made it so.

use super::Build;
use crate::execute::gpu::Values;
use crate::verdict::Stage;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The build that is wrong, and the stage to blame for it.
    pub suspect: Build,
    pub stage: Stage,
    pub expected: Vec<u64>,
    pub agreeing: Vec<Build>,
}

impl Mismatch {
    /// The host is believed where it has a say; else the majority, and in a tie the least optimized build.
    pub fn among(results: &[(Build, Values)]) -> Option<Self> {
        let of = |wanted: Build| results.iter().find(|(build, _)| *build == wanted).map(|(_, values)| values);

        let votes = |(build, values): &&(Build, Values)| {
            (*build == Build::Host, results.iter().filter(|(_, other)| other == values).count(), *build == Build::Debug)
        };
        let expected = results.iter().filter(|(_, values)| values.is_ok()).max_by_key(votes)?.1.clone();
        let (agreeing, wrong): (Vec<_>, Vec<_>) = results.iter().partition(|(_, values)| *values == expected);
        let suspect = wrong.iter().map(|(build, _)| *build).find(|build| !build.is_only_a_witness())?;
        let same_ptx = match suspect {
            Build::Optimized => Build::PlainPtxas,
            Build::Debug => Build::OptimizedDebug,
            _ => Build::Optimized,
        };
        // PTX that one assembly gets right is right. Two wrong ones need not agree, if it reads what was never set.
        let stage = if of(same_ptx) == Some(&expected) { Stage::Ptxas } else { Stage::Cicc };
        Some(Self {
            suspect,
            stage,
            expected: expected.ok()?,
            agreeing: agreeing.into_iter().map(|(build, _)| *build).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn blame(values: &[u64]) -> Option<(Build, Stage)> {
        let builds = [Build::Optimized, Build::PlainPtxas, Build::Debug, Build::OptimizedDebug, Build::Host];
        let results = builds.into_iter().zip(values).map(|(build, value)| (build, Ok(vec![*value]))).collect_vec();
        Mismatch::among(&results).map(|mismatch| (mismatch.suspect, mismatch.stage))
    }

    #[test]
    fn the_stage_whose_change_changes_the_value_is_blamed() {
        assert_eq!(blame(&[1, 1, 1, 1, 1]), None);
        assert_eq!(blame(&[1, 1, 1, 2]), None);
        assert_eq!(blame(&[2, 1, 1, 1]), Some((Build::Optimized, Stage::Ptxas)));
        assert_eq!(blame(&[2, 1, 1, 2]), Some((Build::Optimized, Stage::Ptxas)));
        assert_eq!(blame(&[2, 2, 1, 1]), Some((Build::Optimized, Stage::Cicc)));
        assert_eq!(blame(&[2, 3, 1, 1]), Some((Build::Optimized, Stage::Cicc)));
        assert_eq!(blame(&[1, 2, 1, 1]), Some((Build::PlainPtxas, Stage::Ptxas)));
        assert_eq!(blame(&[1, 1, 2, 1]), Some((Build::Debug, Stage::Ptxas)));
        assert_eq!(blame(&[1, 1, 2, 2, 1]), Some((Build::Debug, Stage::Cicc)));
        assert_eq!(blame(&[2, 2, 2, 2, 1]), Some((Build::Optimized, Stage::Cicc)));
    }
}
