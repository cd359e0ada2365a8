//! Which build is wrong when they disagree, and which stage made it so.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Build;
use crate::execute::evaluator::{Evaluation, GaveUp};
use crate::execute::gpu::Ran;
use crate::execute::{Expectation, Outputs};
use crate::verdict::{Agreement, Stage};

/// What one kernel computes, by each way of finding that out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readings {
    pub own_ptx: Evaluation<Outputs>,
    /// `None` for a kernel that is written in PTX.
    pub other_ptx: Option<Evaluation<Outputs>>,
    pub host: Option<Outputs>,
    /// For `Own`, `OtherAssembly` and `OtherPtx`.
    pub on_gpu: [Option<Ran>; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub stage: Stage,
    pub expectation: Expectation,
    /// The word in its place; `None` for a fault.
    pub actual: Option<u64>,
    pub agreeing: Vec<Agreement>,
    /// The evaluator can run the PTX of the wrong build.
    pub is_evaluated: bool,
}

impl Mismatch {
    /// Whether it is of the same sort as `original`, and no less certain.
    pub fn is_like(&self, original: &Self) -> bool {
        self.stage == original.stage
            && self.is_evaluated >= original.is_evaluated
            && self.actual.is_some() >= original.actual.is_some()
            && original.agreeing.iter().all(|agreement| self.agreeing.contains(agreement))
    }
}

impl Readings {
    pub fn gave_up(&self) -> Option<&GaveUp> {
        [&self.own_ptx].into_iter().chain(&self.other_ptx).find_map(|evaluation| evaluation.as_ref().err())
    }

    pub fn agree(&self) -> bool {
        let evaluated = [&self.own_ptx].into_iter().chain(&self.other_ptx).flatten();
        evaluated.chain(&self.host).map(Some).chain(self.on_gpu.iter().flatten().map(Ran::outputs)).all_equal()
    }

    /// What each has in the first word in which some differ.
    pub fn summary(&self) -> String {
        let [own, plain, debug] = self.on_gpu.each_ref().map(|ran| ran.as_ref()?.outputs());
        let all = [
            ("host", self.host.as_ref()),
            ("evaluator", self.own_ptx.as_ref().ok()),
            ("evaluator with -G", self.other_ptx.iter().flatten().next()),
            ("GPU", own),
            ("GPU with -Xptxas -O0", plain),
            ("GPU with -G", debug),
        ];
        let all = all.into_iter().filter_map(|(name, outputs)| Some((name, outputs?))).collect_vec();
        let Some(index) = all.iter().filter_map(|(_, outputs)| outputs.first_difference(all[0].1)).min() else {
            return "a kernel faults or does not finish".into();
        };
        format!(
            "word {index}: {}",
            all.iter().map(|(name, outputs)| format!("{name} {:#x}", outputs.word(index))).join(", ")
        )
    }

    /// The first build that can be blamed.
    pub fn suspect(&self) -> Option<(Build, Mismatch)> {
        <Build as strum::IntoEnumIterator>::iter().find_map(|build| Some((build, self.mismatch(build)?)))
    }

    /// The right outputs are the host's, or else the evaluator's. One alone blames nothing without a GPU, and the
    /// evaluator alone blames nothing at all.
    pub fn mismatch(&self, build: Build) -> Option<Mismatch> {
        let [own, plain, debug] = self.on_gpu.each_ref().map(Option::as_ref);
        let (ptx, other_ptx, ran, other_assembly) = match build {
            Build::Own => (&self.own_ptx, self.other_ptx.as_ref(), own, plain),
            Build::OtherAssembly => (&self.own_ptx, self.other_ptx.as_ref(), Some(plain?), own),
            Build::OtherPtx => (self.other_ptx.as_ref()?, Some(&self.own_ptx), debug, None),
        };
        // A kernel that reads what was never set may agree with the host by chance. The evaluator gives up on it.
        let other_ptx = other_ptx.map(Result::as_ref).transpose().ok()?;
        let expected = self.host.as_ref().or(ptx.as_ref().ok())?;
        let actual = match ran {
            Some(Ran::TimedOut) => return None,
            Some(ran) => ran.outputs(),
            None => Some(ptx.as_ref().ok()?),
        };
        let expectation = match actual {
            Some(actual) => {
                let index = expected.first_difference(actual)?;
                Expectation::Word { index, value: expected.word(index) }
            }
            None => Expectation::NoFault,
        };
        let readings = [
            (Agreement::Host, self.host.as_ref()),
            (Agreement::OwnPtx, ptx.as_ref().ok()),
            (Agreement::OtherPtx, other_ptx),
            (Agreement::OtherAssembly, other_assembly.and_then(Ran::outputs)),
        ];
        let agreeing =
            readings.iter().filter(|(_, outputs)| *outputs == Some(expected)).map(|pair| pair.0).collect_vec();
        let has = |agreement| agreeing.contains(&agreement);
        let is_only_evaluated = !has(Agreement::Host) && !has(Agreement::OtherAssembly);
        let is_source_sound = has(Agreement::Host) || other_ptx.is_none() || has(Agreement::OtherPtx);
        let stage = match ptx {
            _ if is_only_evaluated || !is_source_sound => return None,
            Ok(_) if has(Agreement::OwnPtx) => Stage::Ptxas,
            Ok(_) if ran.is_some() || has(Agreement::OtherPtx) => Stage::Cicc,
            Err(GaveUp::Unknown(_) | GaveUp::Limit) if has(Agreement::OtherAssembly) => Stage::Ptxas,
            Err(_) if has(Agreement::OtherPtx) => Stage::Cicc,
            _ => return None,
        };
        let actual = match expectation {
            Expectation::Word { index, .. } => actual.map(|actual| actual.word(index)),
            Expectation::NoFault => None,
        };
        Some(Mismatch { stage, expectation, actual, agreeing, is_evaluated: ptx.is_ok() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the host, the two PTXs and the three cubins: a digit is a value, `-` no reading, `?` one that was given up.
    fn blame(readings: &str) -> Option<(Build, Stage)> {
        let [host, own_ptx, other_ptx, own, plain, debug] = readings.replace(' ', "").chars().collect_array().unwrap();
        let outputs = |digit: char| digit.to_digit(10).map(|value| Outputs::from_iter([value.into()]));
        let evaluated = |digit| outputs(digit).ok_or(GaveUp::Unspecified);
        let readings = Readings {
            own_ptx: evaluated(own_ptx),
            other_ptx: (other_ptx != '-').then(|| evaluated(other_ptx)),
            host: outputs(host),
            on_gpu: [own, plain, debug].map(|digit| outputs(digit).map(Ran::Finished)),
        };
        readings.suspect().map(|(build, mismatch)| (build, mismatch.stage))
    }

    #[test]
    fn a_stage_is_blamed_only_against_two_opinions() {
        for (readings, blamed) in [
            ("1 11 111", None),
            ("1 21 ---", Some((Build::Own, Stage::Cicc))),
            ("1 12 ---", Some((Build::OtherPtx, Stage::Cicc))),
            ("1 22 ---", None),
            ("- 21 ---", None),
            ("- 21 221", None),
            ("1 2? ---", None),
            ("1 ?1 ---", None),
            ("1 ?1 231", Some((Build::Own, Stage::Cicc))),
            ("1 22 222", Some((Build::Own, Stage::Cicc))),
            ("1 21 111", None),
            ("1 11 211", Some((Build::Own, Stage::Ptxas))),
            ("1 11 221", Some((Build::Own, Stage::Ptxas))),
            ("1 11 121", Some((Build::OtherAssembly, Stage::Ptxas))),
            ("1 11 112", Some((Build::OtherPtx, Stage::Ptxas))),
            ("- 1- 21-", Some((Build::Own, Stage::Ptxas))),
            ("- 1- 12-", Some((Build::OtherAssembly, Stage::Ptxas))),
            ("- 1- 22-", None),
            ("- ?- 21-", None),
        ] {
            assert_eq!(blame(readings), blamed, "{readings}");
        }
    }
}
