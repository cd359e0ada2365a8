//! What is known of the wrong code in a generated kernel.

use serde::{Deserialize, Serialize};

/// A way of running a kernel that gives the expected value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    /// As plain C++, clean under the sanitizers.
    Host,
    /// The PTX of the wrong build, in the evaluator.
    OwnPtx,
    /// The PTX that cicc makes with `-G` switched the other way, in the evaluator.
    OtherPtx,
    /// On the GPU, with ptxas's optimizer switched the other way.
    OtherAssembly,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Miscompile {
    /// What tells this bug from others. Empty until the kernel is reduced.
    pub needs: Vec<String>,
    /// `None` if the kernel faults.
    pub actual: Option<u64>,
    pub agreeing: Vec<Agreement>,
    /// The evaluator can run the PTX of the wrong build.
    pub is_evaluated: bool,
    pub ran_on_gpu: bool,
    /// Of the wrong build.
    pub ptx: Option<String>,
    /// For a bug of cicc, with `-G` switched the other way.
    pub other_ptx: Option<String>,
}

const SYMPTOM: &str = "wrong code: ";

impl Miscompile {
    pub fn symptom(needs: &[String]) -> String {
        format!("{SYMPTOM}{}", needs.join(", "))
    }

    /// Whether it needs all that a miscompile with this symptom does.
    pub fn needs_all_of(&self, symptom: &str) -> bool {
        let is_needed = |need| self.needs.iter().any(|own| own == need);
        symptom.strip_prefix(SYMPTOM).is_some_and(|needs| needs.split(", ").all(is_needed))
    }
}
