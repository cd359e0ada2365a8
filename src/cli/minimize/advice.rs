//! Tells the user where in their code a failure comes from, and what they can do about it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::advice::{Advisor, Patch, Place, Route, Thoroughness, Workaround, Workarounds};
use crate::cli::terminal::say;
use crate::process::Interrupted;
use crate::report::Destination;
use crate::syntax::Source;

const LONGEST_LINE: usize = 140;
/// What `diff` gives by default.
const CONTEXT_LINES: usize = 3;

/// The report is written by now, so nothing that goes wrong here fails the command.
pub fn print(advisor: &Advisor, first_step: Option<&[Source]>, thoroughness: Thoroughness, destination: &Destination) {
    let printed = print_places(advisor, first_step).and_then(|()| match thoroughness {
        Thoroughness::None => Ok(()),
        _ => print_workarounds(&advisor.workarounds(thoroughness)?, destination),
    });
    match printed {
        Err(error) if error.is::<Interrupted>() => tracing::info!("the search for workarounds was stopped"),
        Err(error) => tracing::warn!("the search for workarounds failed: {error:#}"),
        Ok(()) => {}
    }
}

fn print_places(advisor: &Advisor, first_step: Option<&[Source]>) -> Result<()> {
    let places = advisor.places();
    if !places.is_empty() {
        say!("\nthe case comes from these lines, the likeliest first:");
    }
    places.iter().try_for_each(print_place)?;
    let (heading, place) = match advisor.route(first_step)? {
        Some(Route::Use(place)) => ("this line of yours leads there", place),
        Some(Route::Include(place)) => ("this line of yours brings that header in", place),
        None => return Ok(()),
    };
    say!("{heading}:");
    print_place(&place)
}

fn print_place(place: &Place) -> Result<()> {
    let owner = place.owner.as_ref().map(|owner| format!(" in {}", printable(owner)));
    say!("  {}{}", name_of(place), owner.unwrap_or_default());
    if let Some(text) = &place.text {
        say!("      {}", printable(text));
    }
    Ok(())
}

fn print_workarounds(Workarounds { found, tried, untried }: &Workarounds, destination: &Destination) -> Result<()> {
    if found.is_empty() {
        say!("\nno workaround was found; candidates tried on your files and command: {tried}");
    } else {
        say!("\nyour command works with each of these, the least harmful first:");
    }
    for (Workaround { summary, cost, patch }, number) in found.iter().zip(1..) {
        let place = patch.as_ref().map(|(place, _)| format!(" at {}", name_of(place)));
        say!("  {number}. {}{}", printable(summary), place.unwrap_or_default());
        say!("     {cost}");
        if let Some((_, patch)) = patch {
            print_patch(patch, destination)?;
        }
    }
    if *untried > 0 {
        say!("--workarounds all would try {untried} more");
    }
    Ok(())
}

fn print_patch(patch: &Patch, destination: &Destination) -> Result<()> {
    let file = from_here(&patch.file);
    let changed = String::from_utf8_lossy(&patch.diff(&file, 0)).into_owned();
    for line in changed.lines().skip(2).filter(|line| line.starts_with(['-', '+'])) {
        say!("       {} {}", &line[..1], printable(line[1..].trim()));
    }
    let stem = file.file_name().unwrap_or_default().to_string_lossy();
    let Some(saved) = destination.add_patch(&stem, &patch.diff(&file, CONTEXT_LINES))? else {
        say!("     it is not saved as a patch, since there is no room for one outside the report's folder");
        return Ok(());
    };
    // A leading `./` keeps a name from passing for an option.
    let [file, saved] = [file, saved].map(|path| match path.to_string_lossy() {
        name if name.starts_with('-') => format!("./{name}"),
        name => name.into_owned(),
    });
    let words = ["patch"].into_iter().chain(patch.has_carriage_returns().then_some("--binary")).chain([&*file, &saved]);
    say!("     to apply it: {}", without_controls(&shlex::try_join(words)?));
    Ok(())
}

fn name_of(place: &Place) -> String {
    format!("{}:{}", without_controls(&from_here(&place.file).to_string_lossy()), place.line)
}

/// Relative if it lies below the current folder.
fn from_here(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).to_owned()
}

fn printable(text: &str) -> String {
    match text.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => without_controls(&text[..end]) + " ...",
        None => without_controls(text),
    }
}

/// A file's text must not steer the terminal.
fn without_controls(text: &str) -> String {
    text.replace(char::is_control, " ")
}
