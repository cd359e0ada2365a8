//! Lets a command read a changed copy of one file, with all the others where it expects them.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::nvcc::{Argument, Arguments, Recipe};
use crate::process::Workspace;

/// The file system once more, made of links, but for the changed file and the folders on the way to it.
pub(super) struct Mirror {
    workspace: Workspace,
}

impl Mirror {
    /// `readers` are the files that may include `file`. Their folders are made anew too, since `..` leads out of a
    /// linked one. All paths are canonical.
    pub fn new(file: &Path, bytes: &[u8], readers: &BTreeSet<PathBuf>) -> Result<Self> {
        let mirror = Self { workspace: Workspace::new()? };
        let files = readers.iter().map(PathBuf::as_path).chain([file]);
        let folders: BTreeSet<&Path> = files.flat_map(|file| file.ancestors().skip(1)).collect();
        folders.iter().try_for_each(|folder| std::fs::create_dir_all(mirror.image(folder)))?;
        // No link exists yet, so this cannot write to a file of the user's.
        std::fs::write(mirror.image(file), bytes)?;
        for entry in folders.iter().flat_map(std::fs::read_dir).flatten().flatten() {
            let path = entry.path();
            if path != file && !folders.contains(&*path) {
                let real = entry.file_type()?.is_symlink().then(|| path.canonicalize().ok()).flatten();
                let mirrored = real.filter(|real| real == file || folders.contains(&**real));
                symlink(mirrored.map_or(path.clone(), |real| mirror.image(&real)), mirror.image(&path))?;
            }
        }
        Ok(mirror)
    }

    /// With its sources and headers taken from the mirror. It still runs in `cwd`.
    pub fn redirect(&self, recipe: &Recipe, cwd: &Path) -> Recipe {
        let mirrored = |path: &str| {
            let path = cwd.join(path);
            // A source that is a link finds its headers beside the link.
            let real = if path.is_file() {
                path.parent()?.canonicalize().ok()?.join(path.file_name()?)
            } else {
                path.canonicalize().ok()?
            };
            Some(self.image(&real).to_str()?.to_owned())
        };
        let redirect = |argument: &Argument| match argument.name.as_str() {
            _ if argument.is_source() => mirrored(&argument.value).map(|path| Argument::input(&path)),
            "-I" | "-isystem" | "-include" => {
                mirrored(&argument.value).map(|path| Argument::option(&argument.name, &path))
            }
            _ => None,
        };
        recipe.map(|step| Arguments(step.0.iter().map(|old| redirect(old).unwrap_or_else(|| old.clone())).collect()))
    }

    fn image(&self, path: &Path) -> PathBuf {
        self.workspace.path().join(path.strip_prefix("/").unwrap_or(path))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_way_to_the_file_leads_to_its_copy_and_the_original_stays() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        for name in ["include/a.h", "include/b.h", "src/main.cu"] {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), "old").unwrap();
        }
        symlink(root.join("include/a.h"), root.join("src/link.h")).unwrap();
        let mirror = Mirror::new(&root.join("include/a.h"), b"new", &[root.join("src/main.cu")].into()).unwrap();
        let recipe = mirror.redirect(&Recipe::of(Arguments::parse(["-I../include", "main.cu"])), &root.join("src"));
        let [headers, source] = [0, 1].map(|at| PathBuf::from(&recipe.steps[0].0[at].value));
        let ways = [headers.join("a.h"), source.with_file_name("../include/a.h"), source.with_file_name("link.h")];
        assert_eq!(ways.map(|path| fs::read_to_string(path).unwrap()), ["new"; 3]);
        assert_eq!(fs::read_to_string(headers.join("b.h")).unwrap(), "old");
        drop(mirror);
        assert_eq!(["include/a.h", "include/b.h"].map(|name| fs::read_to_string(root.join(name)).unwrap()), ["old"; 2]);
    }
}
