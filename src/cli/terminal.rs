//! Progress on standard error: a live line on a terminal, plain lines in a log.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::nvcc::check_source_typography;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

static LIVE_LINE: LazyLock<ProgressBar> = LazyLock::new(|| {
    ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{elapsed_precise} {wide_msg}").expect("a valid template"))
});

/// Writes a line of results to standard output, and fails where `println!` would panic.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($argument)*)?
    }};
}
pub(super) use say;

pub fn start_logging(verbose: bool) {
    let own = Targets::new().with_target("ciccada", if verbose { LevelFilter::DEBUG } else { LevelFilter::INFO });
    let layer =
        tracing_subscriber::fmt::layer().event_format(Plain).with_writer(|| AboveLiveLine).log_internal_errors(false);
    tracing_subscriber::registry().with(layer).with(own).init();
}

/// Shows the state of the work, in place of the one before.
pub fn progress(line: impl FnOnce() -> String) {
    static LAST_LOGGED: LazyLock<Mutex<Instant>> = LazyLock::new(|| Mutex::new(Instant::now()));
    if std::io::stderr().is_terminal() {
        return LIVE_LINE.set_message(line());
    }
    let mut last = LAST_LOGGED.lock();
    if last.elapsed() > LOG_INTERVAL {
        *last = Instant::now();
        tracing::info!("{}", line());
    }
}

/// For sources with an ordinary error, whose cause the compiler's own message may hide.
pub fn warn_of_typography(sources: impl IntoIterator<Item = PathBuf>) {
    for error in sources.into_iter().filter_map(|source| check_source_typography(&source).err()) {
        tracing::warn!("{error:#}");
    }
}

pub fn end_progress() {
    LIVE_LINE.finish_and_clear();
}

struct AboveLiveLine;

impl Write for AboveLiveLine {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        LIVE_LINE.suspend(|| std::io::stderr().write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, F>, mut out: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        match *event.metadata().level() {
            Level::ERROR => out.write_str("error: ")?,
            Level::WARN => out.write_str("warning: ")?,
            _ => {}
        }
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}
