//! The service as its users meet it: real processes, on loopback.

mod access;
mod api;
mod audit;
mod audit_faults;
mod backup;
mod batches;
mod ca;
mod cards;
mod cli;
mod crashes;
mod harness;
mod keys;
mod lifecycle;
mod load;
mod node;
mod outside_tools;
mod seal;
mod set_up;
mod storage;
mod tls;
mod transfer;
