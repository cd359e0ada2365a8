//! Matches the paths of a pasted command or log, which are those of the user's machine, with the files that came along.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::{Either, Itertools};

use super::admission::{check_counts, check_file};
use super::portable::{self, normalized};
use super::{MAX_UPLOAD_BYTES, Upload};
use crate::nvcc::{Argument, Arguments, read_steps, with_options_files};
use crate::syntax::Source;

/// Stands for the folder that the command ran in, and is deep enough for any `../`.
const UNKNOWN_FOLDER: &str = "/?/?/?/?/?/?/?/?/?/?/?/?/?/?/?/?";
/// Without a source in the command, so many uploaded ones are all compiled.
const MOST_IMPLIED_SOURCES: usize = 4;
const MOST_NOTES_ON_FILES: usize = 5;
const MAX_OPTIONS_BYTES: usize = MAX_UPLOAD_BYTES / 64;

pub(super) fn read(text: &str, files: Vec<Source>) -> Result<Upload> {
    check_counts(files.len(), 0)?;
    let (files, problems): (Vec<Source>, Vec<String>) =
        files.into_iter().partition_map(|file| match check_file(&file) {
            Ok(()) => Either::Left(file),
            Err(problem) => Either::Right(format!("A file was left out: {problem}.")),
        });
    let mut notes = problems.into_iter().take(MOST_NOTES_ON_FILES).collect_vec();
    let layout = Layout::of(&files);
    let (step, root) = match choose_step(text, &files, &layout, &mut notes) {
        Err(error) => bail!([format!("{error:#}")].iter().chain(&notes).join("\n")),
        Ok(chosen) => chosen,
    };
    let mut searched = step.0.iter().filter(|argument| ["-I", "-isystem"].contains(&argument.name.as_str()));
    let lacks_a_folder = searched.any(|argument| layout.place(&argument.value, &root).is_none());
    let mut upload = portable::upload(files, &step, |path| layout.place(path, &root));
    // Headers that were chosen one by one have lost their folders.
    if lacks_a_folder && layout.folders.len() == 1 && layout.files.len() > 1 {
        upload.args.extend(["-I".into(), ".".into()]);
    }
    upload.notes.extend(notes);
    Ok(upload)
}

fn choose_step(text: &str, files: &[Source], layout: &Layout, notes: &mut Vec<String>) -> Result<(Arguments, Root)> {
    let text = text.trim();
    let is_only_options = text.is_empty() || text.starts_with('-') && !text.contains("nvcc");
    let steps = read_steps(&if is_only_options { format!("nvcc {text}") } else { text.to_owned() })?;
    // A build ends with the command that fails.
    let step =
        steps.iter().rfind(|step| step.sources().next().is_some()).or(steps.last()).context("there is no command")?;
    if steps.len() > 1 {
        notes.push(format!("The text has {} calls of nvcc, and the last that names a source was taken.", steps.len()));
    }
    let budget = std::cell::Cell::new(MAX_OPTIONS_BYTES);
    let read = |path: &str| {
        let found = layout.find(path).context("upload the command's options file too, or paste what it holds")?;
        let text = files.iter().find(|file| Path::new(&file.name) == found).map_or("", |file| &file.text);
        let rest = budget.get().checked_sub(text.len().max(MAX_OPTIONS_BYTES / 100));
        budget.set(rest.context("the options files are too many or too long")?);
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    check_counts(0, step.0.len())?;
    let mut step = with_options_files(step.clone(), &read, 0)?;
    check_counts(0, step.0.len())?;
    if step.sources().next().is_none() {
        let is_source = |name: &&str| name.ends_with(".cu") || name.ends_with(".ptx");
        let sources = files.iter().map(|file| file.name.as_str()).filter(is_source).collect_vec();
        ensure!(!sources.is_empty(), "the command names no source, and there is no .cu or .ptx file among the files");
        ensure!(
            sources.len() <= MOST_IMPLIED_SOURCES,
            "there are {} sources; name the one that fails in the command",
            sources.len()
        );
        step.0.extend(sources.into_iter().map(Argument::input));
    }
    let mut roots = Vec::new();
    for source in step.sources() {
        roots.push(Root::between(&absolute(source), layout.find(source)?));
    }
    Ok((step, roots.swap_remove(0)))
}

fn absolute(path: &str) -> PathBuf {
    normalized(&Path::new(UNKNOWN_FOLDER).join(path))
}

fn common_ending(one: &Path, other: &Path) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one == other).count()
}

/// A folder of the user's machine, and its name among the files.
struct Root {
    theirs: PathBuf,
    ours: PathBuf,
}

impl Root {
    /// From the two names of one file.
    fn between(theirs: &Path, ours: &Path) -> Self {
        let above = |path: &Path| path.ancestors().nth(common_ending(theirs, ours)).unwrap_or(path).to_owned();
        Self { theirs: above(theirs), ours: above(ours) }
    }
}

/// The names of the uploaded files, and of their folders.
struct Layout {
    files: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

impl Layout {
    fn of(sources: &[Source]) -> Self {
        let files: BTreeSet<PathBuf> = sources.iter().map(|file| file.name.clone().into()).collect();
        let folders = files.iter().flat_map(|file| file.ancestors().skip(1)).map(Path::to_owned).collect();
        Self { files, folders }
    }

    /// The file whose name ends most like this path, and of those the one nearest the top.
    fn find(&self, path: &str) -> Result<&Path> {
        let wanted = absolute(path);
        let named = self.files.iter().filter(|file| file.file_name() == wanted.file_name());
        match named.max_set_by_key(|file| (common_ending(file, &wanted), std::cmp::Reverse(file.iter().count())))[..] {
            [] => bail!("the command names {path}, which is not among the files"),
            [only] => Ok(only),
            [one, other, ..] => {
                bail!("{path} could be {} or {}; name it so in the command", one.display(), other.display())
            }
        }
    }

    /// A path is looked for beside the source's, and then among what was uploaded from elsewhere.
    fn place(&self, path: &str, root: &Root) -> Option<String> {
        let wanted = absolute(path);
        let beside = wanted.strip_prefix(&root.theirs).ok().map(|rest| normalized(&root.ours.join(rest)));
        let beside = beside.filter(|name| self.files.contains(name) || self.folders.contains(name));
        let elsewhere = || {
            let named = self.folders.iter().filter(|folder| folder.file_name().is_some() && wanted.ends_with(folder));
            let folder = named.max_by_key(|folder| folder.iter().count()).map(PathBuf::as_path);
            folder.or_else(|| self.find(path).ok()).map(Path::to_owned)
        };
        let name = beside.or_else(elsewhere)?;
        Some(if name.as_os_str().is_empty() { ".".into() } else { name.to_string_lossy().into_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(text: &str, names: &str) -> Result<String> {
        let file = |name: &str| Source::new(name, if name.ends_with(".rsp") { "-I/w/p/include -DA=1" } else { "" });
        let upload =
            Upload { files: names.split(',').map(file).collect(), command: Some(text.into()), ..Upload::default() };
        Ok(upload.into_case()?.0.recipe.steps[0].words().join(" "))
    }

    #[test]
    fn the_paths_of_a_command_are_found_among_the_files() {
        const PROJECT: &str = "p/src/case.cu,p/test/case.cu,p/include/a.h,p/build/includes.rsp,lib/inc/b.h";
        for (text, files, expected) in [
            ("", "case.cu,a.h", "-c case.cu"),
            ("-c -arch=sm_80", "case.cu", "-c -arch=sm_80 case.cu"),
            ("nvcc -c src/case.cu", "case.cu", "-c case.cu"),
            ("/usr/local/cuda/bin/nvcc -c \\\n ./case.cu -o /x/case.o", "case.cu", "-c case.cu"),
            ("nvcc -c -I/w/inc /w/case.cu", "case.cu,a.h", "-c case.cu -I ."),
            ("nvcc -c -Iinclude src/case.cu", PROJECT, "-c -I p/include p/src/case.cu"),
            ("cd build && nvcc -c -I../include -I.. ../test/case.cu", PROJECT, "-c -I p/include -I p p/test/case.cu"),
            (
                "nvcc -c -isystem /opt/lib/inc -include /w/p/include/a.h /w/p/src/case.cu",
                PROJECT,
                "-c -isystem lib/inc -include p/include/a.h p/src/case.cu",
            ),
            ("nvcc --options-file includes.rsp -c /w/p/src/case.cu", PROJECT, "-I p/include -DA=1 -c p/src/case.cu"),
            ("nvcc -c 'kernel - Copy.cu'", "my (2)/kernel - Copy.cu,a (1).h", "-c my__2_/kernel___Copy.cu"),
            ("nvcc -x cu -c a.cpp", "a.cpp", "-x cu -c a.cpp"),
            (
                "[1/2] nvcc -c a.cu\nFAILED: b.o\nnvcc -G -c b.cu -o b.o\nSegmentation fault\n",
                "a.cu,b.cu",
                "-G -c b.cu",
            ),
        ] {
            assert_eq!(command(text, files).unwrap_or_else(|error| panic!("{text}: {error:#}")), expected);
        }
    }

    #[test]
    fn what_is_harmless_is_dropped_or_kept() {
        for (options, expected) in [
            ("-MD -MT a.o -MF a.d -ccbin /opt/g++ -L/x -lcudart -Wl,-rpath,/x b.o", ""),
            ("-I/usr/local/cuda/include", ""),
            (
                r#"-gencode 'arch=compute_80,code="sm_80,compute_80"'"#,
                "-gencode arch=compute_80,code=[sm_80,compute_80]",
            ),
            (r#"-Xcompiler "-fPIC -Wall" -Xcompiler=-fdiagnostics-color=always"#, "-Xcompiler -fPIC,-Wall"),
            (r#"--compiler-options ''"'"'-fPIC'"'"''"#, "-Xcompiler -fPIC"),
            ("-Xfatbin -compress-all --split-compile=4", "-Xfatbin -compress-all --split-compile=4"),
            (
                "-forward-unknown-to-host-compiler -march=native -pthread",
                "-forward-unknown-to-host-compiler -march=native -pthread",
            ),
            (r#"-DNAME=\"x\""#, "-include ciccada-definitions.h"),
        ] {
            let line = command(&format!("nvcc {options} -c a.cu"), "a.cu")
                .unwrap_or_else(|error| panic!("{options}: {error:#}"));
            assert_eq!(line.split("-c a.cu").next().unwrap().trim(), expected);
        }
    }

    #[test]
    fn a_refusal_names_all_its_causes() {
        for (text, files, cause) in [
            ("nvcc -c -Xcompiler -fplugin=x --made-up a.cu", "a.cu", "`--made-up`"),
            ("nvcc -c src/b.cu", "a.cu", "names src/b.cu, which is not among the files"),
            ("nvcc -c a.cu", "x/a.cu,y/a.cu", "could be x/a.cu or y/a.cu"),
            ("nvcc -c a.cu", "../a.cu", "A file was left out: the path `../a.cu`"),
            ("nvcc -optf /w/flags.rsp -c a.cu", "a.cu", "options file"),
            ("nvcc -c -include /w/secret.h a.cu", "a.cu", "must be relative"),
            ("nvcc -c -I$HOME a.cu", "a.cu", "only your shell can expand"),
        ] {
            let refusal = format!("{:#}", command(text, files).unwrap_err());
            assert!(refusal.contains(cause), "{text}: {refusal}");
        }
    }
}
