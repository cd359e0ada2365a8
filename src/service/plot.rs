//! The numbers of a line plot, for the overview page.

use itertools::Itertools;
use serde::Serialize;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 120.0;

#[derive(Serialize)]
pub(super) struct Plot {
    title: &'static str,
    points: String,
    highest: f64,
    first: u64,
    last: u64,
}

impl Plot {
    /// `samples` are times and values, in order.
    pub fn new(title: &'static str, samples: &[(u64, f64)]) -> Self {
        let [first, last] = [samples.first(), samples.last()].map(|sample| sample.map_or(0, |(time, _)| *time));
        let highest = samples.iter().map(|(_, value)| value.ceil()).fold(1.0, f64::max);
        let place = |(time, value): &(u64, f64)| {
            (
                time.saturating_sub(first) as f64 / last.saturating_sub(first).max(1) as f64 * WIDTH,
                HEIGHT * (1.0 - value / highest),
            )
        };
        Self {
            title,
            points: samples.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}")).join(" "),
            highest,
            first,
            last,
        }
    }
}
