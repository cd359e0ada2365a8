//! Workers on other machines, through NATS JetStream.
//!
//! Jobs and results are messages in work queues. JetStream delivers a job again if its worker goes
//! silent, and the coordinator counts each ticket once, so anything may be killed at any time.

mod broker;
mod dispatcher;
mod gpu;
mod worker;

pub use broker::{Broker, Connection};
pub use dispatcher::dispatch;
pub use gpu::{RemoteGpu, lend_gpu};
pub use worker::{Executor, work};
