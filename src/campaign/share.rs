//! Divides the local workers' time between reducing and fuzzing, so that neither starves the other.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// For reducing one finding. What is reached by then is reported.
pub(super) const FINDING_TIME: Duration = Duration::from_secs(4 * 60);
/// Of the workers' time, while there is fuzzing to do.
const REDUCING_SHARE: f64 = 0.5;
/// In a campaign with no end, reducing may be this far ahead of its share: findings come fastest at the start.
const HEAD_START: Duration = Duration::from_secs(2 * 60);
/// Of a campaign's time for reducing, so that one slow reduction leaves time for the others.
const MOST_FOR_ONE: f64 = 1.0 / 3.0;
/// A shorter reduction is not worth beginning.
const LEAST_FOR_ONE: Duration = Duration::from_secs(3);
/// Reductions go on for this multiple of a campaign's time, so that its last findings get theirs.
const OVERTIME: f64 = 1.05;
/// For confirming and storing what a reduction has reached when its time is up.
const WRAPPING_UP: Duration = Duration::from_secs(5);

pub(super) struct TimeShare {
    started: Instant,
    slots: u32,
    /// Of the whole campaign, if it must end on time.
    length: Option<Duration>,
    /// What the finished reductions took, and what those under way may take.
    booked: Mutex<Duration>,
}

/// Time for one reduction. What it leaves unused is given back when this is dropped.
pub(super) struct Booking<'a> {
    share: &'a TimeShare,
    begun: Instant,
    pub time: Duration,
}

impl TimeShare {
    pub fn new(slots: usize, length: Option<Duration>) -> Self {
        Self { started: Instant::now(), slots: slots as u32, length, booked: Mutex::default() }
    }

    /// When whatever still runs is stopped.
    pub fn limit(&self) -> Option<Duration> {
        self.length.map(|length| scaled(length, OVERTIME).saturating_add(WRAPPING_UP))
    }

    /// `None` if reducing has had its share.
    pub fn book(&self) -> Option<Booking<'_>> {
        let mut booked = self.booked.lock();
        let time = self.time_for_one(self.started.elapsed(), *booked)?;
        *booked += time;
        Some(Booking { share: self, begun: Instant::now(), time })
    }

    /// Whether a reduction may go beyond the share, when a worker has nothing else to do.
    pub fn may_overdraw(&self) -> bool {
        self.length.is_none()
    }

    fn time_for_one(&self, elapsed: Duration, booked: Duration) -> Option<Duration> {
        let Some(length) = self.length else {
            return (booked < (scaled(elapsed, REDUCING_SHARE) + HEAD_START) * self.slots).then_some(FINDING_TIME);
        };
        let budget = scaled(length, REDUCING_SHARE).saturating_mul(self.slots);
        let left = [budget.saturating_sub(booked), scaled(length, OVERTIME).saturating_sub(elapsed)];
        let time = left.into_iter().fold(scaled(budget, MOST_FOR_ONE).clamp(LEAST_FOR_ONE, FINDING_TIME), Ord::min);
        (time >= LEAST_FOR_ONE).then_some(time)
    }
}

fn scaled(time: Duration, factor: f64) -> Duration {
    Duration::try_from_secs_f64(time.as_secs_f64() * factor).unwrap_or(Duration::MAX)
}

impl Drop for Booking<'_> {
    fn drop(&mut self) {
        let mut booked = self.share.booked.lock();
        *booked = (*booked + self.begun.elapsed()).saturating_sub(self.time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds_for_one(length: Option<u64>, elapsed: u64, booked: u64) -> Option<u64> {
        let share = TimeShare::new(2, length.map(Duration::from_secs));
        let time = share.time_for_one(Duration::from_secs(elapsed), Duration::from_secs(booked));
        time.map(|time| time.as_secs_f64().round() as u64)
    }

    #[test]
    fn a_timed_campaign_reduces_for_half_of_its_time_and_ends_on_time() {
        assert_eq!(seconds_for_one(Some(120), 0, 0), Some(40));
        assert_eq!(seconds_for_one(Some(120), 60, 110), Some(10));
        assert_eq!(seconds_for_one(Some(120), 60, 120), None);
        assert_eq!(seconds_for_one(Some(120), 120, 0), Some(6));
        assert_eq!(seconds_for_one(Some(120), 126, 0), None);
        assert_eq!(seconds_for_one(Some(u64::MAX), 0, 0), Some(240));
    }

    #[test]
    fn an_endless_campaign_reduces_first_until_that_is_well_ahead() {
        assert_eq!(seconds_for_one(None, 100, 200), Some(240));
        assert_eq!(seconds_for_one(None, 300, 600), None);
        assert_eq!(seconds_for_one(None, 400, 600), Some(240));
    }

    #[test]
    fn time_that_was_not_used_is_given_back() {
        let share = TimeShare::new(2, Some(Duration::from_secs(100_000)));
        drop(share.book().unwrap());
        assert!(*share.booked.lock() < FINDING_TIME);
    }
}
