//! Reads a grammar file. `docs/grammars.md` describes the format.

use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use smol_str::SmolStr;

use super::grammar::{Grammar, Section};
use super::rule::{Attributes, Need, Rule};
use super::template::TemplateReader;
use crate::nvcc::check_typography;
use crate::toolkit::{Arch, Version};

impl Grammar {
    pub(super) fn read_file(&mut self, file: &str, text: &str) -> Result<()> {
        let mut defaults = Attributes { weight: 1.0, ..Attributes::default() };
        self.sections.push(Section { name: file.into(), is_core: false });
        let mut lines = text.lines().enumerate().peekable();
        while let Some((index, line)) = lines.next() {
            if line.trim().is_empty() || line.starts_with('#') {
                continue;
            }
            let mut entry = line.trim_end().to_owned();
            while let Some((_, more)) = lines.next_if(|(_, next)| next.starts_with([' ', '\t'])) {
                entry.extend(["\n", more.trim()]);
            }
            self.read_entry(&entry, file, index + 1, &mut defaults).with_context(|| format!("{file}:{}", index + 1))?;
        }
        Ok(())
    }

    fn read_entry(&mut self, entry: &str, file: &str, line: usize, defaults: &mut Attributes) -> Result<()> {
        check_typography(entry)?;
        let (header, template) =
            entry.split_once(" =>").map_or((entry, None), |(header, template)| (header, Some(template.trim())));
        let words: Vec<&str> = header.split_whitespace().collect();
        match (&words[..], template) {
            ([kind @ ("section" | "core"), name, attributes @ ..], None) => {
                *defaults = self.attributes(attributes, Attributes { weight: 1.0, ..Attributes::default() })?;
                self.sections.push(Section { name: (*name).into(), is_core: *kind == "core" });
            }
            (["spread", tags @ ..], None) => {
                for tag in tags {
                    self.spreading.push(self.symbols.intern(tag)?);
                }
            }
            ([head, name, attributes @ ..], Some(template)) => {
                let (category, pattern) = head
                    .strip_suffix(')')
                    .and_then(|head| head.split_once('('))
                    .map_or((*head, None), |(category, pattern)| (category, Some(pattern)));
                let pattern = pattern.map(|pattern| {
                    let (variable, filter) = if pattern.starts_with(char::is_uppercase) {
                        pattern.split_once(':').unwrap_or((pattern, ""))
                    } else {
                        ("", pattern)
                    };
                    anyhow::Ok((
                        Some(SmolStr::from(variable)).filter(|name| !name.is_empty()),
                        self.symbols.filter(filter)?,
                    ))
                });
                let pattern = pattern.transpose()?;
                let mut attributes = self.attributes(attributes, defaults.clone())?;
                if category == "type" {
                    attributes.tags.push(self.symbols.intern(name)?);
                }
                let name = format!("{category}.{name}");
                self.rules.push(Rule {
                    key: xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32,
                    name,
                    file: file.into(),
                    line,
                    section: self.sections.len() - 1,
                    category: self.symbols.intern(category)?,
                    pieces: TemplateReader::read(
                        template,
                        pattern.as_ref().and_then(|pattern| pattern.0.clone()),
                        &mut self.symbols,
                    )?,
                    pattern,
                    attributes,
                    size: u32::MAX,
                });
            }
            _ => bail!("expected `CATEGORY NAME ATTRIBUTES => TEMPLATE`, or `section`, `core` or `spread` with a name"),
        }
        Ok(())
    }

    fn attributes(&mut self, words: &[&str], mut attributes: Attributes) -> Result<Attributes> {
        for word in words {
            let alternatives = |list: &str| list.split('|').map(SmolStr::from).collect();
            match word.split_once('=') {
                Some(("w", weight)) => {
                    let weight = weight.parse().ok().filter(|weight| (0.001..=1000.0).contains(weight));
                    attributes.weight =
                        weight.with_context(|| format!("`{word}`: a weight is a number from 0.001 to 1000"))?;
                }
                Some(("is", tags)) => {
                    for tag in tags.split(',') {
                        attributes.tags.push(self.symbols.intern(tag)?);
                    }
                }
                Some(("in", filter)) => attributes.context.0.extend(self.symbols.filter(filter)?.0),
                Some(("arch", list)) => {
                    let all = Arch { number: 0, suffix: None }..=Arch { number: u32::MAX, suffix: None };
                    attributes.needs.push(Need::Arch(
                        list.split(',').map(|range| open_range(range, all.clone())).collect::<Result<_>>()?,
                    ));
                }
                Some(("cuda", range)) => {
                    let all = Version { major: 0, minor: 0 }..=Version { major: u32::MAX, minor: 0 };
                    attributes.needs.push(Need::Toolkit(open_range(range, all)?));
                }
                Some(("flag", flags)) => attributes.needs.push(Need::Flag(alternatives(flags))),
                Some(("noflag", flags)) => attributes.needs.push(Need::NoFlag(alternatives(flags))),
                Some(("include", header)) => attributes.includes.push(header.into()),
                None if *word == "host" => attributes.reaches_host = true,
                _ => attributes.class = word.parse().ok().with_context(|| format!("`{word}` is not an attribute"))?,
            }
        }
        Ok(attributes)
    }
}

/// `a`, `a..b`, `a..` or `..b`.
fn open_range<T: FromStr<Err = Error> + Copy>(text: &str, all: RangeInclusive<T>) -> Result<RangeInclusive<T>> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let bound = |text: &str, open: &T| if text.is_empty() { Ok(*open) } else { text.parse() };
    Ok(bound(low, all.start())?..=bound(high, all.end())?)
}
