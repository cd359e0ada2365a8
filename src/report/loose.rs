//! Single files, such as generated programs. Each ends in its own checksum, so that no manifest has to lie beside it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::disk::{Backup, Found, Neighbours, checksum, mode_of, write_whole};
use crate::syntax::Source;

pub(super) const CHECKSUM_LABEL: &str = "ciccada checksum ";

/// The text with a last line by which ciccada can tell later that it wrote the file, and that nobody changed it.
fn with_checksum(file: &Source) -> String {
    let (open, close) = match file.name.rsplit('.').next() {
        _ if file.text.starts_with("<?xml") => ("<!--", " -->"),
        Some("cmake") => ("#", ""),
        Some("html") => ("<!--", " -->"),
        Some("1") => (r#".\""#, ""),
        _ => ("//", ""),
    };
    let text = file.text.trim_end();
    format!("{text}\n{open} {CHECKSUM_LABEL}{}{close}\n", checksum(text.as_bytes()))
}

/// A folder that may hold anything else.
pub struct LooseFiles {
    folder: PathBuf,
    pub(super) backup: Backup,
}

impl LooseFiles {
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot write into {}", folder.display()))?;
        Ok(Self { folder: folder.to_owned(), backup: Backup::new(Neighbours::of(folder)?) })
    }

    /// Fails if the name is taken by anything but an unchanged file of ciccada's.
    ///
    /// Files of format 1 have no checksum. One that holds `signature` may have been edited, and is moved aside.
    pub fn write(&mut self, file: &Source, signature: Option<&str>) -> Result<()> {
        let path = self.folder.join(&file.name);
        match Found::at(&path) {
            Found::Nothing => {}
            found if found.is(&file.text) => {}
            Found::File(bytes) => {
                let text = String::from_utf8_lossy(&bytes);
                let body = text.trim_end().rsplit_once('\n').map_or("", |(body, _)| body);
                match (text.contains(CHECKSUM_LABEL), signature.is_some_and(|words| text.contains(words))) {
                    (true, _) if text == with_checksum(&Source::new(&file.name, body)) => {}
                    (true, _) => bail!("{} has been changed since ciccada wrote it", path.display()),
                    (false, true) => self.backup.take(&path, &file.name)?,
                    (false, false) => bail!("{} is not from ciccada", path.display()),
                }
            }
            Found::Other => bail!("{} is not from ciccada", path.display()),
        }
        write_whole(&path, with_checksum(file).as_bytes(), mode_of(file))
    }
}

/// Replaces nothing: if another file has the name, a number goes before the extension.
pub fn write_under_free_name(file: &Source, folder: &Path) -> Result<PathBuf> {
    let mut path = folder.join(&file.name);
    let (stem, extension) = file.name.rsplit_once('.').unwrap_or((&file.name, ""));
    std::fs::create_dir_all(folder).with_context(|| format!("cannot write into {}", folder.display()))?;
    let mut number = 0;
    while path.symlink_metadata().is_ok() && !Found::at(&path).is(&file.text) {
        number += 1;
        path = folder.join(format!("{stem}.{number}.{extension}"));
    }
    write_whole(&path, file.text.as_bytes(), mode_of(file))?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_name_gets_a_number() {
        let folder = tempfile::tempdir().unwrap();
        let written =
            ["1", "2", "1"].map(|text| write_under_free_name(&Source::new("a.cu", text), folder.path()).unwrap());
        assert_eq!(written, ["a.cu", "a.1.cu", "a.cu"].map(|name| folder.path().join(name)));
    }
}
