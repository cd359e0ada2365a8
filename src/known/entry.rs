//! One file of the catalogue: a source that nvcc takes as it is, under a comment that holds TOML.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Releases;
use crate::nvcc::{Arguments, Case, Recipe};
use crate::syntax::Source;
use crate::toolkit::Version;
use crate::triage::{Analysis, Validity};
use crate::verdict::{Kind, Stage};

const PROGRAM: &str = "app";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownBug {
    /// That of its file, without the extension.
    #[serde(skip)]
    pub name: String,
    #[serde(skip, default = "no_source")]
    pub source: Source,
    /// What goes wrong on which construct. The stage is put before it.
    pub title: String,
    pub stage: Stage,
    pub kind: Kind,
    /// The message or signal, without names, numbers and offsets. It only selects the entries that are worth replaying.
    pub symptom: String,
    pub input: Validity,
    /// For nvcc, without the source's name.
    pub options: String,
    /// Both lists have only releases that the case was run on.
    #[serde(default)]
    pub fails_on: Vec<Version>,
    #[serde(default)]
    pub works_on: Vec<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workaround: Option<Workaround>,
}

/// Advice, and the edit of the source or the options that follows it, by which it is checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workaround {
    pub advice: String,
    pub replace: String,
    pub with: String,
}

fn no_source() -> Source {
    Source::new("", "")
}

impl KnownBug {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let parse = || {
            let text = text.replace("\r\n", "\n");
            let (header, source) = text.split_once("\n\n").context("no empty line follows its opening comment")?;
            let lines: Option<Vec<&str>> =
                header.lines().map(|line| line.strip_prefix("// ").or(line.strip_prefix("//"))).collect();
            let bug: Self = toml::from_str(&lines.context("it does not open with a comment")?.join("\n"))?;
            ensure!(shlex::split(&bug.options).is_some(), "a quote is not closed in its options");
            if let Some(Workaround { replace, .. }) = &bug.workaround {
                ensure!(source.contains(replace) || bug.options.contains(replace), "it has no `{replace}` to replace");
            }
            let (name, extension) = name_and_extension(path)?;
            Ok(Self { name, source: Source::new(format!("repro.{extension}"), source), ..bug })
        };
        parse().with_context(|| format!("{} is no entry of the catalogue", path.display()))
    }

    /// The entry for a reduced finding, as the file `path`. It has no releases and no workaround yet.
    pub fn of(analysis: &Analysis, path: &Path) -> Result<Self> {
        let Analysis { failure, case, .. } = analysis;
        ensure!(analysis.is_minimized, "the finding is not reduced yet");
        let ([source], [step]) = (&case.sources[..], &case.recipe.steps[..]) else {
            anyhow::bail!("an entry has one source and one call of nvcc, and this case has several");
        };
        let is_run = case.recipe.run.is_some();
        let needs_other_build = failure.comparison.is_some() && failure.kind != Kind::RejectsValid;
        ensure!(
            !case.recipe.nvrtc && !needs_other_build && is_run == (failure.kind == Kind::WrongCode),
            "an entry is a case that one call of nvcc fails on, or a campaign's kernel that it compiles wrongly"
        );
        let (name, extension) = name_and_extension(path)?;
        ensure!(source.name.ends_with(&format!(".{extension}")), "the entry's name must end as {} does", source.name);
        let options = step.without(|argument| argument.is_input() || argument.name == "-o").words();
        let quoted = options.into_iter().map(|word| match word.contains([' ', '"', '\'', '\\', '#']) {
            true => Ok(shlex::try_quote(&word)?.into_owned()),
            false => anyhow::Ok(word),
        });
        let title = analysis.title();
        Ok(Self {
            name,
            source: Source::new(format!("repro.{extension}"), &source.text),
            title: title.split_once(": ").map_or(&*title, |(_, rest)| rest).to_owned(),
            stage: failure.stage,
            kind: failure.kind,
            symptom: failure.lasting_symptom().to_owned(),
            input: analysis.input,
            options: quoted.collect::<Result<Vec<_>>>()?.join(" "),
            fails_on: Vec::new(),
            works_on: Vec::new(),
            workaround: None,
        })
    }

    pub fn file_name(&self) -> String {
        self.source.name.replacen("repro", &self.name, 1)
    }

    /// What [`Self::parse`] reads.
    pub fn file_text(&self) -> Result<String> {
        let header = toml::to_string(self)?;
        let lines = header.lines().map(|line| if line.is_empty() { "//\n".into() } else { format!("// {line}\n") });
        Ok(format!("{}\n{}\n", lines.collect::<String>(), self.source.text.trim_end()))
    }

    pub fn full_title(&self) -> String {
        format!("{}: {}", self.stage, self.title)
    }

    pub fn arguments(&self) -> Arguments {
        Arguments::parse(shlex::split(&self.options).unwrap_or_default())
    }

    /// Whether the case is a program, which prints the values that its kernel gets wrong.
    pub fn is_run(&self) -> bool {
        self.kind == Kind::WrongCode
    }

    pub fn case(&self) -> Case {
        let output = ["-o", PROGRAM].into_iter().filter(|_| self.is_run());
        let step = self.arguments().with([self.source.name.as_str()].into_iter().chain(output));
        let run = self.is_run().then(|| vec![format!("./{PROGRAM}")]);
        Case { sources: vec![self.source.clone()], recipe: Recipe { run, ..Recipe::of(step) } }
    }

    /// The entry as it is once the workaround's edit is made.
    pub fn worked_around(&self) -> Option<Self> {
        let Workaround { replace, with, .. } = self.workaround.as_ref()?;
        let source = Source::new(&self.source.name, self.source.text.replace(replace, with));
        Some(Self { source, options: self.options.replace(replace, with), ..self.clone() })
    }

    pub fn releases(&self) -> Releases {
        let builds = |versions: &[Version]| versions.iter().map(|&version| version.into()).collect_vec();
        Releases::new(&builds(&self.fails_on), &builds(&self.works_on), &[])
    }

    /// The release that fixed the bug, if `version` should have that fix.
    pub fn fix_before(&self, version: Version) -> Option<Version> {
        let last_bad = self.fails_on.iter().filter(|bad| **bad <= version).max()?;
        self.works_on.iter().copied().filter(|good| good > last_bad && *good <= version).min()
    }
}

fn name_and_extension(path: &Path) -> Result<(String, &str)> {
    let file_name = path.file_name().and_then(|name| name.to_str());
    let parts = file_name.and_then(|name| name.rsplit_once('.')).filter(|(_, ending)| ["cu", "ptx"].contains(ending));
    let (name, extension) = parts.context("the name of an entry ends in .cu or .ptx")?;
    Ok((name.to_owned(), extension))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::known::{FILES, catalogue, named};

    #[test]
    fn every_entry_is_as_ciccada_writes_it_and_was_seen_to_fail() {
        for bug in catalogue() {
            let file = FILES.get_file(bug.file_name()).unwrap().contents_utf8().unwrap();
            assert_eq!(bug.file_text().unwrap(), file, "run `ciccada catalogue update` on {}", bug.name);
            assert!(!bug.fails_on.is_empty() && !file.contains("+0x"), "{}", bug.name);
        }
        assert!(catalogue().iter().map(|bug| &bug.name).all_unique());
    }

    #[test]
    fn a_bug_is_back_only_in_a_release_after_its_fix() {
        let versions = |list: &[&str]| list.iter().map(|text| text.parse().unwrap()).collect_vec();
        let bug = KnownBug {
            fails_on: versions(&["12.9", "13.3"]),
            works_on: versions(&["12.8", "13.1", "13.2"]),
            ..named("negative-offset-initializer").unwrap().clone()
        };
        let fixes = versions(&["12.8", "12.9", "13.0", "13.2", "13.4"]).into_iter().map(|own| bug.fix_before(own));
        assert_eq!(fixes.collect_vec(), [None, None, None, Some(versions(&["13.1"])[0]), None]);
    }
}
