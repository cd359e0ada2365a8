//! What a campaign tries, from the command line or from the service's file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::Deserialize;

use crate::nvcc::{check_typography, read_text};
use crate::toolkit::Arch;

/// A kind of batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Aim {
    /// CUDA C++ from the grammar
    Cuda,
    /// Mutants of ordinary .cu files
    Corpus,
    /// Several translation units, through nvlink
    Link,
    /// Whole PTX modules, straight into ptxas
    Ptx,
    /// CUDA C++ through NVRTC
    Nvrtc,
    /// Programs with one right answer, run on the CPU and on a GPU if there is one
    WrongCode,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// Versions or paths; the toolkit found if there are none.
    pub toolkits: Vec<String>,
    /// All that a toolkit lists if there are none.
    pub architectures: Vec<Arch>,
    /// Added to every compile.
    pub flags: Vec<String>,
    /// All if there are none.
    pub aims: Vec<Aim>,
    pub jobs: usize,
    pub niceness: i32,
    /// For the state folder. Fuzzing pauses at it.
    pub disk_budget: ByteSize,
    /// The most that one submission may take.
    #[serde(deserialize_with = "duration")]
    pub submission_time: Duration,
    /// Ids, or parts of titles, of bugs to count but not to announce or minimize.
    pub ignore: Vec<String>,
    pub grammars: Vec<PathBuf>,
    pub corpora: Vec<PathBuf>,
    /// Receives a POST for each new bug.
    pub webhook: Option<String>,
    /// Where people reach the dashboard, for the webhook's links; the address listened on if there is none.
    pub dashboard_url: Option<String>,
    /// Whether the bugs of the catalogue are marked as known, in place of being reduced and announced.
    pub catalogue: bool,
    pub fuzz: bool,
    #[serde(skip)]
    pub built_in_corpus: bool,
    #[serde(skip)]
    pub minimize: bool,
    #[serde(skip)]
    pub swarm: bool,
    #[serde(skip)]
    pub seed: Option<u64>,
    /// The campaign ends after about this long, with whatever is unreduced by then.
    #[serde(skip)]
    pub length: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            toolkits: Vec::new(),
            architectures: Vec::new(),
            flags: Vec::new(),
            aims: Vec::new(),
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            niceness: 10,
            disk_budget: ByteSize::gib(2),
            submission_time: Duration::from_secs(30 * 60),
            ignore: Vec::new(),
            grammars: Vec::new(),
            corpora: Vec::new(),
            webhook: None,
            dashboard_url: None,
            catalogue: true,
            fuzz: true,
            built_in_corpus: true,
            minimize: true,
            swarm: false,
            seed: None,
            length: None,
        }
    }
}

impl Settings {
    /// Folders in the file are relative to it.
    pub fn read(file: &Path) -> Result<Self> {
        let text = read_text(file)?;
        let parsed = toml::from_str(&text).or_else(|error| {
            check_typography(&text).with_context(|| error.to_string())?;
            Err(anyhow::Error::from(error))
        });
        let mut settings: Self = parsed.with_context(|| format!("cannot read the settings in {}", file.display()))?;
        for folder in settings.grammars.iter_mut().chain(&mut settings.corpora) {
            *folder = file.with_file_name("").join(&*folder);
        }
        ensure!(
            !settings.ignore.iter().any(String::is_empty),
            "an empty entry under `ignore` in {} would ignore everything",
            file.display()
        );
        ensure!(
            settings.webhook.as_ref().is_none_or(|url| url.starts_with("http://") || url.starts_with("https://")),
            "the webhook in {} is not an http or https URL",
            file.display()
        );
        Ok(settings)
    }
}

fn duration<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(text)?).map_err(serde::de::Error::custom)
}

/// `90`, `90s`, `1.5h`, `2 min`, `1h30m` or `1:30:00`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let clock = text.split(':').try_fold(0.0, |total, part| Some(total * 60.0 + part.trim().parse::<f64>().ok()?));
    let duration = clock.map_or_else(
        || humantime::parse_duration(&text.to_lowercase()).ok(),
        |seconds| Duration::try_from_secs_f64(seconds).ok(),
    );
    duration.with_context(|| format!("`{text}` is not a duration such as 90s, 10m, 1.5h or 1:30:00"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_several_spellings() {
        for text in ["5400", "5400s", "90m", "90M", "90 minutes", "1.5h", "1h30m", "1h 30min", "1:30:00"] {
            assert_eq!(parse_duration(text).unwrap().as_secs(), 5400, "{text}");
        }
        assert!(parse_duration("-1").is_err() && parse_duration("soon").is_err());
    }
}
