//! What a miscompile needs in order to show: the things that make it go away when they are taken out.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;

use super::{Checker, Mismatch, Test, ptx};
use crate::execute::Kernel;
use crate::execute::evaluator::Module;
use crate::verdict::Stage;

const IRREDUCIBLE_LOOP: &str = "a loop with two entries";
const LOOP: &str = "a loop";
const BRANCH: &str = "a branch";
const DEBUG: &str = "-G";

fn is_shape(need: &str) -> bool {
    [IRREDUCIBLE_LOOP, LOOP, BRANCH].contains(&need)
}

/// Something in a kernel's source that cicc may get wrong.
struct Feature {
    name: &'static str,
    pattern: &'static str,
    /// What takes it out.
    replacement: Option<&'static str>,
}

const fn feature(name: &'static str, pattern: &'static str, replacement: Option<&'static str>) -> Feature {
    Feature { name, pattern, replacement }
}

const FEATURES: [Feature; 17] = [
    feature("a narrow integer", r"\b(short|char)\b", Some("int")),
    feature("__int128", r"\b__int128\b", Some("long")),
    feature("floating point", r"\b(float|double)\b", Some("long")),
    feature("a bit-field", r"([{;]\s*\w[\w ]*\w) ?: ?\d[^;]*;", Some("$1;")),
    feature("a struct", r"\bstruct\b", None),
    feature("an array", r"\w \w+\[\d+\] ?[=;{\[]", None),
    feature("a lambda", r"\[[&=]", None),
    feature("a call that is not inlined", r"\b__noinline__\b", Some("")),
    feature("shared memory", r"\b__shared__\b", None),
    feature("an intrinsic", r"\b(__[a-z]\w*[a-z0-9]|atomic\w+)\(", None),
    feature("a division", r"[\w)\]] [/%] ", None),
    feature("a shift", r" (<<|>>)=? ", None),
    feature("a switch", r"\bswitch\b", None),
    feature("goto", r"\bgoto\b", None),
    feature(LOOP, r"\b(for|while)\b", None),
    feature("#pragma unroll", r"#pragma unroll.*", Some("#pragma unroll 1")),
    feature("a conditional expression", r" \? ", None),
];

impl Feature {
    fn regex(&self) -> Regex {
        Regex::new(self.pattern).expect("a valid pattern")
    }
}

/// Those that tell the bug from others, and those that its title names.
pub(super) struct Needs {
    pub identifying: Vec<String>,
    pub described: Vec<String>,
}

/// A test with a mismatch, from which things are taken out.
pub(super) struct Subject<'a> {
    checker: &'a Checker<'a>,
    test: &'a Test,
    mismatch: &'a Mismatch,
    ptx: String,
    opcodes: Vec<String>,
    /// All that it has, whether the mismatch needs it or not.
    has: Vec<String>,
}

impl<'a> Subject<'a> {
    pub fn new(checker: &'a Checker<'a>, test: &'a Test, mismatch: &'a Mismatch) -> Result<Self> {
        let ptx = checker.ptx(test.kernel.language, &test.kernel.text, &test.options)?.unwrap_or_default();
        let opcodes = ptx::opcodes(&ptx);
        let has = if mismatch.stage == Stage::Cicc {
            let present = FEATURES.iter().filter(|feature| feature.regex().is_match(&test.kernel.text));
            present
                .map(|feature| feature.name)
                .chain(test.options.has(DEBUG).then_some(DEBUG))
                .map(String::from)
                .collect()
        } else {
            let is_irreducible = Module::parse(&ptx).is_ok_and(|module| module.has_irreducible_loop());
            let branch = ptx::before_branch(&ptx).map(|_| BRANCH);
            let shapes = [is_irreducible.then_some(IRREDUCIBLE_LOOP), ptx::has_loop(&ptx).then_some(LOOP), branch];
            let families = opcodes.iter().map(|opcode| ptx::family(opcode)).unique();
            families.chain(shapes.into_iter().flatten().map(String::from)).collect()
        };
        Ok(Self { checker, test, mismatch, ptx, opcodes, has })
    }

    /// `None` if it cannot be taken out.
    fn goes_away_without(&self, need: &str) -> Result<Option<bool>> {
        let Test { kernel, options, .. } = self.test;
        if self.mismatch.stage == Stage::Cicc {
            let feature = FEATURES.iter().find(|feature| feature.name == need);
            let Some((feature, replacement)) = feature.and_then(|feature| Some((feature, feature.replacement?))) else {
                return Ok(None);
            };
            let text = feature.regex().replace_all(&kernel.text, replacement).into_owned();
            let changed = Test { kernel: Kernel { text, ..kernel.clone() }, ..self.test.clone() };
            let Some(probe) = self.checker.probe(&changed, self.mismatch)? else { return Ok(Some(false)) };
            return Ok(Some(!probe(&kernel.launch)?));
        }
        if is_shape(need) {
            return Ok(None);
        }
        let Some(cubin) = self.checker.cubin(&ptx::isolate(&self.ptx, need), options)? else { return Ok(Some(false)) };
        Ok(Some(self.mismatch.expectation.is_met_by(self.checker.run(&cubin, &kernel.launch)?.outputs())))
    }

    /// It is the known bug if it has all that that needs, and goes away without each that can be taken out.
    pub fn is_explained_by(&self, needs: &BTreeSet<String>) -> Result<bool> {
        // Hiding a common instruction hides most of a kernel, and any bug with it.
        let is_telling = |need: &String| {
            self.mismatch.stage == Stage::Cicc || !ptx::is_common(need) && ![LOOP, BRANCH].contains(&need.as_str())
        };
        if !needs.iter().all(|need| self.has.contains(need)) || !needs.iter().any(is_telling) {
            return Ok(false);
        }
        let mut is_shown = needs.contains(IRREDUCIBLE_LOOP);
        for need in needs {
            match self.goes_away_without(need)? {
                Some(false) => return Ok(false),
                outcome => is_shown |= outcome.is_some(),
            }
        }
        Ok(is_shown)
    }

    fn without_which_it_goes(&self, is_tried: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let tried = self.has.iter().filter(|need| is_tried(need));
        tried.map(|need| Ok((self.goes_away_without(need)? == Some(true)).then(|| need.clone()))).flatten_ok().collect()
    }

    /// Of an unreduced test. It may need more, and need these only by chance.
    pub fn first_guess(&self) -> Result<Vec<String>> {
        Ok(self.without_which_it_goes(|need| !ptx::is_common(need))?.into_iter().sorted().collect())
    }

    /// Of a reduced test.
    pub fn needs(&self) -> Result<Needs> {
        let same =
            |needs: Vec<String>| Needs { identifying: needs.iter().cloned().sorted().collect(), described: needs };
        let has = |need: &str| self.has.iter().any(|own| own == need);
        if self.mismatch.stage == Stage::Cicc {
            return Ok(same(if self.has.is_empty() { vec!["integer arithmetic".into()] } else { self.has.clone() }));
        }
        if has(IRREDUCIBLE_LOOP) {
            return Ok(same(vec![IRREDUCIBLE_LOOP.into()]));
        }
        let needed = self.without_which_it_goes(|_| true)?;
        let present = self.has.iter().filter(|need| !is_shape(need)).cloned().collect_vec();
        let computes = |family: &&String| !["ld", "st", "mov"].contains(&family.split('.').next().unwrap_or_default());
        let rare =
            |families: &[String]| families.iter().filter(|family| !ptx::is_common(family)).cloned().collect_vec();
        let computing = |families: &[String]| families.iter().filter(computes).cloned().collect_vec();
        let first_of = |lists: Vec<Vec<String>>| lists.into_iter().find(|list| !list.is_empty()).unwrap_or_default();
        let named = first_of(vec![computing(&needed), computing(&present), present]);
        // Where the condition of a branch is needed, what the branch skips is not what is miscompiled.
        let condition = ptx::before_branch(&self.ptx).filter(|_| !has(LOOP) && named.iter().any(|need| need == "setp"));
        let shape = if has(LOOP) { Some(LOOP) } else { condition.as_ref().map(|_| BRANCH) }.map(String::from);
        let opcodes = condition.as_ref().unwrap_or(&self.opcodes).iter();
        let described = opcodes.filter(|opcode| named.contains(&ptx::family(opcode))).cloned().collect_vec();
        let named = described.iter().map(|opcode| ptx::family(opcode)).unique().collect_vec();
        let identifying = first_of(vec![rare(&named), named]);
        Ok(Needs {
            identifying: identifying.into_iter().chain(shape.clone()).sorted().collect(),
            described: described.into_iter().chain(shape).collect(),
        })
    }
}
