//! Changes to a command's options that often get round a compiler's bug. Each says what it costs.

use itertools::Itertools;

use super::Advisor;
use super::changes::{attribute_at, cost_of_dropping};
use super::workarounds::Harm;
use crate::minimize::flags::{optional, separated};
use crate::nvcc::{Argument, Arguments, Recipe, read_text};
use crate::syntax::{Language, TokenKind, pieces};
use crate::verdict::Stage;

const LESS_OPTIMIZED: &str = "the meaning stays the same, but all device code of this file may be slower";
const UNOPTIMIZED: &str = "the meaning stays the same, but the device code of this file may be several times slower";

/// In the order in which they are tried. One that works makes the later ones of its name needless.
const FOR_DEVICE_CODE: [(&str, Harm, &str); 7] = [
    ("-rdc=true", Harm::Restricts, "the program needs a device link step, and calls may be slower"),
    ("-Xptxas -O2", Harm::Slower, LESS_OPTIMIZED),
    ("-Xptxas -O1", Harm::Slower, LESS_OPTIMIZED),
    ("-Xcicc -O1", Harm::Slower, LESS_OPTIMIZED),
    ("-Xptxas -O0", Harm::MuchSlower, UNOPTIMIZED),
    ("-Xcicc -O0", Harm::MuchSlower, UNOPTIMIZED),
    ("-G", Harm::MuchSlower, UNOPTIMIZED),
];
const FOR_HOST_CODE: [(&str, Harm, &str); 2] = [
    ("-O1", Harm::Slower, "the host code of this file may be slower"),
    ("-O0", Harm::MuchSlower, "the host code of this file may be several times slower"),
];

pub(super) struct FlagChange {
    pub removed: Option<Argument>,
    pub added: Option<Argument>,
    pub harm: Harm,
    pub cost: String,
    /// It may choose other text in the user's files, which a preprocessed case cannot show.
    pub selects_text: bool,
    /// It only holds the optimizer back.
    pub is_for_optimizer: bool,
}

impl FlagChange {
    fn new(harm: Harm, cost: impl Into<String>) -> Self {
        Self { removed: None, added: None, harm, cost: cost.into(), selects_text: false, is_for_optimizer: false }
    }

    /// It takes the place of the recipe's option that sets the same thing.
    fn adding(self, option: &str, recipe: &Recipe) -> Option<Self> {
        let added = Arguments::parse(option.split(' ')).0.remove(0);
        let removed = options_of(recipe).into_iter().find(|other| set_alike(other, &added));
        let is_new = removed.as_ref().is_none_or(|old| old.value != added.value);
        is_new.then_some(Self { removed, added: Some(added), ..self })
    }

    pub fn apply(&self, recipe: &Recipe) -> Recipe {
        let is_gone = |flag: &Argument| {
            self.removed.as_ref().is_some_and(|removed| (&flag.name, &flag.value) == (&removed.name, &removed.value))
                || self.added.as_ref().is_some_and(|added| set_alike(flag, added))
        };
        recipe.map(|step| separated(step).without(is_gone).with(self.added.iter().flat_map(|added| &added.words)))
    }

    pub fn summary(&self) -> String {
        match (&self.removed, &self.added) {
            (Some(removed), Some(added)) => format!("use {added} in place of {removed}"),
            (Some(removed), None) => format!("leave out {removed}"),
            (None, added) => format!("add {}", added.iter().join("")),
        }
    }

    /// The same for the steps of one option, such as the levels of `-Xptxas -O`.
    pub fn family(&self) -> Option<&str> {
        self.added.as_ref().map(|added| added.name.as_str()).filter(|name| *name != "-D")
    }
}

fn options_of(recipe: &Recipe) -> Vec<Argument> {
    optional(&recipe.map(separated))
}

fn set_alike(first: &Argument, second: &Argument) -> bool {
    let subject = |flag: &Argument| match flag.name.as_str() {
        "-D" => flag.value.split('=').next().map(String::from),
        name if name.starts_with("-X") => {
            Some(if flag.value.starts_with("-O") { "-O".into() } else { flag.value.clone() })
        }
        _ => None,
    };
    first.name == second.name && subject(first) == subject(second)
}

impl Advisor<'_> {
    pub(super) fn flag_changes(&self) -> Vec<FlagChange> {
        let changes = self.without_needed_options().chain(self.without_macros()).chain(self.other_standard());
        changes.chain(self.without_attributes()).chain(self.less_optimized()).collect()
    }

    /// Those that the reduced case needs for its failure.
    fn without_needed_options(&self) -> impl Iterator<Item = FlagChange> {
        const FIND_FILES: [&str; 8] = ["", "-I", "-isystem", "-include", "-x", "-L", "-l", "-ccbin"];
        let needed = options_of(&self.analysis.case.recipe);
        let is_needed = move |flag: &Argument| {
            needed.iter().any(|other| (&other.name, &other.value) == (&flag.name, &flag.value))
                && !FIND_FILES.contains(&flag.name.as_str())
                && flag.name != "-std"
        };
        options_of(self.recipe).into_iter().filter(is_needed).map(|flag| {
            let change = match flag.name.as_str() {
                "-G" | "-g" | "-lineinfo" => {
                    FlagChange::new(Harm::None, "debuggers and profilers know less about this file")
                }
                "-expt-relaxed-constexpr" | "-extended-lambda" => {
                    FlagChange::new(Harm::Restricts, "this file can no longer use what it allows")
                }
                "-O" | "-dlto" | "-dopt" | "-extra-device-vectorization" => {
                    FlagChange::new(Harm::Slower, "the code of this file may be slower")
                }
                "-use_fast_math" | "-ftz" | "-prec-div" | "-prec-sqrt" | "-fmad" => {
                    FlagChange::new(Harm::ChangesBehaviour, "floating-point results and speed change")
                }
                _ => FlagChange::new(
                    Harm::ChangesBehaviour,
                    "what the option does is lost, which linking or running may show",
                ),
            };
            FlagChange { removed: Some(flag), ..change }
        })
    }

    /// The command's macros that a condition asks for in the files of the trigger.
    fn without_macros(&self) -> impl Iterator<Item = FlagChange> {
        let files = self.places().into_iter().map(|place| place.file).unique();
        let texts = files.filter_map(|file| read_text(&file).ok()).collect_vec();
        let directives =
            texts.iter().flat_map(|text| pieces(text, Language::Cpp)).filter(|(kind, _)| *kind == TokenKind::Directive);
        let conditions = directives
            .filter_map(|(_, line)| line.get(1..))
            .map(str::trim_start)
            .filter(|line| line.starts_with("if") || line.starts_with("elif"));
        let asked =
            conditions.flat_map(|line| pieces(line, Language::Cpp)).map(|(_, word)| word.to_owned()).collect_vec();
        options_of(self.recipe).into_iter().filter(|flag| flag.name == "-D").filter_map(move |flag| {
            let name = asked.iter().find(|word| flag.value.split('=').next() == Some(word.as_str()))?;
            let change = FlagChange::new(
                Harm::ChangesBehaviour,
                format!("the file is built as it is written for a build without {name}"),
            );
            Some(FlagChange { removed: Some(flag), selects_text: true, ..change })
        })
    }

    fn other_standard(&self) -> Option<FlagChange> {
        let given = self.recipe.steps.iter().find_map(|step| step.value("-std"));
        let other = match given {
            None | Some("c++17" | "c++23") => "c++20",
            Some(_) => "c++17",
        };
        let cost = format!(
            "the file is compiled as {}, in which libraries may declare other things than in the rest of the program",
            other.to_uppercase()
        );
        // A newer standard seldom takes a header round the trigger, but an older one often does.
        let is_older = given.is_some_and(|given| given > other && given != "c++98");
        let is_in_header = self.input.telling_tokens().iter().any(|&at| !self.input.is_in_source(at));
        let change = FlagChange { selects_text: is_older && is_in_header, ..FlagChange::new(Harm::Restricts, cost) };
        let has_front_end =
            matches!(self.analysis.failure.stage, Stage::Cudafe | Stage::Cicc | Stage::Host | Stage::Nvrtc);
        change.adding(&format!("-std={other}"), self.recipe).filter(|_| has_front_end)
    }

    /// A macro reaches every use of an attribute, also those in headers that are not the user's to change.
    fn without_attributes(&self) -> impl Iterator<Item = FlagChange> {
        let tree = &self.input.tree;
        let is_bare =
            |&at: &usize| tree.before(at) == "[" && tree.text(at + 1) == "]" && attribute_at(tree, at).is_some();
        let in_headers = self.input.survivors.keys().filter(|&&at| !self.input.is_in_source(at));
        let names = in_headers
            .map(|&at| tree.text(at))
            .unique()
            .filter(move |name| cost_of_dropping(name).is_some() && tree.occurrences(name).iter().all(is_bare));
        names.filter_map(|name| {
            let (harm, cost) = cost_of_dropping(name)?;
            let change = FlagChange::new(harm, format!("this switches [[{name}]] off everywhere: {cost}"));
            FlagChange { selects_text: true, ..change }.adding(&format!("-D{name}=maybe_unused"), self.recipe)
        })
    }

    fn less_optimized(&self) -> impl Iterator<Item = FlagChange> {
        let stage = self.analysis.failure.stage;
        let options: &[_] = match stage {
            Stage::Cudafe => &[],
            Stage::Host if !self.recipe.steps.iter().any(|step| step.has("-O")) => &[],
            Stage::Host => &FOR_HOST_CODE,
            Stage::Program => &[&FOR_HOST_CODE[..], &FOR_DEVICE_CODE].concat(),
            _ => &FOR_DEVICE_CODE,
        };
        // No option of ptxas reaches a stage before it.
        let reaches = |(option, ..): &&(&str, _, _)| stage != Stage::Cicc || !option.starts_with("-Xptxas");
        let is_relocatable = self.recipe.steps.iter().any(|step| step.has("-dc"));
        let change = |&(option, harm, cost): &(&str, Harm, &str)| {
            let change = FlagChange { is_for_optimizer: true, ..FlagChange::new(harm, cost) };
            change.adding(option, self.recipe).filter(|_| !is_relocatable || !option.starts_with("-rdc"))
        };
        options.iter().filter(reaches).filter_map(change).collect_vec().into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_takes_the_place_of_the_one_that_sets_the_same_thing() {
        let recipe = Recipe::of(Arguments::parse("-c -Xptxas=-v,-O3 -std=c++20 a.cu".split(' ')));
        let adding = |option| FlagChange::new(Harm::None, "").adding(option, &recipe);
        let change = adding("-Xptxas -O1").unwrap();
        assert_eq!(change.summary(), "use -Xptxas -O1 in place of -Xptxas -O3");
        assert_eq!(change.apply(&recipe).steps[0].words().join(" "), "-c -Xptxas -v -std=c++20 -Xptxas -O1 a.cu");
        assert_eq!(adding("-G").unwrap().summary(), "add -G");
        assert!(adding("-std=c++20").is_none());
    }
}
