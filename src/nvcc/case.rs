//! Sources and the commands that make them fail, with no tie to the place that they came from.

use serde::{Deserialize, Serialize};

use super::driver::TRIVIAL_KERNEL;
use super::{Argument, Arguments};
use crate::syntax::{Source, count_tokens};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    /// The arguments of each nvcc call, in order.
    pub steps: Vec<Arguments>,
    /// The command that runs what was built, if the failure is the program's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Vec<String>>,
    /// Files that the run reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Source>,
    /// The one step goes to NVRTC, not to nvcc.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nvrtc: bool,
}

impl Recipe {
    pub fn of(arguments: Arguments) -> Self {
        Self { steps: vec![arguments], ..Self::default() }
    }

    pub fn map(&self, change: impl Fn(&Arguments) -> Arguments) -> Self {
        Self { steps: self.steps.iter().map(change).collect(), ..self.clone() }
    }

    /// Each with the step that compiles it.
    pub fn sources(&self) -> impl Iterator<Item = (&Arguments, &str)> {
        self.steps.iter().flat_map(|step| step.sources().map(move |source| (step, source)))
    }

    /// Only what builds.
    pub fn without_run(&self) -> Self {
        Self { run: None, inputs: Vec::new(), ..self.clone() }
    }

    /// With one more option, in place of any that it contradicts.
    pub fn with_option(&self, words: &[impl AsRef<str>]) -> Self {
        let words = || words.iter().map(AsRef::as_ref);
        let added = Arguments::parse(words());
        let sets_level = |option: &Argument| option.list().any(|entry| entry.starts_with("-O"));
        let contradicts = |old: &Argument, new: &Argument| match (new.name.as_str(), old.name.as_str()) {
            ("-G", "-dopt" | "-lineinfo") => true,
            ("-G", "-Xptxas" | "-Xcicc") | ("-O", "-Xcompiler") => sets_level(old),
            (new_name, old_name) => {
                new_name == old_name && (!new_name.starts_with("-X") || sets_level(old) && sets_level(new))
            }
        };
        self.map(|step| step.without(|old| added.0.iter().any(|new| contradicts(old, new))).with(words()))
    }

    /// The `NAME=value` words at the start of a run's command, and the rest.
    pub fn split_assignments(run: &[String]) -> (&[String], &[String]) {
        let is_assignment = |word: &&String| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        run.split_at(run.iter().take_while(is_assignment).count())
    }

    /// For sources that have been merged or deleted: names only the remaining ones, and drops steps left empty.
    pub fn restricted_to(&self, sources: &[Source]) -> Self {
        let is_gone = |name: &str| !sources.iter().any(|source| source.name == name);
        let mut recipe = self.map(|step| step.without(|argument| argument.is_source() && is_gone(&argument.value)));
        recipe.steps.retain(|step| step.0.iter().any(|argument| argument.is_input()));
        recipe
    }

    /// A one-line kernel under the options of the last step. What fails on that is the installation's fault.
    pub fn trivial_case(&self) -> Case {
        let options = self.steps.last().cloned().unwrap_or_default().without(|argument| {
            argument.is_input() || ["-o", "-include", "-I", "-isystem", "-x"].contains(&argument.name.as_str())
        });
        let mut case = Case::new(vec![Source::new("trivial.cu", TRIVIAL_KERNEL)], options.words());
        case.recipe.nvrtc = self.nvrtc;
        case
    }

    /// With these sources, which may be fewer than it names.
    pub fn case(&self, sources: Vec<Source>) -> Case {
        Case { recipe: self.restricted_to(&sources), sources }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Case {
    pub sources: Vec<Source>,
    pub recipe: Recipe,
}

impl Case {
    /// One call of nvcc with these options and all the sources.
    pub fn new(sources: Vec<Source>, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let words = options.into_iter().map(Into::into).chain(sources.iter().map(|source| source.name.clone()));
        Self { recipe: Recipe::of(Arguments::parse(words)), sources }
    }

    pub fn with_recipe(&self, recipe: Recipe) -> Self {
        Self { sources: self.sources.clone(), recipe }
    }

    pub fn map_arguments(&self, change: impl Fn(&Arguments) -> Arguments) -> Self {
        self.with_recipe(self.recipe.map(change))
    }

    pub fn tokens(&self) -> usize {
        self.sources.iter().map(|source| count_tokens(&source.text)).sum()
    }

    pub fn bytes(&self) -> usize {
        self.sources.iter().map(|source| source.text.len()).sum()
    }
}
