use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::options::{JobsOption, StateOption, healthy_toolkits, local_gpu};
use super::terminal::{end_progress, progress, say};
use super::{DONE, NEGATIVE};
use crate::campaign::{Aim, Coordinator, Settings, Worker, parse_duration, run_workers};
use crate::generate::{Grammar, load_corpus};
use crate::known;
use crate::nvcc::Driver;
use crate::process::{Runner, Stop, cpu_time};
use crate::store::{Filter, Listener, State, Store};
use crate::toolkit::Arch;

/// Run a campaign: generate programs, compile them, and minimize what fails
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada fuzz --time 10m --arch sm_80,sm_90")]
pub struct Arguments {
    /// A version such as 13.5, or the path of an nvcc; may be repeated [default: the one found]
    #[arg(long, value_name = "T")]
    toolkit: Vec<String>,
    /// Architectures to compile for [default: all that the toolkit lists]
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// How long to run. At most half goes into minimizing, and the next run takes up what is left [default: until Ctrl-C]
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,
    /// When the time is up, go on until every finding is minimized
    #[arg(long, requires = "time", conflicts_with = "no_minimize")]
    finish: bool,
    #[command(flatten)]
    jobs: JobsOption,
    /// Decides the programs [default: that of the last run, or a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    state: StateOption,
    /// Kinds of batch to run [default: all]
    #[arg(long, value_delimiter = ',')]
    aim: Vec<Aim>,
    /// A folder of .rules files to add to the grammar
    #[arg(long, value_name = "DIR")]
    grammar: Vec<PathBuf>,
    /// A folder of .cu files to mutate
    #[arg(long, value_name = "DIR")]
    corpus: Vec<PathBuf>,
    /// Leave out the built-in corpus, which has the cases of the known bugs
    #[arg(long)]
    no_corpus: bool,
    #[command(flatten)]
    catalogue: CatalogueOption,
    /// Leave findings unreduced; a later run picks them up
    #[arg(long)]
    no_minimize: bool,
    /// For benchmarks: switch most sections of the grammar off for each program
    #[arg(long, hide_short_help = true)]
    swarm: bool,
    /// Exit with status 1 if the run finds a bug that is in neither the state nor the catalogue, or one that is back
    #[arg(long)]
    fail_on_new: bool,
    /// Print the closing summary as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CatalogueOption {
    /// Minimize and report the bugs of the catalogue like any other, in place of marking them as known
    #[arg(long, env = "CICCADA_NO_CATALOGUE", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_catalogue: bool,
}

/// A campaign that is ready to run, and answers other commands meanwhile.
pub struct Campaign {
    pub coordinator: Arc<Coordinator>,
    pub worker: Arc<Worker>,
    _listener: Listener,
}

impl Campaign {
    pub fn start(settings: Settings, state: &StateOption) -> Result<Self> {
        let grammar = Arc::new(Grammar::load(&settings.grammars)?);
        let toolkits = healthy_toolkits(&settings.toolkits, &settings.flags)?;
        let mut corpus = load_corpus(
            settings.built_in_corpus,
            &settings.corpora,
            Driver { toolkit: &toolkits[0], runner: &Runner::default() },
        )?;
        corpus.extend(known::seeds().filter(|_| settings.built_in_corpus));
        let device = match (settings.aims.is_empty() || settings.aims.contains(&Aim::WrongCode)).then(local_gpu) {
            Some(Err(reason)) => {
                tracing::info!("no GPU ({reason}), so this machine can find the wrong code of cicc, but not of ptxas");
                None
            }
            found => found
                .transpose()?
                .inspect(|device| tracing::info!("using the GPU ({}) to look for wrong code", device.arch())),
        };
        let store = Arc::new(Store::open(&state.folder()?)?);
        let (listener, worker) = (
            Listener::start(store.clone(), crate::report::write_in_state)?,
            Arc::new(Worker::new(grammar.clone(), &toolkits, device, settings.jobs)),
        );
        Ok(Self {
            coordinator: Arc::new(Coordinator::new(store, settings, toolkits, grammar, corpus)?),
            worker,
            _listener: listener,
        })
    }
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let settings = Settings {
            toolkits: self.toolkit,
            architectures: self.arch,
            aims: self.aim,
            jobs: self.jobs.count(),
            grammars: self.grammar,
            corpora: self.corpus,
            built_in_corpus: !self.no_corpus,
            minimize: !self.no_minimize,
            swarm: self.swarm,
            seed: self.seed,
            catalogue: !self.catalogue.no_catalogue,
            length: self.time.filter(|_| !self.finish),
            ..Settings::default()
        };
        let campaign = Campaign::start(settings, &self.state)?;
        let (coordinator, stop, started) = (&campaign.coordinator, Stop::on_signals()?, Instant::now());
        let releases = coordinator.toolkits.iter().map(|toolkit| &toolkit.build).join(", ");
        tracing::info!(
            "fuzzing CUDA {releases} with {} jobs and seed {}",
            campaign.worker.slots,
            coordinator.status()?.seed
        );
        let fixed = coordinator.store.findings(&Filter { state: Some(State::Fixed), ..Filter::default() })?;
        let fuzzing = stop.within(self.time);
        tokio::runtime::Runtime::new()?.block_on(async {
            tokio::select! {
                ended = run_workers(coordinator.clone(), campaign.worker.clone(), fuzzing.clone(), stop.clone()) => ended,
                failed = show_progress(coordinator, &fuzzing, started) => failed,
            }
        })?;
        end_progress();

        let (status, findings) = (coordinator.status()?, coordinator.store.findings(&Filter::default())?);
        let is_news = |id: &String| status.new_findings.contains(id) || fixed.iter().any(|earlier| earlier.id == *id);
        let new = findings.iter().filter(|finding| finding.state == State::New && is_news(&finding.id)).count();
        let (known, others): (Vec<_>, Vec<_>) = findings.iter().cloned().partition(|one| one.state == State::Known);
        let (totals, reports) =
            (crate::store::Totals { cpu_seconds: cpu_time().as_secs_f64(), ..status.run }, coordinator.store.reports());
        if self.json {
            let mut summary = serde_json::to_value(totals)?;
            (summary["findings"], summary["new_findings"], summary["not_minimized"]) =
                (findings.len().into(), new.into(), status.minimizations_waiting.into());
            (summary["seed"], summary["seconds"], summary["reports"]) =
                (status.seed.into(), started.elapsed().as_secs_f64().into(), reports.to_string_lossy().into());
            summary["known_findings"] = known.len().into();
            say!("{summary}");
        } else {
            for (heading, part) in [("in the catalogue of known bugs:", &known), ("not in the catalogue:", &others)] {
                if !known.is_empty() && !part.is_empty() {
                    say!("{heading}");
                }
                super::findings::print_table(part)?;
            }
            say!(
                "{} programs in {:.0} CPU seconds, {} accepted; {} findings, {new} of them new and {} known",
                totals.programs,
                totals.cpu_seconds,
                totals.accepted,
                findings.len(),
                known.len()
            );
            if totals.evaluated + totals.not_evaluated > 0 {
                let crate::store::Totals { evaluated, not_evaluated, unexplained, .. } = totals;
                say!(
                    "the evaluator ran {evaluated} programs and gave up on {not_evaluated}; {unexplained} mismatches \
                     could not be blamed on a compiler; -v shows both"
                );
            }
            if status.minimizations_waiting > 0 {
                say!(
                    "{} are not minimized yet; the next run takes them up, as does `ciccada fuzz --time 0s --finish`",
                    status.minimizations_waiting
                );
            }
            say!("reports are in {}", reports.display());
        }
        Ok(if self.fail_on_new && new > 0 { NEGATIVE } else { DONE })
    }
}

async fn show_progress(coordinator: &Coordinator, fuzzing: &Stop, started: Instant) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let status = coordinator.status()?;
        let (compiles, waiting) = (status.run.compiles, status.minimizations_waiting);
        progress(|| match &status.paused {
            Some(reason) => format!("paused: {reason}"),
            None if fuzzing.is_requested() && (waiting == 0 || !coordinator.settings.minimize) => {
                "finishing the jobs under way".into()
            }
            None if fuzzing.is_requested() => format!("minimizing the last {waiting} findings"),
            None => format!(
                "{compiles} compiles ({:.0}/s), {} new findings, {waiting} to minimize",
                compiles as f64 / started.elapsed().as_secs_f64(),
                status.new_findings.len()
            ),
        });
    }
}
