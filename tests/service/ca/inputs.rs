//! Odd requests, certificates and serial numbers.
