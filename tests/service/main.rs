//! The service as its users meet it: real processes, on loopback.

mod api;
mod batches;
mod cards;
mod cli;
mod harness;
mod lifecycle;
mod load;
mod outside_tools;
mod storage;
