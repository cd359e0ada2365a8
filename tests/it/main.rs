//! The product as its users meet it: the real binary, real toolkits, a real NATS server and a real browser.

mod browser;
mod campaign;
mod check;
mod commands;
mod defined;
mod grammar;
mod minimize;
mod nats;
mod programs;
mod properties;
mod service;
mod structure;
mod support;
mod wrong_code;
