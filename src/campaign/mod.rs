//! Schedules generation and minimization over workers, local or remote.
//!
//! The coordinator owns the store and hands out jobs. Workers keep nothing that cannot be lost, and
//! run the same code on this machine and on others.

mod activity;
mod batch;
mod byte_target;
mod checked;
mod coordinator;
mod feedback;
mod hits;
mod job;
mod learning;
mod local;
mod planner;
pub mod remote;
mod settings;
mod share;
mod worker;

pub use activity::{Activity, Heartbeat};
pub use batch::{Depth, Trial, trial};
pub use byte_target::ByteTarget;
pub use coordinator::{Announcement, Coordinator, Status, WorkerStatus};
pub use feedback::features;
pub use job::{Batch, BatchResult, Job, JobResult, Priority, Reduction};
pub use learning::RuleRow;
pub use local::{LOCAL, run_workers};
pub use settings::{Aim, Settings, parse_duration};
pub use worker::Worker;
