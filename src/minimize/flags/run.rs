//! Reduces the command that runs a program: its environment, launcher, arguments and input files. They often hold
//! secrets, so what the crash needs is replaced with neutral text wherever that keeps the crash.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::{apply, keeps_failing};
use crate::minimize::CompilerOracle;
use crate::nvcc::Recipe;
use crate::syntax::Source;

/// Each test builds the program again.
const MOST_TESTS_FOR_LINES: usize = 40;

#[derive(Clone, Debug, PartialEq)]
struct Run {
    words: Vec<String>,
    inputs: Vec<Source>,
}

pub(super) fn minimize(oracle: &mut CompilerOracle, sources: &[Source]) -> Result<()> {
    let (Some(words), Some(link)) = (oracle.recipe.run.clone(), oracle.recipe.steps.last()) else { return Ok(()) };
    let program = format!("./{}", link.value("-o").unwrap_or("a.out"));
    let best = Run { words, inputs: oracle.recipe.inputs.clone() };
    if best.words == [program.clone()] && best.inputs.is_empty() {
        return Ok(());
    }
    let with = |run: &Run, recipe: &Recipe| Recipe {
        run: Some(run.words.clone()),
        inputs: run.inputs.clone(),
        ..recipe.clone()
    };
    let stack_under = |recipe: &Recipe| {
        anyhow::Ok(oracle.verdict_under(recipe, sources)?.failure().map(|failure| failure.stack.clone()))
    };
    let stack = stack_under(&oracle.recipe)?;
    let crashes = |run: &Run| {
        if !keeps_failing(oracle, sources, |recipe| with(run, recipe))? {
            return Ok(false);
        }
        // Without its argument or file, a program can crash anew by handing a null pointer to the C library.
        let innermost = stack_under(&with(run, &oracle.recipe))?.and_then(|stack| stack.into_iter().next());
        Ok(stack.as_ref().zip(innermost).is_none_or(|(stack, innermost)| stack.contains(&innermost)))
    };
    let reduced = RunReducer { best, program, crashes: &crashes }.reduce()?;
    apply(oracle, |recipe| with(&reduced, recipe));
    Ok(())
}

struct RunReducer<'a> {
    best: Run,
    /// The word that names what was built.
    program: String,
    crashes: &'a dyn Fn(&Run) -> Result<bool>,
}

impl RunReducer<'_> {
    fn reduce(mut self) -> Result<Run> {
        let bare = Run { words: vec![self.program.clone()], inputs: Vec::new() };
        if !self.attempt(|run| *run = bare)? {
            self.drop_words()?;
            for index in (0..self.best.inputs.len()).rev() {
                self.attempt(|run| drop(run.inputs.remove(index)))?;
            }
            self.mask_words()?;
            for index in 0..self.best.inputs.len() {
                self.rename_input(index)?;
                self.reduce_input(index)?;
            }
        }
        Ok(self.best)
    }

    /// Whether the changed run is the best one now.
    fn attempt(&mut self, change: impl FnOnce(&mut Run)) -> Result<bool> {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        let holds = candidate == self.best || (self.crashes)(&candidate)?;
        if holds {
            self.best = candidate;
        }
        Ok(holds)
    }

    /// The position of the word that is executed: the program, or a launcher such as `timeout`.
    fn command_position(&self) -> usize {
        Recipe::split_assignments(&self.best.words).0.len()
    }

    /// The positions of the assignments and arguments.
    fn free_positions(&self) -> Vec<usize> {
        let is_free = |&at: &usize| at != self.command_position() && self.best.words[at] != self.program;
        (0..self.best.words.len()).filter(is_free).collect()
    }

    fn drop_words(&mut self) -> Result<()> {
        let command = self.command_position();
        if let Some(program) = self.best.words.iter().position(|word| *word == self.program) {
            self.attempt(|run| drop(run.words.drain(command..program)))?;
        }
        for at in self.free_positions().into_iter().rev() {
            self.attempt(|run| drop(run.words.remove(at)))?;
        }
        Ok(())
    }

    fn mask_words(&mut self) -> Result<()> {
        for at in self.free_positions() {
            let word = self.best.words[at].clone();
            if self.best.inputs.iter().any(|input| word == format!("./{}", input.name)) {
                continue;
            }
            // An assignment that lost its `=` would be taken for the command.
            let is_argument = at > self.command_position();
            let whole = ["x".to_owned(), masked(&word)].into_iter().filter(|_| is_argument);
            let value_only =
                word.split_once('=').map(|(key, value)| [format!("{key}=x"), format!("{key}={}", masked(value))]);
            for stand_in in whole.chain(value_only.into_iter().flatten()).unique() {
                if self.attempt(|run| run.words[at] = stand_in)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn rename_input(&mut self, index: usize) -> Result<()> {
        let old = self.best.inputs[index].name.clone();
        let extension = Path::new(&old).extension().map(|extension| format!(".{}", extension.display()));
        let new = format!("input{}{}", index + 1, extension.unwrap_or_default());
        if self.best.inputs.iter().all(|input| input.name != new) {
            self.attempt(|run| {
                let mentions = run.words.iter_mut().filter(|word| **word == format!("./{old}"));
                mentions.for_each(|word| *word = format!("./{new}"));
                run.inputs[index].name = new;
            })?;
        }
        Ok(())
    }

    fn reduce_input(&mut self, index: usize) -> Result<()> {
        let text = self.best.inputs[index].text.clone();
        let mut holds = |text: String| self.attempt(|run| run.inputs[index].text = text);
        let mut lines = text.split_inclusive('\n').collect_vec();
        let (mut size, mut start) = (lines.len(), 0);
        for _ in 0..MOST_TESTS_FOR_LINES {
            if start >= lines.len() {
                (size, start) = (size.min(lines.len()) / 2, 0);
            }
            if size == 0 {
                break;
            }
            let rest = [&lines[..start], &lines[lines.len().min(start + size)..]].concat();
            if holds(rest.concat())? { lines = rest } else { start += size }
        }
        holds(masked(&lines.concat())).map(drop)
    }
}

/// Keeps only the length and the punctuation.
fn masked(text: &str) -> String {
    let mask = |c: char| match c {
        '0'..='9' => "0".into(),
        _ if c.is_alphanumeric() => "x".repeat(c.len_utf8()),
        _ => c.to_string(),
    };
    text.chars().map(mask).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(line: &str, inputs: &[(&str, &str)]) -> Run {
        let inputs = inputs.iter().map(|&(name, text)| Source::new(name, text)).collect();
        Run { words: line.split(' ').map(String::from).collect(), inputs }
    }

    fn reduced(crashes: impl Fn(&Run) -> bool) -> Run {
        let inputs = [("staff.csv", "ann,1\nbob,2\ncy,3\ndee,4\ned,5\n"), ("keys", "k")];
        let best = run("KEY=s3cret MODE=fast timeout 9 ./app ./staff.csv ./keys --token=ab12", &inputs);
        RunReducer { best, program: "./app".into(), crashes: &|run| Ok(crashes(run)) }.reduce().unwrap()
    }

    #[test]
    fn what_the_crash_does_not_need_goes() {
        assert_eq!(reduced(|_| true), run("./app", &[]));
        assert_eq!(reduced(|run| run.words.contains(&"MODE=fast".into())), run("MODE=fast ./app", &[]));
    }

    #[test]
    fn a_value_that_only_has_to_be_there_is_masked() {
        let has = |run: &Run, start: &str, length| {
            run.words.iter().any(|word| word.starts_with(start) && word.len() >= start.len() + length)
        };
        assert_eq!(reduced(|run| has(run, "KEY=", 0) && has(run, "--token=", 4)), run("KEY=x ./app --token=xx00", &[]));
    }

    #[test]
    fn an_input_keeps_only_the_lines_that_matter() {
        let reads = |run: &Run, wanted: &str| {
            run.inputs
                .iter()
                .any(|input| run.words.contains(&format!("./{}", input.name)) && input.text.contains(wanted))
        };
        assert_eq!(reduced(|run| reads(run, ",4")), run("./app ./input1.csv", &[("input1.csv", "dee,4\n")]));
        assert_eq!(reduced(|run| reads(run, ",")), run("./app ./input1.csv", &[("input1.csv", "xx,0\n")]));
    }
}
