//! The product as its users meet it: the real binary, real toolkits, a real NATS server and a real browser.

mod advice;
mod browser;
mod builds;
mod campaign;
mod check;
mod commands;
mod defined;
mod files;
mod grammar;
mod identity;
mod kinds;
mod known;
mod libraries;
mod minimize;
mod nats;
mod privacy;
mod programs;
mod properties;
mod sandbox;
mod service;
mod store;
mod structure;
mod submissions;
mod support;
mod wrong_code;
