//! The shapes of a plot over time, in a square of 100 by 100.

use itertools::Itertools;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Plot {
    title: &'static str,
    layers: Vec<Layer>,
    highest: f64,
    first: u64,
    last: u64,
}

#[derive(Serialize)]
struct Layer {
    name: &'static str,
    /// An SVG path.
    outline: String,
}

impl Plot {
    /// Each layer has times in order, with the values that hold from then on. Later layers cover earlier ones.
    pub fn new(title: &'static str, layers: &[(&'static str, Vec<(u64, f64)>)], last: u64) -> Self {
        let steps = || layers.iter().flat_map(|(_, steps)| steps);
        let first = steps().map(|(time, _)| *time).min().unwrap_or(last);
        let highest = rounded_up(steps().map(|(_, value)| *value).fold(2.0, f64::max));
        let x = |time: u64| 100.0 * time.saturating_sub(first) as f64 / last.saturating_sub(first).max(1) as f64;
        let layer = |(name, steps): &(&'static str, Vec<(u64, f64)>)| {
            let ends = steps.iter().skip(1).map(|(time, _)| *time).chain([last]);
            let step = |((_, value), end): (&(u64, f64), u64)| {
                format!("V{:.1}H{:.1}", 100.0 * (1.0 - value / highest), x(end))
            };
            Layer { name, outline: format!("M0 100{}V100Z", steps.iter().zip(ends).map(step).join("")) }
        };
        Self { title, layers: layers.iter().map(layer).collect(), highest, first, last }
    }
}

/// To a round number whose half is whole.
fn rounded_up(value: f64) -> f64 {
    let unit = 10_f64.powf(value.log10().floor()).max(2.0);
    (value / unit).ceil() * unit
}
